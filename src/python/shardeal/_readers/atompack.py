"""atompack's databases, a run of molecules at a time."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import atompack
import numpy as np

from .._base.arrays import Array
from .._base.errors import DataError
from .._columns.atoms import per_atom
from .._columns.builder import widened
from .._columns.table import Block, Key, Table
from . import frames
from .request import Input, Opener, Request, blaming, span

_OF_ATOMS = ("forces", "charges", "velocities")
_EMPTY_BYTES = 8200  # of a database without molecules
_TRIED = 64  # molecules that tell how large one is, since the file may be compressed


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    return [functools.partial(_Database, path, request) for path in paths]


class _Database(Input):
    def __init__(self, path: str, request: Request) -> None:
        self._path, self._choice = path, request.choice
        with blaming(lambda: path):
            database = atompack.Database.open(path)
            count = len(database)
            if not count and os.path.getsize(path) > _EMPTY_BYTES:
                raise DataError(f"{path} is cut off, or was never flushed: it has no index")
            tried = database.get_molecules(list(range(0, count, count // _TRIED + 1)))
        atoms = count * sum(map(len, tried)) // max(len(tried), 1)
        self._starts = request.cut(count, 56 * atoms + 200 * count)
        self.parts = len(self._starts)

    def read(self, part: int) -> Iterator[Table]:
        """The file is mapped anew for each part, so that its pages don't add up."""
        first, end = span(self._starts, part)
        table, ids = Table(end - first, self._path, first, "molecule"), list(range(first, end))
        with blaming(lambda: f"{self._path}, molecule {first} or after"):
            database = atompack.Database.open(self._path)
            flat = database.get_molecules_flat(ids)
            molecules = functools.cache(lambda: database.get_molecules(ids))
            for block in _blocks(flat, molecules):
                table.keep(block, self._choice)
        yield table


def _blocks(flat: dict[str, Any], molecules: Callable[[], list[Any]]) -> Iterator[Block]:
    """Flat arrays have zeros for what a molecule lacks, so those with zeros are asked."""
    atoms = flat.pop("n_atoms").astype(np.int64)
    yield Block(per_atom("numbers"), widened(flat.pop("atomic_numbers")), atoms)
    yield Block(per_atom("positions"), widened(flat.pop("positions")), atoms)
    box = frames.box(len(atoms), {name: flat.pop(name) for name in ("cell", "pbc") if name in flat})
    yield from (Block(Key(name), values) for name, values in box.items())
    of_atoms, own = flat.pop("atom_properties", {}), flat.pop("properties", {})
    for name, given in (flat | own | of_atoms).items():
        is_per_atom = name in of_atoms or (name in _OF_ATOMS and name not in own)
        lengths = atoms if is_per_atom else np.ones(len(atoms), np.int64)
        if isinstance(given, list):
            values, has = np.array(given, str), np.array([text is not None for text in given])
        else:
            values = widened(given)
            if len(values) != lengths.sum():
                values = values.reshape(len(atoms), -1, *values.shape[1:])
            has = _has_any(values, lengths)
            for i in np.flatnonzero(~has).tolist():
                one = molecules()[i]
                is_builtin = name in flat and name not in own and name not in of_atoms
                has[i] = getattr(one, name) is not None if is_builtin else one.has_property(name)
        block = Block(per_atom(name), values, atoms) if is_per_atom else Block(Key(name), values)
        if not has.all():
            block.values, block.samples = values[np.repeat(has, lengths)], np.flatnonzero(has)
            block.lengths = atoms[has] if is_per_atom else None
        if has.any():
            yield block


def _has_any(values: Array, lengths: Array) -> Array:
    """Whether a sample's first row has a number that isn't 0."""
    has = np.zeros(len(lengths), np.bool_)
    firsts = values[(lengths.cumsum() - lengths)[lengths > 0]]
    has[lengths > 0] = firsts.any(axis=tuple(range(1, firsts.ndim)))
    return has
