"""What ASE reads. Databases and trajectories are read in parts, and other files from end to end."""

import dataclasses
import functools
import itertools
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ase.db
import ase.io.formats
import numpy as np

from .._base.errors import DataError
from .._columns.atoms import add_frame
from .._columns.builder import Columns
from .._columns.table import Table
from .request import Input, Opener, Request, blaming, need, span

_LMDB = (".aselmdb", ".lmdb")
_MOST_FRAMES = 1024  # in a table: frames that share their atoms take little room in a file
_BYTES_PER_ATOM = 100
_FULL = 0.99  # a refined occupancy is seldom exactly 1
_METADATA = "a database's metadata is left out"
_NO_ELEMENTS = "these formats' files name no elements, so the atoms have `type` in place of `z`"


def _has_known_name(path: str) -> bool:
    name = os.path.basename(ase.io.formats.get_compression(path)[0])
    ending = os.path.splitext(name)[1][1:].lower()
    formats = ase.io.formats.ioformats
    is_known = ending in ase.io.formats.extension2format or ending in formats
    return is_known or any(format.match_name(name) for format in formats.values())


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    paths = paths or request.claim(r".*\.(db|lmdb)")
    if not paths:
        paths = list(filter(_has_known_name, request.others))
        request.others = [path for path in request.others if not _has_known_name(path)]
    for path in paths[request.rank :: request.ranks]:
        if path.endswith(_LMDB):
            with blaming(functools.partial(str, path)):
                need(".aselmdb").check(path)
    return [functools.partial(_open, path, request) for path in paths]


def _open(path: str, request: Request) -> "_Frames":
    with blaming(lambda: path):
        if path.endswith(_LMDB):
            return _Lmdb(path, request)
        format = ase.io.formats.filetype(os.path.abspath(path))
        if format not in ase.io.formats.ioformats:
            raise DataError(f"{path} is of no format that shardeal or ASE knows")
        if format == "db" or path.endswith(".db"):
            return _Sqlite(path, request)
        return _Trajectory(path, request) if format == "traj" else _Serial(path, request, format)


class _Frames(Input):
    word = "row"

    def __init__(self, path: str, request: Request) -> None:
        self._path, self._request = path, request
        self._number = 0  # of the frame that is being read
        self._metadata: list[str] = []

    def _cut(self, frames: int) -> None:
        self._starts = self._request.cut(frames, os.path.getsize(self._path), _MOST_FRAMES)
        self.parts = len(self._starts)

    def _frames(self, part: int) -> Iterator[Any]:
        """Sets `_number` before it reads each."""
        raise NotImplementedError

    def read(self, part: int) -> Iterator[Table]:
        frames = self._frames(part)
        while (table := self._table(frames)).size:
            yield table

    def _check_sites(self, frame: Any) -> None:
        """ASE fills a disordered site with its commonest element."""
        sites = getattr(frame, "info", {}).get("occupancy")
        if not isinstance(sites, dict):
            return
        for site in sites.values():
            shares = [share for share in site.values() if isinstance(share, int | float)]
            if len(site) > 1 or min(shares, default=1) < _FULL:
                raise DataError(
                    f"{self._path}, {self.word} {self._number}: a site has the partial occupancy "
                    f"{site}, which no list of atoms can hold; order the structure, or leave it out"
                )

    def _table(self, frames: Iterator[Any]) -> Table:
        columns, numbers = Columns(self._request.choice, widens=True), []
        room = self._request.chunk_bytes if self.parts == 1 else float("inf")
        with blaming(lambda: f"{self._path}, {self.word} {self._number}"):
            for frame in itertools.islice(frames, _MOST_FRAMES):
                self._check_sites(frame)
                add_frame(columns, frame)
                numbers.append(self._number)
                if (room := room - _BYTES_PER_ATOM * len(frame.numbers)) < 0:
                    break
        table = columns.finish()
        table.source, table.word, table.numbers = self._path, self.word, np.array(numbers)
        for name in self._metadata:
            table.remark(_METADATA, name)
        return table


class _Lmdb(_Frames):
    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        self._connect = need(".aselmdb").connect
        with self._connect(path) as database:
            self._cut(database.last_id)
            self._metadata = list(map(str, database.metadata))

    def _frames(self, part: int) -> Iterator[Any]:
        """The file is mapped anew for each part, so that its pages don't add up."""
        first, end = span(self._starts, part)
        with self._connect(self._path) as database:
            for self._number in range(first + 1, end + 1):
                if self._number not in database.deleted_ids:
                    yield database.row(self._number)


class _Sqlite(_Frames):
    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        self._database = ase.db.connect(path, "db", use_lock_file=False, serial=True)
        # Without locks, which many parallel file systems lack. A write-ahead log needs them.
        has_log = os.path.exists(f"{path}-wal")
        address = f"{Path(path).resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        self._sql = self._database.connection = sqlite3.connect(address, uri=True)
        self._database.change_count = 0  # as its own __enter__ does
        (last,) = self._sql.execute("SELECT MAX(id) FROM systems").fetchone()
        self._cut(last or 0)
        self._metadata = list(map(str, self._database.metadata))

    def _frames(self, part: int) -> Iterator[Any]:
        first, end = span(self._starts, part)
        self._number = first + 1
        ids = self._sql.execute("SELECT id FROM systems WHERE id > ? AND id <= ?", (first, end))
        for self._number in sorted(number for (number,) in ids):
            yield self._database._get_row(self._number)


class _Trajectory(_Frames):
    word = "frame"

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        self._trajectory = ase.io.Trajectory(path)
        self._cut(len(self._trajectory))

    def _frames(self, part: int) -> Iterator[Any]:
        for self._number in range(*span(self._starts, part)):  # noqa: B020
            yield self._trajectory[self._number]


def _names_elements(path: str) -> bool:
    """Whether a file of LAMMPS gives its atoms' elements, or their masses."""
    with ase.io.formats.open_with_compression(path, "rb") as file:
        return bool(re.search(rb"ITEM: ATOMS.* (element|mass)\s|\nMasses", file.read(2**16)))


class _Serial(_Frames):
    word = "frame"

    def __init__(self, path: str, request: Request, format: str) -> None:
        super().__init__(path, request)
        self._format = format
        self._has_types = format.startswith("lammps") and not _names_elements(path)

    def _table(self, frames: Iterator[Any]) -> Table:
        table = super()._table(frames)
        if self._has_types:  # which ASE takes for atomic numbers
            table.blocks = [b for b in table.blocks if b.key.name not in ("z", "type")] + [
                dataclasses.replace(b, key=b.key._replace(name="type"))
                for b in table.blocks
                if b.key.name == "z"
            ]
            table.remark(_NO_ELEMENTS, self._format)
        return table

    def _frames(self, part: int) -> Iterator[Any]:
        path = os.path.abspath(self._path)
        if self._format == "json":  # as rows, which have their keys and their data
            frames = ase.db.connect(path, "json", use_lock_file=False, serial=True).select()
        else:
            options = {"parallel": False, "do_not_split_by_at_sign": True}
            frames = ase.io.iread(path, ":", self._format, **options)
        for frame in frames:
            yield frame
            self._number += 1
