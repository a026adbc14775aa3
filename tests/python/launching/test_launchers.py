"""How the package starts, shares and ends a job."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from sample_graphs import SIZE, ids_of, need

import shardeal
from shardeal._launching import job

OPENING = """
import json, os, sys, time
import shardeal
data = shardeal.open(sys.argv[1])
"""

REPORT_SHARE = """
for part in data.sampler(global_batch=7), data.sampler(global_batch=7):
    steps = [batch.ids.tolist() for batch in part]
with open(f"{sys.argv[2]}/{shardeal.rank()}.json", "w") as file:
    json.dump(steps, file)
"""


def check_shares(folder, ranks, data):
    shares = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks)]
    steps = [[n for part in parts for n in part] for parts in zip(*shares, strict=True)]
    assert steps == ids_of(data.sampler(global_batch=7))


def test_the_cases_for_three_ranks(run_cases, graph_file, tmp_path):
    shutil.copy(graph_file, tmp_path / "graphs.h5")
    run_cases("cases_ranks.py", ranks=3, env={"FOLDER": tmp_path})


def test_importing_starts_neither_mpi_nor_a_framework(launch, script):
    text = """
import sys, shardeal
print(shardeal._core.mpi_state(), *{"torch", "jax", "keras", "mpi4py", "ase"} & set(sys.modules))
"""
    assert launch(*script(text)).stdout.split() == ["new"]


def test_ranks_share_each_step_and_exit_with_samplers_open(
    launch, script, graph_file, data, tmp_path
):
    result = launch(*script(OPENING + REPORT_SHARE), graph_file, tmp_path, ranks=2)
    assert result.stderr == ""
    check_shares(tmp_path, 2, data)


def test_under_torchrun_each_process_gets_its_share(launch, script, graph_file, data, tmp_path):
    need("torch")
    _, path = script(OPENING + REPORT_SHARE)
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1")
    as_if_under_srun = {"SLURM_JOBID": 1, "SLURM_STEP_ID": 0, "SLURM_NODELIST": "localhost"}
    words = (*torchrun, "--nproc-per-node", 3, path, graph_file, tmp_path)
    launch(sys.executable, *words, env=as_if_under_srun, timeout=180)
    check_shares(tmp_path, 3, data)


def test_the_cases_for_torchrun_under_mpirun(launch, graph_file, tmp_path):
    need("torch")
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1")
    words = (*torchrun, "--nproc-per-node", 2, Path(__file__).with_name("program_torchrun.py"))
    result = launch(sys.executable, *words, graph_file, tmp_path, ranks=1, timeout=180)
    assert result.stdout.count("done") == 2


def test_torch_distributed_follows_rank_only_if_that_is_right(launch, script):
    """First as after `export RANK=...` in a job script. Then the launcher has the port taken."""
    need("torch")
    text = """
