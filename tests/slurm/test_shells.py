"""The program and the package under srun, where they are not, or not only, ranks of MPI."""

import importlib.util
import pty
import shlex
import sys

import pytest
from test_jobs import SAMPLES, data, pytestmark  # noqa: F401

COUNT = """
import os, sys, shardeal
count = sum(len(batch) for batch in shardeal.open(sys.argv[1]).sampler(batch_size=50))
place = shardeal.rank(), shardeal.ranks(), shardeal.local_rank()
os.write(1, b"rank %d of %d, GPU %d: %d\\n" % (*place, count))
"""


@pytest.fixture
def python(build_folder, data, tmp_path, monkeypatch):  # noqa: F811
    """The words of a program that reports its place and its number of samples."""
    if not (build_folder / "python").exists():
        pytest.skip("needs the Python package")
    monkeypatch.setenv("PYTHONPATH", str(build_folder / "python"))
    (tmp_path / "count.py").write_text(COUNT)
    return [sys.executable, str(tmp_path / "count.py"), str(data)]


def reports(output):
    return sorted(line for line in output.splitlines() if line.startswith("rank "))


def shares(gpus):
    ranks = len(gpus)
    return [f"rank {n} of {ranks}, GPU {gpu}: {SAMPLES // ranks}" for n, gpu in enumerate(gpus)]


@pytest.mark.parametrize(("mpi", "tasks"), [("none", 1), ("pmix", 1), ("pmi2", 2), ("pmix", 2)])
def test_commands_in_a_shell_are_jobs_of_one_rank(
    launch, build_folder, python, tmp_path, mpi, tasks
):
    run = [str(build_folder / "shardeal"), "run", python[-1], "--batch-size", "50"]
    commands = [run, python, run, python, ["mpirun", "--host", "h1:2", "-n", "2", *python]]
    script = "".join(f"{shlex.join(words)} </dev/null >>log 2>&1; " for words in commands)
    terminal, inside = pty.openpty()
    with open(terminal), open(inside):
        step = ("srun", "--pty", f"--mpi={mpi}", "--nodelist=h1", "-N1", f"-n{tasks}")
        # Only the first task has a terminal, and so a user who types.
        shell = ("bash", "--norc", "-ic", f"[ -t 0 ] || exit 0; {script} exit 0")
        launch(*step, *shell, stdin=inside, stdout=inside, cwd=tmp_path)
    output = (tmp_path / "log").read_text()
    assert reports(output) == sorted(shares([0]) * 2 + shares([0, 1])), output
    assert output.count("samples/s") == 2 and "job of its own" not in output


def test_the_tasks_of_a_plain_srun_get_their_shares(launch, python):
    result = launch("srun", "--mpi=none", "-N2", "--ntasks-per-node=2", *python)
    assert reports(result.stdout) == shares([0, 1, 0, 1])


@pytest.mark.parametrize("mpi", ["none", "pmix"])
def test_tasks_that_set_rank_get_their_shares(launch, python, mpi):
    script = f"RANK=$SLURM_PROCID WORLD_SIZE=2 {shlex.join(python)}"
    result = launch("srun", f"--mpi={mpi}", "-N2", "-n2", "bash", "-c", script)
    assert reports(result.stdout) == shares([0, 0])


def test_workers_that_tasks_spawn_get_their_shares_and_gpus(launch, python):
    worker = f"RANK=$((2 * SLURM_PROCID + n)) WORLD_SIZE=4 {shlex.join(python)}"
    script = f"for n in 0 1; do {worker} || exit; done"
    result = launch("srun", "--mpi=pmix", "-N2", "-n2", "bash", "-c", script)
    assert reports(result.stdout) == shares([0, 1, 0, 1])


def test_torchrun_under_srun(launch, python):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--nnodes", 2, "--nproc-per-node", 1)
    script = shlex.join(map(str, torchrun)) + " --master-addr h1 --node-rank $SLURM_PROCID "
    step = ("srun", "--mpi=pmix", "-N2", "-n2", "bash", "-c")
    assert reports(launch(*step, script + shlex.join(python[1:]), timeout=180).stdout) == shares(
        [0, 0]
    )
