"""DeePMD's systems: frames with one number of atoms, in a folder or in a group of an HDF5 file.

dpdata reads only the types, since it holds a whole system, reorders the frames of a mixed one, and
drops the labels that it doesn't know.
"""

import functools
import glob
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from dpdata.formats.deepmd import raw
from dpdata.periodic_table import ELEMENTS

from .._base.arrays import Array
from .._base.errors import DataError
from .._columns.builder import widened
from .._columns.table import ASKED, NO_NUMBERS, Block, Key, Table
from . import frames
from .npy import Stored
from .request import Input, Opener, Request, blaming, need, span

_NAMES = {"coord": "pos", "box": "cell", "force": "forces"}
_TYPES = "real_atom_types"
_PER_ATOM = ("coord", "force", "spin", "aparam", "atom_", "atomic_", _TYPES)  # how names begin
_WIDTHS = {"coord": 3, "force": 3, _TYPES: 1, "box": 9, "energy": 1, "virial": 9}
_TENSORS = {"atomic_dipole": 3, "atom_dipole": 3, "atomic_polarizability": 9}
_TENSORS |= {"atom_polarizability": 9}  # for all atoms, or for those of some types
_WIDTHS |= _TENSORS
_SELECTED = "these are given for the atoms of some types only, and the others hold NaN"
_NUMBERS = {symbol: number for number, symbol in enumerate(ELEMENTS, 1)}
_MOST_TYPES = 16  # whose selections are tried


class _Sliced:
    """An array in memory or in HDF5, which is read as a stored one."""

    def __init__(self, name: str, values: Any) -> None:
        self.name, self._values = name, values
        self.shape, self.dtype, self.bytes = values.shape, values.dtype, values.nbytes

    def rows(self, first: int, end: int) -> Array:
        with blaming(lambda: f"{self.name}, row {first} or after"):
            return np.atleast_1d(self._values[first:end] if self.shape else self._values[()])


def _text(path: str) -> _Sliced:
    with blaming(lambda: path):
        return _Sliced(path, np.loadtxt(path, ndmin=2))


class _Source(NamedTuple):
    name: str
    types: Array
    type_names: list[str]
    is_periodic: bool
    arrays: Mapping[str, Callable[[], Stored | _Sliced]]
    ending: str = ".npy"


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    request.claim(r".*\.raw|nopbc|set\.[^/]*/.*")
    finders: list[Callable[[], _Source]] = []
    for path in paths:
        if path.endswith("type.raw"):
            system = os.path.dirname(path) or "."
            sets = filter(os.path.isdir, glob.glob(os.path.join(glob.escape(system), "set.*")))
            finders += [functools.partial(_in_folder, system, own) for own in sorted(sets) or [""]]
        else:
            with blaming(path.__str__), need("h5py").File(path, "r", locking=False) as file:
                if not (found := list(_sets_in(file))):
                    raise DataError(f"{path} has no system of DeePMD; name the files that you mean")
                finders += [functools.partial(_in_hdf5, path, own) for own in found]
    return [functools.partial(_Set, find, request) for find in finders]


def _in_folder(system: str, folder: str) -> _Source:
    """Without a folder, the system is text."""
    with blaming(lambda: os.path.join(system, "type.raw")):
        types = raw.load_type(system)
    place, ending, read = (folder, ".npy", Stored) if folder else (system, ".raw", _text)
    arrays = {
        name[:-4]: functools.partial(read, os.path.join(place, name))
        for name in os.listdir(place)
        if name.endswith(ending) and name not in ("type.raw", "type_map.raw")
    }
    is_periodic = not os.path.exists(os.path.join(system, "nopbc"))
    return _Source(place, types["atom_types"], types["atom_names"], is_periodic, arrays, ending)


def _sets_in(group: Any) -> Iterator[str]:
    for name, member in group.items():
        if "type.raw" in group and name.startswith("set."):
            yield member.name
        elif hasattr(member, "items"):
            yield from _sets_in(member)


def _in_hdf5(path: str, name: str) -> _Source:
    with blaming(lambda: f"{path}:{name}"):
        group = need("h5py").File(path, "r", locking=False)[name]
        system, place = group.parent, f"{path}:{name}"
        types = system["type.raw"][:]
        names = [f"Type_{number}" for number in range(types.max() + 1)]
        if "type_map.raw" in system:
            names = [symbol.decode() for symbol in system["type_map.raw"][:]]
        arrays = {
            own.removesuffix(".npy"): functools.partial(_Sliced, f"{place}/{own}", values)
            for own, values in group.items()
        }
        return _Source(place, types, names, "nopbc" not in system, arrays)


