"""A sampler in the hands of Lightning's Trainer, which calls `set_epoch` before each loop.

The sampler's own place counts, since it is exact. But the trainer reads a loader's length once, and
would cut later epochs to it, so it is told how many steps are left. That takes its private members.
It would also multiply that length by the epochs, so its estimate of all steps is replaced too.
"""

import functools
import importlib
import inspect
import os
import sys
import weakref
from collections.abc import Mapping
from typing import Any

from .._base.errors import StateError
from .._base.insides import require
from .run import Run

_LIGHTNING = "lightning.", "lightning_fabric.", "pytorch_lightning."
# Those that are running, each with the lengths of its epochs as far as they were asked for.
_trainers: weakref.WeakKeyDictionary[Any, dict[int, int]] = weakref.WeakKeyDictionary()


@functools.cache
def _callback_type(package: str) -> Any:
    module = importlib.import_module(package)
    theirs = module.Trainer.estimated_stepping_batches
    module.Trainer.estimated_stepping_batches = theirs.getter(
        functools.wraps(theirs.fget)(lambda trainer: _all_steps(trainer, theirs.fget(trainer)))
    )

    class Shardeal(module.Callback):  # type: ignore[name-defined]
        """Tells the samplers of a trainer, which passes its loaders no reference to itself."""

        def setup(self, trainer: Any, *_: Any, **__: Any) -> None:
            _trainers[trainer] = {}
            if trainer.world_size > 1:  # it tells the library of its processes in no other way
                os.environ.setdefault("LOCAL_WORLD_SIZE", str(trainer.num_devices))

        def teardown(self, trainer: Any, *_: Any, **__: Any) -> None:
            _trainers.pop(trainer, None)

        on_exception = teardown

        def __reduce__(self) -> tuple[Any, ...]:
            return callback, (package,)

    return Shardeal


def callback(package: str = "lightning.pytorch") -> Any:
    """Each Trainer calls this, through the entry point `callbacks_factory`."""
    return _callback_type(package)()


pytorch_lightning_callback = functools.partial(callback, "pytorch_lightning")


class EpochSetter:
    def __init__(self, run: Run[Any]) -> None:
        self._run = run

    def set_epoch(self, epoch: int) -> None:
        """Collective. The next loop is this epoch, or its rest if a state was loaded there."""
        run = self._run
        run._join_late_processes()
        if any(_follow(trainer, run, epoch) for trainer in _trainers):
            return
        if sys._getframe(1).f_globals.get("__name__", "").startswith(_LIGHTNING):
            raise RuntimeError(
                "Lightning would cut this sampler's epochs short without the callback Shardeal, "
                "which a Trainer gets from the package's metadata; install shardeal with pip, and "
                "don't take that callback out of trainer.callbacks"
            )
        if run._loops_by_epoch and (run.epoch != epoch or run._left_epoch == epoch):
            run.seek(epoch)


def _follow(trainer: Any, run: Run[Any], epoch: int) -> bool:
    """Says whether the trainer starts a loop over this run."""
    require("lightning", trainer, "fit_loop.epoch_progress.current.processed")
    if epoch != trainer.fit_loop.epoch_progress.current.processed:  # the caller's own choice
        return False
    if trainer.state.fn != "fit":  # it asks for the length anew, so the run just goes on
        return True
    if trainer.training and _holds(trainer.train_dataloader, run):
        _Training(run, trainer.fit_loop).begin(epoch)
    elif _holds(trainer.val_dataloaders, run):
        _size_evaluation(run, trainer.fit_loop.epoch_loop.val_loop)
    else:
        return False
    return True


def _run_of(loader: Any) -> Run[Any] | None:
    """A loader may be the caller's wrapper, which passes `sampler` on."""
    setter = getattr(loader, "sampler", None)
    return setter._run if isinstance(setter, EpochSetter) else None


def _holds(loaders: Any, run: Run[Any]) -> bool:
    """The trainer keeps them as they were given: alone, or in lists and dicts."""
    if isinstance(loaders, Mapping):
        loaders = list(loaders.values())
    if isinstance(loaders, list | tuple):
        return any(_holds(loader, run) for loader in loaders)
    return _run_of(loaders) is run


def _place_in(loaders: list[Any], run: Run[Any]) -> int:
    return [_run_of(loader) is run for loader in loaders].index(True)


def _limited(steps: int, limit: int | float) -> int:
    """As the Trainer's limit_train_batches does it."""
    return min(steps, limit) if isinstance(limit, int) else max(int(steps * limit), 1)


