from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from . import _core
from ._arrays import Array, integers
from ._batch import Batch
from ._callbacks import Callbacks
from ._errors import Error, StateError, Stopped
from ._handles import Resource
from ._job import Group
from ._schema import Spec

T = TypeVar("T")
Path: TypeAlias = str | bytes | os.PathLike[str]

_END: Any = object()
_POLL_SECONDS = 0.05


class Statistics(NamedTuple):
    """This rank's figures since the sampler was opened, in the order of shardeal_statistic."""

    steps: int
    samples: int
    bytes_delivered: int
    bytes_received: int
    bytes_read: int
    wait_seconds: float
    build_seconds: float
    imbalance: float
    oversized: int
    threads: int


class Sampler(Resource, Generic[T]):
    """Deals a data set or a stream out as batches. To take a batch is collective.

    A loop is one epoch, and the next loop is the next epoch, also after a `break`. If `epochs` or
    `steps` was given, a loop is the rest of that run instead. `next(sampler)` takes one step, and
    a loop goes on from there.
    """

    def __init__(
        self,
        group: Group,
        callbacks: Callbacks,
        options: _core.Options,
        start: Callable[[_core.Options], _core.Handle],
        *,
        epochs: int | str | None,
        steps: int | str | None,
    ) -> None:
        try:
            super().__init__(start(options), group, collective=True)
        except Error as error:
            callbacks.explain(error)
        self._entry.keeps = options
        self._entry.before_exit = _core.sampler_request_stop  # tells ranks that go on without us
        self._callbacks = callbacks
        self._epochs, self._steps = epochs, steps
        self._loops_by_epoch = epochs is None and steps is None
        self._ended_epoch = True  # the last batch was its epoch's last
        self._skips_rest = False  # of the epoch, since a loop has been left in it
        self._loop_epoch: int | None = None
        self.spec = Spec(_core.sampler_spec(self._handle))
        group.close_abandoned()

    def close(self) -> None:
        """Collective. Batches stay valid."""
        super().close()
        self._callbacks.forget()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(self._handle, *arguments)
        except Error as error:
            self._callbacks.explain(error)

    def _deliver(self, capsule: _core.Batch) -> Any:
        if self._callbacks.prepares:
            return self._callbacks.deliver(capsule, in_order=False)
        return Batch(capsule, self.spec)

    def _feed(self) -> None:
        """A stream pushes samples here."""
        raise NotImplementedError

    def _next(self) -> Any:
        while True:
            try:
                outcome = _core.sampler_next(self._handle)
            except Error as error:
                self._callbacks.explain(error)
            if outcome is None:
                continue
            status, capsule, ends_epoch = outcome
            if capsule is not None:
                self._ended_epoch, self._skips_rest = ends_epoch, False
                if self._callbacks.prepares:
                    return self._callbacks.deliver(capsule, in_order=True)
                return Batch(capsule, self.spec)
            if status == _core.NEED_SAMPLES:
                self._feed()
                continue
            self._skips_rest = False
            if status == _core.STOPPED:
                raise Stopped(f"stopped on request before step {self.step} of epoch {self.epoch}")
            return _END

    def __next__(self) -> T:
        item: T = self._next()
        if item is _END:
            raise StopIteration
        return item

    def __iter__(self) -> Iterator[T]:
        if self._skips_rest:
            self.seek(self.epoch + 1)
        self._loop_epoch = self.epoch
        try:
            while (item := self._next()) is not _END:
                is_last = self._loops_by_epoch and self._ended_epoch
                self._skips_rest = self._loops_by_epoch and not is_last
                yield item
                if is_last:
                    break
        finally:
            self._loop_epoch = None

    def __len__(self) -> int:
        """The steps of a whole loop: of the present one, or else of the next."""
        if self._loops_by_epoch:
            inside = self._loop_epoch
            return self.steps_in_epoch(self.epoch + self._skips_rest if inside is None else inside)
        limits = [] if self._steps is None else [int(self._steps)]
        if self._epochs not in (None, "forever"):
            limits.append(sum(map(self.steps_in_epoch, range(int(self._epochs or 0)))))
        if not limits:
            raise TypeError("an endless run has no length")
        return min(limits)

    def __bool__(self) -> bool:
        return True

    @property
    def epoch(self) -> int:
        """Of the step that comes next, as are `step` and `run_step`."""
        return _core.sampler_place(self._handle)[0]

    @property
    def step(self) -> int:
        return _core.sampler_place(self._handle)[1]

    @property
    def run_step(self) -> int:
        return _core.sampler_place(self._handle)[2]

    @property
    def seed(self) -> int:
        """The drawn one with seed="random"."""
        return _core.sampler_place(self._handle)[3]

    @property
    def device(self) -> str:
        return self._callbacks.device

    @property
    def statistics(self) -> Statistics:
        figures: list[Any] = []
        for number, name in enumerate(Statistics._fields):
            value = _core.sampler_statistic(self._handle, number)
            figures.append(value if name.endswith(("seconds", "imbalance")) else int(value))
        return Statistics(*figures)

    def steps_in_epoch(self, epoch: int = 0) -> int:
        return int(self._call(_core.sampler_steps_in_epoch, epoch))

    def seek(self, epoch: int, step: int = 0) -> None:
        """Collective. The run, and the next loop, go on from this step."""
        self._call(_core.sampler_seek, epoch, step)
        self._skips_rest = False

    def batch_at(self, epoch: int, step: int) -> T:
        """Collective. The batch of any step. The run's place doesn't change."""
        item: T = self._deliver(self._call(_core.sampler_batch_at, epoch, step))
        return item

    def __getitem__(self, step: int) -> T:
        """Collective. The batch of a step of the present epoch."""
        epoch = self.epoch if self._loop_epoch is None else self._loop_epoch
        return self.batch_at(epoch, range(self.steps_in_epoch(epoch))[operator.index(step)])

    def fetch(self, ids: Iterable[int] | Array) -> T:
        """Collective. Each rank asks for any ids of the whole data set, repeated or none."""
        wanted = integers(ids, "ids")
        item: T = self._deliver(self._call(_core.sampler_fetch, wanted))
        return item

    def remap_table(self, field: str) -> Array:
        """Under the option `remap`: entry k is the stored value that is delivered as k."""
        return _core.sampler_remap_table(self._handle, field)

    def poll(self, seconds: float = 0.0) -> bool:
        """Works towards the next batch for up to this long, and says whether it is ready."""
        while not _core.sampler_poll(self._handle, min(seconds, _POLL_SECONDS)):
            seconds -= _POLL_SECONDS
            if seconds <= 0:
                return False
        return True

    def request_stop(self) -> None:
        """A few steps on, all ranks raise Stopped. One rank's request is enough. It is safe in a
        signal handler, and on any thread."""
        _core.sampler_request_stop(self._handle)

    def state_dict(self) -> dict[str, str]:
        """What has been delivered. It is the same on all ranks, and suits JSON and torch.save."""
        return {"shardeal": _core.sampler_get_state(self._handle).hex()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Collective. The next loop goes on from there, on any rank count and batch size."""
        try:
            saved = bytes.fromhex(state["shardeal"])
        except (KeyError, TypeError, ValueError):
            raise StateError("this is not a sampler's state_dict") from None
        self._call(_core.sampler_set_state, saved)
        self._skips_rest = False

    def save_state(self, path: Path) -> None:
        """Collective. Rank 0 replaces the file, whole or not at all."""
        self._call(_core.sampler_save_state, os.fsencode(path))

    def load_state(self, path: Path) -> None:
        """Collective."""
        self._call(_core.sampler_load_state, os.fsencode(path))
        self._skips_rest = False

    def to_keras(
        self,
        inputs: str | Iterable[str] | None = None,
        y: str | Iterable[str] | None = "y",
        *,
        owner: Mapping[str, str] | None = None,
    ) -> Any:
        """A keras.utils.PyDataset of `(inputs, y)`, or with `y=None` of `(inputs,)`. A sampler
        with filler or static shapes adds a `sample_weight`, which is 0 for those.

        A name gives that array, and a list gives a dict. The inputs default to all other fields.
        `owner={"node_graph_indices": "node"}` adds each row's graph to them, under that name.
        """
        from ._keras import KerasDataset

        return KerasDataset(self, inputs, y, owner or {})
