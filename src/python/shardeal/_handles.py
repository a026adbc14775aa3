"""When the library's objects are closed.

To close a sampler or a writer is collective, and garbage collection is not. So an object that is
dropped is only marked as abandoned. The next collective opening closes those that all ranks have
abandoned, and the end of the process closes the rest.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, NoReturn, Self

from . import _core
from ._errors import Error

if TYPE_CHECKING:
    from ._job import Group

_open: dict[Entry, None] = {}  # in the order of opening


class Entry:
    """An open handle. `number` is the same on all ranks, or None if closing is local."""

    def __init__(self, handle: _core.Handle, group: Group, collective: bool) -> None:
        self.handle = handle
        self.group = group
        self.number = group.opened if collective else None
        self.abandoned = False
        self.before_exit: Callable[[_core.Handle], None] | None = None
        self.keeps: object = None  # what the library may use until the handle is closed
        group.opened += collective
        _open[self] = None

    def close(self) -> None:
        if self not in _open:
            return
        try:
            _core.close(self.handle)
        except (Error, ValueError):  # the second if it was closed together with others
            self._forget()
            raise
        self._forget()

    def _forget(self) -> None:
        del _open[self]
        self.keeps = None

    def abandon(self) -> None:
        """A collector may run on a sampler's own thread, which can't wait for itself."""
        self.abandoned = True
        needs_nobody = self.number is None or self.group.size == 1
        if needs_nobody and threading.current_thread() is threading.main_thread():
            self.close()


class Resource:
    """An object of the library. It is a context manager."""

    def __init__(self, handle: _core.Handle, group: Group, *, collective: bool) -> None:
        self._handle = handle
        self._group = group
        self._entry = Entry(handle, group, collective)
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
        raise TypeError(f"a {type(self).__name__} can't be pickled or copied: open it again")


def entries(group: Group) -> list[Entry]:
    return [entry for entry in list(_open) if entry.group is group]


def close_all() -> None:
    for entry in list(_open):
        if entry.before_exit:
            entry.before_exit(entry.handle)
    # If this rank ends early, the others may be waiting for it in any one of the samplers.
    with contextlib.suppress(Error):  # a time-out is remembered, and aborts the job
        _core.sampler_close_together([entry.handle for entry in _open])
    for entry in reversed(list(_open)):
        # It may be closed by now, or a daemon thread may still be inside.
        with contextlib.suppress(RuntimeError, ValueError, Error):
            entry.close()


def disown_all() -> None:
    """In a forked child: every handle refuses its use, and none is closed."""
    for entry in _open:
        _core.disown(entry.handle)
    _open.clear()
