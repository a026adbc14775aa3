"""A sampler in the hands of Lightning's Trainer, which calls `set_epoch` before each loop.

The sampler's own place counts, since it is exact. The trainer is told how many steps are left.
"""

from typing import Any

from ._callers import locals_of
from ._errors import StateError
from ._run import Run

_PACKAGES = "lightning", "pytorch_lightning"


class EpochSetter:
    def __init__(self, run: Run[Any]) -> None:
        self._run = run

    def set_epoch(self, epoch: int) -> None:
        """Collective. The next loop is this epoch, or its rest if a state was loaded there."""
        run = self._run
        run._join_late_processes()
        if locals_of("_set_sampler_epoch", *_PACKAGES) is None:
            if run._loops_by_epoch and (run.epoch != epoch or run._left_epoch == epoch):
                run.seek(epoch)
        elif fitting := locals_of("on_advance_start", *_PACKAGES):
            _Training(run, fitting["self"]).begin(epoch)
        elif evaluating := locals_of("reset", *_PACKAGES):
            _size_evaluation(run, evaluating["self"])


def _limited(steps: int, limit: int | float) -> int:
    """As the Trainer's limit_train_batches does it."""
    return min(steps, limit) if isinstance(limit, int) else max(int(steps * limit), 1)


def _size_evaluation(run: Run[Any], loop: Any) -> None:
    if run._loops_by_epoch and loop.trainer.state.fn == "fit":
        run._skip_left_epoch()
        place = _place_in(loop._combined_loader.flattened, run)
        loop._max_batches[place] = _limited(len(run), loop.trainer.limit_val_batches)


def _place_in(loaders: list[Any], run: Run[Any]) -> int:
    """A loader may be the caller's wrapper, which passes `sampler` on."""
    setters = (getattr(loader, "sampler", None) for loader in loaders)
    return [getattr(setter, "_run", None) is run for setter in setters].index(True)


class _Training:
    """The start of one epoch of a fit loop."""

    def __init__(self, run: Run[Any], loop: Any) -> None:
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
        loop = self._run._loop()
        ahead = getattr(self._fetcher, "batches", None)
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
