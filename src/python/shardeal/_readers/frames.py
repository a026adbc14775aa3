"""What the readers of structures share. All give the fields of XYZ."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.errors import ArgumentError
from .._columns.atoms import structure
from .._columns.builder import Columns, widened
from .._columns.table import Block, Key, Table
from .request import Input, Request, blaming

MOST_FRAMES = 1024  # in a table: frames that share their atoms take little room in a file
KBAR = 0.1 / 160.21766208  # in eV per cubic angstrom, as ASE has it
NO_ELEMENTS = "these name no elements, so atoms have `type` in place of `z`; --types gives them"
UNCONVERGED = "steps that did not converge are left out"
CUT_OFF = "these end in the middle of a step, which is left out"

_BYTES_PER_ATOM = 100


class Frames(Input):
    """A file that is read a structure at a time."""

    word = "frame"

    def __init__(self, path: str, request: Request) -> None:
        self.path, self.request = path, request
        self.number = 0  # of the frame that is being read
        self.notes = Table(0)  # for remarks

    def frames(self, part: int) -> Iterator[Any]:
        """Sets `number` before it reads each."""
        raise NotImplementedError

    def add(self, columns: Columns, frame: Any) -> int:
        """Gives its atoms. By default a frame is the arguments of `structure`."""
        columns.add(structure(columns.table, *frame))
        return len(frame[0]["numbers"])

    def read(self, part: int) -> Iterator[Table]:
        frames = self.frames(part)
        while (table := self._table(frames)).size or table.remarks:
            yield table

    def _table(self, frames: Iterator[Any]) -> Table:
        columns, numbers = Columns(self.request.choice, widens=True), []
        room = self.request.chunk_bytes if self.parts == 1 else float("inf")
        with blaming(lambda: f"{self.path}, {self.word} {self.number}"):
            for frame in itertools.islice(frames, MOST_FRAMES):
                room -= _BYTES_PER_ATOM * self.add(columns, frame)
                numbers.append(self.number)
                if room < 0:
                    break
        table = columns.finish()
        table.source, table.word, table.numbers = self.path, self.word, np.array(numbers)
        table.remarks |= self.notes.remarks
        self.notes.remarks.clear()
        return table


def told_elements(request: Request, numbers: Mapping[str, int]) -> Array | None:
    """The atomic numbers that --types gives, or None."""
    if not request.options["types"]:
        return None
    symbols = [symbol.strip() for symbol in request.options["types"][-1].split(",")]
    if unknown := [symbol for symbol in symbols if symbol not in numbers]:
        raise ArgumentError(f"--types: '{unknown[0]}' is no element")
    return np.array([numbers[symbol] for symbol in symbols])


def per_atom(
    name: str, values: Array, is_real: Array, labels: Sequence[str] | None = None
) -> Block:
    """From [frame, atom, ...]. `is_real` [frame, atom] leaves out the slots that pad a frame."""
    rows = values.reshape(is_real.size, *values.shape[2:]) if is_real.all() else values[is_real]
    rows = rows[:, 0] if rows.shape[1:] == (1,) else rows
    return Block(Key(name, "level", "node"), widened(rows), is_real.sum(axis=1), labels=labels)


def box(frames: int, given: Mapping[str, Array]) -> dict[str, Array]:
    """`cell` and `pbc`, of which either may be given."""
    cell = given["cell"].reshape(frames, 3, 3) if "cell" in given else np.zeros((frames, 3, 3))
    pbc = given["pbc"].reshape(frames, -1) != 0 if "pbc" in given else cell.any(axis=2)
    return {"cell": widened(cell), "pbc": np.broadcast_to(pbc, (frames, 3)).copy()}
