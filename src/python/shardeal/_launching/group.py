"""The ranks of a communicator, and the little that the package has them do together."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import os
import pickle
import signal
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, ParamSpec, TypeAlias, TypeVar

import numpy as np

from .. import _core
from .._base import keywords
from .._base.errors import CallbackError, Error, SilentRankError, summarize

Comm: TypeAlias = Any  # of mpi4py; None is the whole job
Timeout: TypeAlias = float | str | None  # as the option
P = ParamSpec("P")
T = TypeVar("T")


class _Duplicate:
    """A communicator of our own, which is freed with this object."""

    def __init__(self, handle: int) -> None:
        self._handle = handle
        weakref.finalize(self, self._free, handle, os.getpid()).atexit = False

    @staticmethod
    def _free(handle: int, process: int) -> None:
        if process == os.getpid() and _core.mpi_state() == "running":
            _core.mpi_free(handle)

    def py2f(self) -> int:
        return self._handle


class _Interrupts(threading.local):
    """Only the main thread gets any."""

    are_allowed = False  # in the block of a `together`, which tells all ranks of an exception
    held: Callable[[], object] | None = None

    def take(self, handler: Callable[..., object], number: int, frame: FrameType | None) -> None:
        self.held = functools.partial(handler, number, frame)
        module = frame and frame.f_globals.get("__name__")
        if self.are_allowed and module not in (__name__, "contextlib"):  # these enter and leave it
            self.deliver()

    def deliver(self) -> None:
        held, self.held = self.held, None
        if held:
            held()


_interrupts = _Interrupts()


def in_step(function: Callable[P, T]) -> Callable[P, T]:
    """For a run of collective calls. Between two of them, Ctrl-C would take one rank alone out of
    the run. So it is held until the next `together`, or the function's end."""

    @functools.wraps(function)
    def holding(*arguments: P.args, **keywords: P.kwargs) -> T:
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            return function(*arguments, **keywords)
        signal.signal(signal.SIGINT, functools.partial(_interrupts.take, handler))
        try:
            return function(*arguments, **keywords)
        finally:
            signal.signal(signal.SIGINT, handler)
            _interrupts.deliver()

    return holding


class Group:
    """MPI lets one thread at a time make collective calls on a communicator, so whoever passes
    `handle` to the library holds `lock`. What may go on beside those calls takes a duplicate."""

    def __init__(self, comm: Comm, origin: Group | None = None) -> None:
        self._comm = comm
        self._origin = origin
        self._aside: Group | None = None
        self._numbers = itertools.count()
        self._options = keywords.make({})
        self.lock = threading.RLock()
        self.rank, self.size = _core.mpi_place(self.handle)

    @property
    def handle(self) -> int | None:
        return None if self._comm is None else int(self._comm.py2f())

    @property
    def origin(self) -> Group:
        """The caller's group, of which this may be a duplicate."""
        return self._origin or self

    @property
    def is_whole_job(self) -> bool:
        """Whether the caller chose no communicator."""
        return self.origin._comm is None

    @property
    def is_freed(self) -> bool:
        return self._comm is not None and not self._comm

    def take_number(self) -> int:
        """The same on all ranks, for something that they have opened together."""
        return next(self.origin._numbers)

    def within(self, timeout: Timeout) -> Group:
        """The same ranks and communicator, whose calls wait so long for a silent rank."""
        timed = copy.copy(self)
        timed._origin, timed._options = self.origin, keywords.make({"timeout": timeout})
        return timed

    def duplicate(self) -> Group:
        """Collective. It has the same time-out."""
        with self.lock:
            made = Group(_Duplicate(_core.mpi_duplicate(self.handle, self._options)), self.origin)
        made._options = self._options
        return made

    def aside(self) -> Group:
        """Collective the first time. Always the same duplicate, with this group's time-out."""
        if self.origin._aside is None:
            self.origin._aside = self.duplicate()
        aside = copy.copy(self.origin._aside)
        aside._options = self._options
        return aside

    def maximum(self, words: Sequence[int]) -> list[int]:
        """Collective."""
        array = np.array(words, np.int64)
        if self.size > 1:
            with self.lock:
                _core.maximum(self.handle, array, self._options)
        return list(array.tolist())

    def first(self, value: T | None) -> T | None:
        """Collective. The small value of the lowest rank that has one."""
        if self.size == 1:
            return value
        with self.lock:
            (negated,) = self.maximum([-self.size if value is None else -self.rank])
            if -negated == self.size:
                return None
            text = pickle.dumps(value) if self.rank == -negated else b""
            buffer = bytearray(text.ljust(self.maximum([len(text)])[0]))
            _core.broadcast(self.handle, buffer, -negated, self._options)
        found: T = pickle.loads(buffer)
        return found

    def _agree(self, status: int, message: str) -> None:
        with self.lock:
            _core.agree(self.handle, status, message.encode(errors="replace"), self._options)

    @contextlib.contextmanager
    def together(self, *, wraps_alone: bool = False) -> Iterator[None]:
        """Collective. An exception in the block on one rank raises on all. A lone rank gets it as
        it is, unless `wraps_alone`."""
        try:
            _interrupts.are_allowed = True
            _interrupts.deliver()
            yield
        except BaseException as error:
            _interrupts.are_allowed = False
            if self.size == 1 and not wraps_alone:
                raise
            status = error.status if isinstance(error, Error) else CallbackError.status
            try:
                self._agree(status, summarize(error))
            except SilentRankError:
                raise
            except Error as agreed:
                if not isinstance(error, Exception):  # Ctrl-C, or an exit
                    raise error from None
                raise agreed from error
        else:
            _interrupts.are_allowed = False
            if self.size > 1:
                self._agree(0, "")
