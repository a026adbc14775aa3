"""Frames as torch tensors on their batch's device. The edges are by far the largest part, so they
never leave that device."""

from typing import Any

import numpy as np
import torch
from torch.nn.functional import one_hot as one_hot_of

from ... import _core
from ..._base.arrays import Array
from ..._base.errors import ArgumentError, DataError
from ..graphs import edge_lists
from .frames import Frames


class Tensors:
    """Makes tensors with one type of floats, over the same memory where it can."""

    def __init__(self, frames: Frames, dtype: Any) -> None:
        if not frames.size:
            raise ArgumentError(
                "this rank's batch is empty, which the model can't take; give the sampler "
                "fill_empty=True"
            )
        if dtype not in (torch.float32, torch.float64):
            raise ArgumentError(f"dtype must be torch.float32 or torch.float64, not {dtype}")
        self.dtype, self.device = dtype, frames.batch.device
        self.floats = np.float32 if dtype == torch.float32 else np.float64

    def __call__(self, values: Array) -> Any:
        kind = values.dtype.kind
        return (
            self.real(values)
            if kind == "f"
            else self._make(values, bool if kind == "b" else np.int64)
        )

    def real(self, values: Array) -> Any:
        """Floats, whatever the values' own type."""
        return self._make(values, self.floats)

    def full(self, shape: tuple[int, ...], value: float) -> Any:
        array = np.zeros(shape, self.floats)
        if value:
            array.fill(value)
        return torch.from_numpy(array) if self.device == "cpu" else self.real(array)

    def _make(self, values: Array, dtype: Any) -> Any:
        """The copy to a device blocks: the values may lie in a batch's pinned memory."""
        tensor = torch.from_numpy(np.ascontiguousarray(values, dtype))
        return tensor if self.device == "cpu" else tensor.to(self.device)


class Large:
    """The large tensors of frames. On the host the library writes them, mostly in the background.

    index, ptr   the edges, [2, E]. `swaps` swaps their ends, and `negates` their vectors
    shift        [E, 3], as floats
    offsets      shift · cell, for MACE
    species      each atom's place among `elements`; for MACE, one-hot
    """

    def __init__(
        self,
        frames: Frames,
        tensors: Tensors,
        elements: tuple[int, ...] = (),
        *,
        for_mace: bool = False,
        swaps: bool = False,
    ) -> None:
        self._frames, self._tensors = frames, tensors
        level, name = _find(frames)
        if not name and elements:
            raise DataError("the batch has no edges: give the sampler a cutoff, and no count_only")
        self._negates = for_mace and frames.batch.spec.capped_level == level
        swaps |= self._negates
        self.ptr = frames.starts(level) if name else np.zeros_like(frames.ptr)
        self.counts = self.ptr[1:] - self.ptr[:-1]
        shift = _checked_shift(frames, level, name)
        offset = f"{level}_offset" if f"{level}_offset" in frames.schema else None
        index = shifts = offsets = species = one_hot = None
        if tensors.device == "cpu":
            index, shifts, offsets, species, one_hot = _core.batch_model_arrays(
                frames.batch._capsule,
                frames.may_have_changed,
                tensors.floats is np.float64,
                name if swaps else None,
                shift,
                frames.field_for("cell") if for_mace and shift and not offset else None,
                frames.field_for("elements") if elements else None,
                self._negates,
                for_mace,
                bytes(elements),
            )
        self.index = self._pairs(name, swaps) if index is None else torch.from_numpy(index)
        self.shift = self._vectors(shift) if shifts is None else torch.from_numpy(shifts)
        if elements and (species is None or species.min(initial=0) < 0):
            species = frames.species(elements)  # which names an unknown one
        if not for_mace:
            self.species = None if species is None else tensors(species)
            return
        if one_hot is not None:
            self.species = torch.from_numpy(one_hot)
        else:
            self.species = one_hot_of(tensors(np.asarray(species)), len(elements)).to(tensors.dtype)
        if offsets is not None:
            self.offsets = torch.from_numpy(offsets)
        elif offset or not shift or not frames.field_for("cell"):
            self.offsets = self._vectors(offset)
        else:
            cells = tensors(frames.cell)[tensors(frames.owner)[self.index[0]]]
            self.offsets = (self.shift[:, :, None] * cells).sum(1)

    def _pairs(self, name: str | None, swaps: bool) -> Any:
        if not name:
            return self._tensors(np.empty((2, 0), np.int64))
        batch = self._frames.batch
        pairs = batch._field(name)
        pairs = (pairs if batch.spec[name].row_axis else pairs.T)[:, : self.ptr[-1]]
        pairs = pairs[[1, 0]] if swaps else pairs
        return self._tensors(pairs) if isinstance(pairs, np.ndarray) else pairs.long().contiguous()

    def _vectors(self, name: str | None) -> Any:
        if not name:
            return self._tensors.full((self.ptr[-1], 3), 0)
        values = self._frames.batch._field(name)[: self.ptr[-1]]
        values = -values if self._negates else values
        if isinstance(values, np.ndarray):  # torch would wake its threads, which then spin
            return self._tensors.real(values)
        return values.to(self._tensors.dtype)


def _checked_shift(frames: Frames, level: str, pairs: str | None) -> str | None:
    """The field of the shifts, without which no sample with edges may be periodic."""
    shift = f"{level}_shift"
    if pairs:
        frames.refuse_gaps(pairs)
    if shift not in frames.schema:
        if pairs and frames.pbc.any():
            raise DataError(f"periodic samples need the field '{shift}' beside '{pairs}'")
        return None
    if (lacks := frames.lacks(shift)) is not None:
        for place in np.flatnonzero(lacks & frames.pbc.any(axis=1)):
            raise DataError(f"sample {frames.ids[place]} is periodic, and its edges lack shifts")
    return shift


def _find(frames: Frames) -> tuple[str, str | None]:
    """The level and the field of the pairs. Bonds have no shifts, and made edges come last."""
    known = frames.batch.spec._adapters
    if (key := ("edges", frames.level)) not in known:
        lists = edge_lists(frames.batch.spec.schema)
        lists = [pairs for pairs in lists if set(pairs.indexes) == {frames.level}]
        shifted = [pairs for pairs in lists if f"{pairs.level}_shift" in frames.schema]
        chosen = shifted[-1] if shifted else next(iter(lists), None)
        known[key] = (chosen.level or "", chosen.name) if chosen else ("", None)
    found: tuple[str, str | None] = known[key]
    return found
