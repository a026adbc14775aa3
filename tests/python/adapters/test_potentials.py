"""The adapters for interatomic potentials. MACE, NequIP and fairchem each have an environment of
their own, in which their cases run. ASE's are here, with the forms that a field may have."""

# ruff: noqa: F811 (the fixtures are imported)

import re
from pathlib import Path

import numpy as np
import pytest
from sample_graphs import need, python_with

need("ase")

from ase.constraints import FixCartesian  # noqa: E402
from sample_atoms import case, case_of, made_up, mixed, sources  # noqa: E402, F401

import shardeal  # noqa: E402

HERE = Path(__file__).resolve().parent
ENVIRONMENT = {"OMP_NUM_THREADS": 1}
TENSOR = np.array([[1.0, 6, 5], [6, 2, 4], [5, 4, 3]])


@pytest.mark.parametrize("framework", ["mace", "nequip", "fairchem"])
def test_the_cases_of_each_framework_pass(launch, framework):
    words = "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", "--disable-warnings"
    cases = HERE / f"cases_{framework}.py"
    print(launch(python_with(framework), *words, cases, env=ENVIRONMENT, timeout=400).stdout)


def test_nequips_loss_on_two_ranks_is_that_of_the_whole_step(launch, tmp_path):
    shardeal.write(tmp_path / "atoms.h5", made_up(), missing="fill")
    words = python_with("nequip"), HERE / "program_nequip.py", tmp_path / "atoms.h5"
    launch(*words, ranks=2, env=ENVIRONMENT, timeout=300)


def assert_same(ours, theirs):
    assert ours == theirs  # elements, positions, cell and periodicity
    assert repr(ours.constraints) == repr(theirs.constraints)
    for label in ("energy", "forces", "stress"):
        assert (label in ours.calc.results) == (label in theirs.calc.results)
        if label in theirs.calc.results:
            given = ours.calc.get_property(label, ours)
            np.testing.assert_allclose(given, theirs.calc.results[label], 1e-15, 1e-15)


def test_atoms_equal_those_that_ase_reads(case):
    for ours, theirs in zip(case.batch().to_ase(**case.labels), case.images, strict=True):
        assert_same(ours, theirs)


def test_other_fields_come_only_with_the_samples_that_have_them(mixed):
    for ours, theirs in zip(mixed.batch().to_ase(), mixed.images, strict=True):
        assert ours.info == theirs.info
        assert ours.calc.results.keys() == theirs.calc.results.keys()
        assert ours.arrays.keys() == theirs.arrays.keys()
        assert ours.get_tags().tolist() == theirs.get_tags().tolist()


def test_a_source_without_cells_has_zero_cells(sources):
    for ours, theirs in zip(sources.batch().to_ase(), sources.images, strict=True):
        assert_same(ours, theirs)


def test_single_coordinates_stay_fixed(tmp_path):
    atoms = made_up()[0]
    atoms.constraints = FixCartesian(1, [True, False, True])
    shardeal.write(tmp_path / "held.h5", [atoms], missing="fill")
    (ours,) = shardeal.open(tmp_path / "held.h5")[0].to_ase()
    assert (ours.get_forces() == 0).tolist() == [[False] * 3, [True, False, True]]


def test_filler_and_padding_give_no_atoms(mixed):
    budget = {"sample": 12, "node": 40, "edge": 999}
    assert mixed.batch(batch_size=11, tail="pad").to_ase() == mixed.images
    assert (
        mixed.batch(batch_size=None, max_rows=budget, static_shapes=True).to_ase() == mixed.images
    )
    assert mixed.batch()[:0].to_ase() == []


def one_atom(**fields):
    arrays = {"z": [1], "pos": [[0.0, 0, 0]], "cell": [2 * np.eye(3)]}
    arrays |= {name: [value] for name, value in fields.items()}
    return shardeal.from_arrays(arrays, levels={"z": "node", "pos": "node"}, counts={"node": [1]})[
        0
    ]


@pytest.mark.filterwarnings("ignore:.*no field 'pbc'")
@pytest.mark.parametrize(
    "fields",
    [
        {"stress": TENSOR},
        {"stress": TENSOR.ravel()},
        {"stress": [1, 2, 3, 4, 5, 6]},
        {"virial": -8 * TENSOR},
        {"stress": np.zeros(6), "has_stress": False, "virial": -8 * TENSOR.ravel()},
        {"stress": TENSOR, "virial": np.zeros(9), "pbc": True},
    ],
)
def test_stress_may_have_any_of_its_forms(fields):
    (atoms,) = one_atom(**fields).to_ase()
    assert atoms.get_stress().tolist() == pytest.approx([1, 2, 3, 4, 5, 6])
    assert atoms.pbc.all()


def test_a_field_that_does_not_fit_is_named():
    with pytest.raises(shardeal.DataError, match=r"shape \[3, 3\] .* 'stress', which has \[4\]"):
        one_atom(stress=np.ones(4)).to_ase()
    with pytest.raises(shardeal.DataError, match="role elements, such as 'z'"):
        shardeal.from_arrays({"x": [1]})[0].to_ase()
    assert one_atom(REF_energy=1.0).to_ase()[0].get_potential_energy() == 1


def test_the_tutorial_trains_and_predicts(launch, program, real_data, tmp_path):
    page = (HERE.parents[2] / "docs" / "tutorial.md").read_text()
    frames = (real_data / "xyz-botnet" / "train_eth_meth.xyz").read_text().splitlines(True)
    (tmp_path / "train_eth_meth.xyz").write_text("".join(frames[: 8 * 40] + frames[-11 * 40 :]))
    for command in re.findall(r"^shardeal (.*)", page, re.M):
        program(*command.split(), cwd=tmp_path)
    (tmp_path / "train.py").write_text("".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    job = {"ranks": 2, "env": ENVIRONMENT, "cwd": tmp_path, "timeout": 300}
    output = launch(python_with("mace"), "train.py", **job).stdout
    first, _, last = map(float, re.findall(r"loss (\S+)", output))
    assert last < first
    assert (tmp_path / "alcohols.model").exists()
    assert len(shardeal.open(tmp_path / "predicted.h5")) == 8
