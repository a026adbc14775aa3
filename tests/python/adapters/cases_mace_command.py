"""shardeal-mace beside mace_run_train, which is the oracle. This process never starts MPI."""

import collections
import re

import ase.io
import numpy as np
import pytest
import torch
from ase.build import molecule
from mace.calculators import MACECalculator
from mace.cli import fine_tuning_select
from mace_runs import Run

CARBON = {"train_file": "xyz-metatrain/carbon_reduced_100.xyz", "forces_key": "force"}


@pytest.fixture(scope="module")
def files(real_data, tmp_path_factory):
    """Frameworks with isolated atoms and stress, as they are; and a few alcohols, with weights."""
    folder = tmp_path_factory.mktemp("files")
    frames = ase.io.read(real_data / "xyz-botnet" / "train_eth_meth.xyz", ":")
    for number, atoms in enumerate(frames):
        atoms.info |= {"config_weight": 2.5} if number % 3 == 0 else {}
        atoms.info |= {"config_forces_weight": 0.5} if number % 4 == 0 else {}
        atoms.info["level"] = number % 3
    for name, chosen in ("a", frames[:650:26]), ("b", frames[650::26]), ("test", frames[5::200]):
        ase.io.write(folder / f"{name}.xyz", chosen)
    alcohols = {"train_file": [str(folder / "a.xyz"), str(folder / "b.xyz")], "E0s": "average"}
    alcohols |= {"test_file": str(folder / "test.xyz"), "energy_key": "energy"}
    alcohols |= {"forces_key": "forces", "config_type_weights": "{'methanol': 3.0}"}
    frameworks = {"train_file": str(real_data / "xyz-janus" / "mlip_train.xyz")}
    frameworks |= {f"{label}_key": f"dft_{label}" for label in ("energy", "forces", "stress")}
    return {"frameworks": frameworks, "alcohols": alcohols}


@pytest.fixture(scope="module")
def whole(files):
    """15 + 40 structures to train on, so that MACE drops none from its statistics."""
    settings = {"heads": files, "model": "ScaleShiftMACE", "loss": "stress", "max_num_epochs": 4}
    return settings | {"ema": True, "swa": True, "start_swa": 2, "scheduler": "ExponentialLR"}


@pytest.fixture(scope="module")
def stock(whole, tmp_path_factory):
    return Run(tmp_path_factory.mktemp("stock") / "run", whole)(is_stock=True)


def counted(steps):
    return collections.Counter(energy for energies in steps for energy in energies)


