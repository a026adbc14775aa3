"""Structures that come as arrays [frame, atom, ...], made to look like those of XYZ."""

from collections.abc import Mapping

import numpy as np

from .._base.arrays import Array
from .._columns.builder import widened
from .._columns.table import Block, Key


def per_atom(name: str, values: Array, is_real: Array, labels: list[str] | None = None) -> Block:
    """`is_real` [frame, atom] leaves out the slots that pad a frame."""
    rows = values.reshape(is_real.size, *values.shape[2:]) if is_real.all() else values[is_real]
    rows = rows[:, 0] if rows.shape[1:] == (1,) else rows
    return Block(Key(name, "level", "node"), widened(rows), is_real.sum(axis=1), labels=labels)


def box(frames: int, given: Mapping[str, Array]) -> dict[str, Array]:
    """`cell` and `pbc`, of which either may be given."""
    cell = given["cell"].reshape(frames, 3, 3) if "cell" in given else np.zeros((frames, 3, 3))
    pbc = given["pbc"].reshape(frames, -1) != 0 if "pbc" in given else cell.any(axis=2)
    return {"cell": widened(cell), "pbc": np.broadcast_to(pbc, (frames, 3)).copy()}
