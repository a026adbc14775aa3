"""DeePMD's systems: folders of frames with one number of atoms.

dpdata reads only the types, since it holds a whole system, reorders the frames of a mixed one, and
drops the labels that it doesn't know.
"""

import functools
import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from dpdata.formats.deepmd import raw
from dpdata.periodic_table import ELEMENTS

from .._base.arrays import Array
from .._base.errors import DataError
from .._columns.builder import widened
from .._columns.table import ASKED, NO_NUMBERS, Block, Key, Table
from . import frames
from .npy import Stored
from .request import Input, Opener, Request, blaming, span

_NAMES = {"coord": "pos", "box": "cell", "force": "forces"}
_TYPES = "real_atom_types"
_PER_ATOM = (
    "coord",
    "force",
    "spin",
    "aparam",
    "atom_",
    "atomic_",
    _TYPES,
)  # how their names begin
_WIDTHS = {"coord": 3, "force": 3, _TYPES: 1, "box": 9, "energy": 1, "virial": 9}
_WIDTHS |= {"atomic_dipole": 3, "atom_dipole": 3}
_WIDTHS |= {"atomic_polarizability": 9, "atom_polarizability": 9}
_NO_ELEMENTS = "these types are no elements, so their systems have `type` in place of `z`"


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    request.claim(r".*\.raw|nopbc|set\.[^/]*/.*")
    openers: list[Opener] = []
    for system in (os.path.dirname(path) or "." for path in paths):
        sets = sorted(filter(os.path.isdir, glob.glob(os.path.join(glob.escape(system), "set.*"))))
        openers += [functools.partial(_Set, system, folder, request) for folder in sets or [""]]
    return openers


class _Held:
    """An array of text, a frame a line, which is read as a stored one."""

    def __init__(self, path: str) -> None:
        with blaming(lambda: path):
            values = np.loadtxt(path, ndmin=2)
        self.name, self._values = path, values
        self.shape, self.dtype, self.bytes = values.shape, values.dtype, values.nbytes

    def rows(self, first: int, end: int) -> Array:
        return self._values[first:end]


class _Set(Input):
    def __init__(self, system: str, folder: str, request: Request) -> None:
        """Without a folder, the system is text."""
        self._source, self._choice = folder or system, request.choice
        with blaming(lambda: os.path.join(system, "type.raw")):
            types = raw.load_type(system)
        self._types, self._type_names = types["atom_types"], types["atom_names"]
        ending, read = (".npy", Stored) if folder else (".raw", _Held)
        names = {n[:-4] for n in os.listdir(self._source) if n.endswith(ending)}
        names -= set() if folder else {"type", "type_map"}
        self._dropped = sorted(names & set(self._choice.dropped) - {"coord", "box", _TYPES})
        arrays: dict[str, Stored | _Held] = {
            name: read(os.path.join(self._source, name + ending))
            for name in sorted(names - set(self._dropped))
        }
        is_periodic = not os.path.exists(os.path.join(system, "nopbc"))
        for name in ("coord", "box")[: 1 + is_periodic]:
            if name not in arrays:
                raise DataError(f"{self._source} has no {name}{ending}")
        self._arrays = {n: array for n, array in arrays.items() if is_periodic or n != "box"}
        self._frames = self._count_frames()
        self._starts = request.cut(self._frames, sum(array.bytes for array in arrays.values()))
        self.parts = len(self._starts)

    def _count_frames(self) -> int:
        """One frame's arrays may lack their first axis."""
        atoms, coord = len(self._types), self._arrays["coord"]
        count = int(np.prod(coord.shape)) // (3 * atoms)
        for name, array in ({"coord": coord} | self._arrays).items():
            size, rows = (
                int(np.prod(array.shape)),
                count * (atoms if name.startswith(_PER_ATOM) else 1),
            )
            fits = size == rows * _WIDTHS[name] if name in _WIDTHS else size % max(rows, 1) == 0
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
        names = self._type_names
        for frame in np.flatnonzero((types >= len(names)).any(axis=1))[:1]:
            raise DataError(
                f"{table.where(frame)}: type {types[frame].max()} is not among the {len(names)} "
                "of type_map.raw"
            )
        others = [name for name in names if name not in ELEMENTS]
        for name in others:
            table.remark(_NO_ELEMENTS, name)
        if others:
            return frames.per_atom("type", types, is_real, names)
        numbers = np.array([ELEMENTS.index(name) + 1 for name in names])
        return frames.per_atom("z", numbers[np.maximum(types, 0)], is_real)
