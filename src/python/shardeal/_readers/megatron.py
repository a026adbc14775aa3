"""Megatron's pairs: the tokens in a .bin, and where each sequence lies in an .idx."""

import bisect
import functools
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._base.arrays import Array
from .._base.errors import DataError
from .._columns.table import Block, Key, Table
from .request import Input, Opener, Request, blaming, span

_MAGIC, _VERSION = b"MMIDIDX", 1
_HEADER = np.dtype(
    [("magic", "S9"), ("version", "<u8"), ("type", "u1"), ("sequences", "<u8"), ("bounds", "<u8")]
)
_TYPES = dict(enumerate(["u1", "i1", "<i2", "<i4", "<i8", "<f8", "<f4", "<u2"], 1))


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    """Documents are numbered through all files, if any has several sequences."""
    request.claim(r".*\.bin")
    # A pair is named by either file, by both, or by what their names share.
    stems = dict.fromkeys(re.sub(r"\.(bin|idx)$", "", path) for path in paths)
    indexes = [_Index(f"{stem}.idx") for stem in stems]
    firsts = itertools.accumulate((index.documents for index in indexes), initial=0)
    has_documents = any(0 < index.documents != index.sequences for index in indexes)
    return [
        functools.partial(_Pair, index, first if has_documents else None, request)
        for index, first in zip(indexes, firsts, strict=False)
    ]


class _Index:
    """After the header come each sequence's length and byte offset, the first sequence of each
    document and then their number, and perhaps each sequence's mode."""

    def __init__(self, path: str) -> None:
        self.path = path
        with blaming(lambda: path):
            magic, version, code, self.sequences, bounds = np.fromfile(path, _HEADER, 1)[0].item()
        if (magic, version) != (_MAGIC, _VERSION) or code not in _TYPES:
            raise DataError(f"{path} is no index of Megatron's, version {_VERSION}")
        self.dtype, self.documents = np.dtype(_TYPES[code]), max(bounds - 1, 0)
        sizes = [_HEADER.itemsize, 4 * self.sequences, 8 * self.sequences, 8 * bounds]
        self._lengths, self._offsets, self._bounds, self._modes = itertools.accumulate(sizes)
        size = os.path.getsize(path)
        self.has_modes = size == self._modes + self.sequences > self._modes
        if size != self._modes and not self.has_modes:
            row = min(max(size - self._offsets, 0) // 8, self.sequences)
            raise DataError(
                f"{path}, sequence {row}: the file is cut off or damaged; it has {size:,} bytes, "
                f"and {self.sequences:,} sequences take {self._modes:,}"
            )

    def _read(self, start: int, dtype: str, first: int, end: int) -> Array:
        offset = start + first * np.dtype(dtype).itemsize
        return np.fromfile(self.path, dtype, end - first, offset=offset).astype(np.int64)

    def places(self, first: int, end: int) -> tuple[Array, Array]:
        """The lengths in tokens, and the offsets in bytes."""
        lengths = self._read(self._lengths, "<i4", first, end)
        return lengths, self._read(self._offsets, "<i8", first, end)

    def modes(self, first: int, end: int) -> Array:
        return self._read(self._modes, "i1", first, end).astype(np.int8)

    def _document_of(self, sequence: int) -> int:
        def bound(document: int) -> int:
            return int(self._read(self._bounds, "<i8", document, document + 1)[0])

        return max(bisect.bisect_right(range(self.documents), sequence, key=bound) - 1, 0)

    def documents_of(self, first: int, end: int) -> Array:
        low, high = self._document_of(first), self._document_of(end - 1)
        later = self._read(self._bounds, "<i8", low + 1, high + 1)
        return low + np.searchsorted(later, np.arange(first, end), side="right")


class _Pair(Input):
    def __init__(self, index: _Index, first_document: int | None, request: Request) -> None:
        self._index, self._first_document, self._choice = index, first_document, request.choice
        self._path = index.path.removesuffix(".idx") + ".bin"
        with blaming(lambda: self._path):
            self._size = os.path.getsize(self._path)
        self._starts = request.cut(index.sequences, self._size)
        self.parts = len(self._starts)

    def outline(self) -> Table | None:
        if self._choice.categories:
            return None
        tokens = np.zeros(1, self._index.dtype)
        return replace(
            self._table(0, 1, tokens, np.ones(1, np.int64)), weight=self._index.sequences
        )

    def read(self, part: int) -> Iterator[Table]:
        first, end = span(self._starts, part)
        dtype = self._index.dtype
        lengths, offsets = self._index.places(first, end)
        sizes = lengths * dtype.itemsize
        for bad in np.flatnonzero((lengths < 0) | (offsets < 0) | (offsets > self._size - sizes))[
            :1
        ]:
            raise DataError(
                f"{self._path}, sequence {first + bad}: the file is cut off, or its index is "
                f"damaged; {lengths[bad]} tokens from byte {offsets[bad]} don't lie in its "
                f"{self._size} bytes"
            )
        # Sequences follow each other, so there is one run, unless the index skips or repeats some.
        runs = np.flatnonzero(np.r_[True, offsets[1:] != (offsets + sizes)[:-1]])
        with blaming(lambda: f"{self._path}, sequence {first} or after"):
            tokens = [
                np.fromfile(self._path, dtype, count, offset=offset)
                for offset, count in zip(offsets[runs], np.add.reduceat(lengths, runs), strict=True)
            ]
        yield self._table(first, end, np.concatenate(tokens), lengths)

    def _table(self, first: int, end: int, tokens: Array, lengths: Array) -> Table:
        table = Table(end - first, self._path, first, "sequence")
        table.keep(Block(Key("tokens", "level", "token"), tokens, lengths), self._choice)
        if self._first_document is not None:
            documents = self._first_document + self._index.documents_of(first, end)
            table.keep(Block(Key("document"), documents), self._choice)
        if self._index.has_modes:
            table.keep(Block(Key("mode"), self._index.modes(first, end)), self._choice)
        return table
