"""What a model computed from batches, written in order of id."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._base import keywords
from .._base.arrays import Array, is_numeric, plain
from .._base.errors import ArgumentError, note
from .._launching import job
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


def _refuse_lone_worker(group: Group) -> None:
    """Each would replace the others' file. The first may go on, since it may have all the samples;
    the library refuses its batches if they are only a share."""
    place = job.place_without_mpi() if group.is_whole_job else None
    if place and place[0] > 0:
        raise ArgumentError(
            f"these {place[1]} processes were not started by MPI, so their results can't be "
            "merged; start the job with mpirun or srun, or let the worker of rank 0 alone write "
            "all results from a sampler with as_rank=None"
        )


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
        _refuse_lone_worker(group)
        options = keywords.make({"timeout": timeout})
        handle = _core.results_open(dataset, os.fsencode(path), options)
        super().__init__(handle, group, collective=True)
        self.notes: list[str] = []  # of the commit
        self._levels = dict(levels)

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
        self.notes = [text.decode(errors="replace") for text in _core.results_commit(self._handle)]
        for text in self.notes if self._group.rank == 0 else ():
            note(text)

    def _give_up(self, error: BaseException) -> None:
        if not self._is_settled:
            _core.results_discard(self._handle)
