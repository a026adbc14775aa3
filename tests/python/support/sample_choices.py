"""Frames with all that makes choosing and exporting hard, and how two lists of them compare."""

import ase.db
import ase.io
import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixCartesian

KINDS = ["bulk", "slab", "two words", 'a "quote"']


def make_frame(random):
    count = random.integers(1, 6)
    numbers = random.choice([1, 6, 8, 26, 92], count, p=[0.4, 0.3, 0.2, 0.05, 0.05])
    atoms = Atoms(numbers, random.normal(size=(count, 3)).round(6))
    results = {"energy": random.normal()}
    if random.random() < 0.8:
        results["forces"] = random.normal(size=(count, 3)).round(6)
    if random.random() < 0.5:
        atoms.cell, atoms.pbc = 5 * np.eye(3) + random.random((3, 3)), (True, True, False)
        results["stress"] = random.normal(size=6)
    if random.random() < 0.8:
        atoms.info["kind"] = str(random.choice(KINDS))
    if random.random() < 0.2:
        atoms.constraints = FixAtoms([0])
    atoms.info["group"] = int(random.integers(40))
    atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms


def make_frames(count, seed=0):
    random = np.random.default_rng(seed)
    return [make_frame(random) for _ in range(count)]


def odd_frames():
    """With what only some formats have a place for."""
    frames = make_frames(12, seed=3)
    frames[0].info |= {"matrix": np.arange(6.0).reshape(2, 3), "flag": True, "list": np.r_[1.5, 2]}
    frames[1].info |= {"list": np.r_[1.0, 2, 3, 4], "virial": np.arange(9.0).reshape(3, 3)}
    frames[2].constraints = FixCartesian([0], (True, False, True))
    frames[3].arrays |= {"REF_dipoles": frames[3].positions[:, :2], "tags": frames[3].numbers}
    frames[4].calc.results |= {"charges": frames[4].positions[:, 0], "dipole": np.r_[0.1, 0, 2]}
    frames[4].info |= {"charge": -1, "id": 2**62 + 1}
    frames[5].calc.results["energies"] = frames[5].positions[:, 1]
    for frame in frames:
        frame.calc.atoms = frame.copy()
    return frames


def entries(atoms, more=()):
    """All that ASE knows of a frame, wherever it keeps that."""
    free = np.ones((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        free[constraint.index] &= ~np.array(getattr(constraint, "mask", True))
    own = {"cell": atoms.cell.array, "pbc": atoms.pbc, "free": free}
    found = own | atoms.info | atoms.arrays | getattr(atoms.calc, "results", {}) | dict(more)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def read_entries(path):
    if path.suffix not in (".db", ".aselmdb"):
        return [entries(atoms) for atoms in ase.io.read(path, ":", parallel=False)]
    options = {"readonly": True} if path.suffix == ".aselmdb" else {}
    with ase.db.connect(path, use_lock_file=False, serial=True, **options) as database:
        return [entries(row.toatoms(), row.data) for row in database.select()]
