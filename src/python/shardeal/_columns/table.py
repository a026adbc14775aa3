"""A run of samples by name, before the fields are known. src/import/columns/table.h is its twin."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .._base.arrays import Array, is_numeric, plain
from .._base.errors import DataError

# Where values go. "list": on a level, shared with the lists of the same lengths. "key": with the
# atoms if every sample has a row for each, and else per sample. The last four have no values.
Place: TypeAlias = Literal[
    "level", "sample", "list", "key", "counts", "units", "left out", "remark"
]
_PLACES = get_args(Place)

# Why a name is left out.
TEXT = "text is left out"
NO_NUMBERS = "these are no arrays of numbers, and are left out"
ASKED = ""


class Key(NamedTuple):
    name: str
    place: Place = "sample"
    level: str = ""  # for the place "level"; or the text of a remark
    indexes: str = ""  # the levels that it indexes, with commas between them


@dataclass
class Block:
    """A key's values in some of a table's samples. Values that differ in shape take several."""

    key: Key
    values: Array  # a row for each sample, or with `lengths` so many rows for each
    lengths: Array | None = None
    samples: Array | None = None  # their rising places in the table; None for all
    labels: Sequence[str] | None = None  # the texts that the values are codes of; -1 is none
    is_flat: bool = False  # these were lists of lists, and no matrix

    def encoded(self) -> Iterator[bytes | Array]:
        key, labels = self.key, self.labels
        values = plain(self.values) if labels is None else _words(self.values)
        count = len(values if self.lengths is None else self.lengths)
        facts = [
            _PLACES.index(key.place),
            self.is_flat,
            count,
            -1 if labels is None else len(labels),
        ]
        yield _words([*facts, values.ndim - 1, *values.shape[1:]])
        composed = (unicodedata.normalize("NFC", label) for label in labels or ())
        yield _texts(values.dtype.name, key.name, key.level, key.indexes, *composed)
        yield from (_words(self.samples), _words(self.lengths), values)


def _words(values: Array | Sequence[int] | None) -> Array:
    return np.ascontiguousarray(() if values is None else values, np.int64)


def _texts(*texts: str) -> bytes:
    return "".join(text.replace("\0", "\2") + "\0" for text in texts).encode(errors="replace")


@dataclass(frozen=True)
class Choice:
    """What the user asks of the names in the input."""

    only: Sequence[str] = ()  # if any, these alone
    places: Mapping[str, Key] = field(default_factory=dict)
    dropped: Sequence[str] = ()
    categories: Sequence[str] = ()
    labels: Sequence[str] = ()

    def wants(self, name: str) -> bool:
        is_named = name in self.only or name in self.labels or name in self.categories
        return name not in self.dropped and (is_named or not self.only)

    def codes(self, name: str, *, is_text: bool) -> bool:
        return name in self.categories or (is_text and name in self.labels)


@dataclass
class Table:
    size: int
    source: str = ""  # the file
    numbers: Array | int = 0  # what the file calls each sample, or the first of a run
    word: str = "row"  # for a sample, in messages
    blocks: list[Block] = field(default_factory=list)
    remarks: set[Key] = field(default_factory=set)
    weight: int = 1  # for an outline: how many samples its one example stands for

    def remark(self, what: str, name: str) -> None:
        """Has a note say `what`, and list the name."""
        self.remarks.add(Key(name, "remark", what))

    def set_units(self, name: str, units: str) -> None:
        self.remarks.add(Key(name, "units", units))

    def leave_out(self, why: str, name: str) -> None:
        self.remarks.add(Key(name, "left out", why))

    def add_empty(self, key: Key) -> None:
        """A name that none of the samples has a value for."""
        self.blocks.append(Block(key, np.empty(0)))

    def keep(self, block: Block, choice: Choice) -> None:
        """Adds the block as the user asks, or leaves it out."""
        name, is_text = block.key.name, block.values.dtype.kind in "SU"
        if not choice.wants(name):
            return self.leave_out(ASKED, name)
        if not is_text and not is_numeric(block.values):
            return self.leave_out(NO_NUMBERS, name)
        if block.labels is None and choice.codes(name, is_text=is_text):
            block.values, block.labels = self._coded(name, block.values)
        elif is_text:
            return self.leave_out(TEXT, name)
        return self.blocks.append(block)

    def _coded(self, name: str, values: Array) -> tuple[Array, list[str]]:
        distinct, codes = np.unique(values, return_inverse=True)
        try:
            texts = [v.decode() if isinstance(v, bytes) else str(v) for v in distinct.tolist()]
        except UnicodeDecodeError as error:
            raise DataError(f"{self.where(0)} or after: '{name}' is not UTF-8: {error}") from None
        return codes.reshape(values.shape), texts

    @property
    def _origin(self) -> str:
        return f"{self.source}{', ' if self.source else ''}{self.word} "

    def where(self, place: int) -> str:
        numbers = self.numbers
        return f"{self._origin}{numbers + place if isinstance(numbers, int) else numbers[place]}"

    def encoded(self) -> list[bytes | memoryview]:
        """As pieces to write one after another: each array's size, its bytes, and padding."""
        first, numbers = (
            (self.numbers, None) if isinstance(self.numbers, int) else (0, self.numbers)
        )
        arrays: list[bytes | Array] = [
            _words([self.size, self.weight, first]),
            _texts(self._origin),
            _words(numbers),
        ]
        for block in (*self.blocks, *(Block(key, np.empty(0)) for key in self.remarks)):
            arrays += block.encoded()
        pieces: list[bytes | memoryview] = []
        for array in arrays:
            data = array if isinstance(array, bytes) else array.reshape(-1).view(np.uint8).data
            pieces += [np.int64(len(data)).tobytes(), data, bytes(-len(data) % 8)]
        return pieces
