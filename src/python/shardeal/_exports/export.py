"""From flat arrays to a file in one of ASE's formats."""

import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from types import ModuleType

from .._base.arrays import Array
from .._base.errors import FileError
from .._base.schema import Schema
from .frames import Frames


@contextlib.contextmanager
def needing(*packages: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
        raise FileError(f"{error}; run: {command}") from None


def formats() -> ModuleType:
    with needing("ase", "ase-db-backends"):
        return import_module(".formats", __package__)


@contextlib.contextmanager
def export(
    path: str, format: str, schema: Schema, note: Callable[[str], object]
) -> Iterator[Callable[[Sequence[Array]], None]]:
    """Gives a function that writes samples: each level's row counts, then each field's values."""
    frames = Frames(schema)
    if frames.left_out:
        note(f"ASE has no level for these, so they are left out: {', '.join(frames.left_out)}")

    def add(arrays: Sequence[Array]) -> None:
        for frame in frames.of(arrays):
            write(frame)

    with needing("ase", "ase-db-backends"), getattr(formats(), format)(path) as write:
        yield add
