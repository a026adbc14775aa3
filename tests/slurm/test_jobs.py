"""Submits every script of slurm/ to a real Slurm. By hand: scripts/with-slurm pytest tests/slurm"""

import importlib.util
import json
import os
import re
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "slurm"
SAMPLES = 2000

pytestmark = pytest.mark.skipif(
    os.environ.get("SLURM_CONF") != "/run/slurm/slurm.conf",
    reason="jobs go only to the cluster of scripts/with-slurm",
)


class Job:
    def __init__(self, launch, folder, number):
        self.launch, self.folder, self.number = launch, folder, number

    def __getitem__(self, key):
        record = self.launch("scontrol", "show", "job", self.number).stdout
        return re.search(rf"\b{key}=(\S+)", record)[1]

    def output(self):
        return "".join(path.read_text() for path in self.folder.glob(f"*-{self.number}.out"))

    def wait_until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while True:
            has_ended = self.has_ended()
            if condition():
                return
            assert not has_ended, f"{self['JobState']}: {self.output()}"
            assert time.monotonic() < deadline, self.output()
            time.sleep(0.2)

    def has_ended(self):
        return self["JobState"] in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT")

    def finish(self, state="COMPLETED", seconds=90):
        self.wait_until(self.has_ended, seconds)
        assert self["JobState"] == state, self.output()

    def trace(self):
        """The whole lines that the ranks have written so far."""
        texts = [path.read_text() for path in self.folder.glob("trace/rank-*.jsonl")]
        return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]

    def delivered(self):
        return sorted(sample for line in self.trace() for sample in line["ids"])

    def wait_for_more_steps(self):
        before = len(self.trace())
        self.wait_until(lambda: len(self.trace()) > before)


@pytest.fixture
def submit(launch, build_folder, tmp_path):
    """Submits a script as it is, from a folder that has the program at build/shardeal."""
    (tmp_path / "build").symlink_to(build_folder)
    jobs = []

    def submit(script, *arguments, overrides=(), env=None):
        words = ["--parsable", *overrides, SCRIPTS / script, *arguments]
        reply = launch("sbatch", *words, cwd=tmp_path, env=env)
        jobs.append(Job(launch, tmp_path, int(reply.stdout)))
        return jobs[-1]

    yield submit
    for job in jobs:
        launch("scancel", job.number)


