"""A file that appears whole or not at all, whichever library writes it."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .._base.errors import Error, FileError


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Says whether it has the lock, which ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        except OSError:
            is_ours = False
        yield is_ours
    finally:
        os.close(descriptor)


def _sweep(target: Path, prefix: str) -> None:
    """Removes what killed jobs have left. An empty folder may be about to get its lock."""
    for folder in target.parent.glob(f"{prefix}*.partial"):
        with contextlib.suppress(OSError):
            if any(folder.iterdir()):
                with _locked(folder) as is_abandoned:
                    if is_abandoned:
                        shutil.rmtree(folder)


@contextlib.contextmanager
def draft(path: str, approve: Callable[[str], None] = lambda _: None) -> Iterator[str]:
    """Gives a path to write, in a folder beside the target, where lock files may lie too.
    `approve` sees the finished file before that is moved into place."""
    target = Path(path).absolute()
    prefix = f"shardeal-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}-"
    try:
        if target.is_dir():
            raise FileError(f"can't write '{path}': it is a folder")
        _sweep(target, prefix)
        with (
            tempfile.TemporaryDirectory(".partial", prefix, target.parent, True) as folder,
            _locked(Path(folder)),
        ):
            made = Path(folder, f"draft{target.suffix.lower()}")
            yield str(made)
            with made.open("rb") as file:
                os.fsync(file.fileno())
            approve(str(made))
            made.replace(target)
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise FileError(f"can't write '{path}': {error.strerror or error}") from None