import os, shardeal
from torch import distributed
agent = distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
os.environ |= dict(RANK="0", WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
for _ in range(2):
    shardeal.init_torch_distributed()
    assert distributed.get_rank() == shardeal.rank()
    ports = [agent.port]
    distributed.broadcast_object_list(ports)
    distributed.barrier()
    distributed.destroy_process_group()
    os.environ |= dict(RANK=str(shardeal.rank()), MASTER_PORT=str(ports[0]))
    os.environ["TORCHELASTIC_USE_AGENT_STORE"] = "True"
"""
    launch(*script(text), ranks=2, timeout=90)


def test_the_child_of_a_lone_process_is_a_job_of_its_own(launch, script, graph_file):
    text = """
import subprocess
for _ in range(len(sys.argv) == 2 and 2):
    subprocess.run([sys.executable, *sys.argv, "child"], check=True)
print(len(data))
"""
    with_daemon = {"OMPI_MCA_ess_singleton_isolated": 0}
    assert launch(*script(OPENING + text), graph_file, env=with_daemon).stdout == f"{SIZE}\n" * 3


@pytest.mark.parametrize("worker", [{}, {"RANK": 1, "WORLD_SIZE": 2}])
@pytest.mark.parametrize("base", ["TMPDIR", "OMPI_MCA_orte_tmpdir_base"])
def test_lone_processes_share_no_folder_that_one_could_remove(
    launch, script, graph_file, worker, base
):
    if not shardeal._core.mpi_library().startswith("Open MPI v4"):
        pytest.skip("the session folders are Open MPI 4's")
    text = f"""
import subprocess
print(len(os.listdir(os.environ["{base}"])), flush=True)
if len(sys.argv) == 2:
    subprocess.run([sys.executable, *sys.argv, "child"], check=True)
"""
    folder = Path(launch.tmpdir, "base")
    folder.mkdir()
    settings = worker | {base: folder, "OMPI_MCA_ess_singleton_isolated": 1}
    assert launch(*script(OPENING + text), graph_file, env=settings).stdout.split() == ["1", "2"]
    assert not list(folder.iterdir())


def test_without_mpi_what_needs_agreement_is_refused(data, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(shardeal.ArgumentError, match="random seed"):
        data.sampler(batch_size=4, seed="random")
    with pytest.raises(shardeal.ArgumentError, match="need MPI"):
        shardeal.stream([{"y": 1}], batch_size=4)
    assert data[3].ids.tolist() == [3]


WRITERS = {
    "write": lambda path: shardeal.write(path, [{"y": 1}]),
    "Writer": lambda path: shardeal.Writer(path, shardeal.from_arrays({"y": [1]}).schema).commit(),
}


@pytest.mark.parametrize("how", WRITERS)
def test_a_worker_replaces_old_files_and_its_own_but_not_anothers(monkeypatch, tmp_path, how):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    old, new = tmp_path / "old.h5", tmp_path / "new.h5"
    old.write_text("from an earlier job")
    os.utime(old, (0, 0))
    WRITERS[how](old)
    WRITERS[how](old)
    new.write_text("from worker 0")
    with pytest.raises(shardeal.FileError, match="give each its own path"):
        WRITERS[how](new)
    assert new.read_text() == "from worker 0"


NEEDING_A_SHARE = {
    "next": lambda data, path: next(data.sampler(batch_size=4)),
    "loop": lambda data, path: next(iter(data.sampler(batch_size=4))),
    "batch_at": lambda data, path: data.sampler(batch_size=4).batch_at(0, 0),
    "stream": lambda data, path: shardeal.stream([{"y": 1}], batch_size=1),
    "write": lambda data, path: shardeal.write(path, [{"y": 1}]),
    "rank": lambda data, path: shardeal.rank(),
}


@pytest.mark.parametrize("use", NEEDING_A_SHARE)
def test_a_task_that_cant_tell_its_share_is_refused(data, monkeypatch, tmp_path, use):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "8")
    with pytest.raises(shardeal.MPIError, match=r"can't tell its share.*WORLD_SIZE=1"):
        NEEDING_A_SHARE[use](data, tmp_path / "own.h5")
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "1")
    NEEDING_A_SHARE[use](data, tmp_path / "own.h5")


def test_a_lone_task_goes_on_once_it_knows_its_share(launch, script, graph_file):
    need("torch")
    text = f"""
import pytest
from torch import distributed
import torch.testing._internal.distributed.fake_pg
ids_of = lambda sampler: [n for batch in sampler for n in batch.ids.tolist()]
share = ids_of(data.sampler(batch_size=4, as_rank="1/2"))
assert len(ids_of(data.sampler(batch_size=4, as_rank=None))) == {SIZE}
early = data.sampler(batch_size=4)
pytest.raises(shardeal.MPIError, next, early)
pytest.raises(shardeal.MPIError, shardeal.init_torch_distributed)
distributed.init_process_group("fake", rank=1, world_size=2, store=distributed.HashStore())
assert ids_of(early) == share

distributed.destroy_process_group()
os.environ["SLURM_PROCID"] = "1"
share, early = ids_of(data.sampler(batch_size=4, as_rank="3/4")), data.sampler(batch_size=4)
distributed.init_process_group("fake", rank=3, world_size=4, store=distributed.HashStore())
assert ids_of(early) == share
"""
    launch(*script(OPENING + text), graph_file, env={"SLURM_STEP_NUM_TASKS": 2})


def variables(text):
    return dict(item.split("=") for item in text.split())


SRUN = "SLURM_STEP_NUM_TASKS=11 SLURM_PROCID=9 SLURM_LOCALID=1 SLURM_NODEID=2 "
SRUN += "SLURM_STEP_TASKS_PER_NODE=4(x2),3 "
PALS = "PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 "
PLACES = {  # the rank and the ranks, in the job and on the host; or the doubt
    "": (0, 1, -1, 1),
    "SLURM_NTASKS=8 SLURM_PROCID=0 SLURM_LOCALID=0": (0, 1, 0, 1),  # a batch script
    SRUN: (9, 11, 1, 3),
    SRUN + "SLURM_NODEID=1 SLURM_PROCID=5": (5, 11, 1, 4),
    SRUN + "RANK=19 WORLD_SIZE=22": (19, 22, 3, 6),
    SRUN + "RANK=0 WORLD_SIZE=1": (0, 1, 1, 3),
    SRUN + "RANK=0 WORLD_SIZE=11": "before the launcher ran",
    SRUN + "WORLD_SIZE=22 LOCAL_RANK=0": "RANK is not set",
    SRUN + "RANK=0 WORLD_SIZE=11 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 TORCHELASTIC_RUN_ID=a": (
        0,
        11,
        0,
        1,
    ),
    SRUN + "FLUX_JOB_SIZE=6 FLUX_JOB_NNODES=2 FLUX_TASK_RANK=5 FLUX_TASK_LOCAL_ID=2": (5, 6, 2, 3),
    SRUN + "PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2": (3, 4, 1, 2),
    SRUN + "MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1 SLURM_NODEID=1 SLURM_PROCID=5": (5, 11, 1, 4),
    "SUBMITIT_LOCAL_NTASKS=3 SUBMITIT_LOCAL_GLOBALID=2 SUBMITIT_LOCAL_LOCALID=2": (2, 3, 2, 3),
    PALS + "PMI_SIZE=8": (5, 8, 1, 4),
    PALS + "RANK=5 WORLD_SIZE=8": (5, 8, 1, 4),
    PALS: "doesn't tell how many",
    "RANK=2 WORLD_SIZE=4 MASTER_ADDR=localhost": (2, 4, 2, 4),
    "RANK=4 WORLD_SIZE=4": "no number below",
    "LOCAL_RANK=1 WORLD_SIZE=4 NODE_RANK=0 MASTER_ADDR=127.0.0.1": (0, 1, 1, 4),  # Lightning's
}


@pytest.mark.parametrize("text", PLACES)
def test_each_launcher_tells_the_place(monkeypatch, text):
    for name, value in variables(text).items():
        monkeypatch.setenv(name, value)
    place = job.launched()
    if isinstance(PLACES[text], str):
        assert PLACES[text] in place.doubt
    else:
        assert (place[:4], place.doubt) == (PLACES[text], "")


def test_tasks_meet_in_torch_and_keep_their_shares(as_tasks, script, graph_file, data, tmp_path):
    need("torch")
    text = """
from torch import distributed
early = data.sampler(global_batch=7)
first = next(early).ids.tolist()
shardeal.init_torch_distributed()
assert distributed.get_rank() == shardeal.local_rank() == int(os.environ["SLURM_PROCID"])
with open(f"{sys.argv[2]}/{shardeal.rank()}.json", "w") as file:
    json.dump([first, *(batch.ids.tolist() for batch in early)], file)
distributed.barrier()
distributed.destroy_process_group()
"""
    as_tasks(2, *script(OPENING + text), graph_file, tmp_path, timeout=120)
    check_shares(tmp_path, 2, data)


def test_a_common_block_raises_the_same_on_one_rank():
    with pytest.raises(shardeal.CallbackError, match="KeyError"), shardeal.together():
        raise KeyError("lost")


@pytest.mark.parametrize("ending", ["raise KeyError('lost')", "sys.exit('lost')"])
def test_one_ranks_failure_ends_the_job(launch, script, graph_file, ending):
    """After an exception the other rank may be anywhere; after an exit it notices at a step."""
    elsewhere = "time.sleep(600)" if "raise" in ending else "pass"
    text = f"""
with data.sampler(batch_size=2, epochs="forever") as sampler:
    other = data.sampler(batch_size=2)
    for batch in sampler:
        if batch.step == 3:
            if shardeal.rank() == 1:
                {ending}
            {elsewhere}
"""
    result = launch(*script(OPENING + text), graph_file, ranks=2, status=None)
    assert result.returncode != 0 and "lost" in result.stderr


def test_a_time_out_that_is_caught_still_ends_the_job(launch, script, graph_file):
    text = """
data = shardeal.open(sys.argv[1], timeout=3 if shardeal.rank() == 0 else 60)
if shardeal.rank() == 1:
    time.sleep(600)
try:
    data.sampler(batch_size=2)
except TimeoutError:
    print("timed out")
"""
    result = launch(*script(OPENING + text), graph_file, ranks=2, status=1)
    assert result.stdout == "timed out\n"


def test_exit_waits_for_a_running_hook(launch, script, graph_file):
    text = "sampler = data.sampler(batch_size=2, hook=lambda b: time.sleep(0.05))\nnext(sampler)"
    assert launch(*script(OPENING + text), graph_file).stderr == ""


def test_a_forked_child_gets_an_error_and_harms_nothing(launch, script, graph_file):
    text = """
sampler = data.sampler(batch_size=1)
batch = next(sampler)
if os.fork() == 0:
    for use in (lambda: next(sampler), lambda: len(data), lambda: shardeal.open(sys.argv[1])):
        try:
            use()
        except RuntimeError as error:
            print(error)
    sys.exit(len(batch.ids) - 1)
print(os.wait()[1], sum(len(next(sampler)) for _ in range(52)))
"""
    *errors, parent = launch(*script(OPENING + text), graph_file).stdout.splitlines()
    assert ["forked child: the sampler of script.py:6" in line for line in errors] == [True] * 3
    assert parent == f"0 {SIZE - 1}"


@pytest.mark.parametrize("ending", ["", "MPI.Finalize()"])
def test_mpi4py_chooses_the_ranks_and_may_finalize(launch, script, graph_file, ending):
    need("mpi4py")
    text = f"""
import os
import sys
from mpi4py import MPI
import shardeal
comm = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank // 2)
data = shardeal.open(sys.argv[1], comm=comm)
sampler = data.sampler(batch_size=4, seed=comm.size)
seen = comm.allreduce([n for batch in sampler for n in batch.ids.tolist()])
assert sorted(seen) == list(range({SIZE}))
comm.Free()
next(data.sampler(batch_size=4))
{ending}
"""
    assert launch(*script(text), graph_file, ranks=3).stderr == ""
