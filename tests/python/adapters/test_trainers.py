"""NequIP's and fairchem's own commands, with the configs of examples/configs."""

import csv
import json
import os
import re
import zipfile
from pathlib import Path

import pytest
from sample_graphs import joined, need, python_with

need("ase", "ase_db_backends")

import ase.io  # noqa: E402
from ase.build import bulk, molecule  # noqa: E402
from sample_atoms import shaken  # noqa: E402

import shardeal  # noqa: E402

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
CONFIGS = ROOT / "examples" / "configs"
ENVIRONMENT = {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{HERE}", "OMP_NUM_THREADS": 1}


@pytest.mark.parametrize("trainer", ["nequip", "fairchem"])
def test_the_manual_shows_a_part_of_the_config(trainer):
    block = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / f"{trainer}.md").read_text(), re.S)[1]
    assert block in (CONFIGS / f"{trainer}.yaml").read_text()


def test_nequip_trains_tests_and_packages(launch, tmp_path):
    """Training and validation each end with a step in which one rank has only filler."""
    python = Path(python_with("nequip"))
    kinds = [molecule("H2O"), molecule("CH4")]
    ase.io.write(tmp_path / "train.xyz", list(shaken(kinds, 12, ["energy", "forces"])))
    changes = ["data.split=[7,3,2]", "+data.max_rows.sample=1", "trainer.max_epochs=2"]
    changes += ["trainer.devices=2", "trainer.accelerator=cpu", "hydra.run.dir=."]
    job = {"cwd": tmp_path, "env": ENVIRONMENT, "timeout": 300}
    train = python.with_name("nequip-train"), "-cp", CONFIGS, "-cn", "nequip"
    assert "test0_epoch/forces_mae" in launch(*train, *changes, ranks=2, **job).stdout
    with next(tmp_path.rglob("metrics.csv")).open() as file:
        rows = [row for row in csv.DictReader(file) if row["val0_epoch/weighted_sum"]]
    assert [(row["epoch"], row["step"]) for row in rows] == [("0", "3"), ("1", "7")]
    first, second = (float(row["val0_epoch/weighted_sum"]) for row in rows)
    assert 0 < first != second > 0

    launch(python.with_name("nequip-package"), "build", "best.ckpt", "model.nequip.zip", **job)
    with zipfile.ZipFile(tmp_path / "model.nequip.zip") as package:
        (example,) = (name for name in package.namelist() if name.endswith("example_data.pkl"))
        assert b"cell" in package.read(example) and b"shardeal" not in package.read(example)


def test_fairchem_has_the_gradients_and_metrics_of_one_rank_and_resumes_on_one(launch, tmp_path):
    """The witness compares them. Only the later crystals have a stress."""
    command = Path(python_with("fairchem")).with_name("fairchem"), "-c"
    kinds = [bulk("Cu"), bulk("Al", cubic=True), bulk("Ni", orthorhombic=True)]
    crystals = [*shaken(kinds, 5, ["energy", "forces"])]
    crystals += shaken(kinds, 5, ["energy", "forces", "stress"])
    molecules = [*shaken([molecule("H2O"), molecule("CH4")], 4, ["energy", "forces"])]
    ase.io.write(tmp_path / "crystals.aselmdb", crystals)
    ase.io.write(tmp_path / "molecules.aselmdb", molecules)

    def run(config, *changes):
        launch(*command, config, *changes, cwd=tmp_path, env=ENVIRONMENT, timeout=300)
        return json.loads((tmp_path / "seen.json").read_text())

    saver = "fairchem.core.components.callbacks.TrainCheckpointCallback"
    steps, evaluated = run(
        CONFIGS / "fairchem.yaml",
        *["cutoff=3.2", "job.scheduler.ranks_per_node=2", "train_dataloader.max_rows.edge=65"],
        *["train_dataloader.split=[3,1]", "eval_dataloader.split=[1,1]"],
        *["+train_dataloader.tail=keep", "eval_dataloader.max_rows={sample:1}"],
        f"runner.callbacks=[{{_target_:{saver},checkpoint_every_n_steps:2,max_saved_checkpoints:9}},"
        "{_target_:witness_fairchem.Witness,record:seen.json,cutoff:3.2}]",
    )

    def part(kind, first, weights, number):
        return list(shardeal.open(tmp_path / f"{kind}.aselmdb").split(*weights)[number].ids + first)

    def samples(steps, epoch):
        return sorted(joined(joined(parts for number, *parts in steps if number == epoch)))

    once = sorted(part("crystals", 0, (3, 1), 0) + 2 * part("molecules", 10, (3, 1), 0))
    assert samples(steps, 0) == samples(steps, 1) == once
    valid = sorted(part("crystals", 0, (1, 1), 1) + part("molecules", 10, (1, 1), 1))
    assert [sorted(joined(joined(epoch))) for epoch in evaluated] == [valid] * 2
    assert [] in joined(steps) and [] in joined(evaluated[0])  # a rank with filler alone

    (start,) = tmp_path.glob("runs/*/checkpoints/step_2/resume.yaml")
    resumed, _ = run(start, "job.scheduler.ranks_per_node=1", "+runner.max_steps=3")
    assert len(resumed) == 1  # fairchem counts an epoch that is cut off as whole
    start = max(tmp_path.glob("runs/*/checkpoints/final/resume.yaml"), key=os.path.getmtime)
    resumed += run(start, "runner.max_steps=null")[0]
    assert [samples(resumed, epoch) for epoch in (0, 1)] == [samples(steps[2:], 0), once]
