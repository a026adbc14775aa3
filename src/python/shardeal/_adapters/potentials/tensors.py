"""Frames as torch tensors on their batch's device. The edges are by far the largest part, so they
never leave that device."""

import functools
from typing import Any

import numpy as np
import torch

from ..._base.arrays import Array
from ..._base.errors import ArgumentError, DataError
from ..graphs import edge_lists, inward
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
        return self._make(
            values, self.floats if kind == "f" else np.bool_ if kind == "b" else np.int64
        )

    def real(self, values: Array) -> Any:
        """Floats, whatever the values' own type."""
        return self._make(values, self.floats)

    def _make(self, values: Array, dtype: type) -> Any:
        """The copy to a device blocks: the values may lie in a batch's pinned memory."""
        tensor = torch.from_numpy(np.ascontiguousarray(values, dtype))
        return tensor if self.device == "cpu" else tensor.to(self.device)


class Edges:
    """The neighbour list of frames: `index` [2, E], `shift` [E, 3] as floats, and `ptr`.

    `sums_into_second` is for a model that sums an edge's message into the atom in row 1.
    """

    def __init__(
        self,
        frames: Frames,
        tensors: Tensors,
        *,
        are_needed: bool = True,
        sums_into_second: bool = False,
    ) -> None:
        self._frames, self._tensors = frames, tensors
        batch = frames.batch
        self._field = functools.partial(inward, batch) if sums_into_second else batch._field
        self._level, name = _find(frames)
        if name:
            frames.refuse_gaps(name)
            self.ptr = frames.starts(self._level)
            pairs = self._field(name)
            pairs = (pairs if frames.batch.spec[name].row_axis else pairs.T)[:, : self.ptr[-1]]
            is_numpy = isinstance(pairs, np.ndarray)
            self.index = tensors(pairs) if is_numpy else pairs.long().contiguous()
        elif are_needed:
            raise DataError("the batch has no edges: give the sampler a cutoff")
        else:
            self.ptr = np.zeros_like(frames.ptr)
            self.index = tensors(np.empty((2, 0), np.int64))
        self.counts = self.ptr[1:] - self.ptr[:-1]
        self.shift = self._vectors("shift")
        if self.shift is None:
            if name and frames.pbc.any():
                raise DataError(
                    f"periodic samples need the field '{self._level}_shift' beside '{name}'"
                )
            self.shift = tensors(np.zeros((self.ptr[-1], 3)))
        elif (lacks := frames.lacks(f"{self._level}_shift")) is not None:
            for place in np.flatnonzero(lacks & frames.pbc.any(axis=1)):
                raise DataError(
                    f"sample {frames.ids[place]} is periodic, and its edges lack shifts"
                )

    def _vectors(self, kind: str) -> Any:
        name = f"{self._level}_{kind}"
        if name not in self._frames.schema:
            return None
        values = self._field(name)[: self.ptr[-1]]
        if isinstance(values, np.ndarray):  # torch would wake its threads, which then spin
            return self._tensors.real(values)
        return values.to(self._tensors.dtype)

    def offsets(self) -> Any:
        """shift · cell. On the host, a product for each sample spares a cell for each edge."""
        frames, tensors = self._frames, self._tensors
        if (made := self._vectors("offset")) is not None:
            return made
        if tensors.device != "cpu":
            cells = tensors(frames.cell)[tensors(frames.owner)[self.index[0]]]
            return (self.shift[:, :, None] * cells).sum(1)
        shifts, cells, ptr = (
            self.shift.numpy(),
            frames.cell.astype(tensors.floats),
            self.ptr.tolist(),
        )
        periodic = np.flatnonzero(frames.pbc.any(axis=1)).tolist()
        offsets = np.empty_like(shifts) if len(periodic) == frames.size else np.zeros_like(shifts)
        for place in periodic:
            rows = slice(ptr[place], ptr[place + 1])
            np.matmul(shifts[rows], cells[place], out=offsets[rows])
        return tensors(offsets)


def _find(frames: Frames) -> tuple[str, str | None]:
    """The level and the field of the pairs. Bonds have no shifts, and made edges come last."""
    lists = edge_lists(frames.batch.spec.schema)
    lists = [pairs for pairs in lists if set(pairs.indexes) == {frames.level}]
    shifted = [pairs for pairs in lists if f"{pairs.level}_shift" in frames.schema]
    if not lists:
        return "", None
    chosen = shifted[-1] if shifted else lists[0]
    return chosen.level or "", chosen.name
