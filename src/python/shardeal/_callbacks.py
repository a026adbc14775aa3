"""The Python code that a sampler runs on its background thread, ahead of delivery."""

import contextlib
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NoReturn, TypeAlias

import numpy as np

from . import _core, _devices, _options
from ._arrays import Array
from ._batch import Batch
from ._errors import CallbackError, Error, OutOfMemoryError, summarize
from ._schema import Spec

Schedule: TypeAlias = str | Iterable[int] | Callable[[int], int]
Allocator: TypeAlias = Callable[[int], Any]


class _Remembered:
    """Makes an iterator a function of the step, which answers the same every time."""

    def __init__(self, sizes: Iterator[int]) -> None:
        self._sizes = sizes
        self._seen: list[int] = []
        self._failure: Exception | None = None

    def __call__(self, step: int) -> int:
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


class Callbacks:
    """A sampler's options with their callbacks, and what the hook has returned.

    A result usually holds views of its batch, so attached to that batch it would keep both alive
    for good if the batch were never delivered. It waits here instead.
    """

    def __init__(
        self, hook: Callable[[Batch], Any] | None, device: object, allocator: Allocator | None
    ) -> None:
        if hook is not None and not callable(hook):
            raise TypeError(f"the hook must be callable, not {type(hook).__name__}")
        self.device = _devices.choose(device)
        self._gpu = None if self.device == "cpu" else _devices.Gpu(self.device)
        self._hook = hook
        self._allocator = allocator or (self._gpu.allocate_pinned if self._gpu else None)
        self._spec: Spec | None = None
        self._ready: dict[int, tuple[Batch, Any]] = {}  # in the order of building
        self._failure: BaseException | None = None
        self.prepares = hook is not None or self._gpu is not None

    def options(self, settings: Mapping[str, Any], schedule: Schedule | None) -> "_core.Options":
        if isinstance(schedule, Iterable) and not isinstance(schedule, Collection):
            schedule = _Remembered(iter(schedule))
        sizes = schedule if callable(schedule) else None
        return _options.make(
            {**settings, "schedule": None if sizes else schedule},
            self._guard("schedule", lambda step: operator.index(sizes(step))) if sizes else None,
            self._guard("hook", self._prepare) if self.prepares else None,
            self._guard("allocator", self._allocate) if self._allocator else None,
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
        assert self._allocator
        block = np.frombuffer(self._allocator(size), np.uint8)
        if len(block) < size or not block.flags.writeable:
            raise ValueError(f"a writeable buffer of {size} bytes is needed")
        return block

    def _prepare(self, capsule: "_core.Batch") -> None:
        batch = Batch(capsule, self._spec)
        self._spec = batch.spec
        with self._gpu.as_current() if self._gpu else contextlib.nullcontext():
            if self._gpu:
                batch._copy = self._gpu.copy(capsule, batch.spec)
                batch._copy.hand_over()  # to the hook's stream
            result = self._hook(batch) if self._hook else None
        self._ready[_core.batch_address(capsule)] = batch, result

    def deliver(self, capsule: "_core.Batch", *, in_order: bool) -> Any:
        """With `in_order`, what was built before this batch was skipped by a seek, and goes."""
        address = _core.batch_address(capsule)
        if in_order:
            waiting = list(self._ready)
            for skipped in waiting[: waiting.index(address)]:
                del self._ready[skipped]
        batch, result = self._ready.pop(address)
        if batch._copy is not None:
            batch._copy.hand_over()
        return batch if result is None else result

    def forget(self) -> None:
        self._ready.clear()

    def explain(self, error: Error) -> NoReturn:
        """Raises the library's error, with the exception behind it if this rank has one."""
        failure, self._failure = self._failure, None
        if not isinstance(error, CallbackError | OutOfMemoryError):
            raise error
        if failure is not None and not isinstance(failure, Exception):  # Ctrl-C, or an exit
            raise failure from None
        raise error from failure