@pytest.fixture(scope="module")
def data(shardeal, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "with space.h5"
    shardeal("generate", "mol", "--samples", SAMPLES, "-o", path)
    return path


def slowly(data):
    """Arguments for an epoch of 125 steps, which is long enough to be interrupted."""
    return data, "--global-batch", 16, "--step-seconds", 0.05, "--trace", "trace"


def test_every_script_is_submitted_here():
    submitted = set(re.findall(r'"([\w-]+\.sbatch)"', Path(__file__).read_text()))
    assert submitted == {path.name for path in SCRIPTS.glob("*.sbatch")}


def test_the_main_job_needs_no_arguments(submit):
    job = submit("run.sbatch")
    job.finish()
    assert "samples/s" in job.output()


@pytest.mark.parametrize("script", ["run.sbatch", "run-mpirun.sbatch"])
def test_a_job_delivers_every_sample_once_across_two_nodes(script, submit, data):
    job = submit(script, data, "--trace", "trace")
    job.finish()
    assert job["NumNodes"] == "2"
    assert [len(line["ids"]) for line in job.trace() if line["step"] == 0] == [32] * 8
    assert job.delivered() == list(range(SAMPLES))


@pytest.mark.parametrize("script", ["run.sbatch", "run-mpirun.sbatch"])
def test_a_job_with_a_budget_gets_no_batch_size(script, submit, data):
    job = submit(script, data, "--max-padded-rows", "node=500", "--trace", "trace")
    job.finish()
    assert job.delivered() == list(range(SAMPLES))


def test_a_job_spills_to_the_scratch_folder_of_its_nodes(submit, data, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    made, options = scratch.stat().st_mtime_ns, ["--batch-size", 32, "--trace", "trace"]
    job = submit("spill.sbatch", data, *options, env={"SLURM_TMPDIR": scratch})
    job.finish()
    assert job.delivered() == list(range(SAMPLES))
    assert "from the spill" in job.output()
    assert scratch.stat().st_mtime_ns > made
    assert not list(scratch.iterdir())


def test_the_scripts_follow_the_sites_kind_of_mpi(submit, tmp_path):
    program = tmp_path / "report"
    program.write_text('#!/bin/sh\necho "size $PMI_SIZE${PMIX_RANK+ under PMIx}."\n')
    program.chmod(0o755)
    site = {"SHARDEAL": program, "PYTHON": program, "SLURM_MPI_TYPE": "pmi2"}
    scripts = ("run.sbatch", "pack.sbatch", "requeue.sbatch", "train-ddp.sbatch")
    for job in [submit(name, "x", overrides=["--ntasks-per-node=1"], env=site) for name in scripts]:
        job.finish()
        assert job.output() == "size 2.\n" * 2


def test_bad_data_fails_the_job_with_one_message(submit):
    job = submit("run.sbatch", "absent.h5")
    job.finish("FAILED")
    assert job["ExitCode"] == "1:0"
    assert job.output().count("absent.h5") == 1


def test_a_signal_to_the_batch_script_stops_the_ranks_under_mpirun(submit, data, launch):
    job = submit("run-mpirun.sbatch", *slowly(data), "--state", "run.state")
    job.wait_for_more_steps()
    launch("scancel", "--batch", "--signal=USR1", job.number)
    job.finish("FAILED")
    assert job["ExitCode"] == "75:0"
    assert (job.folder / "run.state").exists()
    assert 0 < len(job.delivered()) < SAMPLES


def test_a_parallel_pack_keeps_the_rows_in_order(submit, tmp_path):
    values = np.arange(4000)
    for part, rows in enumerate(np.split(values, 4)):
        np.savetxt(tmp_path / f"{part}.csv", rows, fmt="%d", header="value", comments="")
    submit("pack.sbatch", *(f"{part}.csv" for part in range(4)), "-o", "packed.h5").finish()
    with h5py.File(tmp_path / "packed.h5") as file:
        assert np.array_equal(file["x"][:].ravel(), values)


def test_a_job_that_is_requeued_mid_epoch_delivers_every_sample_once(submit, data, launch):
    job = submit("requeue.sbatch", *slowly(data))

    # What Slurm does before the time limit. The job requeues itself, and comes back on one node.
    job.wait_for_more_steps()
    launch("scontrol", "update", "NodeName=h2", "State=DRAIN", "Reason=test")
    try:
        launch("scancel", "--signal=USR1", job.number)
        job.wait_until(lambda: job["JobState"] == "PENDING")
        first = len(job.delivered())
        launch("scontrol", "update", f"JobId={job.number}", "NumNodes=1", "NumTasks=4")
        job.wait_for_more_steps()
    finally:
        launch("scontrol", "update", "NodeName=h2", "State=RESUME")
    assert (job["NumNodes"], job["NumTasks"]) == ("1", "4")

    # What Slurm does to pre-empt: the ranks get SIGTERM.
    launch("scontrol", "requeue", job.number)
    job.wait_until(lambda: job["JobState"] == "PENDING")
    assert 0 < first < len(job.delivered()) < SAMPLES

    job.finish()
    assert job["Restarts"] == "2"
    assert job.delivered() == list(range(SAMPLES))


def test_the_pytorch_job_trains_and_saves(submit, data, build_folder):
    package = build_folder / "python"
    if not (package.exists() and importlib.util.find_spec("torch_geometric")):
        pytest.skip("needs the Python package and PyTorch Geometric")
    example = SCRIPTS.parent / "examples" / "python" / "train_pyg.py"
    where = {"PYTHON": sys.executable, "PYTHONPATH": package, "EXAMPLE": example}
    small = ["--ntasks-per-node=1"]
    job = submit("train-ddp.sbatch", data, "--epochs", 1, overrides=small, env=where)
    job.finish()
    assert "2 ranks start" in job.output()
    assert (job.folder / f"shardeal-{job.number}.pt").exists()


def test_a_job_saves_while_it_runs(submit, data):
    job = submit("requeue.sbatch", *slowly(data), "--save-every", 0.2)
    job.wait_until((job.folder / f"shardeal-{job.number}.state").exists)
    assert 0 < len(job.delivered()) < SAMPLES


def test_the_mace_job_is_pre_empted_and_takes_each_step_once(
    submit, shardeal, launch, build_folder, tmp_path
):
    package, python = build_folder / "python", os.environ.get("SHARDEAL_MACE_PYTHON")
    if not (package.exists() and python):
        pytest.skip("needs the Python package and SHARDEAL_MACE_PYTHON: use scripts/test --all")
    shardeal("generate", "crystals", "--samples", 200, "-o", tmp_path / "crystals.h5")
    words = ["--config", SCRIPTS.parent / "examples" / "configs" / "mace.yaml", "--r_max", 3]
    words += ["--train_file", "crystals.h5", "--max_num_epochs", 1, "--batch_size", 1]
    where = {"PYTHON": python, "PYTHONPATH": package}
    small = ["--ntasks-per-node=1", "--cpus-per-task=1"]
    job = submit("train-mace.sbatch", *words, overrides=small, env=where)

    def steps():
        return sum(path.read_text().count('"opt"') for path in tmp_path.glob("results/*.txt"))

    job.wait_until(steps, seconds=300)
    launch("srun", "--partition=urgent", "--nodes=2", "--exclusive", "true", timeout=120)
    first = steps()
    job.finish(seconds=300)
    assert job["Restarts"] == "1"
    assert f"Going on before step {first} of epoch 0" in job.output()
    assert 0 < first < steps() == 200 * 9 // 10 // 2
    assert (tmp_path / "small.model").exists() and list(tmp_path.glob("results/*.png"))


def test_lightnings_data_module_takes_its_shares_under_srun(
    launch, shardeal, build_folder, tmp_path
):
    package, helpers = build_folder / "python", SCRIPTS.parent / "tests" / "python"
    if not (package.exists() and importlib.util.find_spec("lightning")):
        pytest.skip("needs the Python package and Lightning")
    shardeal("generate", "mol", "--samples", 50, "-o", tmp_path / "mol.h5")
    words = (
        sys.executable,
        "-B",
        helpers / "sampling/program_data_module.py",
        tmp_path / "mol.h5",
        tmp_path,
        2,
        99,
    )
    place = "--mpi=pmix", "--nodes=2", "--ntasks-per-node=1"
    launch("srun", *place, *words, env={"PYTHONPATH": f"{package}:{helpers}/support"}, timeout=240)
    one, other = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    for epoch in range(3):
        steps = [step for rank in (one, other) for stage in rank[:2] for step in stage[epoch]]
        assert sorted(sample for step in steps for sample in step) == list(range(50))


def test_a_cancelled_job_saves_and_stays_cancelled(submit, data, launch):
    job = submit("requeue.sbatch", *slowly(data))
    job.wait_for_more_steps()
    launch("scancel", job.number)
    job.finish("CANCELLED")
    assert job["Restarts"] == "0"
    assert (job.folder / f"shardeal-{job.number}.state").exists()
