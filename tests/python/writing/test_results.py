"""Results, in whole jobs. cases_results.py has the cases that fit into one."""

import contextlib
import os
import signal
import stat
import time

import h5py
import numpy as np
import pytest
from sample_graphs import SIZE, need


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_cases(run_cases, graph_file, tmp_path, ranks):
    run_cases("cases_results.py", ranks=ranks, env={"FOLDER": tmp_path, "GRAPHS": graph_file})


def test_the_cases_among_workers(run_cases, graph_file, tmp_path):
    run_cases("cases_results.py", workers=3, env={"FOLDER": tmp_path, "GRAPHS": graph_file})


def check_tensors(data, path, make):
    """`make` turns float32 values into a framework's, as they are and as bfloat16."""
    with data.results(path) as results:
        for batch in data.sampler(batch_size=20):
            full, short = make(batch.ids.astype(np.float32))
            results.put(batch, full=full, short=short)
    with h5py.File(path) as file:
        for name in "full", "short":
            np.testing.assert_array_equal(file[name], np.arange(SIZE, dtype="f4"), strict=True)


def test_torch_tensors_with_gradients(data, tmp_path):
    need("torch")
    import torch

    def make(values):
        tensor = torch.tensor(values, requires_grad=True) * 1
        return tensor, tensor.bfloat16()

    check_tensors(data, tmp_path / "results.h5", make)


def test_jax_arrays(data, tmp_path):
    need("jax")
    import jax.numpy as jnp

    check_tensors(data, tmp_path / "results.h5", lambda v: (jnp.array(v), jnp.array(v, "bfloat16")))


WORKER = """
import sys, shardeal
data = shardeal.from_arrays({"y": range(8)})
with data.results(sys.argv[1], timeout=sys.argv[3]) as results:
    for batch in data.sampler(batch_size=2, as_rank=f"{sys.argv[2]}/2"):
        results.put(batch, job=0 * batch.ids + int(sys.argv[4]))
    if sys.argv[4] == "0":
        raise KeyError
"""


def test_what_other_jobs_have_left_is_never_merged(launch, script, tmp_path):
    words, path = script(WORKER), tmp_path / "out" / "results.h5"
    path.parent.mkdir()

    def cards():
        return list(path.parent.glob(".*/*"))

    def arrive(stack, rank, job):
        before = set(cards())
        worker = stack.enter_context(launch.start(*words, path, rank, 60, job))
        while not [card for card in set(cards()) - before if rank == 0 or card.stat().st_size]:
            assert worker.poll() is None
            time.sleep(0.01)
        return worker

    with contextlib.ExitStack() as stack:
        for rank in 0, 1:  # a call and a piece of workers that are killed
            killed = arrive(stack, rank, 1)
            (folder,) = path.parent.iterdir()
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
            assert {stat.S_IMODE(card.stat().st_mode) for card in cards()} == {0o600}
            killed.kill()
            killed.wait()
        said = launch(*words, path, 0, 0.5, 2, status=1).stderr
        assert "waiting for worker 1" in said and not path.exists()

        launch(*words, path, 0, 60, 0, status=1)  # leaves a failure
        orphan = arrive(stack, 1, 3)
        time.sleep(0.05)  # a process's start is known to a tick
        first = stack.enter_context(launch.start(*words, path, 0, 60, 4))
        while not [card for card in cards() if card.stat().st_size == 0]:
            time.sleep(0.01)
        launch(*words, path, 1, 60, 4)
        assert first.wait(60) == 0 and "another job" in orphan.communicate(timeout=60)[1]
    with h5py.File(path) as file:
        assert file["job"][:].tolist() == [4] * 8
    assert os.listdir(path.parent) == [path.name]

    folder.mkdir()
    folder.chmod(0o777)
    assert "this user's alone" in launch(*words, path, 1, 60, 5, status=1).stderr
    if os.geteuid() == 0:
        folder.chmod(0o700)
        os.chown(folder, 1234, 1234)
        assert "this user's alone" in launch(*words, path, 0, 60, 5, status=1).stderr
    assert not cards()


def test_a_kill_leaves_nothing(launch, script, graph_file, tmp_path):
    text = """
import os, sys, numpy, shardeal
data = shardeal.open(sys.argv[1])
with data.results(sys.argv[2] + "/results.h5") as results:
    for batch in data.sampler(batch_size=4):
        results.put(batch, wide=numpy.ones((len(batch), 30_000)))
    os.kill(os.getpid(), 9)
"""
    (tmp_path / "out").mkdir()
    launch(*script(text), graph_file, tmp_path / "out", status=-signal.SIGKILL)
    assert os.listdir(tmp_path / "out") == []


MANY = """
import sys, numpy as np, shardeal

def status(name):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(name))

data = shardeal.open(sys.argv[1])
sampler = data.sampler(batch_size=2048, cost="node")
for batch in sampler:
    pass
with open("/proc/self/clear_refs", "w") as peak:
    peak.write("5")
before = status("VmRSS")
with data.results(sys.argv[2], levels={"forces": "node"}) as results:
    for batch in sampler:
        forces = batch["x"][:, None] * np.arange(int(sys.argv[3]), dtype=np.float32)
        results.put(batch, energy=0.5 * batch.ids, forces=forces)
sys.stdout.write(f"{status('VmHWM') - before}\\n")
"""


@pytest.mark.parametrize("ranks", [1, 3] if os.environ.get("SHARDEAL_TEST_ALL") else [3])
def test_a_million_samples_take_little_memory(launch, script, tmp_path, ranks):
    size, width = 1_000_000, 12
    offsets = np.cumsum([0, *np.random.default_rng(0).integers(0, 7, size)])
    x = np.arange(offsets[-1], dtype=np.float32)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"], file["offsets/node"] = x, offsets
        file["x"].attrs["level"] = "node"
    path = tmp_path / "results.h5"
    grown = launch(*script(MANY), tmp_path / "data.h5", path, width, ranks=ranks).stdout.split()
    with h5py.File(path) as file:
        assert np.array_equal(file["id"], np.arange(size))
        assert np.array_equal(file["energy"], 0.5 * np.arange(size))
        assert np.array_equal(file["offsets/node"], offsets)
        assert np.array_equal(file["forces"], x[:, None] * np.arange(width, dtype=np.float32))
    print("grown by", grown, "for a file of", path.stat().st_size)
    if not os.environ.get("SHARDEAL_SANITIZE"):
        assert max(map(int, grown)) < 64 << 20 < path.stat().st_size
    path.unlink()
