"""A sampler in the hands of Keras. Imported only when it is used.

Keras reads a loader's length once, and tells it little of where it is, so epochs that differ in
length, or a resume, would lose samples. It has no public way from a loader to its trainer, so this
module looks on the stack.
"""

import inspect
import sys
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any

import keras
import numpy as np

from .._base.arrays import Array, plain
from .._base.errors import ArgumentError
from .._base.flat import check_declared
from .._base.insides import refuse, require
from .._base.schema import listed
from .batch import Batch
from .run import Run


def _check_keras() -> None:
    """That each function which `_locals_of` looks for is there, and has the names that it needs."""
    iterator = getattr(sys.modules.get("keras.src.trainers.epoch_iterator"), "EpochIterator", None)
    for owner, name, needs in (
        (iterator, "_enumerate_iterator", {"on_epoch_begin", "_num_batches"}),
        (iterator, "reset", {"on_epoch_end"}),
        (keras.Model, "fit", {"epoch_iterator", "epoch", "initial_epoch"}),
        (keras.Model, "evaluate", {"epoch_iterator"}),
    ):
        code = getattr(inspect.unwrap(getattr(owner, name, object)), "__code__", None)
        if not code or code.co_name != name or needs - {*code.co_names, *code.co_varnames}:
            refuse("keras", f"function {name} that uses {', '.join(sorted(needs))}")


