"""Structures for the tests of the potentials' adapters: as ASE reads them, and packed."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, molecule
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms

import shardeal

CUTOFF = 4.1
REAL = {  # with the names of their labels
    "xyz-janus/mlip_train.xyz": {n: f"dft_{n}" for n in ("energy", "forces", "stress")},
    "xyz-metatrain/carbon_reduced_100.xyz": {"forces": "force", "stress": None, "virial": None},
    "xyz-botnet/train_eth_meth.xyz": {},
    "ase-db/10_mptraj_systems.db": {},
}


class Case(NamedTuple):
    images: list  # with the labels in calculators
    data: object
    labels: dict

    @property
    def elements(self):
        """In no order, and with one that the data lacks."""
        return [*sorted({int(z) for atoms in self.images for z in atoms.numbers})[::-1], 118]

    def batch(self, **options):
        options = {"cutoff": CUTOFF, "batch_size": len(self.images), "shuffle": False} | options
        return next(self.data.sampler(**options))


def labelled(atoms, **results):
    atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms


def shaken(kinds, count, labels):
    """With labels from ASE's own small potential."""
    for number in range(count):
        atoms = kinds[number % len(kinds)].copy()
        atoms.rattle(0.06, seed=number)
        yield labelled(atoms, **{label: EMT().get_property(label, atoms) for label in labels})


def made_up():
    """Crystals with atoms outside their cells, slabs, molecules, and labels that some lack."""
    random = np.random.default_rng(0)
    images = [bulk("NaCl", "rocksalt", 5.6), bulk("Cu"), bulk("Si").repeat((2, 1, 1))]
    images += [fcc111("Cu", (1, 2, 2), vacuum=7), fcc111("Cu", (2, 1, 2))]
    images += [molecule("H2O"), molecule("CH4", vacuum=6), Atoms("H"), molecule("NH3")]
    images[2].positions[1] += 2 * images[2].cell[0] - images[2].cell[2]
    images[3].constraints = FixAtoms([0, 2])
    images[5].info |= {"charge": -1, "spin": 2, "config_weight": 3.0}
    for place, atoms in enumerate(images):
        atoms.info.pop("adsorbate_info", None)
        atoms.positions += random.normal(0, 0.05, (len(atoms), 3))
        results = {"energy": random.normal(-1e5), "forces": random.normal(size=(len(atoms), 3))}
        results |= {"stress": random.normal(size=6)} if place in (0, 2, 3) else {}
        results |= {"dipole": random.normal(size=3)} if place == 6 else {}
        results.pop({1: "energy", 8: "forces"}.get(place), None)
        labelled(atoms, **results)
    return images


def pack(source, path, *options):
    build = Path(shardeal.__file__).parents[2]
    if not (build / "shardeal").exists():
        pytest.skip("the shardeal program was not built")
    words = [build / "shardeal", "pack", source, "-o", path, *map(str, options)]
    subprocess.run(words, check=True, timeout=120, capture_output=True)
    return shardeal.open(path)


def case_of(images, folder, *options):
    ase.io.write(folder / "atoms.xyz", images)
    data = pack(folder / "atoms.xyz", folder / "atoms.h5", *options)
    return Case(ase.io.read(folder / "atoms.xyz", ":"), data, {})


def real_case(name, folder):
    if not os.environ.get("SHARDEAL_TEST_DATA"):
        pytest.skip("SHARDEAL_TEST_DATA is not set")
    source, labels = Path(os.environ["SHARDEAL_TEST_DATA"], name), REAL[name]
    images = ase.io.read(source, ":6")
    for atoms in images:
        found = atoms.info | atoms.arrays | (atoms.calc.results if atoms.calc else {})
        fields = {label: labels.get(label, label) for label in ("energy", "forces", "stress")}
        labelled(atoms, **{label: found[n] for label, n in fields.items() if n in found})
    return Case(images, pack(source, folder / "real.h5")[:6], labels)


@pytest.fixture(scope="session")
def mixed(tmp_path_factory):
    return case_of(made_up(), tmp_path_factory.mktemp("mixed"))


@pytest.fixture(scope="session", params=["made up", *REAL])
def case(request, tmp_path_factory):
    if request.param in REAL:
        return real_case(request.param, tmp_path_factory.mktemp("real"))
    return request.getfixturevalue("mixed")


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """Crystals, and molecules whose file has neither cells nor stress."""
    images = made_up()
    crystals = case_of(images[:3], tmp_path_factory.mktemp("crystals"))
    molecules = case_of([images[5], images[7]], tmp_path_factory.mktemp("molecules"))
    bare = shardeal.concat([molecules.data], roles={"cell": None, "periodic": None})
    bare = bare.select("z", "pos", "energy", "forces")
    data = shardeal.concat({"bulk": crystals.data, "molecules": bare})
    return Case(crystals.images + molecules.images, data, {})


def in_order(index, *rows):
    """The edges as a sorted table, so that two lists can be compared as sets."""
    table = np.column_stack([np.asarray(index).T, *(np.asarray(row) for row in rows)])
    return table[np.lexsort(np.round(table, 3).T[::-1])]


def assert_close(ours, theirs, name="", tolerance=1e-10):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
    if hasattr(ours, "detach"):
        ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
    np.testing.assert_allclose(ours, theirs, rtol=tolerance / 100, atol=tolerance, err_msg=name)
