"""atompack's databases, a run of molecules at a time."""

import functools
import operator
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import atompack
import numpy as np

from .._base.errors import DataError
from .._columns.atoms import per_atom
from .._columns.builder import widened
from .._columns.table import Block, Key, Table
from . import frames
from .request import Input, Opener, Request, blaming, span

_OF_ATOMS = ("numbers", "positions", "forces", "charges", "velocities")
_OPTIONAL = ("energy", "forces", "charges", "velocities", "cell", "stress", "pbc")
_optional = operator.attrgetter(*_OPTIONAL)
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
        table, ids = Table(end - first, self._path, first, "molecule"), range(first, end)
        with blaming(lambda: f"{self._path}, molecule {first} or after"):
            database = atompack.Database.open(self._path)
            # Flat arrays would have zeros for what a molecule lacks, so like ones go together.
            groups = defaultdict(list)
            for number, molecule in zip(ids, database.get_molecules(list(ids)), strict=True):
                lacks = [value is None for value in _optional(molecule)]
                groups[*lacks, *molecule.property_keys()].append(number)
            for marks, own in groups.items():
                lacking = {name for name, lacks in zip(_OPTIONAL, marks, strict=False) if lacks}
                flat = database.get_molecules_flat(own)
                for block in _blocks({n: flat[n] for n in flat.keys() - lacking}, marks):
                    block.samples = np.subtract(own, first) if len(groups) > 1 else None
                    table.keep(block, self._choice)
        yield table


def _blocks(flat: dict[str, Any], names: Sequence[object]) -> Iterator[Block]:
    atoms = flat.pop("n_atoms").astype(np.int64)
    flat["numbers"] = flat.pop("atomic_numbers")
    flat |= frames.box(len(atoms), flat)
    of_atoms, own = flat.pop("atom_properties", {}), flat.pop("properties", {})
    for name, given in (flat | {n: v for n, v in (own | of_atoms).items() if n in names}).items():
        values = widened(np.asarray(given))
        if name in of_atoms or (name in _OF_ATOMS and name not in own):
            yield Block(per_atom(name), values, atoms)
        elif len(values) == len(atoms):
            yield Block(Key(name), values)
        else:
            yield Block(Key(name), values.reshape(len(atoms), -1, *values.shape[1:]))
