"""A sampler's run: taking steps, loops over them, and the place that they have reached."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, Self, TypeAlias, TypeVar

from .. import _core
from .._base.errors import ArgumentError, Error, StateError, Stopped, caller, note
from .._base.schema import Spec
from .._launching import handles, job, workers
from .._launching.group import Group
from .._launching.handles import Key, Resource
from .._launching.stop import Stop
from .batch import Batch
from .callbacks import Callbacks

T = TypeVar("T")
U = TypeVar("U")
Start: TypeAlias = Callable[["_core.Options"], tuple["_core.Handle", Key]]

_STEPS_TAKEN = 0  # a shardeal_statistic


def _limit(value: int | str | None) -> int | None:
    return None if value is None or value == "forever" else int(value)


class Run(Resource, _core.Taker[T], Generic[T]):
    """The part of a Sampler that trainers drive."""

    def __init__(
        self,
        group: Group,
        callbacks: Callbacks,
        settings: Mapping[str, Any],
        start: Start,
        *,
        is_stream: bool = False,
    ) -> None:
        self._group, self._callbacks, self._settings = group, callbacks, dict(settings)
        self._epochs, self._steps = (
            1 if is_stream else settings.get("epochs"),
            settings.get("steps"),
        )
        self._loops_by_epoch = self._epochs is None and self._steps is None
        if self._epochs is None:
            self._settings["epochs"] = "forever"
        self._left_epoch: int | None = None  # which a loop is in, or has been left in
        self._loop: Callable[[], Loop[T] | None] = lambda: None  # the latest that has begun
        self._before_first_step: Callable[[], None] | None = None  # of the next loop
        self._length: int | None = None  # of the whole run, once it has been counted
        self._taking: tuple[int, list[Any]] = 0, []  # the thread and the list of the latest step
        self._stop: Stop | None = None
        self._start: Start | None = start  # for as long as other processes may yet turn up
        self._may_be_lone_task = True
        frame, _ = caller()
        self._origin = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        self._unmatched = ""  # a worker's first state, until it is compared with the others'
        self._claims = contextlib.ExitStack()  # by which they compare
        weakref.finalize(self, self._claims.close)
        if "as_rank" not in settings:
            job.refuse_loaders_worker()
        self._open(None if "as_rank" in settings else self._share_without_mpi())
        if "as_rank" in settings or group.size > 1:
            self._start = None
        handles.close_abandoned(group)

    def _share_without_mpi(self) -> str | None:
        share = job.share_without_mpi(self._group)
        if share and self._settings.get("seed") == "random":
            raise ArgumentError("processes that MPI didn't start can't agree on a random seed")
        return share

    def _open(self, share: str | None) -> None:
        assert self._start
        settings, self._share = {"as_rank": share, **self._settings}, share
        options = self._callbacks.options(settings)
        try:
            handle, key = self._start(options)
        except Error as error:
            self._callbacks.explain(error)
        Resource.__init__(self, handle, self._group, collective=True, key=key)
        self._entry.keeps, self._entry.runs_from = options, self._origin
        self._entry.before_exit = _core.sampler_request_stop  # tells ranks that go on without us
        self.spec = Spec(_core.sampler_spec(handle))
        if settings["as_rank"] and job.place_without_mpi():
            if job.torch_distributed():
                self._start = None
            state = self.state_dict()["shardeal"]
            self._stop, self._unmatched = Stop(state, settings), state if share else ""

    def _join_late_processes(self) -> None:
        """A trainer may start its other processes after each has made its sampler, as if alone or
        as a task. The sampler is then opened again for this process's share, at the same place."""
        share = self._start and job.torch_distributed() and self._share_without_mpi()
        if not share:
            return
        if share == self._share:
            self._start = None
            return
        state, has_moved, left_epoch = self.state_dict(), self.run_step > 0, self._left_epoch
        self._close_handle()
        self._callbacks.choose_device()
        try:
            self._open(share)
        except ValueError as error:
            raise ArgumentError(
                f"torch.distributed started after this sampler was made, and it can't take a share "
                f"now ({error}); make it later, such as in Lightning's train_dataloader"
            ) from error
        self._length = None
        if has_moved:
            self.load_state_dict(state)
        self._left_epoch = left_epoch

    def _settle_share(self) -> None:
        """Before a step is delivered."""
        self._join_late_processes()
        if self._start and self._may_be_lone_task:
            job.refuse_lone_task()
            self._may_be_lone_task = False
        if self._unmatched:
            state, self._unmatched = self._unmatched, ""
            workers.refuse_other_steps(self._origin, state, self._claims)

    def _close_handle(self) -> None:
        super().close()
        self._claims.close()
        self._callbacks.forget(before=self._callbacks.mark())

    def close(self) -> None:
        """Collective. Batches stay valid."""
        self._undo(self._on_its_way())
        self._close_handle()
        self._start = None

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._join_late_processes()
        try:
            return function(self._handle, *arguments)
        except Error as error:
            self._callbacks.explain(error)

    def _jump(self, function: Callable[..., Any], *arguments: Any) -> None:
        """A call that gives the run another place, and drops what was built ahead."""
        built = self._callbacks.mark()
        self._call(function, *arguments)
        self._left_epoch = None
        self._callbacks.forget(before=built)

    def _resume(self, function: Callable[..., Any], source: bytes) -> None:
        self._length = None
        self._jump(function, source)

    def _item(self, taken: list[Any], *, in_order: bool) -> T:
        if self._callbacks.prepares:
            item: Any = self._callbacks.deliver(taken, in_order=in_order)
        else:
            item = Batch(taken[0], self.spec)
        return item  # type: ignore[no-any-return]

    def _feed(self) -> None:
        """A stream pushes samples here."""
        raise NotImplementedError

    def _on_its_way(self) -> list[Any]:
        """What a step has taken and not yet returned. Only a signal's handler finds anything."""
        thread, taken = self._taking
        return taken if thread == threading.get_ident() else []

    def _as_received(self, function: Callable[..., U], *arguments: Any) -> U:
        """A call that must not count a batch which is still on its way."""
        if not (taken := self._on_its_way()):
            return function(self._handle, *arguments)
        _core.sampler_give_back(self._handle, taken[0])
        try:
            return function(self._handle, *arguments)
        finally:
            _core.sampler_next(self._handle, [])

    def _step(self, taken: list[Any]) -> T:
        self._taking = threading.get_ident(), taken
        self._left_epoch = None
        status = _core.STOPPED if self._stop and self._stops_with_the_others(self._stop) else None
        while not taken:
            if status == _core.NEED_SAMPLES:
                self._feed()
            elif status == _core.STOPPED:
                raise Stopped(f"stopped on request before step {self.step} of epoch {self.epoch}")
            elif status == _core.END:
                raise StopIteration
            try:
                status = _core.sampler_next(self._handle, taken)
            except Error as error:
                self._callbacks.explain(error)
        return self._item(taken, in_order=True)

    def _stops_with_the_others(self, stop: Stop) -> bool:
        if not stop.is_due(int(_core.sampler_statistic(self._handle, _STEPS_TAKEN))):
            return False
        if stop.state_file:
            self._call(_core.sampler_save_state, os.fsencode(stop.state_file))
        return True

    def _take(self, taken: list[Any]) -> T:
        """This is `next`, as _core.Taker calls it."""
        self._settle_share()
        return self._step(taken)

    def _undo(self, taken: list[Any]) -> None:
        if taken:
            _core.sampler_give_back(self._handle, taken[0])
            self._callbacks.take_back(taken)
            taken.clear()

    def _skip_left_epoch(self) -> None:
        self._settle_share()
        if self._left_epoch == self.epoch:
            self.seek(self.epoch + 1)

    def __iter__(self) -> Iterator[T]:  # type: ignore[override]
        return Loop(self)

    def _steps_left(self, epoch: int, step: int, run_step: int) -> int | None:
        """From this place to the end of the run, if it has one."""
        epochs, steps = _limit(self._epochs), _limit(self._steps)
        most = None if steps is None else max(steps - run_step, 0)
        if epochs is None:
            return most
        count = -step
        for later in range(epoch, epochs):
            count += self.steps_in_epoch(later)
            if most is not None and count >= most:
                return most
        return max(count, 0)

    def __len__(self) -> int:
        """The steps of a whole loop: of the one that has steps left, or else of the next."""
        self._join_late_processes()
        if self._loops_by_epoch:
            is_left = self._left_epoch == self.epoch and self._loop() is None
            return self.steps_in_epoch(self.epoch + is_left)
        if self._length is None:
            self._length = self._steps_left(0, 0, 0)
        if self._length is None:
            raise TypeError("an endless run has no length")
        return self._length

    def __bool__(self) -> bool:
        return True

    @property
    def epoch(self) -> int:
        """Of the step that comes next, as are `step` and `run_step`."""
        return self._as_received(_core.sampler_place)[0]

    @property
    def step(self) -> int:
        return self._as_received(_core.sampler_place)[1]

    @property
    def run_step(self) -> int:
        return self._as_received(_core.sampler_place)[2]

    def steps_in_epoch(self, epoch: int = 0) -> int:
        return int(self._call(_core.sampler_steps_in_epoch, epoch))

    def seek(self, epoch: int, step: int = 0) -> None:
        """Collective. The run, and the next loop, go on from this step."""
        self._jump(_core.sampler_seek, epoch, step)

    def batch_at(self, epoch: int, step: int) -> T:
        """Collective. The batch of any step. The run's place doesn't change."""
        self._settle_share()
        return self._item([self._call(_core.sampler_batch_at, epoch, step)], in_order=False)

    def request_stop(self) -> None:
        """A few steps on, all ranks raise Stopped. One rank's request is enough. It is safe in a
        signal handler, and on any thread."""
        if self._stop:
            self._stop.is_requested = True
        else:
            _core.sampler_request_stop(self._handle)

    def state_dict(self) -> dict[str, str]:
        """What has been delivered. It is the same on all ranks, and suits JSON and torch.save."""
        return {"shardeal": self._as_received(_core.sampler_get_state).hex()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Collective. The next loop goes on from there, on any rank count and batch size."""
        try:
            saved = bytes.fromhex(state["shardeal"])
        except (KeyError, TypeError, ValueError):
            raise StateError("this is not a sampler's state_dict") from None
        self._resume(_core.sampler_set_state, saved)


class Loop(_core.Taker[T], Generic[T]):
    """One `for` over a sampler. It begins with its first step, and outlasts an exception."""

    def __init__(self, run: Run[T]) -> None:
        self._run = run
        self._has_ended = False
        self.start: tuple[int, int] | None = None  # its first step's epoch and step

    def __iter__(self) -> Self:
        return self

    def _begin(self) -> None:
        run = self._run
        run._skip_left_epoch()
        if run._before_first_step:
            run._before_first_step()
            run._before_first_step = None
        run._loop = weakref.ref(self)
        self._first_run_step = run.run_step
        self.start = run.epoch, run.step

    def _take(self, taken: list[Any]) -> T:
        run = self._run
        if self._has_ended:
            self.close()
            raise StopIteration
        if self.start is None:
            self._begin()
        try:
            item = run._step(taken)
        except StopIteration:
            if run.run_step == self._first_run_step > 0 and run._group.rank == 0:
                note(
                    f"this loop is empty, because the run ended after {run.run_step} steps; a "
                    "sampler without epochs= and steps= gives a new epoch in each loop"
                )
            self.close()
            raise
        if run._loops_by_epoch:
            _, _, _, run._left_epoch, _, self._has_ended = _core.batch_facts(taken[0])
        return item

    def _undo(self, taken: list[Any]) -> None:
        """An exception from inside a step is no `break`: another loop goes on with this step."""
        if taken:
            self._has_ended = False
        self._run._undo(taken)
        if self._run._loop() is self and not self._has_ended:
            self._run._left_epoch = None

    def close(self) -> None:
        self._has_ended = True
        if self._run._loop() is self:
            self._run._loop = lambda: None
