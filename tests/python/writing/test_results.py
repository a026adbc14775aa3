"""Results, in whole jobs. cases_results.py has the cases that fit into one."""

import os
import signal

import h5py
import numpy as np
import pytest
from sample_graphs import SIZE, need

import shardeal


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_cases(run_cases, graph_file, tmp_path, ranks):
    run_cases("cases_results.py", ranks=ranks, env={"FOLDER": tmp_path, "GRAPHS": graph_file})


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


def test_a_share_under_as_rank_is_refused(data, tmp_path):
    batch = next(data.sampler(batch_size=4, as_rank="0/2"))
    refusal = pytest.raises(shardeal.ArgumentError, match=r"one of 2 workers.*mpirun")
    with refusal, data.results(tmp_path / "results.h5") as results:
        results.put(batch, y=batch["y"])
    assert os.listdir(tmp_path) == []


def test_without_mpi_only_the_first_worker_may_write(data, tmp_path, monkeypatch):
    path = tmp_path / "results.h5"
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    with pytest.raises(shardeal.ArgumentError, match=r"not started by MPI.*as_rank=None"):
        data.results(path)
    monkeypatch.setenv("RANK", "0")
    with data.results(path) as results:
        for batch in data.sampler(batch_size=4, as_rank=None):
            results.put(batch, y=batch["y"])
    with h5py.File(path) as file:
        assert file["y"][:].tolist() == [id % 3 for id in range(SIZE)]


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
