"""atompack's databases, a run of molecules at a time."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import atompack
import numpy as np

from .._base.errors import DataError
from .._columns.atoms import per_atom
from .._columns.table import Block, Key, Table
from . import frames
from .request import Input, Opener, Request, blaming, span

_OF_ATOMS = ("numbers", "positions", "forces", "charges", "velocities")
_OPTIONAL = ("energy", "forces", "charges", "velocities", "cell", "stress", "pbc")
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
        self._starts = request.cut(count, 16 * atoms + 200 * count)
        self.parts = len(self._starts)

    def read(self, part: int) -> Iterator[Table]:
        """The file is mapped anew for each part, so that its pages don't add up."""
        first, end = span(self._starts, part)
        table = Table(end - first, self._path, first, "molecule")
        with blaming(lambda: f"{self._path}, molecule {first} or after"):
            database = atompack.Database.open(self._path)
            molecules = dict(enumerate(database.get_molecules(list(range(first, end))), first))
            for ids, flat in _alike(database, molecules):
                for block in _blocks(flat, molecules[ids[0]].property_keys()):
                    block.samples = np.subtract(ids, first) if len(ids) < table.size else None
                    table.keep(block, self._choice)
        yield table


def _grouped(ids: Iterable[int], mark: Callable[[int], Iterable[object]]) -> Iterable[list[int]]:
    groups = defaultdict(list)
    for number in ids:
        groups[tuple(mark(number))].append(number)
    return groups.values()


def _alike(database: Any, molecules: dict[int, Any]) -> Iterator[tuple[list[int], dict[str, Any]]]:
    """Flat arrays have zeros for what a molecule lacks, or fail. So like molecules go together."""

    def lacking(number: int) -> list[str]:
        return [name for name in _OPTIONAL if getattr(molecules[number], name) is None]

    for ids in _grouped(molecules, lambda number: molecules[number].property_keys()):
        with contextlib.suppress(ValueError):
            flat = database.get_molecules_flat(ids)
            doubts = (
                (name, ids[i]) for name in flat.keys() & _OPTIONAL for i in _zeros(flat, name)
            )
            if all(getattr(molecules[number], name) is not None for name, number in doubts):
                yield ids, flat
                continue
        for own in _grouped(ids, lacking):
            flat = database.get_molecules_flat(own)
            yield own, {name: flat[name] for name in flat.keys() - lacking(own[0])}


def _zeros(flat: dict[str, Any], name: str) -> list[int]:
    """The molecules whose first row has only zeros."""
    rows, atoms = flat[name], flat["n_atoms"].astype(np.int64)
    if name in _OF_ATOMS:
        rows = rows.take(atoms.cumsum() - atoms, axis=0, mode="clip")
    return list(np.flatnonzero(~rows.reshape(len(atoms), -1).any(axis=1)).tolist())


def _blocks(flat: dict[str, Any], names: Sequence[str]) -> Iterator[Block]:
    atoms = flat.pop("n_atoms").astype(np.int64)
    flat["numbers"] = flat.pop("atomic_numbers").astype(np.int64)
    flat |= frames.box(len(atoms), flat)
    of_atoms, own = flat.pop("atom_properties", {}), flat.pop("properties", {})
    for name, given in (flat | {n: v for n, v in (own | of_atoms).items() if n in names}).items():
        values = np.asarray(given)
        if name in of_atoms or (name in _OF_ATOMS and name not in own):
            yield Block(per_atom(name), values, atoms)
        elif len(values) == len(atoms):
            yield Block(Key(name), values)
        else:
            yield Block(Key(name), values.reshape(len(atoms), -1, *values.shape[1:]))
