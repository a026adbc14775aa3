"""Frames as ASE's atoms. It undoes what `write` does with those."""

from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import all_properties
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixCartesian
from ase.stress import full_3x3_to_voigt_6_stress

from ..._base.arrays import Array
from .frames import Frames

_STRUCTURE = ("elements", "positions", "cell", "periodic", "fixed")
_RESULTS = ("energy", "forces", "stress")


def constraints_of(free: Array) -> list[Any]:
    is_fixed = ~free.any(axis=1)
    partly = np.flatnonzero(~is_fixed & ~free.all(axis=1))
    whole = [FixAtoms(mask=is_fixed)] if is_fixed.any() else []
    return [*whole, *(FixCartesian(atom, ~free[atom]) for atom in partly)]


def _columns(frames: Frames) -> dict[tuple[str, bool], tuple[Array, Array]]:
    """By ASE's name, and by whether each atom has a row: the values, and who has them."""
    taken = {frames.field_for(role) for role in _STRUCTURE}
    taken |= {getattr(frames.labels, role) for role in _RESULTS}  # a REF_energy stays in `info` too
    taken |= {field.presence for field in frames.schema.values()}
    columns, everywhere = {}, np.ones(frames.size, np.bool_)
    for name, field in frames.schema.items():
        per_atom = field.level == frames.level
        if name not in taken and (per_atom or not field.level):
            key = "charges" if per_atom and name == "charge" else name
            key = "charge" if name == "charge_2" and field.role else key
            lacks = frames.lacks(name)
            values = frames.read(name, field.shape, per_atom=per_atom)
            columns[key, per_atom] = values, everywhere if lacks is None else ~lacks
    stress = full_3x3_to_voigt_6_stress(frames.stress())
    for role, values in zip(_RESULTS, (frames.energy(), frames.forces(), stress), strict=True):
        is_in_doubt = getattr(frames.labels, role) is ... and frames.field_for(role) is None
        if not is_in_doubt or (role, role == "forces") not in columns:
            columns[role, role == "forces"] = values, everywhere
        elif role == "stress" and frames.schema[role].shape != (6,):
            full, has = frames.read(role, (3, 3)), columns[role, False][1]
            columns[role, False] = full_3x3_to_voigt_6_stress(full), has
    return columns


def _add(atoms: Atoms, name: str, values: Array, per_atom: bool) -> None:
    """What ASE knows as a result goes to the calculator."""
    value = values if values.ndim else values.item()
    if name in all_properties:
        atoms.calc = atoms.calc or SinglePointCalculator(atoms)
        atoms.calc.results[name] = value
    else:
        (atoms.arrays if per_atom else atoms.info)[name] = value


def to_ase(frames: Frames) -> list[Atoms]:
    images, columns, free = [], _columns(frames), frames.free_axes()
    for place in range(frames.real):
        rows = slice(*frames.ptr[place : place + 2])
        atoms = Atoms(numbers=frames.z[rows], positions=frames.pos[rows], cell=frames.cell[place])
        atoms.pbc, atoms.constraints = frames.pbc[place], constraints_of(free[rows])
        for (name, per_atom), (values, has) in columns.items():
            own = np.array(values[rows if per_atom else place])
            if has[place] and not np.isnan(own).all():
                _add(atoms, name, own, per_atom)
        if atoms.calc:  # it refuses its results unless it has seen these arrays, such as moments
            atoms.calc.atoms = atoms.copy()
        images.append(atoms)
    return images
