"""What ASE reads. Databases and trajectories are read in parts, and other files from end to end."""

import functools
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ase.db
import ase.io.formats

from .._base.errors import DataError
from .._columns.atoms import add_frame, per_atom
from .._columns.builder import Columns
from .._columns.table import Key
from . import id_prop, inventions
from .frames import MOST_FRAMES, NO_ELEMENTS, UNCONVERGED, Frames
from .identify import ase_format
from .request import Opener, Request, blaming, need, span

_LMDB = (".aselmdb", ".lmdb")
_METADATA = "a database's metadata is left out"


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    paths = paths or request.claim(r".*\.(lmdb|xyz)")
    for path in paths[request.rank :: request.ranks]:
        if path.endswith(_LMDB):
            with blaming(functools.partial(str, path)):
                need(".aselmdb").check(path)
    labelled = id_prop.join(paths, request)
    return [functools.partial(_open, path, labels, request) for path, labels in labelled]


def _open(path: str, labels: dict[str, Any], request: Request) -> Frames:
    with blaming(lambda: path):
        if path.endswith(_LMDB):
            return _Lmdb(path, request)
        format = ase_format(path) or ase.io.formats.filetype(os.path.abspath(path))
        if format not in ase.io.formats.ioformats:
            raise DataError(f"{path} is of no format that shardeal or ASE knows")
        if format in ("db", "traj"):
            return (_Sqlite if format == "db" else _Trajectory)(path, request)
        return _Serial(path, request, format, labels)


class _Frames(Frames):
    word = "row"

    def _cut(self, frames: int, metadata: Sequence[object] = ()) -> None:
        self._starts = self.request.cut(frames, os.path.getsize(self.path), MOST_FRAMES)
        self.parts = len(self._starts)
        for name in metadata:
            self.notes.remark(_METADATA, str(name))

    def add(self, columns: Columns, frame: Any) -> int:
        inventions.refuse_shared_sites(frame, f"{self.path}, {self.word} {self.number}")
        add_frame(columns, frame)
        return len(frame.numbers)


class _Lmdb(_Frames):
    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        self._connect = need(".aselmdb").connect
        with self._connect(path) as database:
            self._cut(database.last_id, database.metadata)

    def frames(self, part: int) -> Iterator[Any]:
        """The file is mapped anew for each part, so that its pages don't add up."""
        first, end = span(self._starts, part)
        with self._connect(self.path) as database:
            for self.number in range(first + 1, end + 1):
                if self.number not in database.deleted_ids:
                    yield database.row(self.number)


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
        self._cut(last or 0, self._database.metadata)

    def frames(self, part: int) -> Iterator[Any]:
        first, end = span(self._starts, part)
        self.number = first + 1
        ids = self._sql.execute("SELECT id FROM systems WHERE id > ? AND id <= ?", (first, end))
        for self.number in sorted(number for (number,) in ids):
            yield self._database._get_row(self.number)


class _Trajectory(_Frames):
    word = "frame"

    def __init__(self, path: str, request: Request) -> None:
        super().__init__(path, request)
        self._trajectory = ase.io.Trajectory(path)
        self._cut(len(self._trajectory))

    def frames(self, part: int) -> Iterator[Any]:
        for self.number in range(*span(self._starts, part)):  # noqa: B020
            yield self._trajectory[self.number]


class _Serial(_Frames):
    word = "frame"

    def __init__(self, path: str, request: Request, format: str, labels: dict[str, Any]) -> None:
        super().__init__(path, request)
        self._format, self._labels = format, labels
        self._undoing = inventions.Undoing(path, format, request)

    def add(self, columns: Columns, frame: Any) -> int:
        atoms = super().add(columns, frame)
        columns.amend({Key(name): value for name, value in self._labels.items()})
        if self._undoing.has_types:
            columns.amend({per_atom("z"): None})
            columns.table.remark(NO_ELEMENTS, self._format)
        return atoms

    def frames(self, part: int) -> Iterator[Any]:
        path = os.path.abspath(self.path)
        if self._format == "json":  # as rows, which have their keys and their data
            frames = ase.db.connect(path, "json", use_lock_file=False, serial=True).select()
        else:
            options = {"parallel": False, "do_not_split_by_at_sign": True} | self._undoing.options
            frames = ase.io.iread(path, ":", self._format, **options)
        for frame in frames:
            if self._format != "json":
                self._undoing.apply(frame)
            if self._undoing.has_converged(frame):
                yield frame
            else:
                self.notes.remark(UNCONVERGED, self.path)
            self.number += 1
        if not self.number:
            self.notes.remark("these hold no whole structure", self.path)
