"""The formats, and which files are whose. request.py says what a reader is."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..._errors import DataError, FileError
from ..._tables.fields import listing
from .request import need

_DEEPEST = 16
_UNSPOKEN = re.compile(r"[._].*|.*[-.]lock|(readme|licen[cs]e).*", re.IGNORECASE)


class Format(NamedTuple):
    name: str
    module: str
    files: str  # a pattern for their names
    companions: str = ""  # and for the files that belong to them
    options: tuple[str, ...] = ()  # those that not all formats take

    def load(self) -> Any:
        return need(f".{self.module}")

    def owns(self, path: str) -> bool:
        return bool(re.fullmatch(self.files, os.path.basename(path), re.IGNORECASE))


_TABLES = ("field", "indexes")
FORMATS = {  # a folder is of the first format that it has files of
    format.name: format
    for format in (
        Format("deepmd", "deepmd", r"type\.raw", r".*\.raw|nopbc|set\.[^/]*/.*"),
        Format("ase", "structures", r".*\.(aselmdb|lmdb|db|traj)"),
        Format("megatron", "megatron", r".*\.idx", r".*\.bin"),
        Format("parquet", "tables", r".*\.(parquet|parq|pq)", options=_TABLES),
        Format("arrow", "tables", r".*\.(arrows?|feather|ipc)", options=_TABLES),
        Format("numpy", "arrays", r".*\.np[yz]", options=(*_TABLES, "offsets", "counts")),
    )
}


class Found(NamedTuple):
    format: Format
    paths: list[str]
    notes: list[str]


def _natural(path: str) -> list[Any]:
    """_2 before _10. fairchem numbers the rows of .aselmdb files in plain order, and so do we."""
    if path.endswith(".aselmdb"):
        return [path]
    pieces = re.split(r"((?:(?<==)-)?[0-9]+)", path)  # charge=-1 has a sign
    return [(int(piece), piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def _walk(folder: str, depth: int = 0) -> Iterator[str]:
    if depth > _DEEPEST:
        raise DataError(f"{folder} is past the limit of {_DEEPEST} folders in each other")
    try:
        names = sorted(os.listdir(folder), key=_natural)
    except OSError as error:
        raise FileError(f"can't read '{folder}': {error.strerror}") from None
    for path in (os.path.join(folder, name) for name in names if not name.startswith(".")):
        yield from _walk(path, depth + 1) if os.path.isdir(path) else (path,)


def _format_of(files: Sequence[str]) -> Format | None:
    return next((f for f in FORMATS.values() if any(map(f.owns, files))), None)


def _index_of(path: str) -> str:
    """Megatron's pair is named by either file, or by what their names share."""
    index = path.removesuffix(".bin") + ".idx"
    is_pair = path.endswith(".bin") or (not os.path.exists(path) and os.path.exists(index))
    return index if is_pair else path


def _is_cache(path: str) -> bool:
    """Hugging Face's `map` and `shuffle` leave their results beside the set's own files."""
    return bool(re.fullmatch(r"cache-[0-9a-f]{16}.*", os.path.basename(path)))


def _in_folder(folder: str, files: list[str], format: Format) -> tuple[list[str], list[str]]:
    """The files to read, and the names of those that are left out."""
    own = [path for path in files if format.owns(path)]
    if format.name == "arrow":
        own = [path for path in own if not _is_cache(path)]
    if not own and format.name == "ase":
        own = [path for path in files if format.load().has_known_name(path)]
    if not own:
        raise DataError(f"{folder} has no files of the format {format.name}")
    read = set(own)
    left = [
        os.path.relpath(path, folder)
        for path in files
        if path not in read
        and not _UNSPOKEN.fullmatch(os.path.basename(path))
        and not re.fullmatch(f"(.*/)?({format.companions})", path)
    ]
    return own, left


def find(inputs: Sequence[str], name: str | None) -> Found:
    """The format is that of the first input, unless it is named. What no other owns is ASE's."""
    format, paths, left = FORMATS.get(name or ""), [], []
    for given in inputs:
        path = _index_of(given)
        if not os.path.exists(path):
            raise FileError(f"can't read '{path}': No such file or directory")
        is_folder = os.path.isdir(path)
        files = list(_walk(path)) if is_folder else [path]
        apparent = _format_of(files)
        format = format or apparent or FORMATS["ase"]
        if is_folder:
            files, others = _in_folder(path, files, format)
            left += others
        elif not name and apparent and apparent.module != format.module:
            raise DataError(f"{path} is {apparent.name}, but the first input is {format.name}")
        paths += files
    assert format
    if format.name == "megatron":  # a shell's pattern names both files of a pair
        paths = list(dict.fromkeys(paths))
    return Found(format, paths, [f"files left out: {listing(left)}"] if left else [])
