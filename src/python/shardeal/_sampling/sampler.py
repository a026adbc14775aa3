"""Samplers: a run, the batches beside it, and the adapters to trainers."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .. import _core
from .._base.arrays import Array, integers
from .in_lightning import EpochSetter
from .run import Run

T = TypeVar("T")
Path: TypeAlias = str | bytes | os.PathLike[str]

_POLL_SECONDS = 0.05


class Statistics(NamedTuple):
    """This rank's figures since the sampler was opened, in the order of shardeal_statistic."""

    steps: int
    samples: int
    bytes_delivered: int
    bytes_received: int
    bytes_read: int
    wait_seconds: float
    build_seconds: float
    imbalance: float
    oversized: int
    threads: int
    edges_cut: int  # by max_neighbours


class Sampler(Run[T]):
    """Deals a data set or a stream out as batches. To take a batch is collective.

    A loop is one epoch, and the next loop is the next epoch, also after a `break`. If `epochs` or
    `steps` was given, a loop is the rest of that run instead. `next(sampler)` takes one step, and
    a loop goes on from there.
    """

    batch_sampler = None  # Lightning expects this of whatever has a `sampler`

    @property
    def seed(self) -> int:
        """The drawn one with seed="random"."""
        return _core.sampler_place(self._handle)[3]

    @property
    def device(self) -> str:
        return self._callbacks.device

    @property
    def statistics(self) -> Statistics:
        figures: list[Any] = []
        for number, name in enumerate(Statistics._fields):
            value = _core.sampler_statistic(self._handle, number)
            figures.append(value if name.endswith(("seconds", "imbalance")) else int(value))
        return Statistics(*figures)

    @property
    def sampler(self) -> EpochSetter:
        """For trainers, which call `loader.sampler.set_epoch` as on a DataLoader."""
        return EpochSetter(self)

    def __getitem__(self, step: int) -> T:
        """Collective. The batch of a step of the present epoch."""
        loop = self._loop()
        epoch = loop.start[0] if loop and loop.start else self.epoch
        return self.batch_at(epoch, range(self.steps_in_epoch(epoch))[operator.index(step)])

    def fetch(self, ids: Iterable[int] | Array) -> T:
        """Collective. Each rank asks for any ids of the whole data set, repeated or none."""
        wanted = integers(ids, "ids")
        return self._item([self._call(_core.sampler_fetch, wanted)], in_order=False)

    def remap_table(self, field: str) -> Array:
        """Under the option `remap`: entry k is the stored value that is delivered as k."""
        return _core.sampler_remap_table(self._handle, field)

    def poll(self, seconds: float = 0.0) -> bool:
        """Works towards the next batch for up to this long, and says whether it is ready."""
        while not _core.sampler_poll(self._handle, min(seconds, _POLL_SECONDS)):
            seconds -= _POLL_SECONDS
            if seconds <= 0:
                return False
        return True

    def save_state(self, path: Path) -> None:
        """Collective. Rank 0 replaces the file, whole or not at all."""
        self._as_received(_core.sampler_save_state, os.fsencode(path))

    def load_state(self, path: Path) -> None:
        """Collective."""
        self._resume(_core.sampler_load_state, os.fsencode(path))

    def to_keras(
        self,
        inputs: str | Iterable[str] | None = None,
        y: str | Iterable[str] | None = "y",
        *,
        owner: Mapping[str, str] | None = None,
    ) -> Any:
        """A keras.utils.PyDataset of `(inputs, y)`, or with `y=None` of `(inputs,)`. A sampler
        with filler or static shapes adds a `sample_weight`, which is 0 for those.

        A name gives that array, and a list gives a dict. The inputs default to all other fields.
        `owner={"node_graph_indices": "node"}` adds each row's graph to them, under that name.
        """
        from .in_keras import KerasDataset

        return KerasDataset(self, inputs, y, owner or {})
