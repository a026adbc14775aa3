"""Batches, and the operations on them. All of it is local."""

from __future__ import annotations

import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _jraph, _pyg, _torch
from ._arrays import Array, convert, integers, places, plain
from ._errors import ArgumentError
from ._flat import check_declared
from ._schema import COLUMNS, COUNTS, FIELD, IDS, MASK, OWNER, PTR, Spec, listed

if TYPE_CHECKING:
    from ._devices import Copy


class Batch:
    """Named arrays, and facts about their step. A sample is a batch of size 1.

    `batch["x"]` is a view of the library's memory, which stays valid while any view or tensor of it
    lives. On a GPU it is a torch tensor. `batch[3]`, `batch[1:5]` and `batch[[0, 2]]` are copies.
    """

    __slots__ = ("__weakref__", "_capsule", "_copy", "_spec")

    def __init__(self, capsule: _core.Batch, spec: Spec | None = None) -> None:
        self._capsule = capsule
        self._spec = spec
        self._copy: Copy | None = None  # on a GPU

    def _array(self, role: int, name: str) -> Any:
        if self._copy is None:
            return _core.batch_array(self._capsule, role, name)
        return self._copy.arrays.get((role, name))

    def _arrays(self, role: int) -> dict[str, Any]:
        return {name: self._array(role, name) for name in self.spec._roles[role]}

    @property
    def spec(self) -> Spec:
        if self._spec is None:
            self._spec = Spec(_core.batch_spec(self._capsule))
        return self._spec

    @property
    def device(self) -> str:
        return "cpu" if self._copy is None else self._copy.gpu.name

    @property
    def ids(self) -> Array:
        """On the host. The real samples come first, then filler, then -1 for padding."""
        ids: Array = _core.batch_array(self._capsule, IDS, "ids")
        return ids

    @property
    def ptr(self) -> dict[str, Any]:
        """By level: where each sample's rows start, and where the last one's end."""
        return self._arrays(PTR)

    @property
    def counts(self) -> dict[str, Any]:
        """By level: each sample's rows."""
        return self._arrays(COUNTS)

    @property
    def owner(self) -> dict[str, Any]:
        """By level: for each row, its sample's place in the batch."""
        return self._arrays(OWNER)

    @property
    def mask(self) -> dict[str, Any]:
        """By level, or "sample": 1 for real."""
        return self._arrays(MASK)

    @property
    def columns(self) -> dict[str, Any]:
        """By field: the columns that were drawn for the step."""
        return self._arrays(COLUMNS)

    def _rows(self, which: int) -> dict[str, int]:
        levels = ("sample", *self.spec.schema.levels)
        return {level: _core.batch_rows(self._capsule, level)[which] for level in levels}

    @property
    def rows(self) -> dict[str, int]:
        """By level: the rows of real samples. "sample" counts those samples."""
        return self._rows(0)

    @property
    def total_rows(self) -> dict[str, int]:
        """As `rows`, over all ranks."""
        self._check_totals()
        return self._rows(1)

    def _check_totals(self) -> None:
        own, total = _core.batch_rows(self._capsule, "sample")
        if own and not total:
            raise ArgumentError(
                "the weight and the totals are not known in a hook, nor to a batch that was made "
                "there; return the batch too, and read them from it after delivery"
            )

    def __len__(self) -> int:
        return _core.batch_facts(self._capsule)[0]

    @property
    def filler(self) -> int:
        return _core.batch_facts(self._capsule)[1]

    @property
    def weight(self) -> float:
        """The mean over ranks of weight x local mean loss is the mean loss of the whole step."""
        self._check_totals()
        return _core.batch_facts(self._capsule)[2]

    @property
    def epoch(self) -> int:
        return _core.batch_facts(self._capsule)[3]

    @property
    def step(self) -> int:
        """From 0 in each epoch."""
        return _core.batch_facts(self._capsule)[4]

    @property
    def ends_epoch(self) -> bool:
        return _core.batch_facts(self._capsule)[5]

    def keys(self) -> KeysView[str]:
        """The fields' names. So `dict(batch)` and `model(**batch)` work."""
        return self.spec.keys()

    def items(self) -> ItemsView[str, Any]:
        return self._arrays(FIELD).items()

    def __contains__(self, field: object) -> bool:
        return field in self.spec

    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: SupportsIndex | slice | Sequence[int] | Array) -> Batch: ...
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            chosen = np.arange(len(self))[key] if isinstance(key, slice) else places(key, len(self))
            return self._derive(_core.batch_take(self._on_host(), plain(chosen)))
        array = self._array(FIELD, key)
        if array is None:
            raise KeyError(f"unknown field '{key}'; the fields are: {', '.join(self.spec)}")
        return array

    def __setitem__(self, key: str | int | tuple[int, str], values: ArrayLike | Batch) -> None:
        """Replaces values in place, with a checked cast. Sizes and structure can't change.

        `batch["x"] = values` sets a field, `batch[3, "x"] = values` one sample's part of it, and
        `batch[3] = sample` that sample's part of every field but the index fields.
        """
        self._on_host()
        if isinstance(key, str):
            check_declared(self.spec, [key])
            convert(plain(values), out=_core.batch_array(self._capsule, FIELD, key))
        elif isinstance(key, tuple):
            place = range(len(self))[key[0]]
            _core.batch_overwrite(self._capsule, place, key[1], plain(values))
        else:
            self._overwrite_sample(range(len(self))[key], values)
        if self._copy is not None:
            self._copy.from_host()

    def _overwrite_sample(self, place: int, sample: object) -> None:
        if not isinstance(sample, Batch) or len(sample) != 1:
            raise ArgumentError("a sample can only be replaced by a batch of one sample")
        old = self[place]
        trial = {}
        for name, field in self.spec.schema.items():
            before, after = plain(old[name]), plain(sample[name])
            if before.shape != after.shape or (field.indexes and (before != after).any()):
                raise ArgumentError(f"field '{name}': a sample's size and structure can't change")
            if not field.indexes:
                trial[name] = convert(after, before.dtype)
                _core.batch_overwrite(old._capsule, 0, name, trial[name])
        for name, values in trial.items():
            _core.batch_overwrite(self._capsule, place, name, values)

    def _on_host(self) -> _core.Batch:
        if self._copy is not None:
            self._copy.to_host()
        return self._capsule

    def _derive(self, capsule: _core.Batch) -> Batch:
        batch = Batch(capsule)
        if self._copy is not None:
            batch._copy = self._copy.gpu.copy(capsule, batch.spec)
            batch._copy.hand_over()
        return batch

    def split(self, parts: int | Iterable[int]) -> list[Batch]:
        """Cuts the batch into so many even parts, or into parts of these sizes."""
        if isinstance(parts, Iterable):
            sizes = integers(parts, "sizes")
            capsules = _core.batch_split(self._on_host(), len(sizes), sizes)
        else:
            capsules = _core.batch_split(self._on_host(), operator.index(parts))
        return [self._derive(capsule) for capsule in capsules]

    def unbatch(self) -> list[Batch]:
        """One batch per sample. To join them gives this batch again."""
        return self.split(len(self)) if len(self) else []

    def __iter__(self) -> Iterator[Batch]:
        return iter(self.unbatch())

    def row_from_local(self, level: str, place: int, local_row: int) -> int:
        """The batch's number for a sample's own row number."""
        return _core.batch_row_from_local(self._capsule, level, place, local_row)

    def row_to_local(self, level: str, row: int) -> tuple[int, int]:
        """(the sample's place, its own row number)"""
        return _core.batch_row_to_local(self._capsule, level, row)

    def to_torch(self) -> dict[str, Any]:
        """The fields as torch tensors over the same memory. The other arrays come under "ids" and
        under names such as "ptr/node", unless a field has that name."""
        return _torch.to_torch(self)

    def to_pyg(self) -> Any:
        """A torch_geometric.data.Batch over the same memory."""
        return _pyg.to_pyg(self)

    def to_jraph(
        self,
        nodes: str | Iterable[str] | None = None,
        edges: str | Iterable[str] | None = None,
        globals: str | Iterable[str] | None = None,
        connectivity: str | None = None,
    ) -> Any:
        """A jraph.GraphsTuple over the same memory. A name gives that array, a list gives a dict,
        and by default each part is a dict of all its fields, or None if it has none."""
        return _jraph.to_jraph(self, nodes, edges, globals, connectivity)

    def __repr__(self) -> str:
        shapes = "".join(f", {name}={list(self[name].shape)}" for name in self.spec)
        return f"Batch(size={len(self)}, epoch={self.epoch}, step={self.step}{shapes})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Batch can't be pickled or copied: take dict(batch), or batch[:]")


def join(batches: Iterable[Batch], fields: str | Iterable[str] | None = None) -> Batch:
    """Joins batches or samples in order, with all the fields of the first, or with these."""
    parts = list(batches)
    if not parts:
        raise ArgumentError("there are no batches to join")
    chosen = None if fields is None else tuple(name.encode() for name in listed(fields))
    return parts[0]._derive(_core.batch_join(tuple(part._on_host() for part in parts), chosen))
