"""The examples train, and the manual's programs run."""

import os
import re
import signal
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from sample_graphs import need

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[2] / "examples" / "python"
ONE_THREAD = {"OMP_NUM_THREADS": 1}


@pytest.fixture(scope="module")
def proteins(program, real_data, tmp_path_factory):
    need("torch", "torch_geometric", "mpi4py")
    path = tmp_path_factory.mktemp("proteins") / "proteins.h5"
    program("pack", real_data / "tu-PROTEINS", "-o", path)
    return path


def figures(name, output):
    return [float(text) for text in re.findall(rf"{name} ([\d.]+)", output)]


def test_weighted_gradients_equal_those_of_one_rank(launch, proteins):
    env = ONE_THREAD | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{EXAMPLES}"}
    words = (sys.executable, "-B", HERE / "program_ddp.py", proteins)
    result = launch(*words, ranks=2, env=env, timeout=240)
    assert result.stdout.splitlines() == ["last step: 1 2", "last step: 0 1"]


def test_ddp_learns_proteins_and_resumes_at_the_same_step(launch, proteins, tmp_path):
    import shardeal

    words = (sys.executable, EXAMPLES / "train_pyg.py", proteins, "--epochs", 8)
    words += ("--checkpoint", tmp_path / "checkpoint.pt")
    with launch.start(*words, ranks=2, env=ONE_THREAD) as job:
        before = "".join(job.stdout.readline() for _ in range(2))
        job.send_signal(signal.SIGUSR1)
        before += job.communicate(timeout=120)[0]
    assert job.returncode == 75
    step, epoch = re.search(r"before step (\d+) of epoch (\d+)", before).groups()

    after = launch(*words, ranks=2, env=ONE_THREAD, timeout=240).stdout
    assert f"2 ranks start at epoch {epoch}, step {step}\n" in after
    assert figures("epoch", re.sub(".*(start|stopped).*", "", before + after)) == list(range(8))
    data = shardeal.open(proteins)
    labels = data.fetch(data.split(9, 1)[1].ids)["y"].tolist()
    by_guessing = max(map(labels.count, labels)) / len(labels)
    assert figures("accuracy", after)[-1] > by_guessing + 0.05


def test_jax_learns_and_compiles_once(launch, program, tmp_path):
    need("jax", "jraph")
    program("generate", "mol", "--samples", 2000, "-o", tmp_path / "mol.h5")
    words = (sys.executable, EXAMPLES / "train_jax.py", tmp_path / "mol.h5")
    output = launch(*words, timeout=240).stdout
    losses = figures("loss", output)
    assert losses[-1] < 0.8 * losses[0]
    assert output.endswith(" steps, 1 compilation\n")


def test_the_surrogate_learns_a_wave_with_gaps(launch, tmp_path):
    """Two steps of a wave settle the next, and one doesn't."""
    need("torch", "mpi4py")
    import netCDF4

    with netCDF4.Dataset(tmp_path / "wave.nc", "w") as file:
        file.createDimension("time", 400)
        file.createDimension("x", 16)
        wave = file.createVariable("t", "i2", ("time", "x"), fill_value=-32000)
        wave.scale_factor, wave.add_offset = 0.001, 280.0
        phase = 0.5 * np.arange(400)[:, None] + np.arange(16)
        wave[:] = np.ma.masked_where(phase % 11 == 0, 280 + 10 * np.sin(phase))
    words = (sys.executable, EXAMPLES / "train_weather.py", tmp_path / "wave.nc", "--field", "t")
    assert figures("error", launch(*words, ranks=2, env=ONE_THREAD, timeout=240).stdout)[-1] < 0.1


def test_the_language_model_learns_to_count(launch, tmp_path):
    need("torch", "mpi4py")
    random = np.random.default_rng(0)
    rows = [(random.integers(20) + np.arange(n)) % 20 for n in random.integers(0, 90, 400)]
    with h5py.File(tmp_path / "counting.h5", "w") as file:
        file["offsets/token"] = np.cumsum([0, *map(len, rows)])
        file["tokens"] = np.concatenate(rows)
        file["tokens"].attrs["level"] = "token"
    words = (sys.executable, EXAMPLES / "train_sequences.py", tmp_path / "counting.h5")
    assert figures("loss", launch(*words, ranks=2, env=ONE_THREAD, timeout=240).stdout)[-1] < 0.1


def test_the_manuals_ways_in_work(real_data, tmp_path, monkeypatch):
    need("rdkit")
    import shardeal

    (tmp_path / "ethanol.npz").symlink_to(real_data / "npz-mlff" / "ethanol.npz")
    (tmp_path / "esol.csv").symlink_to(real_data / "smiles" / "delaney-processed.csv")
    monkeypatch.chdir(tmp_path)
    manual = (HERE.parents[2] / "docs" / "writing.md").read_text()
    for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        if "ethanol.npz" in block or "esol.csv" in block:
            exec(block, {"shardeal": shardeal})
    ethanol, esol = shardeal.open("ethanol.h5"), shardeal.open("esol.h5")
    assert (len(ethanol), ethanol.total_rows["node"]) == (2000, 18000)
    assert len(esol) == 1128
    fenfuram = esol[1]
    assert fenfuram.rows == {"sample": 1, "node": 15, "edge": 32}
    assert fenfuram["y"].tolist() == pytest.approx([-3.3])
