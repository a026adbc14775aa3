"""Batches, and the operations on them. All of it is local."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._adapters import to_jraph, to_pyg, to_torch
from .._adapters.contents import Contents
from .._adapters.potentials.frames import Elements, Frames, atomic_numbers
from .._adapters.potentials.meaning import Label, Labels
from .._base.arrays import Array, convert, for_each, integers, places, plain
from .._base.errors import ArgumentError
from .._base.flat import check_declared
from .._base.schema import COUNTS, FIELD, PTR, listed


class Batch(Contents):
    """Named arrays, and facts about their step. A sample is a batch of size 1.

    `batch["x"]` is a view of the library's memory, which stays valid while any view or tensor of it
    lives. On a GPU it is a torch tensor. `batch[3]`, `batch[1:5]` and `batch[[0, 2]]` are copies.
    """

    __slots__ = ()

    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: SupportsIndex | slice | Sequence[int] | Array) -> Batch: ...
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            chosen = np.arange(len(self))[key] if isinstance(key, slice) else places(key, len(self))
            return self._derive(_core.batch_take(self._on_host(), plain(chosen)))
        return self._field(key)

    def __setitem__(self, key: Any, values: ArrayLike | Batch | Iterable[Batch]) -> None:
        """Replaces values in place, with a checked cast. Sizes and structure can't change.

        `batch["x"] = values` sets a field, `batch[3, "x"] = values` one sample's part of it, and
        `batch[3] = sample` that sample's part of every field but the index fields. A slice or a
        list of places does the same for several samples. An index must stay inside its own sample,
        or be -1.
        """
        self._on_host()
        if isinstance(key, str):
            check_declared(self.spec, [key])
            array, values = _core.batch_array(self._capsule, FIELD, key), plain(values)
            if self.spec.schema[key].indexes and values.shape == array.shape:
                self._check_indices(key, convert(values, array.dtype))
            convert(values, out=array)
        elif isinstance(key, tuple) and (isinstance(key[0], slice) or np.ndim(key[0])):
            part = self[key[0]]
            part[key[1]] = values
            self._overwrite_samples(key[0], part)
        elif isinstance(key, tuple):
            place = range(len(self))[key[0]]
            _core.batch_overwrite(self._capsule, place, key[1], plain(values))
        else:
            self._overwrite_samples(key, values)
        if self._copy is not None:
            self._copy.from_host()

    def _check_indices(self, name: str, values: Array) -> None:
        field, capsule = self.spec.schema[name], self._capsule
        padded = {level for level, mask in self.spec.mask.items() if len(mask.shape) == 2}
        old = _core.batch_array(capsule, FIELD, name)
        owner = np.arange(len(self))
        if field.level in padded:
            owner = owner.repeat(values.shape[1])
        elif field.level:
            owner = owner.repeat(_core.batch_array(capsule, COUNTS, field.level))
            if self.spec[name].row_axis:
                values, old = values.T, old.T
        shape = len(owner), field.shape[0] if field.shape else 1
        # The padding of static shapes may have no row to point at.
        is_checked = (self.ids[owner, None] >= 0) | (values != old).reshape(shape)
        for column, indices in enumerate(values.reshape(shape).T):
            level = field.indexes[column % len(field.indexes)]
            first = np.zeros_like(owner)
            if padded.isdisjoint((field.level, level)):
                first = _core.batch_array(capsule, PTR, level)[owner]
            end = first + _core.batch_array(capsule, COUNTS, level)[owner]
            is_outside = (indices != -1) & ((indices < first) | (indices >= end))
            for row in np.flatnonzero(is_outside & is_checked[:, column]):
                raise ArgumentError(
                    f"field '{name}': the index {indices[row]} is outside the sample at place "
                    f"{owner[row]}, which has the rows {first[row]}:{end[row]} of level '{level}'"
                )

    def _overwrite_samples(self, key: Any, values: Any) -> None:
        """All are tried on copies first, so a failure changes nothing."""
        chosen = (
            range(len(self))[key] if isinstance(key, slice) else places(key, len(self)).tolist()
        )
        samples = list(values) if isinstance(values, Iterable) else [values]
        are_samples = all(isinstance(sample, Batch) and len(sample) == 1 for sample in samples)
        if not are_samples or len(samples) != len(chosen):
            wanted = "one sample" if len(chosen) == 1 else f"{len(chosen)} samples"
            raise ArgumentError(f"{wanted} can only be replaced by a batch of {wanted}")
        trials = [self[place]._take_values(new) for place, new in zip(chosen, samples, strict=True)]
        for place, trial in zip(chosen, trials, strict=True):
            for name, array in trial.items():
                _core.batch_overwrite(self._capsule, place, name, array)

    def _take_values(self, sample: Batch) -> dict[str, Array]:
        """Overwrites this lone sample, and returns what it wrote."""
        written = {}
        for name, field in self.spec.schema.items():
            before, after = plain(self[name]), plain(sample[name])
            if before.shape != after.shape or (field.indexes and (before != after).any()):
                raise ArgumentError(f"field '{name}': a sample's size and structure can't change")
            if field.indexes:
                continue
            if field.level and after.size:
                rows = after.reshape(int(self.counts[field.level][0]), -1)
                markers = self._markers(field.level, len(rows))
                after = rows[markers : len(rows) - markers]
            written[name] = convert(after, before.dtype)
            _core.batch_overwrite(self._capsule, 0, name, written[name])
        return written

    def _markers(self, level: str, rows: int) -> int:
        """At each end of a lone sample with so many rows in all."""
        try:
            return self.row_from_local(level, 0, 0)
        except ArgumentError:  # it has nothing else
            return rows // 2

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

    @overload
    def row_from_local(self, level: str, place: int, local_row: int) -> int: ...
    @overload
    def row_from_local(self, level: str, place: ArrayLike, local_row: ArrayLike) -> Any: ...
    def row_from_local(self, level: str, place: Any, local_row: Any) -> Any:
        """The batch's number for a sample's own row number. Lists give an array."""
        find = functools.partial(_core.batch_row_from_local, self._capsule, level)
        return for_each(find, 1, place, local_row)

    @overload
    def row_to_local(self, level: str, row: int) -> tuple[int, int]: ...
    @overload
    def row_to_local(self, level: str, row: ArrayLike) -> tuple[Any, Any]: ...
    def row_to_local(self, level: str, row: Any) -> Any:
        """(the sample's place, its own row number). A list gives two arrays."""
        return for_each(functools.partial(_core.batch_row_to_local, self._capsule, level), 2, row)

    def to_torch(self) -> dict[str, Any]:
        """The fields as torch tensors over the same memory. The other arrays come under "ids" and
        under names such as "ptr/node", unless a field has that name."""
        return to_torch.to_torch(self)

    def to_pyg(self) -> Any:
        """A torch_geometric.data.Batch over the same memory. Under `max_neighbours` the edges are
        reversed, as in `to_jraph` and `to_mace`, so that the cap limits what an atom receives."""
        return to_pyg.to_pyg(self)

    def to_jraph(
        self,
        nodes: str | Iterable[str] | None = None,
        edges: str | Iterable[str] | None = None,
        globals: str | Iterable[str] | None = None,
        connectivity: str | None = None,
    ) -> Any:
        """A jraph.GraphsTuple over the same memory. A name gives that array, a list gives a dict,
        and by default each part is a dict of all its fields, or None if it has none."""
        return to_jraph.to_jraph(self, nodes, edges, globals, connectivity)

    def to_mace(
        self,
        elements: Elements,
        energy: Label = ...,
        forces: Label = ...,
        stress: Label = ...,
        *,
        virial: Label = ...,
        head: str | None = "source",
        dtype: Any = None,
    ) -> Any:
        """What MACE's models and losses take. `elements` are the model's, in its order, and the
        labels go by their roles unless they are named, or None. A missing label, and filler, add
        nothing to a loss."""
        from .._adapters.potentials.mace import to_mace

        frames = Frames(self, "to_mace", Labels(energy, forces, stress, virial))
        return to_mace(frames, atomic_numbers(elements), head, dtype)

    def to_nequip(
        self,
        elements: Elements,
        energy: Label = ...,
        forces: Label = ...,
        stress: Label = ...,
        *,
        virial: Label = ...,
        head: str | None = "source",
        dtype: Any = None,
    ) -> dict[str, Any]:
        """As `to_mace`, for NequIP. A missing label, and those of filler, are NaN."""
        from .._adapters.potentials.nequip import to_nequip

        frames = Frames(self, "to_nequip", Labels(energy, forces, stress, virial))
        return to_nequip(frames, atomic_numbers(elements), head, dtype)

    def to_fairchem(
        self,
        energy: Label = ...,
        forces: Label = ...,
        stress: Label = ...,
        *,
        virial: Label = ...,
        dataset: str | Sequence[str] | None = None,
        dtype: Any = None,
    ) -> Any:
        """fairchem's AtomicData. A missing label, and those of filler, are infinite. `dataset` is
        the name of all samples' task, or of each source's; by default, the sources' own names."""
        from .._adapters.potentials.fairchem import to_fairchem

        frames = Frames(self, "to_fairchem", Labels(energy, forces, stress, virial))
        return to_fairchem(frames, dataset, dtype)

    def to_ase(
        self,
        energy: Label = ...,
        forces: Label = ...,
        stress: Label = ...,
        *,
        virial: Label = ...,
    ) -> list[Any]:
        """An ase.Atoms for each real sample, with its labels in a calculator. They are copies."""
        from .._adapters.potentials.ase import to_ase

        return to_ase(Frames(self, "to_ase", Labels(energy, forces, stress, virial)))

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
