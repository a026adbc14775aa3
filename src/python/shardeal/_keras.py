"""Imported only when it is used."""

from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np

from ._arrays import Array, plain
from ._batch import Batch
from ._errors import ArgumentError
from ._flat import check_declared
from ._sampler import Sampler
from ._schema import listed


def _real_rows(batch: Batch, field: str) -> Array:
    """1 for each row of a real sample, and else 0. The real ones come first."""
    level = batch.spec.schema[field].level or "sample"
    if level in batch.spec.mask:
        return plain(batch.mask[level]).astype(np.float32)
    return (np.arange(len(batch[field])) < batch.rows[level]).astype(np.float32)


class KerasDataset(keras.utils.PyDataset):
    """Item k is step k of the present epoch. Steps that are asked for in order come prefetched."""

    def __init__(
        self,
        sampler: Sampler[Any],
        inputs: str | Iterable[str] | None,
        y: str | Iterable[str] | None,
        owner: Mapping[str, str],
    ) -> None:
        super().__init__()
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
        self._epoch = sampler.epoch
        self._is_begun = False

    def __len__(self) -> int:
        return self._sampler.steps_in_epoch(self._epoch)

    def __getitem__(self, index: int) -> Any:
        sampler, step = self._sampler, range(len(self))[index]
        is_next = (sampler.epoch, sampler.step) == (self._epoch, step)
        batch = next(sampler, None) if is_next else None
        if batch is None:
            batch = sampler.batch_at(self._epoch, step)
        self._is_begun = True
        if not isinstance(batch, Batch):  # the hook has made the item
            return batch
        inputs = {name: batch[name] for name in self._inputs}
        inputs |= {name: batch.owner[level] for name, level in self._owner.items()}
        x = inputs[self._inputs[0]] if self._bare_input else inputs
        if not self._y:
            return (x,)
        item = [x, self._shaped_as_y({name: batch[name] for name in self._y})]
        if "sample" in batch.spec.mask:  # filler and padding must stay out of the loss
            item.append(self._shaped_as_y({name: _real_rows(batch, name) for name in self._y}))
        return tuple(item)

    def _shaped_as_y(self, arrays: dict[str, Any]) -> Any:
        return arrays[self._y[0]] if self._bare_y else arrays

    def on_epoch_end(self) -> None:
        if self._is_begun:
            self._epoch += 1
            self._is_begun = False
            if (self._sampler.epoch, self._sampler.step) != (self._epoch, 0):
                self._sampler.seek(self._epoch)
