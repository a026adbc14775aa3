"""When the library's objects are closed.

To close a sampler or a writer is collective, and garbage collection is not. So an object that is
dropped is only marked as abandoned. The next collective opening closes those that all ranks have
abandoned, and the end of the process closes the rest.
"""

import contextlib
import threading
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import NoReturn, Self, TypeAlias

from .. import _core
from .._base.errors import Error
from .group import Group

Key: TypeAlias = tuple[int, ...]  # names a handle on all ranks, whichever threads open others

# Threads share this without a lock, which a collector or a signal could find taken. So each change
# is one operation, and a loop goes over a copy.
_open: dict["Entry", None] = {}


class Entry:
    """An open handle. It has a key unless closing is local."""

    def __init__(self, handle: "_core.Handle", group: Group, key: Key) -> None:
        self.handle = handle
        self.group = group.origin
        self.key = key
        self.abandoned = False
        self.before_exit: Callable[[_core.Handle], None] | None = None
        self.keeps: object = None  # what the library may use until the handle is closed
        self.runs_from = ""  # for a sampler that may have threads: where it was made
        _open[self] = None

    @property
    def is_open(self) -> bool:
        return self in _open

    @property
    def closes_alone(self) -> bool:
        return not self.key or self.group.size == 1

    def close(self) -> None:
        if self not in _open:
            return
        try:
            _core.close(self.handle)
        except Error:
            self._forget()
            raise
        except ValueError:  # it was closed together with others, or by another thread
            return
        self._forget()

    def _forget(self) -> None:
        _open.pop(self, None)
        self.keeps = None

    def abandon(self) -> None:
        """A collector may run on a sampler's own thread, which can't wait for itself."""
        self.abandoned = True
        if self.closes_alone and threading.current_thread() is threading.main_thread():
            self.close()


class Resource:
    """An object of the library. It is a context manager."""

    def __init__(
        self, handle: "_core.Handle", group: Group, *, collective: bool, key: Key = ()
    ) -> None:
        """Without a `key`, a handle that closes collectively is named by its turn in the group."""
        self._handle = handle
        self._group = group
        self._entry = Entry(handle, group, key or ((group.take_number(),) if collective else ()))
        weakref.finalize(self, self._entry.abandon).atexit = False

    def close(self) -> None:
        """Collective for a sampler and a writer. Batches and views stay valid."""
        self._entry.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None or self._group.size == 1:
            self.close()
        else:  # the other ranks may be anywhere, so don't wait for them
            self._entry.abandon()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} can't be pickled or copied: open it again, in the process "
            "that uses it"
        )


def _abandoned(group: Group) -> list[Entry]:
    return [entry for entry in list(_open) if entry.group is group.origin and entry.abandoned]


def close_abandoned(group: Group) -> None:
    """Collective. Closes the handles that all ranks have let go of.

    One such call is as good as another, so threads may come here in any order.
    """
    for entry in _abandoned(group):
        if entry.closes_alone:
            entry.close()
    if group.size == 1:
        return
    aside = group.aside()
    with aside.lock:
        dropped = {entry.key: entry for entry in _abandoned(group) if entry.key}
        if keys := aside.first(sorted(dropped) or None):
            held = aside.maximum([key not in dropped for key in keys])
            for key, is_held in zip(keys, held, strict=True):
                if not is_held:
                    dropped[key].close()


def close_all() -> None:
    entries = list(_open)
    for entry in entries:
        if entry.before_exit:
            with contextlib.suppress(ValueError):  # another thread is closing it
                entry.before_exit(entry.handle)
    # If this rank ends early, the others may be waiting for it in any one of the samplers.
    with contextlib.suppress(Error):  # a time-out is remembered, and aborts the job
        _core.sampler_close_together([entry.handle for entry in entries])
    for entry in reversed(entries):
        with contextlib.suppress(RuntimeError, Error):  # a daemon thread may still be inside
            entry.close()


def running() -> list[str]:
    """Where the open samplers that may have threads were made."""
    return [entry.runs_from for entry in list(_open) if entry.runs_from]


def disown(reason: str, *, keeps_data: bool) -> None:
    """In a forked child: the handles refuse their use, and are never closed. Those of data sets and
    plans may be kept, since they have neither threads nor unfinished files."""
    for entry in list(_open):
        if entry.key or not keeps_data:
            _core.disown(entry.handle, reason)
            del _open[entry]
