"""What stands for MACE's loaders: steps for training, and groups for evaluation."""

from __future__ import annotations

import functools
import logging
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .._adapters.potentials.frames import Frames, atomic_numbers
from .._adapters.potentials.mace import to_mace
from .._adapters.potentials.meaning import Labels
from .._base.arrays import Array
from .._base.errors import DataError
from .._data.concat import concat
from .._launching import job
from .._sampling.batch import Batch
from .._sampling.sampler import Sampler
from .files import Structures

_TURNS = 8  # of an evaluation, before the ranks meet to see whether one has had a signal


class Batches:
    """Makes the loaders, and MACE's form of their batches."""

    def __init__(self, arguments: Namespace, stop_if_asked: Callable[[], None]) -> None:
        self.arguments, self.stop_if_asked = arguments, stop_if_asked
        self.heads: list[str] = []
        self.elements: tuple[int, ...] = ()

    def admit(self, *, collection: Structures, head_config: Any, **model: Any) -> Structures:
        """As `load_dataset_for_path`. MACE looks at its test sets only after training, which is too
        late to find that the model can't take them."""
        self.heads, self.elements = model["heads"], atomic_numbers(model["z_table"])
        sets = head_config.collections
        for name, structures in ("training", sets.train), ("validation", sets.valid), *sets.tests:
            if others := sorted(set(structures.atomic_numbers) - set(self.elements)):
                raise DataError(
                    f"the set '{name}' of the head {structures.head} has the elements {others}, "
                    f"and the model only {list(self.elements)}; see --atomic_numbers"
                )
            self._refuse_oversized(name, structures)
        return collection

    def _refuse_oversized(self, name: str, structures: Structures) -> None:
        if budget := self.arguments.max_edges:
            most = int(structures.found(self.arguments.r_max).rows["edge"].max)
            if most > budget:
                raise DataError(
                    f"the set '{name}' of the head {structures.head} has a structure with {most} "
                    f"edges, so --max_edges must be at least that, not {budget}"
                )

    def load(self, dataset: Any, batch_size: int, shuffle: bool, **_: Any) -> Steps | Groups:
        """As `DataLoader`. What MACE shuffles for evaluation it walks only for its last tables."""
        if isinstance(dataset, torch.utils.data.ConcatDataset):
            return Steps(self, dataset)
        (structures,) = dataset
        return Groups(self, structures, batch_size, "files" if shuffle else "auto")

    def convert(self, batch: Batch, head: str | None) -> Any:
        frames = Frames(batch, "to_mace", Labels())
        graphs = to_mace(frames, self.elements, head, None, self.arguments.r_max)
        for name, embedding in (self.arguments.embedding_specs or {}).items():
            if name not in graphs:
                graphs[name] = _embedded(frames, name, embedding)
        return graphs


def _embedded(frames: Frames, name: str, embedding: dict[str, Any]) -> Any:
    if name not in frames.schema:
        raise DataError(f"the files have no '{embedding.get('key', name)}' for embedding_specs")
    frames.refuse_gaps(name)
    per_atom = embedding["per"] == "atom"
    values = frames.read(name, frames.schema[name].shape or (1,) * per_atom, per_atom=per_atom)
    return torch.tensor(
        values, dtype=torch.get_default_dtype() if values.dtype.kind == "f" else None
    )


class Steps:
    """All heads' training data, shuffled together. A walk begins where `sampler` stands."""

    def __init__(self, batches: Batches, dataset: Any) -> None:
        self.batches, self.dataset = batches, dataset
        self.parts: list[Structures] = dataset.datasets
        given = batches.arguments
        options: dict[str, Any] = {"max_rows": {"edge": given.max_edges}}
        options = options if given.max_edges else {"batch_size": given.batch_size}
        if any(part.repeat > 1 for part in self.parts):
            options["repeat"] = [part.repeat for part in self.parts]
        joined = concat([part.view for part in self.parts])
        self.sampler: Sampler[Batch] = joined.sampler(
            cutoff=given.r_max, cost="edge", fill_empty=True, seed=given.seed, **options
        )
        logging.info(f"shardeal deals the first epoch in {len(self)} steps")

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Any]:
        for batch in self.sampler:
            graphs = self.batches.convert(batch, "source")
            if self.batches.arguments.lbfgs:  # which weights a batch's loss by this
                graphs.__num_graphs__ = batch.total_rows["sample"] / job.ranks()
            yield graphs


class Groups:
    """One head's structures in their order. MACE's validation loss depends on which of them share
    a batch, so these are the batches of a lone process, which the ranks take in turn. One that
    passes the budget has `pieces` that don't."""

    def __init__(self, batches: Batches, structures: Structures, size: int, hold: str) -> None:
        self._batches, self.structures, self._size, self._hold = batches, structures, size, hold

    @functools.cached_property
    def _sampler(self) -> Sampler[Batch]:
        view, cutoff = self.structures.view, self._batches.arguments.r_max
        return view.sampler(cutoff=cutoff, hold=self._hold, prefetch=0, as_rank=None)

    def _convert(self, batch: Batch) -> Any:
        graphs = self._batches.convert(batch, None)
        graphs.head += self._batches.heads.index(self.structures.head)
        return graphs

    def __iter__(self) -> Iterator[Any]:
        ids, budget = self.structures.view.ids, self._batches.arguments.max_edges
        for turn, first in enumerate(range(0, len(ids), self._size * job.ranks())):
            if turn % _TURNS == 0:
                self._batches.stop_if_asked()
            own = ids[first + self._size * job.rank() :][: self._size]
            if len(batch := self._sampler.fetch(own)):
                graphs = self._convert(batch)
                if budget and batch.rows["edge"] > budget:
                    pieces = batch.split(_runs(batch.counts["edge"], budget))
                    graphs.pieces = [self._convert(piece) for piece in pieces]
                yield graphs


def _runs(counts: Array, budget: int) -> list[int]:
    lengths, room = [], -1
    for count in counts:
        if count > room:
            lengths.append(0)
            room = budget
        lengths[-1] += 1
        room -= count
    return lengths
