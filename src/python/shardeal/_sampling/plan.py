from collections.abc import Iterator
from typing import NamedTuple

from .. import _core
from .._base.arrays import Array
from .._base.errors import ArgumentError
from .._base.schema import Schema
from .._launching.group import Group
from .._launching.handles import Resource


class Share(NamedTuple):
    """One rank's part of one step."""

    epoch: int
    step: int
    run_step: int
    ends_epoch: bool
    step_samples: int  # real ones, on all ranks
    ids: Array  # the real samples, then the filler
    filler: int
    weight: float
    cost: float


class Plan(Resource):
    """A run that is only planned. A loop gives the rest of its steps, each a list by rank."""

    def __init__(
        self, handle: "_core.Handle", group: Group, options: "_core.Options", ranks: int, size: int
    ) -> None:
        super().__init__(handle, group, collective=False)
        self._entry.keeps = options
        self.ranks, self._size = ranks, size
        self.seed, self.oversized, schema = _core.plan_facts(handle)
        self.schema = Schema._read(schema)
        budgets = {
            name: _core.plan_budget(handle, name) for name in ("sample", *self.schema.levels)
        }
        self.budget = {level: rows for level, rows in budgets.items() if rows >= 0}

    def __iter__(self) -> Iterator[list[Share]]:
        while _core.plan_next(self._handle):
            yield [Share(*_core.plan_share(self._handle, rank)) for rank in range(self.ranks)]

    def seek(self, epoch: int, step: int = 0) -> None:
        _core.plan_seek(self._handle, epoch, step)

    def steps_in_epoch(self, epoch: int = 0) -> int:
        return _core.plan_steps_in_epoch(self._handle, epoch)

    def row_counts(self, level: str) -> Array:
        """Collective. As `Dataset.row_counts`, but also for a level that is made in the batch."""
        return _core.plan_row_counts(self._handle, level, self._size)

    def memory(self, ranks_per_host: int = 1) -> tuple[int, int]:
        """An estimate of the bytes that the run needs on each rank, and on each host in all."""
        if ranks_per_host < 1:
            raise ArgumentError(f"ranks_per_host must be 1 or more, not {ranks_per_host}")
        return _core.plan_memory(self._handle, ranks_per_host)
