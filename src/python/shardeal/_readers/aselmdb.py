"""ASE's LMDB database, opened so that it costs the same whatever its size."""

import contextlib
import importlib.util
import os
from collections.abc import Iterator
from typing import Any

from ase_db_backends.aselmdb import LMDBDatabase, decode_bytestream

from .._base.errors import DataError


class _Database(LMDBDatabase):
    def _load_ids(self) -> None:
        """ASE's own makes a list of all ids."""

    def __del__(self) -> None:
        """ASE's own would try again to open a file that has failed to."""

    def load(self, path: str) -> None:
        with self.env.begin() as transaction:
            deleted, next_id = transaction.get(b"deleted_ids"), transaction.get(b"nextid")
        if next_id is None and self.env.stat()["entries"] > 1:
            raise DataError(
                f"{path} is no ASE database. Such files hold pickles, which can run any code and "
                "are never loaded; docs/importing-graphs.md shows how to use shardeal.write instead"
            )
        self.deleted_ids = (
            set(map(int, decode_bytestream(deleted, True, True))) if deleted else set()
        )
        self.last_id: int = self._nextid - 1

    def row(self, number: int) -> Any:
        return self._get_row(number)


def check(path: str) -> None:
    """LMDB maps the file and trusts it, so an absent or damaged page could kill the process."""
    with contextlib.closing(_Database(path, use_lock_file=False, readonly=True)) as database:
        whole = (database.env.info()["last_pgno"] + 1) * database.env.stat()["psize"]
    if (size := os.path.getsize(path)) < whole:
        raise DataError(
            f"{path} is cut off: it has {size:,} of its {whole:,} bytes, and its rows can't be "
            "found without the rest"
        )
    if importlib.util.find_spec("lmdb.verify"):  # older versions lack it
        for problem in importlib.import_module("lmdb.verify").verify(path, subdir=False):
            if problem.startswith("main DB"):  # the lists of free pages are never read
                raise DataError(f"{path}: the index of its rows is damaged ({problem})")


@contextlib.contextmanager
def connect(path: str) -> Iterator[_Database]:
    database = _Database(path, use_lock_file=False, readonly=True)
    with contextlib.closing(database):
        database.load(path)
        yield database