class _Set(Input):
    def __init__(self, find: Callable[[], _Source], request: Request) -> None:
        source, self._choice = find(), request.choice
        self._source, self._types, self._type_names = source[:3]
        self._told = frames.told_elements(request, _NUMBERS)
        self._dropped = sorted(
            {*source.arrays} & {*self._choice.dropped} - {"coord", "box", _TYPES}
        )
        unread = {*self._dropped, *([] if source.is_periodic else ["box"])}
        self._arrays = {n: source.arrays[n]() for n in sorted(set(source.arrays) - unread)}
        for name in ("coord", "box")[: 1 + source.is_periodic]:
            if name not in self._arrays:
                raise DataError(f"{self._source} has no {name}{source.ending}")
        self._selected: dict[str, Array] = {}  # which atoms have a tensor, unless all have
        self._frames = self._count_frames()
        self._starts = request.cut(self._frames, sum(a.bytes for a in self._arrays.values()))
        self.parts = len(self._starts)

    def _select(self, name: str, atoms: float) -> bool:
        """Whether one selection of types, and no other, has so many atoms."""
        types, counts = np.unique(self._types, return_counts=True)
        if _TYPES in self._arrays or len(types) > _MOST_TYPES:
            return False
        choices = np.array(list(itertools.product([False, True], repeat=len(types))))
        fitting = choices[choices @ counts == atoms]
        if len(fitting) == 1:
            self._selected[name] = np.isin(self._types, types[fitting[0]])
        return len(fitting) == 1

    def _count_frames(self) -> int:
        """One frame's arrays may lack their first axis."""
        atoms, coord = len(self._types), self._arrays["coord"]
        count = int(np.prod(coord.shape)) // (3 * atoms)
        for name, array in ({"coord": coord} | self._arrays).items():
            size = int(np.prod(array.shape))
            rows = count * (atoms if name.startswith(_PER_ATOM) else 1)
            fits = size == rows * _WIDTHS[name] if name in _WIDTHS else size % max(rows, 1) == 0
            if not fits and name in _TENSORS and count:
                fits = self._select(name, size / count / _TENSORS[name])
            if not fits or (count != 1 and array.shape[:1] != (count,)):
                raise DataError(
                    f"{array.name}, frame {min(count, *array.shape[:1], count)}: the shape "
                    f"{array.shape} is not that of {count} frames of the {atoms} atoms of type.raw"
                    + f"; --drop {name} leaves it out"
                    * (name not in ("coord", "box", _TYPES))
                )
        return count

    def outline(self) -> Table | None:
        if self._choice.categories or _TYPES in self._arrays:
            return None
        return replace(self._table(0, 1), weight=self._frames)

    def read(self, part: int) -> Iterator[Table]:
        yield self._table(*span(self._starts, part))

    def _table(self, first: int, end: int) -> Table:
        count, atoms = end - first, len(self._types)
        table = Table(count, self._source, first, "frame")
        for name in self._dropped:
            table.leave_out(ASKED, name)
        values = {}
        for name, array in self._arrays.items():
            if array.dtype.hasobject:
                table.leave_out(NO_NUMBERS, name)
                continue
            rows = array.rows(first, end if self._frames > 1 else (array.shape or (1,))[0])
            if name in self._selected:
                table.remark(_SELECTED, name)
                given, rows = rows, np.full((count, atoms, _TENSORS[name]), np.nan)
                rows[:, self._selected[name]] = given.reshape(count, -1, _TENSORS[name])
            values[name] = rows.reshape(
                (count, atoms, -1) if name.startswith(_PER_ATOM) else (count, -1)
            )
        types = values.pop(_TYPES, np.tile(self._types, (count, 1))).reshape(count, atoms)
        is_real = types >= 0
        blocks = [self._species(table, types.astype(np.int64), is_real)]
        box = frames.box(count, {"cell": values.pop("box")} if "box" in values else {})
        blocks += [Block(Key(name), rows) for name, rows in box.items()]
        for name, rows in values.items():
            if name.startswith(_PER_ATOM):
                blocks.append(frames.per_atom(_NAMES.get(name, name), rows, is_real))
            else:
                blocks.append(Block(Key(name), widened(rows[:, 0] if rows.shape[1] == 1 else rows)))
        for block in blocks:
            table.keep(block, self._choice)
        return table

    def _species(self, table: Table, types: Array, is_real: Array) -> Block:
        names, numbers = self._type_names, self._told
        others = [name for name in names if name not in _NUMBERS] if numbers is None else []
        if numbers is None:
            numbers = np.array([_NUMBERS.get(name, 0) for name in names])
        for frame in np.flatnonzero((types >= len(numbers)).any(axis=1))[:1]:
            raise DataError(
                f"{table.where(frame)}: type {types[frame].max()} is not among the {len(numbers)} "
                f"of {'type_map.raw' if self._told is None else '--types'}"
            )
        for name in others:
            table.remark(frames.NO_ELEMENTS, name)
        if others:
            return frames.per_atom("type", types, is_real, names)
        return frames.per_atom("z", numbers[np.maximum(types, 0)], is_real)