def _locals_of(function: str) -> dict[str, Any] | None:
    """The variables of the nearest caller in Keras that has this name."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name == function and module.startswith("keras."):
            return dict(frame.f_locals)
        frame = frame.f_back
    return None


def _weights(batch: Batch, field: str, *, trains: bool) -> Array:
    """1 for each row of a real sample, and else 0. The real ones come first. Keras's losses divide
    by all rows, so for a gradient the real ones make up for the others."""
    level = batch.spec.schema[field].level or "sample"
    if level in batch.spec.mask:
        weights = plain(batch.mask[level]).astype(np.float32)
    else:
        weights = (np.arange(len(batch[field])) < batch.rows[level]).astype(np.float32)
    return weights * (weights.size / max(int(weights.sum()), 1)) if trains else weights


class KerasDataset(keras.utils.PyDataset):
    """A pass over the items is the rest of the sampler's epoch.

    Keras gets the steps in turn, whichever order it asks in, so they come prefetched and the state
    is exact. For other callers, item k is the k-th step of the pass.
    """

    def __init__(
        self,
        sampler: Run[Any],
        inputs: str | Iterable[str] | None,
        y: str | Iterable[str] | None,
        owner: Mapping[str, str],
    ) -> None:
        super().__init__()
        _check_keras()
        spec = sampler.spec
        self._y = listed(y)
        self._inputs = [n for n in spec if n not in self._y] if inputs is None else listed(inputs)
        self._bare_input, self._bare_y = isinstance(inputs, str) and not owner, isinstance(y, str)
        check_declared(spec, self._inputs, self._y)
        for level in owner.values():
            if level not in spec.owner:
                raise ArgumentError(
                    f"level '{level}' has no owner: give the sampler owner='{level}'"
                )
        self._owner = dict(owner)
        self._sampler = sampler
        self._steps: dict[int, int] = {}  # of the items that this pass has served
        self._iterator: Any = None  # of Keras, if it drives this pass
        self._is_inside = False  # of one of its epochs
        self._trains = False  # whether that is an epoch of `fit`, with a loss that divides by rows
        self._follow_sampler()

    def _follow_sampler(self) -> None:
        """A pass that has served nothing starts wherever the sampler is."""
        if not self._steps:
            sampler = self._sampler
            self._epoch = sampler.epoch + (sampler._left_epoch == sampler.epoch)
            self._first = sampler.step if self._epoch == sampler.epoch else 0

    def __len__(self) -> int:
        self._follow_sampler()
        return self._sampler.steps_in_epoch(self._epoch) - self._first

    def _batch(self, index: int) -> Any:
        sampler, length = self._sampler, len(self)
        index = range(length)[index]
        if not self._steps:
            sampler._skip_left_epoch()
        place = len(self._steps) if self._is_inside else index
        step = self._steps.get(index, self._first + place)
        is_next = (sampler.epoch, sampler.step) == (self._epoch, step)
        batch = next(sampler, None) if is_next else None
        if batch is None:
            batch = sampler.batch_at(self._epoch, step)
        if self._is_inside or self._iterator is None:
            self._steps[index] = step
        if self._is_inside:
            sampler._left_epoch = self._epoch  # as in a loop, should this be the last
        return batch

    def __getitem__(self, index: int) -> Any:
        batch = self._batch(index)
        if not isinstance(batch, Batch):  # the hook has made the item
            return batch
        inputs = {name: batch[name] for name in self._inputs}
        inputs |= {name: batch.owner[level] for name, level in self._owner.items()}
        x = inputs[self._inputs[0]] if self._bare_input else inputs
        if not self._y:
            return (x,)
        item = [x, self._shaped_as_y({name: batch[name] for name in self._y})]
        if "sample" in batch.spec.mask:  # filler and padding must stay out of the loss
            weights = {name: _weights(batch, name, trains=self._trains) for name in self._y}
            item.append(self._shaped_as_y(weights))
        return tuple(item)

    def _shaped_as_y(self, arrays: dict[str, Any]) -> Any:
        return arrays[self._y[0]] if self._bare_y else arrays

    def _end_pass(self, epoch: int, step: int = 0) -> None:
        if self._steps and (self._sampler.epoch, self._sampler.step) != (epoch, step):
            self._sampler.seek(epoch, step)
        self._steps = {}

    def on_epoch_begin(self) -> None:
        caller = _locals_of("_enumerate_iterator")
        if caller is None:
            return
        iterator = caller["self"]
        require("keras", iterator, "_current_iterator", "_steps_seen", "_num_batches")
        self._suit_the_model(iterator)
        # With steps_per_epoch, one pass goes on through several of Keras's epochs.
        has_items = iterator._current_iterator is not None and iterator._steps_seen
        if not (iterator.steps_per_epoch and has_items):
            if self._iterator is None:  # the caller has only looked
                self._end_pass(self._epoch, self._first)
            self._steps = {}
            self._skip_to_initial_epoch(iterator)
            iterator._num_batches = iterator.data_adapter.num_batches
        self._iterator, self._is_inside = iterator, True

    def _suit_the_model(self, iterator: Any) -> None:
        evaluating = _locals_of("evaluate")
        caller = evaluating or _locals_of("fit") or {}
        if caller.get("epoch_iterator") is not iterator or "sample" not in self._sampler.spec.mask:
            return
        model = caller["self"]
        require("keras", model, "_compile_metrics")
        if model._compile_metrics is not None:
            require("keras", model, "_compile_metrics._user_metrics")
        if getattr(model._compile_metrics, "_user_metrics", None):
            raise ArgumentError(
                "the model's metrics would count this sampler's filler and padding; compile it "
                "with weighted_metrics= in place of metrics="
            )
        sums = [getattr(loss, "reduction", "") == "sum" for loss in keras.tree.flatten(model.loss)]
        self._trains = not evaluating and not all(sums)

    def _skip_to_initial_epoch(self, iterator: Any) -> None:
        """For a sampler that was given no state when `fit` resumes."""
        fit, sampler = _locals_of("fit") or {}, self._sampler
        done = fit.get("epoch") if fit.get("epoch_iterator") is iterator else None
        if not done or done != fit["initial_epoch"] or sampler.run_step > 0:
            return
        epoch, stride = 0, iterator.steps_per_epoch
        while done >= (parts := -(-sampler.steps_in_epoch(epoch) // stride) if stride else 1):
            epoch, done = epoch + 1, done - parts
        sampler.seek(epoch, done * (stride or 0))

    def on_epoch_end(self) -> None:
        """Keras also calls this before it starts, when it may have looked at an item."""
        if reset := _locals_of("reset"):
            has_looked = self._is_inside and self._iterator is reset["self"]
            if has_looked or self._iterator is None:
                self._end_pass(self._epoch, self._first)
                if has_looked:
                    self._sampler._left_epoch = None
            self._steps = {}
        elif not self._is_inside or len(self._steps) == len(self):
            self._end_pass(self._epoch + 1)
        self._is_inside = self._trains = False
        if not self._steps:
            self._iterator = None
