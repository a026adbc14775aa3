"""ASE's atoms and database rows, under the names that `pack` gives the same frames as XYZ."""

import functools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import Array
from .._base.errors import DataError
from .builder import Columns
from .table import Key, Table

PER_ATOM = ("forces", "energies", "stresses", "charges", "magmoms", "born_effective_charges")

_ROW_ARRAYS = ("initial_magmoms", "initial_charges", "masses", "tags", "momenta")
_PER_FRAME = (
    *("energy", "free_energy", "stress", "virial", "dipole", "magmom"),
    *("polarization", "dielectric_tensor"),
)
_BOOKKEEPING = ("id", "unique_id", "ctime", "mtime", "user", "calculator", "calculator_parameters")
_NO_RESULTS = frozenset(("numbers", "positions", "cell", "pbc", *_ROW_ARRAYS, *_BOOKKEEPING))
_ATOM_NAMES = {"numbers": "z", "positions": "pos", "charges": "charge"}
_CELL, _PBC = Key("cell"), Key("pbc")

_Entries = Mapping[str, Any]

_TWICE = "these come twice in a sample, with different values, and the second is NAME_2"
_CONSTRAINTS = "constraints that move_mask can't express are left out"


def _is_row(sample: Any) -> bool:
    rows = sys.modules.get("ase.db.row")
    return rows is not None and isinstance(sample, rows.AtomsRow)


def _is_atoms(sample: Any) -> bool:
    atoms = sys.modules.get("ase.atoms")
    return atoms is not None and isinstance(sample, atoms.Atoms)


def is_frame(sample: Any) -> bool:
    return _is_atoms(sample) or _is_row(sample)


@functools.lru_cache(4096)
def per_atom(name: str) -> Key:
    return Key(_ATOM_NAMES.get(name, name), "level", "node")


@functools.lru_cache(4096)
def _per_frame(name: object) -> Key:
    return Key(str(name), "sample" if name in _PER_FRAME else "key")


def _is_same(name: str, first: Any, second: Any) -> bool:
    """Whether two values say the same. A stress may come in two forms."""
    try:
        one, other = np.ravel(first), np.ravel(second)
    except ValueError:  # lists that are no array
        return False
    if "stress" in name and {one.size, other.size} == {6, 9}:
        one, other = (form[_core.VOIGT] if form.size == 6 else form for form in (one, other))
    return np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")


def add_frame(columns: Columns, frame: Any) -> None:
    """A frame is atoms or a row. As in fairchem, what it says itself wins over its calculator."""
    arrays, cell, notes, results = _of_row(frame) if _is_row(frame) else _of_atoms(frame)
    values = structure(columns.table, arrays, cell, frame.pbc, *notes, results)
    if constraints := frame.constraints:
        mask = _move_mask(constraints, len(arrays["numbers"]), columns.table)
        if not mask.all():
            values[per_atom("move_mask")] = mask
    columns.add(values)


def structure(
    table: Table, arrays: _Entries, cell: Any, pbc: Any, *more: _Entries
) -> dict[Key, Any]:
    """A sample of ASE's arrays, such as numbers and positions, and of results and other entries."""
    values = {per_atom(name): value for name, value in arrays.items()}
    values[_CELL], values[_PBC] = cell, pbc
    for entries in more:
        _add_entries(values, entries.items(), len(arrays["numbers"]), table)
    return values


def _of_row(row: Any) -> tuple[_Entries, Array, list[_Entries], _Entries]:
    """Without `toatoms`, which takes longer than all the rest."""
    own, pairs = vars(row), row.key_value_pairs
    arrays = {"numbers": row.numbers, "positions": np.reshape(row.positions, (-1, 3))}
    arrays |= {name: own[name] for name in _ROW_ARRAYS if name in own}
    results = {n: own[n] for n in row if n not in _NO_RESULTS and n not in pairs}
    return arrays, np.asarray(row.cell), [pairs, row.data], results


def _of_atoms(atoms: Any) -> tuple[_Entries, Array, list[_Entries], _Entries]:
    """A row's `toatoms` leaves its pairs and its data in `info`."""
    _refuse_stale(atoms)
    info = dict(atoms.info)
    inner = [info.pop(n) for n in ("key_value_pairs", "data") if isinstance(info.get(n), dict)]
    results = getattr(atoms.calc, "results", {})
    has_two = "forces" in results and "forces" in atoms.arrays
    if has_two and not _is_same("forces", atoms.arrays["forces"], results["forces"]):
        raise DataError("its arrays and its calculator have different forces; remove one of them")
    return atoms.arrays, atoms.cell.array, [info, *inner], results


def _flattened(name: object, entries: _Entries) -> Iterator[tuple[str, Any]]:
    return ((f"{name}_{inner}", value) for inner, value in entries.items())


def _add_entries(
    values: dict[Key, Any], entries: Iterable[tuple[str, Any]], atoms: int, table: Table
) -> None:
    for name, value in entries:
        if isinstance(value, dict):
            _add_entries(values, _flattened(name, value), atoms, table)
            continue
        is_per_atom = name in PER_ATOM and np.shape(value)[:1] == (atoms,)
        key = per_atom(name) if is_per_atom else _per_frame(name)
        while values.get(key) is not None and value is not None:
            if _is_same(key.name, values[key], value):
                break
            table.remark(_TWICE, key.name)
            key = key._replace(name=f"{key.name}_2")
        else:
            if value is not None or key not in values:
                values[key] = value


def _move_mask(constraints: Iterable[Any], atoms: int, table: Table) -> Array:
    """True for what is free: each atom, or each of its coordinates if a constraint names some."""
    from ase.constraints import FixAtoms, FixCartesian

    free = np.ones((atoms, 3), np.bool_)
    is_by_axis = False
    for constraint in constraints:
        if isinstance(constraint, FixAtoms):
            free[constraint.index] = False
        elif isinstance(constraint, FixCartesian):
            free[constraint.index] &= ~np.asarray(constraint.mask, np.bool_)
            is_by_axis = True
        else:
            table.remark(_CONSTRAINTS, type(constraint).__name__)
    return free if is_by_axis else free[:, 0]


def _refuse_stale(atoms: Any) -> None:
    """Refuses atoms whose calculator has the results of others."""
    known = getattr(atoms.calc, "atoms", None)
    if known is None or known is atoms or not getattr(atoms.calc, "results", None):
        return
    pairs = {
        "elements": (known.numbers, atoms.numbers),
        "positions": (known.positions, atoms.positions),
        "cell vectors": (known.cell.array, atoms.cell.array),
    }
    for what, (then, now) in pairs.items():
        if then.tobytes() != now.tobytes():
            raise DataError(
                f"its calculator's results were made for other {what}. If frames share a "
                "calculator, or have been moved, give each a SinglePointCalculator of its own"
            )