def assert_same_records(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for one, other in zip(ours, theirs, strict=True):
        numbers = {k: v for k, v in other.items() if isinstance(v, float)}
        assert one == other | {k: pytest.approx(v, rel=1e-9) for k, v in numbers.items()}


def assert_same_runs(ours, theirs, *models):
    for mode in "eval", "opt":
        assert_same_records(ours.records(mode), theirs.records(mode))
    assert ours.tables() == theirs.tables() != []
    for name in models or ["run"]:
        states = ours.model(name).state_dict(), theirs.model(name).state_dict()
        assert any("avg_num_neighbors" in key for key in states[0])
        torch.testing.assert_close(*states, rtol=1e-8, atol=1e-9)


def test_in_maces_order_every_loss_table_and_weight_is_maces(stock, whole, files, tmp_path):
    ours = Run(tmp_path / "run", whole)(order=stock.order())
    assert_same_runs(ours, stock, "run", "run_stagetwo")
    held_out = [(run.folder / "run_valid_indices_3.txt").read_text() for run in (ours, stock)]
    assert held_out[0] == held_out[1]
    atoms = ase.io.read(files["alcohols"]["test_file"])
    energies = [
        MACECalculator(str(run.folder / "run.model"), head="alcohols").get_potential_energy(atoms)
        for run in (ours, stock)
    ]
    assert energies[0] == pytest.approx(energies[1], abs=1e-8)


def test_ranks_under_a_budget_log_and_follow_the_mean_over_each_step(stock, whole, tmp_path):
    """Huber's loss is one that MACE takes for each rank alone."""
    settings = whole | {"loss": "huber", "max_num_epochs": 1, "swa": False}
    ours = Run(tmp_path / "ranks", settings)("--max_edges", 2500, ranks=3)
    steps = list(zip(*(ours.steps(rank) for rank in range(3)), strict=True))
    assert max(max(ours.edges(rank)) for rank in range(3)) <= 2500 < max(stock.edges())
    assert len({len(energies) for step in steps for energies in step}) > 1
    order = [[energy for energies in step for energy in energies] for step in steps]
    assert counted(order) == counted(stock.order()[0])
    alone = Run(tmp_path / "alone", settings)
    assert_same_runs(ours, alone("--max_edges", 2500, order=[order]))


def test_a_run_that_is_stopped_again_and_again_is_the_unbroken_run(whole, tmp_path):
    """Its best epoch is not its last, and its patience ends each stage."""
    settings = whole | {"max_num_epochs": 9, "start_swa": 6, "patience": 2, "lr": 0.9}
    settings |= {"swa_lr": 0.9, "scheduler": "ReduceLROnPlateau", "scheduler_patience": 0}
    settings |= {"heads": {"alcohols": whole["heads"]["alcohols"]}, "batch_size": 10}
    unbroken = Run(tmp_path / "unbroken", settings | {"loss": "weighted"})()
    assert "without improvement and starting Stage Two" in unbroken.output()
    epochs = len(unbroken.order())
    ours = Run(tmp_path / "stopped", settings | {"loss": "weighted", "restart_latest": True})
    assert "Stopped before step 0 of epoch 2" in ours(stops_after=8, status=75).output()
    assert "Stopped before step 1 of" in ours(stops_after=4 * epochs - 11, status=75).output()
    assert "the stopped run's data" in ours("--valid_fraction", 0.3, status=1).output()
    assert "its run had --lbfgs=False" in ours("--lbfgs", status=1).output()
    assert ours().steps() == unbroken.steps()
    repeated = [record for record in ours.records("eval") if record["epoch"] is None]
    assert len(repeated) == 1
    assert_same_runs(ours, unbroken, "run", "run_stagetwo")
    assert not list(ours.folder.glob("checkpoints/*latest*"))


def test_a_stopped_epoch_ends_on_other_ranks_with_what_was_left(stock, whole, tmp_path):
    ours = Run(tmp_path / "run", whole | {"max_num_epochs": 1, "swa": False})
    ours("--max_edges", 2500, ranks=2, stops_after=2, status=75)
    assert len(ours.steps(0)) == len(ours.steps(1)) == 2
    ours("--restart_latest")
    seen = [energies for rank in (0, 1) for energies in ours.steps(rank)]
    assert counted(seen) == counted(stock.order()[0])
    assert_same_records(ours.records("eval")[:2], stock.records("eval")[:2])


def test_a_run_that_goes_on_with_another_scale_of_loss_saves_its_later_epochs(files, tmp_path):
    settings = {"heads": {"alcohols": files["alcohols"]}, "max_num_epochs": 3, "batch_size": 20}
    ours = Run(tmp_path / "run", settings)
    ours(stops_after=3, status=75)
    words = "--restart_latest", "--valid_batch_size", 1
    assert "start anew" in ours(*words, stops_after="tables", status=75).output()
    assert "Loaded Stage one model from epoch 2" in ours(*words).output()
    assert len(ours.steps()) == 6


def test_lbfgs_takes_maces_steps_on_any_number_of_ranks(files, tmp_path):
    """In one batch, since the loss depends on which structures share one. It also has the other
    scaling, and an input of the user's."""
    level = {"type": "categorical", "per": "graph", "emb_dim": 2, "num_classes": 3}
    settings = files["alcohols"] | {"train_file": files["alcohols"]["test_file"], "lbfgs": True}
    settings |= {"scaling": "std_scaling", "model": "ScaleShiftMACE", "batch_size": 8}
    settings |= {"embedding_specs": {"level": level}, "clip_grad": 1e9, "config_type_weights": "{}"}
    theirs = Run(tmp_path / "stock", settings)(is_stock=True)
    ours = Run(tmp_path / "ours", settings)(ranks=2)
    assert_same_records(ours.records("eval"), theirs.records("eval"))
    before, after = (record["loss"] for record in ours.records("eval"))
    assert after != pytest.approx(before, rel=1e-5)


@pytest.fixture(scope="module")
def tuning(stock, files, tmp_path_factory):
    """Five alcohols, and a replay file of 100 molecules, whose labels tell them apart."""
    folder = tmp_path_factory.mktemp("tuning")
    frames = [molecule(name) for name in ("CH4", "H2O", "CH3OH", "CO2", "H2") * 20]
    for number, atoms in enumerate(frames):
        atoms.info["REF_energy"] = -1000.0 - number
        atoms.arrays["REF_forces"] = np.random.default_rng(number).normal(size=(len(atoms), 3))
    ase.io.write(folder / "replay.xyz", frames)
    own = {"train_file": files["alcohols"]["test_file"], "energy_key": "energy", "E0s": "estimated"}
    settings = {"heads": {"own": own | {"forces_key": "forces"}}, "foundation_head": "alcohols"}
    settings |= {"foundation_model": str(stock.folder / "run.model"), "batch_size": 2}
    return settings | {"pt_train_file": str(folder / "replay.xyz"), "num_samples_pt": 30}


def test_replay_fine_tuning_is_maces_on_what_its_own_filter_selects(tuning, tmp_path):
    chosen, settings = str(tmp_path / "chosen.xyz"), tuning | {"real_pt_data_ratio_threshold": 0.6}
    fine_tuning_select.select_samples(
        fine_tuning_select.SelectionSettings(
            configs_pt=tuning["pt_train_file"],
            output=chosen,
            filter_atomic_numbers_pt=[1, 6, 8],
            num_samples=30,
            seed=3,
            filtering_type=fine_tuning_select.FilteringType.INCLUSIVE,
            subselect=fine_tuning_select.SubselectType.RANDOM,
        )
    )
    theirs = Run(tmp_path / "stock", settings | {"pt_train_file": chosen})(is_stock=True)
    settings["filter_type_pt"] = "inclusive"
    assert_same_runs(Run(tmp_path / "replayed", settings)(order=theirs.order()), theirs)
    ours = Run(tmp_path / "ours", settings)()
    counts = [counted(run.order()[0]) for run in (ours, theirs)]
    assert counts[0] == counts[1] and max(counts[0].values()) == 3


def test_labels_go_by_role_where_maces_keys_are_absent_and_missing_ones_dont_count(files, tmp_path):
    frames = ase.io.read(files["alcohols"]["train_file"][1], ":")
    frames[0].calc = frames[1].calc = None
    ase.io.write(path := tmp_path / "gaps.traj", frames)
    settings = {"train_file": str(path), "valid_file": files["alcohols"]["test_file"]}
    settings |= {"model": "ScaleShiftMACE", "E0s": "{1: -13.0, 6: -1030.0, 8: -2040.0}"}
    block = Run(tmp_path / "run", settings)().model().scale_shift
    references = np.array([0, -13.0, 0, 0, 0, 0, -1030, 0, -2040])
    energies = [
        (a.get_potential_energy() - references[a.numbers].sum()) / len(a) for a in frames[2:]
    ]
    forces = np.concatenate([atoms.get_forces() for atoms in frames[2:]])
    assert block.shift.item() == pytest.approx(np.mean(energies), rel=1e-10)
    assert block.scale.item() == pytest.approx(np.sqrt(np.mean(forces**2)), rel=1e-10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"forces_key": "REF_forces"}, "no 'REF_forces', but it has 'forces'; give --forces_key="),
        ({"train_file": "xyz-janus/mlip_train.xyz"}, "no 'energy', and .*dft_energy.*--energy_key"),
        (CARBON | {"loss": "virials"}, "no 'REF_virials', but it has 'virial'"),
        ({"train_file": "h5-mace/train.h5"}, "written by mace_prepare_data"),
        ({"test_file": "xyz-botnet/iso_atoms.xyz"}, r"'Default_Default' .* the elements \[7\]"),
        ({"max_edges": 40}, r"a structure with \d+ edges, so --max_edges"),
        ({"valid_fraction": 0.0}, "can't hold out 0 of the 25"),
        ({"data_aug_magmom": True}, "can't serve data_aug_magmom"),
        ({"test_dir": "tests"}, "can't serve test_dir"),
    ],
)
def test_what_it_cant_serve_is_refused_in_a_line(files, real_data, tmp_path, change, message):
    change = {k: str(real_data / v) if k.endswith("_file") else v for k, v in change.items()}
    settings = files["alcohols"] | {"train_file": files["alcohols"]["train_file"][0]} | change
    last = Run(tmp_path / "run", settings)(status=1).output().splitlines()[-1]
    assert re.match(f"shardeal-mace: .*{message}", last), last


def test_processes_that_mace_would_not_join_are_refused(whole, tmp_path):
    run = Run(tmp_path / "run", whole)(ranks=2, is_distributed=False, status=1)
    assert "this is process 1 of 2, but MACE takes it for 0 of 1" in run.output(1)


def test_another_version_is_refused(whole, tmp_path, monkeypatch):
    monkeypatch.setattr("shardeal.mace.VERSIONS", ("9.9",))
    assert "pip install mace-torch==9.9" in Run(tmp_path / "run", whole)(status=1).output()
