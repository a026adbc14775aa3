"""Frames in ASE's formats. Each is a context that gives a function to write one with."""

import contextlib
import functools
import json
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import ase.db
import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.data import chemical_symbols
from ase.db.core import check
from ase.db.row import AtomsRow
from ase.io import extxyz
from ase.io.trajectory import TrajectoryWriter

from .._adapters.potentials.ase import constraints_of
from .._base.arrays import Array
from .._base.errors import DataError
from .frames import Frame

Write: TypeAlias = Callable[[Frame], object]

_KNOWN_ARRAYS = ("initial_magmoms", "initial_charges", "masses", "tags", "momenta")
_RESULTS = {*extxyz.per_config_properties, *extxyz.per_atom_properties}
# Those that have a column in SQLite. It drops a calculator's others.
_COLUMNS = {"energy", "free_energy", "forces", "stress", "dipole", "magmom", "magmoms", "charges"}
_PLAIN = re.compile(r"[\w.:+-]+")


def _quoted(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _words(values: Array) -> list[str]:
    if values.dtype == np.bool_:
        return ["T" if value else "F" for value in values.ravel().tolist()]
    return list(map(str, values.ravel().tolist()))


def _pair(name: str, value: Any) -> str:
    """JSON holds what ASE would else read as something else, such as the text "300"."""
    key = _quoted(name)
    if isinstance(value, str):
        pair = f"{key}={_quoted(value)}"
        read = extxyz.key_val_str_to_dict(pair).get(name) if "_JSON " not in value else None
        if isinstance(read, str) and read == value and not re.search(r"[\x00-\x1f]", value):
            return pair
    else:
        array = np.asarray(value)
        is_special = name in extxyz.SPECIAL_3_3_KEYS
        if array.dtype != object and array.size and (array.ndim < 2 or is_special):
            return f"{key}={_quoted(' '.join(_words(array.T)))}"
        value = array.tolist()
    return f"{key}={_quoted('_JSON ' + json.dumps(value, ensure_ascii=False))}"


def _column(name: str, values: Array) -> tuple[str, list[list[str]]]:
    """Its entry in Properties, and its words, a column at a time."""
    width, words = int(np.prod(values.shape[1:])), _words(values)
    texts = [name, *(words if values.dtype == object else ())]
    for text in texts:
        if text.split() != [text] or ":" in name:
            raise DataError(f"field '{name}': XYZ's columns can't hold '{text}'; save it as .traj")
    kind = {"O": "S", "b": "L", "f": "R"}.get(values.dtype.kind, "I")
    return f"{name}:{kind}:{width}", [words[k::width] for k in range(width)]


def _text_of(frame: Frame) -> str:
    arrays = {"pos": frame.positions} | ({} if frame.free is None else {"move_mask": frame.free})
    info = {"Lattice": frame.cell.ravel()} if frame.cell.any() else {}
    for name in {*frame.arrays} & {"species", *arrays} | {*frame.info} & {
        "Lattice",
        "Properties",
        "pbc",
    }:
        raise DataError(f"XYZ has its own use for the name '{name}'; rename that field")
    entries, columns = ["species:S:1"], [[chemical_symbols[z] for z in frame.numbers.tolist()]]
    for name, values in (arrays | frame.arrays).items():
        entry, words = _column(
            "charge" if name == "charges" and "charge" not in frame.arrays else name, values
        )
        entries.append(entry)
        columns += words
    pairs = [_pair(name, value) for name, value in info.items()]
    pairs.append(f"Properties={_quoted(':'.join(entries))}")
    pairs += [_pair(name, value) for name, value in (frame.info | {"pbc": frame.pbc}).items()]
    lines = map(" ".join, zip(*columns, strict=True))
    return "\n".join([str(len(frame.numbers)), " ".join(pairs), *lines, ""])


@contextlib.contextmanager
def xyz(path: str) -> Iterator[Write]:
    """ASE's own writer keeps 8 decimals, and lets a backslash or a line break spoil the file."""
    with open(path, "w", encoding="utf-8") as file:
        yield lambda frame: file.write(_text_of(frame))


def _atoms_of(frame: Frame, kept: set[str] = _RESULTS) -> tuple[Atoms, dict[str, Any]]:
    """Also gives what the atoms and their calculator have no place for."""
    atoms = Atoms(frame.numbers, frame.positions, cell=frame.cell, pbc=frame.pbc)
    if frame.free is not None:
        atoms.constraints = constraints_of(frame.free.reshape(len(atoms), -1))
    results, rest = {}, {}
    for entries, known in (
        (frame.info, extxyz.per_config_properties),
        (frame.arrays, extxyz.per_atom_properties),
    ):
        for name, value in entries.items():
            kind = np.asarray(value).dtype.kind
            if entries is frame.arrays and name in _KNOWN_ARRAYS and kind != "O":
                atoms.arrays[name] = value
            elif name in known and name in kept and kind in "iuf":
                is_matrix = name == "stress" and np.shape(value) == (3, 3)
                results[name] = value.ravel()[[0, 4, 8, 5, 2, 1]] if is_matrix else value
            else:
                rest[f"{name}_2" if name in rest else name] = (
                    value.tolist() if kind == "O" else value
                )
    if results:
        atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms, rest


@contextlib.contextmanager
def traj(path: str) -> Iterator[Write]:
    def write(frame: Frame) -> None:
        atoms, rest = _atoms_of(frame)
        atoms.info = rest
        trajectory.write(atoms)

    with TrajectoryWriter(path, master=True) as trajectory:
        yield write


def _can_be_selected(name: str, value: Any) -> bool:
    with warnings.catch_warnings(action="error"):
        try:
            check({name: value})
        except (ValueError, UserWarning):
            return False
    is_hidden = hasattr(AtomsRow, name) or name == "external_tables"  # such as the charge
    return not is_hidden and (not isinstance(value, int) or abs(value) < 2**53)


@contextlib.contextmanager
def db(path: str, kept: set[str] = _COLUMNS) -> Iterator[Write]:
    """fairchem looks into a row's data, and ASE selects by its keys. So both get what they can."""

    def write(frame: Frame) -> None:
        atoms, data = _atoms_of(frame, kept)
        database.write(atoms, {n: v for n, v in data.items() if _can_be_selected(n, v)}, data)
        getattr(database, "ids", []).clear()  # LMDB's backend would search them at each write

    with ase.db.connect(path, use_lock_file=False, serial=True) as database:
        yield write


aselmdb = functools.partial(db, kept=_RESULTS)
