"""What a reader gets, and what all readers share.

A reader is a module with a function `inputs(paths, request)`, and has a row in
src/import/formats/table.c. It gives a function for each input, which opens it as an `Input`.
"""

import bz2
import contextlib
import gzip
import importlib
import io
import lzma
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, TypeAlias

from .._base.errors import ArgumentError, DataError, Error, FileError
from .._base.schema import level_names
from .._columns.table import Choice, Key, Table

_PACKAGES = {
    "ase_db_backends": "ase-db-backends",
    "lmdb": "ase-db-backends",
    "atompack": "atompack-db",
}
_UNREAD = "damaged, cut off, or in a form that its library doesn't read"
_INFLATERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class Input:
    """A file or folder of samples, cut into parts that can be read without each other. Making one
    reads only its header."""

    parts = 1

    def outline(self) -> Table | None:
        """If all samples are alike: one of them, with their number as its weight. The input then
        needn't wait on disk while the others are surveyed."""
        return None

    def read(self, part: int) -> Iterable[Table]:
        """A rank asks for its parts in rising order."""
        raise NotImplementedError


Opener: TypeAlias = Callable[[], Input]


class Request:
    def __init__(
        self, given: Mapping[str, list[str]], rank: int, ranks: int, chunk_bytes: int, may_grow: int
    ) -> None:
        self.options = given  # the values of each
        self.others = given["other"]  # the folders' files that are not the format's by their names
        self.rank, self.ranks = rank, ranks
        self.chunk_bytes = chunk_bytes  # a table is about this large, or holds one sample
        self.may_grow = may_grow  # the user has said nothing that chunk_bytes follows from
        self.notes = Table(0)  # for remarks on all inputs
        self.unsampled: set[str] = set()  # names whose --field axes don't begin with `sample`
        self.choice = self._choose()

    def pairs(self, option: str) -> dict[str, str]:
        pairs = [text.partition("=")[::2] for text in self.options[option]]
        if not all(map(all, pairs)) or len(dict(pairs)) < len(pairs):
            raise ArgumentError(f"--{option} takes NAME=VALUE, once for each name")
        return dict(pairs)

    def _choose(self) -> Choice:
        only, places = [], {}
        for field, source in self.pairs("field").items():
            name, has_axes, axes = source.rpartition(":") if ":" in source else (source, "", "")
            if name in only:
                raise ArgumentError(f"--field names '{name}' twice")
            only.append(name)
            levels = [axis for axis in level_names(axes) if axis != "sample"]
            if has_axes and (len(levels) > 1 or "" in levels or axes.endswith(",sample")):
                raise ArgumentError(f"--field {field}: the axes are sample, sample,LEVEL or LEVEL")
            if has_axes:
                places[name] = Key(name, "level", levels[0]) if levels else Key(name)
                self.unsampled |= set() if "sample" in level_names(axes) else {name}
        return Choice(only, places, *(self.options[n] for n in ("drop", "category", "label")))

    def claim(self, pattern: str) -> list[str]:
        """Takes the other files whose paths end so. The rest are left out, with a note."""
        ending = re.compile(f"(.*/)?({pattern})", re.IGNORECASE)
        claimed = list(filter(ending.fullmatch, self.others))
        self.others = [path for path in self.others if not ending.fullmatch(path)]
        return claimed

    def leave_out(self, paths: Sequence[str], kept: Iterable[str]) -> list[str]:
        """Gives those that are kept. The rest join the other files."""
        kept = list(kept)
        self.others += sorted(set(paths) - set(kept))
        return kept

    def cut(self, samples: int, size: int, most: int = 2**20) -> range:
        """The first sample of each part, for so many samples of so many bytes in all."""
        return range(0, samples, max(1, min(most, self.chunk_bytes * samples // max(size, 1))))


def listing(names: Iterable[str], most: int = 20) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def span(starts: range, part: int) -> tuple[int, int]:
    """A part's first sample, and the one after its last."""
    return starts[part], min(starts[part] + starts.step, starts.stop)


@contextlib.contextmanager
def blaming(where: Callable[[], str]) -> Iterator[None]:
    """A library fails on damaged input in any way it likes. This says where."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename and error.strerror:
            raise FileError(f"can't read '{error.filename}': {error.strerror}") from None
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:400].removesuffix(":")
        raise DataError(f"{where()}: {_UNREAD} ({cause})") from None


def need(module: str, refusal: str = "") -> Any:
    """Imports a module, or says how to install what it lacks. `refusal` is why it is needed."""
    try:
        return importlib.import_module(module, __package__)
    except ImportError as error:
        name = (error.name or module).partition(".")[0]
        words = [sys.executable, "-m", "pip", "install", "--upgrade", _PACKAGES.get(name, name)]
        lead = f"{refusal}. To try it all the same, shardeal" if refusal else "this input"
        raise FileError(f"{lead} needs {name} ({error}); run: {shlex.join(words)}") from None


def open_inflated(path: str) -> IO[bytes]:
    opener: Any = _INFLATERS.get(os.path.splitext(path)[1], open)
    file: IO[bytes] = opener(path, "rb")
    return file


def open_text(path: str) -> IO[str]:
    return io.TextIOWrapper(open_inflated(path), "utf-8-sig", "replace")


def head(path: str) -> bytes:
    """As much as tells a format."""
    with open_inflated(path) as file:
        return file.read(50000)
