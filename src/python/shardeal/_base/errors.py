"""An exception for each status of status.h."""

import sys
import warnings
from types import FrameType
from typing import ClassVar, NoReturn


class Error(Exception):
    """A failure. After a collective call, all ranks raise the same one."""

    __module__ = "shardeal"
    status: ClassVar[int] = -8  # a subclass of the caller's own counts as a CallbackError

    def __init_subclass__(cls, status: int | None = None) -> None:
        if status is not None:
            cls.__module__ = "shardeal"
            cls.status = status


class ArgumentError(Error, ValueError, status=-1):
    """A bad argument or option, or options that don't combine."""


class MismatchError(Error, ValueError, status=-2):
    """An argument that must match differs between ranks."""


class DataError(Error, ValueError, status=-3):
    """The data breaks the layout, or doesn't suit the request."""


class FileError(Error, OSError, status=-4):
    """A file can't be opened, read or written."""


class OutOfMemoryError(Error, MemoryError, status=-5):
    """An allocation failed, or would pass a limit."""


class MPIError(Error, RuntimeError, status=-6):
    """MPI is not running, or reported a failure."""


class StateError(Error, ValueError, status=-7):
    """A saved state is damaged, or belongs to another run."""


class CallbackError(Error, RuntimeError, status=-8):
    """The caller's own code raised an exception. On its rank that is the `__cause__`."""


class ClosedError(Error, RuntimeError, status=-9):
    """Another rank closed the sampler."""


class SilentRankError(Error, TimeoutError, status=-10):
    """A rank stayed silent. This is local and final: the job is aborted when this process exits."""


class Stopped(Exception):
    """A rank called `request_stop`. All ranks raise this after the same step, and may go on."""

    __module__ = "shardeal"


class Note(UserWarning):
    """What the user should know, such as an array that was left out."""

    __module__ = "shardeal"


def fail(status: int, message: bytes) -> NoReturn:
    """The extension calls this."""
    kind = next(kind for kind in Error.__subclasses__() if kind.status == status)
    raise kind(message.decode(errors="replace"))


def summarize(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def caller() -> tuple[FrameType, int]:
    """The nearest frame outside the package, and how far above this function's it lies."""
    frame, depth = sys._getframe(), 0
    while frame.f_back and str(frame.f_globals.get("__package__")).split(".")[0] == "shardeal":
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def note(text: str) -> None:
    """Warns, in the name of the user's call."""
    warnings.warn(text, Note, stacklevel=caller()[1])


def tell(notes: bytes) -> None:
    """The notes of packing, each with its terminator."""
    for text in notes.split(b"\0")[:-1]:
        note(text.decode(errors="replace"))
