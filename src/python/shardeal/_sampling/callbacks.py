"""The Python code that a sampler runs on its background thread, ahead of delivery."""

import contextlib
import itertools
import math
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from .. import _core
from .._adapters import devices
from .._base import keywords
from .._base.arrays import Array
from .._base.errors import ArgumentError, CallbackError, Error, OutOfMemoryError, summarize
from .._base.schema import Spec
from .batch import Batch

Schedule: TypeAlias = str | Iterable[float] | Callable[[int], float]
Allocator: TypeAlias = Callable[[int], Any]


def _rounded_down(size: Any) -> Any:
    """What is no finite float is left for the library to take or refuse."""
    number = size.item() if hasattr(size, "item") and np.ndim(size) == 0 else size
    return math.floor(number) if isinstance(number, float) and math.isfinite(number) else size


class _Remembered:
    """Makes an iterator a function of the step, which answers the same every time."""

    def __init__(self, sizes: Iterator[float]) -> None:
        self._sizes = sizes
        self._seen: list[float] = []
        self._failure: Exception | None = None

    def __call__(self, step: int) -> float:
        while len(self._seen) <= step and not self._failure:
            try:
                self._seen.append(next(self._sizes))
            except StopIteration:
                break
            except Exception as error:
                self._failure = error
        if self._failure and len(self._seen) <= step:
            raise self._failure
        if not self._seen:
            raise ValueError("it gave no size")
        return self._seen[min(step, len(self._seen) - 1)]


class _Prepared(NamedTuple):
    number: int  # in the order of building
    batch: Batch
    result: Any  # of the hook
    finished: Any  # on a GPU, an event that follows the hook's work there


class Callbacks:
    """A sampler's options with their callbacks, and what the hook has returned.

    A result usually holds views of its batch, so attached to that batch it would keep both alive
    for good if the batch were never delivered. It waits here instead.
    """

    def __init__(
        self,
        schedule: Schedule | None,
        hook: Callable[[Batch], Any] | None = None,
        device: object = "cpu",
        allocator: Allocator | None = None,
    ) -> None:
        if hook is not None and not callable(hook):
            raise TypeError(f"the hook must be callable, not {type(hook).__name__}")
        if isinstance(schedule, Iterable) and not isinstance(schedule, Collection):
            schedule = _Remembered(iter(schedule))
        elif isinstance(schedule, Collection) and not isinstance(schedule, str | bytes | Set):
            is_list = getattr(schedule, "ndim", 1) > 0
            schedule = [*map(_rounded_down, schedule)] if is_list else schedule
        self._schedule, self._hook, self._allocator = schedule, hook, allocator
        self._wanted_device = device
        self._spec: Spec | None = None
        self._ready: dict[int, _Prepared] = {}  # by the batch's address
        self._numbers = itertools.count()
        self._failure: BaseException | None = None
        self.choose_device()
        self.prepares = hook is not None or self._gpu is not None

    def choose_device(self) -> None:
        self.device = devices.choose(self._wanted_device)
        self._gpu = None if self.device == "cpu" else devices.Gpu(self.device)

    def options(self, settings: Mapping[str, Any]) -> "_core.Options":
        sizes = self._schedule if callable(self._schedule) else None
        return keywords.make(
            {**settings, "schedule": None if sizes else self._schedule},
            self._guard("schedule", lambda step: operator.index(_rounded_down(sizes(step))))
            if sizes
            else None,
            self._guard("hook", self._prepare) if self.prepares else None,
            self._guard("allocator", self._allocate) if self._allocator or self._gpu else None,
            shows_bar=True,
        )

    def _guard(self, name: str, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def guarded(argument: Any) -> Any:
            try:
                return function(argument)
            except BaseException as error:
                self._failure = error
                raise CallbackError(f"the {name} raised {summarize(error)}") from None

        return guarded

    def _allocate(self, size: int) -> Array:
        allocator = self._allocator or (self._gpu.allocate_pinned if self._gpu else None)
        assert allocator
        block = np.frombuffer(allocator(size), np.uint8)
        if len(block) < size or not block.flags.writeable:
            raise ValueError(f"a writeable buffer of {size} bytes is needed")
        if not self._gpu:
            devices.refuse_pinned(block)
        return block

    def _prepare(self, capsule: "_core.Batch") -> None:
        batch = Batch(capsule, self._spec)
        self._spec = batch.spec
        with self._gpu.as_current() if self._gpu else contextlib.nullcontext():
            if self._gpu:
                batch._copy = self._gpu.copy(capsule, batch.spec)
                batch._copy.hand_over()  # to the hook's stream
            result = self._hook(batch) if self._hook else None
            finished = self._gpu.mark() if self._gpu and self._hook else None
        self._keep(_Prepared(next(self._numbers), batch, result, finished))

    def _keep(self, prepared: _Prepared) -> None:
        self._ready[_core.batch_address(prepared.batch._capsule)] = prepared

    def deliver(self, taken: list[Any], *, in_order: bool) -> Any:
        """The item for the batch in `taken`, to which it adds what `take_back` needs. With
        `in_order`, what was built before this batch will never be asked for, and goes."""
        address = _core.batch_address(taken[0])
        prepared = self._ready[address]
        taken.append(prepared)
        del self._ready[address]
        if in_order:
            self.forget(before=prepared.number)
        if self._gpu and prepared.batch._copy:
            prepared.batch._copy.hand_over()
            if prepared.finished:
                self._gpu.wait_for(prepared.finished)
        if prepared.result is None:
            return prepared.batch
        devices.hand_over_result(prepared.result)
        return prepared.result

    def take_back(self, taken: list[Any]) -> None:
        for prepared in taken[1:]:
            self._keep(prepared)

    def mark(self) -> int:
        """The number that parts what has been built from what is still to come."""
        return next(self._numbers)

    def forget(self, before: int) -> None:
        for address, prepared in self._ready.copy().items():
            if prepared.number < before:
                del self._ready[address]

    def explain(self, error: Error) -> NoReturn:
        """Raises the library's error, with the exception behind it if this rank has one."""
        failure, self._failure = self._failure, None
        if not isinstance(error, CallbackError | OutOfMemoryError):
            raise error
        if failure is not None and not isinstance(failure, Exception):  # Ctrl-C, or an exit
            raise failure from None
        if isinstance(error, OutOfMemoryError) and isinstance(failure, ArgumentError):
            raise failure from None  # the allocator's memory was refused
        raise error from failure
