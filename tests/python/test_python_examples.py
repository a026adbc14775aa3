"""The examples train, and the manual's programs run."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from sample_graphs import need

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent.parent / "examples" / "python"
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
    words = (sys.executable, "-B", HERE / "ddp_gradients.py", proteins)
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


def test_the_manuals_ways_in_work(real_data, tmp_path, monkeypatch):
    need("rdkit")
    import shardeal

    (tmp_path / "ethanol.npz").symlink_to(real_data / "npz-mlff" / "ethanol.npz")
    (tmp_path / "esol.csv").symlink_to(real_data / "smiles" / "delaney-processed.csv")
    monkeypatch.chdir(tmp_path)
    manual = (HERE.parent.parent / "docs" / "python.md").read_text()
    for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        if "ethanol.npz" in block or "esol.csv" in block:
            exec(block, {"shardeal": shardeal})
    ethanol, esol = shardeal.open("ethanol.h5"), shardeal.open("esol.h5")
    assert (len(ethanol), ethanol.total_rows["node"]) == (2000, 18000)
    assert len(esol) == 1128
    fenfuram = esol[1]
    assert fenfuram.rows == {"sample": 1, "node": 15, "edge": 32}
    assert fenfuram["y"].tolist() == pytest.approx([-3.3])
