"""What a model computed from batches, written in order of id."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._base import keywords
from .._base.arrays import Array, is_numeric, plain
from .._base.errors import ArgumentError, note
from .._launching import job, workers
from .._launching.group import Group, Timeout
from .._sampling.batch import Batch
from .._sampling.sampler import Path
from .draft import Draft


def _as_array(name: str, values: Any) -> Array:
    if str(getattr(values, "dtype", "")).endswith("bfloat16"):  # files have no such type
        values = values.float() if hasattr(values, "detach") else values.astype(np.float32)
    array = plain(values)
    if not is_numeric(array):
        raise ArgumentError(f"result '{name}' holds {array.dtype}, not bools, integers or floats")
    return array


class Results(Draft):
    """A file of results in the making, from `Dataset.results`.

    Nothing appears at the path before `commit`, which a `with` block calls unless it raises.
    """

    def __init__(
        self,
        dataset: "_core.Handle",
        group: Group,
        path: Path,
        levels: Mapping[str, str],
        timeout: Timeout,
    ) -> None:
        share = job.share_without_mpi(group)
        options = keywords.make({"timeout": timeout, "as_rank": share})
        handle = _core.results_open(dataset, os.fsencode(path), options)
        super().__init__(handle, group, collective=True)
        self.notes: list[str] = []  # of the commit
        self._levels, self._path = dict(levels), os.path.abspath(os.fsencode(path))

    def put(self, batch: Batch, /, **fields: Any) -> None:
        """Local. Takes numpy, torch or JAX arrays that are laid out like the batch's own fields,
        and keeps the rows of its real samples. Every call has the same fields."""
        if not isinstance(batch, Batch):
            raise TypeError(f"put takes the sampler's own Batch, not a {type(batch).__qualname__}")
        arrays = tuple(
            (name, self._levels.get(name), _as_array(name, values))
            for name, values in fields.items()
        )
        _core.results_put(self._handle, batch._capsule, arrays)

    def _commit(self) -> None:
        if _core.results_are_of_workers(self._handle):
            notes = _core.results_commit(self._handle)
            workers.own(self._path)
            speaks = job.launched().rank <= 0
        else:
            with workers.writing(self._group, self._path) as check:
                check()
                notes = _core.results_commit(self._handle)
            speaks = self._group.rank == 0
        self.notes = [text.decode(errors="replace") for text in notes]
        for text in self.notes if speaks else ():
            note(text)

    def _give_up(self, error: BaseException) -> None:
        if not self._is_settled:
            _core.results_discard(self._handle)
