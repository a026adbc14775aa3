"""Arrays in .npy and .npz files, read a run of rows at a time."""

import math
import os
import struct
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from .._base.arrays import Array
from .._base.errors import DataError
from .request import blaming

_ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of what lies before the data
_PIECE = 2**20


class Stored:
    """One array: a whole file, or a member of an archive."""

    def __init__(
        self,
        path: str,
        archive: zipfile.ZipFile | None = None,
        member: zipfile.ZipInfo | None = None,
    ) -> None:
        self._path, self._archive, self._member = path, archive, member
        self.name = f"{path}, array '{member.filename.removesuffix('.npy')}'" if member else path
        self._is_mapped = not member or member.compress_type == zipfile.ZIP_STORED
        self._stream: IO[bytes] | None = None
        self._whole: Array | None = None
        with blaming(lambda: self.name), self._open() as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            read = (
                np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            )
            self.shape, self._is_by_column, self.dtype = read(file)
            self._start = file.tell()
        self.row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        self.bytes = math.prod(self.shape) * self.dtype.itemsize
        held = (member.file_size if member else os.path.getsize(path)) - self._start
        if held < self.bytes and not self.dtype.hasobject:
            row = 0 if self._is_by_column else held // self.row_bytes
            raise DataError(f"{self.name}, row {row}: the file is cut off")
        if member and self._is_mapped:
            with open(path, "rb") as file:
                file.seek(member.header_offset)
                self._start += sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))) + file.tell()

    def _open(self) -> IO[bytes]:
        if self._archive and self._member:
            return self._archive.open(self._member)
        return open(self._path, "rb")

    def check(self) -> None:
        """Reads an archive's member to its end, where its checksum is tested. `rows` does that
        itself for a compressed one."""
        if self._member and self._is_mapped and not self.dtype.hasobject:
            with blaming(lambda: self.name), self._open() as file:
                while file.read(_PIECE):
                    pass

    def all(self) -> Array:
        return self.rows(0, self.shape[0] if self.shape else 1).reshape(self.shape)

    def rows(self, first: int, end: int) -> Array:
        shape = self.shape or (1,)
        if not self.bytes:
            return np.empty((end - first, *shape[1:]), self.dtype)
        with blaming(lambda: f"{self.name}, row {first} or after"):
            if self._is_mapped:  # for this call alone, so that its pages don't add up
                order = "F" if self._is_by_column else "C"
                mapped = np.memmap(self._path, self.dtype, "r", self._start, shape, order)  # type: ignore[call-overload]
                return np.array(mapped[first:end], order="C")
            self._stream = self._stream or self._open()
            if self._is_by_column:
                if self._whole is None:
                    self._whole = np.lib.format.read_array(self._stream, allow_pickle=False)
                return np.ascontiguousarray(self._whole[first:end])
            self._stream.seek(self._start + first * self.row_bytes)
            data = self._stream.read((end - first) * self.row_bytes)
            return np.frombuffer(data, self.dtype).reshape(end - first, *shape[1:])


def members(path: str) -> Iterator[tuple[str, Stored]]:
    with blaming(lambda: path):
        archive = zipfile.ZipFile(path)
    for member in archive.infolist():
        if member.filename.endswith(".npy"):
            yield member.filename.removesuffix(".npy"), Stored(path, archive, member)