def _all_steps(trainer: Any, estimate: int | float) -> int | float:
    """The optimizer's steps in a fit on one sampler's epochs. Other fits keep their estimate."""
    run = _run_of(trainer.train_dataloader)
    if run is None or not run._loops_by_epoch or trainer not in _trainers:
        return estimate
    if trainer.max_epochs == -1 or trainer.overfit_batches:
        return estimate
    lengths, total, first, done = _trainers[trainer], 0, 0, 0
    if not trainer.global_step:  # an earlier fit or a state may have moved the run
        is_left = run._left_epoch == run.epoch
        first, done = run.epoch + (is_left and run.epoch > 0), 0 if is_left else run.step
    for epoch in range(max(trainer.max_epochs, 1)):
        if epoch not in lengths:
            lengths[epoch] = run.steps_in_epoch(first + epoch) - (0 if epoch else done)
        steps = _limited(lengths[epoch], trainer.limit_train_batches)
        total += -(-steps // trainer.accumulate_grad_batches)
        if 0 <= trainer.max_steps <= total:
            return int(trainer.max_steps)
    return total


def _size_evaluation(run: Run[Any], loop: Any) -> None:
    require("lightning", loop, "_combined_loader.flattened", "_max_batches")
    if run._loops_by_epoch:
        run._skip_left_epoch()
        place = _place_in(loop._combined_loader.flattened, run)
        loop._max_batches[place] = _limited(len(run), loop.trainer.limit_val_batches)


class _Training:
    """The start of one epoch of a fit loop."""

    def __init__(self, run: Run[Any], loop: Any) -> None:
        require("lightning", loop, "_combined_loader.limits", "_combined_loader_states_to_load")
        require("lightning", loop, "_data_fetcher.fetched", "_data_fetcher.length", "max_batches")
        require("lightning", loop, "epoch_loop.restarting", "epoch_loop.batch_progress")
        self._run, self._loop = run, loop
        self._loaders, self._fetcher = loop._combined_loader, loop._data_fetcher

    def begin(self, epoch: int) -> None:
        run, progress = self._run, self._loop.epoch_loop.batch_progress
        self._undo_look_ahead()
        self._load_skipped_state()
        is_resuming = self._loop.epoch_loop.restarting
        if run._loops_by_epoch:
            self._choose_epoch(epoch, goes_on=is_resuming and not progress.is_last_batch)
        if is_resuming and progress.is_last_batch:  # it has yet to see that its epoch is over
            self._set_length(progress.current.ready)
        else:
            self._size(progress.current.ready if is_resuming else 0)
        # By then the trainer has settled where its own count of steps starts.
        run._before_first_step = lambda: self._size(self._fetcher.fetched)

    def _undo_look_ahead(self) -> None:
        """Without a length the trainer stays a batch ahead, which a checkpoint would count. It
        only does so to find the end, and an endless run has none."""
        step = self._loop.trainer.lightning_module.training_step
        if "dataloader_iter" in inspect.signature(step).parameters:  # it takes its own batches
            return
        require("lightning", self._fetcher, "batches")
        loop, ahead = self._run._loop(), self._fetcher.batches
        if ahead and loop and loop.start and len(self._loaders.flattened) == 1:
            self._fetcher.fetched -= len(ahead)
            ahead.clear()
            self._run.seek(*loop.start)

    def _load_skipped_state(self) -> None:
        """The trainer doesn't load the state from a checkpoint at the end of one of its epochs."""
        run, states = self._run, self._loop._combined_loader_states_to_load
        stateful = [loader for loader in self._loaders.flattened if hasattr(loader, "state_dict")]
        if len(states) != len(stateful) or not any(loader is run for loader in stateful):
            return
        place = _place_in(stateful, run)
        state, states[place] = states[place], None
        if state is None:
            return
        try:
            run.load_state_dict(state)
        except StateError as error:
            if self._loop.trainer.reload_dataloaders_every_n_epochs:
                return  # each sampler may have its own data or seed
            raise StateError(
                f"{error}. To go on with other data or another seed, load only the weights, or "
                "give the trainer reload_dataloaders_every_n_epochs=1"
            ) from None
        if not run._loops_by_epoch and self._steps_left() == 0:
            run.seek(0)  # one that is made anew for each of the trainer's epochs

    def _choose_epoch(self, epoch: int, *, goes_on: bool) -> None:
        """The trainer's count of epochs may be ahead of ours, since a resume can raise it."""
        run = self._run
        if self._loop.trainer.overfit_batches:
            run.seek(0)
        elif goes_on and run.step > 0:
            run._left_epoch = None
        elif run.epoch == 0 and (epoch > 0 or run._left_epoch == 0):  # new, or only looked at
            run.seek(epoch)
        elif run.epoch < epoch and run.step > 0:  # the trainer has ended this epoch early
            run.seek(run.epoch + 1)
        else:
            run._skip_left_epoch()

    def _steps_left(self) -> int | None:
        run = self._run
        if run._loops_by_epoch:
            return run.steps_in_epoch(run.epoch) - run.step
        return run._steps_left(run.epoch, run.step, run.run_step)

    def _size(self, done: int) -> None:
        if left := self._steps_left():
            limit = self._loop.trainer.limit_train_batches
            self._set_length(max(_limited(done + left, limit), done + 1))

    def _set_length(self, steps: int) -> None:
        loaders, trainer = self._loaders, self._loop.trainer
        loaders.limits[_place_in(loaders.flattened, self._run)] = steps
        if len(loaders.flattened) > 1:
            if self._fetcher.length is None:
                return
            steps = len(loaders)
        self._loop.max_batches = self._fetcher.length = steps
        if isinstance(trainer.val_check_interval, float) and trainer.val_check_batch is not None:
            trainer.val_check_batch = max(int(steps * trainer.val_check_interval), 1)
