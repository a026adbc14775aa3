"""Data sets and their views."""

from __future__ import annotations

import functools
import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base import keywords
from .._base.arrays import Array, integers, is_numeric, places, plain
from .._base.errors import ArgumentError, note, tell
from .._base.flat import Flat
from .._base.schema import Field, Schema, listed
from .._launching import handles, job
from .._launching.group import Comm, Group, Timeout
from .._launching.handles import Key, Resource
from .._sampling.batch import Batch
from .._sampling.callbacks import Allocator, Callbacks, Schedule
from .._sampling.plan import Plan
from .._sampling.sampler import Path, Sampler
from .._writing import saving
from .._writing.predictions import Predictions
from .._writing.results import Results
from . import filters, formats
from .statistics import DataStatistics
from .tables import as_html

T = TypeVar("T")
_Axes = Mapping[str, int] | None


class _Family:
    """What a data set and its views have in common."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.lock = threading.RLock()
        self.told: set[str] = set()  # the notes that were shown
        self.inputs: set[str] = set()  # the real paths that were opened
        self._number = group.take_number()
        self._samplers = itertools.count()

    def open_sampler(self, view: _core.Handle, options: _core.Options) -> tuple[_core.Handle, Key]:
        """The library makes all ranks open a family's samplers in one order, so that names them."""
        with self.lock:
            return _core.sampler_open(view, options), (self._number, next(self._samplers))


class Dataset(Resource):
    """Samples, spread over the ranks. A view is a data set too: it copies no samples, never changes
    its parent, and keeps the ids. All ranks must make the same views."""

    def __init__(self, handle: _core.Handle, family: _Family) -> None:
        super().__init__(handle, family.group, collective=False)
        self._family = family
        self._fetcher: Sampler[Batch] | None = None
        self._schema: Schema | None = None
        self._tell()

    def _tell(self) -> None:
        with self._family.lock:
            for text in self.notes:
                if text not in self._family.told and self._group.rank == 0:
                    self._family.told.add(text)
                    note(text)

    def _view(self, handle: _core.Handle) -> Dataset:
        return Dataset(handle, self._family)

    def close(self) -> None:
        """Local. Views, samplers and batches stay valid."""
        self._fetcher = None
        super().close()

    def __len__(self) -> int:
        return _core.dataset_facts(self._handle)[0]

    @property
    def schema(self) -> Schema:
        handle = self._handle  # which refuses a closed data set
        if self._schema is None:
            self._schema = Schema._read(_core.dataset_schema(handle))
        return self._schema

    @property
    def roles(self) -> dict[str, str]:
        """By role, the field that fills it: {"energy": "REF_energy"}."""
        return self.schema.roles

    @property
    def units(self) -> dict[str, str]:
        """By field, for those that name any. Atoms that name none are in Å and eV."""
        return {name: field.units for name, field in self.schema.items() if field.units}

    def categories(self, field: str) -> list[str]:
        """The names of a field's codes, in the order of the codes."""
        if field not in self.schema or not self.schema[field].categories:
            coded = [name for name, other in self.schema.items() if other.categories]
            raise ArgumentError(
                f"field '{field}' has no categories; these have: {', '.join(coded) or 'none'}"
            )
        return list(self.schema[field].categories)

    def in_units(self, length: str | None = None, energy: str | None = None) -> Dataset:
        """A view in which each field with a role is converted to these units. One that is not
        given stays as it is; with neither, they are Å and eV."""
        asked = {"length": length, "energy": energy}
        text = keywords.text_of({key: unit for key, unit in asked.items() if unit is not None})
        return self._view(_core.dataset_in_units(self._handle, text))

    @property
    def ids(self) -> Array:
        """Of this view's samples, in its order."""
        ids = np.empty(len(self), np.int64)
        _core.dataset_ids(self._handle, ids)
        return ids

    @property
    def total_rows(self) -> dict[str, int]:
        """By level, and under "sample". Of the whole data set, whatever the view."""
        levels = ("sample", *self.schema.levels)
        return {level: _core.dataset_total_rows(self._handle, level) for level in levels}

    @property
    def total_bytes(self) -> int:
        """Of the whole data set, uncompressed."""
        return _core.dataset_facts(self._handle)[1]

    @property
    def fingerprint(self) -> int:
        """By which a saved state knows the data set."""
        return _core.dataset_facts(self._handle)[2]

    @property
    def cutoff(self) -> float | None:
        """Of the stored edges, if the files record it."""
        return _core.dataset_facts(self._handle)[3] or None

    @property
    def notes(self) -> list[str]:
        """What the user should know. Rank 0 also shows each note once, as a warning."""
        texts = _core.dataset_notes(self._handle)
        return [text.decode(errors="replace") for text in texts]

    def row_counts(self, level: str) -> Array:
        """Collective. Each sample's rows on a level, by id. Reads no samples."""
        return _core.dataset_row_counts(self._handle, level)

    def load(self) -> None:
        """Collective. Reads and checks this view's samples now, rather than behind a run."""
        _core.dataset_load(self._handle)
        self._tell()

    def select(self, /, *fields: str | Iterable[str], **renamed: str) -> Dataset:
        """A view of these fields, and their flags: `select("x", y="label")` also delivers `label`
        as `y`."""
        kept = [name for names in fields for name in listed(names)]
        names = tuple(name.encode() for name in (*kept, *renamed.values()))
        new_names = tuple(name.encode() for name in (*kept, *renamed))
        return self._view(_core.dataset_select(self._handle, names, new_names))

    def split(
        self,
        *weights: float,
        seed: int = 0,
        by: str | None = None,
        stratify: str | None = None,
        stable: bool = False,
        overlap: bool = False,
    ) -> list[Dataset]:
        """Random views that are disjoint and cover this one. Training seeds don't change them.

        With one of these fields, which have a whole number per sample, it is collective:

        by        samples with the same number stay together
        stratify  each view gets its share of the samples with each number

        With `stable` it is collective too. A sample's part then follows from the seed and its own
        contents, or its `by`, so it stays when others come or go. Atoms go by their structure.

        Parts of a view with windows may share steps only with `overlap=True`.
        """
        shares = np.array(weights, np.float64).ravel()
        if len(shares) < 2:
            raise ArgumentError("split takes a weight for each of two or more parts: split(9, 1)")
        return self._deal(_core.dataset_split, shares, seed, by, stratify, stable, overlap)

    def folds(
        self,
        count: int,
        *,
        seed: int = 0,
        by: str | None = None,
        stratify: str | None = None,
        stable: bool = False,
        overlap: bool = False,
    ) -> list[tuple[Dataset, Dataset]]:
        """Collective. Pairs of (train, valid), for cross-validation. Each valid has the samples of
        one part of a `split` into equal parts, and its train all the others."""
        views = self._deal(_core.dataset_folds, count, seed, by, stratify, stable, overlap)
        return list(zip(views[::2], views[1::2], strict=True))

    def _deal(
        self,
        call: Callable[..., list[_core.Handle]],
        shares: Array | int,
        seed: int,
        by: str | None,
        stratify: str | None,
        stable: bool,
        overlap: bool,
    ) -> list[Dataset]:
        if by is not None and stratify is not None:
            raise ArgumentError("whole groups can't keep the classes' shares: give by or stratify")
        if stable and stratify is not None:
            raise ArgumentError(
                "the classes' shares depend on all samples: give stable or stratify"
            )
        if not 0 <= seed < 2**64:
            raise ArgumentError(f"a seed is from 0 to 2^64 - 1, not {seed}")
        whole = self._view(_core.dataset_allow_overlap(self._handle)) if overlap else self
        parts = call(whole._handle, shares, operator.index(seed), by, stratify, stable)
        return [self._view(part) for part in parts]

    def by_file(self) -> list[Dataset]:
        """Collective. For each file, a view of this one's samples in it, in this one's order."""
        return [self._view(part) for part in _core.dataset_by_file(self._handle)]

    def column(self, field: str, reduce: str | None = None) -> Array:
        """Collective. A per-sample field's values, in this view's order, on every rank.

        `reduce` gives a number for each sample of a field on a level: the "count" of its rows, the
        "sum", "mean", "min" or "max" of their values, or the "max_norm" of a row. All but the
        count are NaN where a value is missing.
        """
        if reduce is None:
            return _core.dataset_column(self._handle, field)
        values = np.empty(len(self))
        _core.dataset_reduce(self._handle, field, reduce, values)
        return values.astype(np.int64) if reduce == "count" else values

    def _filled_column(self, field: str, missing: float) -> Array:
        """Collective. Of one number per sample, with `missing` where that or the field is."""
        if field not in self:
            return np.full(len(self), missing)
        values = self.column(field).ravel().astype(np.float64)
        is_missing = np.isnan(values)
        if flag := self.schema[field].presence:
            is_missing |= self.column(flag).ravel() == 0
        return np.where(is_missing, missing, values)

    def assign(self, /, **fields: ArrayLike) -> Dataset:
        """Collective. A view with these per-sample fields too, in place of any with their names.
        Every rank gives the same arrays, with a row for each sample in this view's order."""
        with self._group.together():
            arrays = {name: plain(values) for name, values in fields.items()}
            for name, array in arrays.items():
                if not is_numeric(array):
                    raise ArgumentError(f"field '{name}' must hold numbers, not {array.dtype}")
            flags = _flags_among(arrays) if len(arrays) > 1 else set()
        view = self[:]
        # A flag comes last, since it would go with the field that is replaced.
        for name, array in sorted(arrays.items(), key=lambda item: item[0] in flags):
            with view:
                shape = np.array(array.shape, np.int64)
                view = self._view(_core.dataset_assign(view._handle, name, array, shape))
        return view

    @overload
    def statistics(
        self, cutoff: float | None = None, keep: _Axes = None, *, by: None = None, **options: Any
    ) -> DataStatistics: ...
    @overload
    def statistics(
        self, cutoff: float | None = None, keep: _Axes = None, *, by: str, **options: Any
    ) -> dict[int | str, DataStatistics]: ...
    def statistics(
        self,
        cutoff: float | None = None,
        keep: _Axes = None,
        *,
        by: str | None = None,
        **options: Any,
    ) -> DataStatistics | dict[int | str, DataStatistics]:
        """Collective. Describes each field and level of this view, without loading the data set.

        cutoff   counts the edges too, so that a sampler with the same edges need not
        keep     by field, an axis along which to give arrays: {"x": -1}
        by       gives a dict, with those of each value or category of this field. On its level,
                 only the rows with that value count: by="z" describes the forces on each element
        options  a sampler's that choose fields, samples or edges, and `threads` and `timeout`
        """
        keywords.refuse_outside("statistics", options)
        axes = ",".join(f"{name}={axis}" for name, axis in (keep or {}).items())
        found = _core.dataset_statistics(
            self._handle, by, axes, keywords.make({"cutoff": cutoff, **options}, shows_bar=True)
        )
        self._tell()
        if by is None:
            return DataStatistics(*found[0][1:])
        names = dict(enumerate(self._categories_of(by)))
        return {names.get(own[0], own[0]): DataStatistics(*own[1:]) for own in found}

    def _categories_of(self, name: str) -> tuple[str, ...]:
        """Also of a per-sample field that this view leaves out."""
        if name in self.schema:
            return self.schema[name].categories
        return tuple(_core.dataset_column_categories(self._handle, name))

    def values(self, field: str) -> dict[int, int]:
        """Collective. An integer field's distinct values in rising order, each with its count."""
        return self._by_value(field, None)

    def fit_references(self, field: str | None = None, by: str | None = None) -> dict[int, float]:
        """Collective. A reference for each value of `by`, so that the sum of a sample's is as near
        to its `field` as least squares can make it. Of equally good ones, those of least norm.

        They default to the elements and the energy. A value that no labelled sample has gets none.
        """
        return self._by_value(by, field or "")

    def _by_value(self, field: str | None, target: str | None) -> dict[int, Any]:
        values, numbers = _core.dataset_values(
            self._handle, field, target, keywords.make({}, shows_bar=True)
        )
        return dict(zip(values.tolist(), numbers.tolist(), strict=True))

    def subset(self, ids: Iterable[int] | Array) -> Dataset:
        """Collective. A view of the samples with these ids, in this order."""
        wanted = integers(ids, "ids")
        return self._view(_core.dataset_subset(self._handle, wanted))

    def where(self, field: str, *values: str | float | Iterable[str | float]) -> Dataset:
        """Collective. A view of the samples whose number in a field is one of these values, or has
        one of these names of categories. Without any, of those where it is not 0."""
        if not values:
            return self._view(_core.dataset_where(self._handle, field))
        given = _flattened(values)
        names = tuple(value.encode() for value in given if isinstance(value, str))
        numbers = _exactly([value for value in given if not isinstance(value, str)])
        return self._view(_core.dataset_where_among(self._handle, field, names, numbers))

    def with_elements(
        self, elements: str | int | Iterable[str | int], how: str = "within"
    ) -> Dataset:
        """Collective. A view of the samples whose elements are "within" these, are "exactly" these,
        or include "all" or "any" of them. They are symbols or atomic numbers."""
        names = tuple(str(element).encode() for element in _flattened([elements]))
        return self._view(_core.dataset_with_elements(self._handle, names, how))

    def unique(self, *fields: str | Iterable[str]) -> Dataset:
        """Collective. A view of the first of each set of samples that are equal in these fields.
        Without any, in all of them but `source`."""
        names = tuple(name.encode() for name in _flattened(fields))
        return self._view(_core.dataset_unique(self._handle, names))

    def save(self, path: Path, *, gzip: int = 0) -> None:
        """Collective. Writes this view in its order, whole or not at all. An .h5 file has all that
        the schema knows. Atoms may also go to .xyz, .traj, .db or .aselmdb, in Å and eV."""
        with self._group.together():
            saving.refuse_input(os.fsdecode(path), self._family.inputs)
        saving.save(self._handle, self._group, os.fsdecode(path), self.schema, gzip)

    def windows(
        self,
        /,
        *,
        by: str | None = None,
        across_files: bool = False,
        **windows: tuple[str, Iterable[int]],
    ) -> Dataset:
        """Collective. A view of the anchors whose offsets all lie in this view. With
        `x=("t2m", [-1, 0])`, x is [B, 2, ...]. Fields that no window uses come from the anchor.

        by            a field with one number per sample; a window stays within one of its values
        across_files  lets a window reach from one file into the next

        Where there is a `time`, no window spans a gap in it, or a step that doesn't rise.
        """
        with self._group.together():
            made = keywords.make(
                {"windows": windows, "windows_by": by, "across_files": bool(across_files)}
            )
        return self._view(_core.dataset_windows(self._handle, made))

    @overload
    def __getitem__(self, key: slice | Sequence[int] | Array) -> Dataset: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: SupportsIndex) -> Batch: ...
    def __getitem__(self, key: Any) -> Dataset | Batch:
        """By place in this view. A slice is a view. A list or a mask is one too, and collective.
        An integer is that sample, and collective."""
        if isinstance(key, slice):
            run = range(len(self))[key]
            first = run.start if run else 0
            return self._view(_core.dataset_slice(self._handle, first, len(run), run.step))
        if isinstance(key, str):
            raise TypeError(f"a data set is indexed by place; for a field, use select('{key}')")
        chosen = places(key, len(self))
        _core.dataset_places_to_ids(self._handle, chosen)
        return self.fetch(chosen) if np.ndim(key) == 0 else self.subset(chosen)

    def __contains__(self, field: object) -> bool:
        return field in self.schema

    def fetch(self, ids: Iterable[int] | Array) -> Batch:
        """Collective. Each rank asks for any ids of the whole data set, repeated or none."""
        if self._fetcher is None or not self._fetcher._entry.is_open:  # as after a fork
            self._fetcher = self.sampler(prefetch=0, as_rank=None)
            self._fetcher._entry.runs_from = ""  # it works only inside this call
        return self._fetcher.fetch(ids)

    @overload
    def sampler(
        self, *, hook: Callable[[Batch], None] | None = None, **options: Any
    ) -> Sampler[Batch]: ...
    @overload
    def sampler(self, *, hook: Callable[[Batch], T], **options: Any) -> Sampler[T]: ...
    def sampler(
        self,
        *,
        hook: Callable[[Batch], Any] | None = None,
        schedule: Schedule | None = None,
        device: object = "cpu",
        allocator: Allocator | None = None,
        **options: Any,
    ) -> Sampler[Any]:
        """Collective. `shardeal.options()` lists the options. Besides those:

        hook       runs on each batch ahead of delivery; what it returns, unless None, is delivered
        schedule   global batch sizes: a list, an iterator, or a function of the run's step
        device     "cpu", "auto", or a GPU such as "cuda:0" or "xpu"
        allocator  gives a writeable buffer of at least so many bytes, for batches to be built in
        """
        keywords.refuse_outside("training", options)
        callbacks = Callbacks(schedule, hook, device, allocator)
        sampler: Sampler[Any] = Sampler(self._group, callbacks, options, self._open_sampler)
        self._tell()
        return sampler

    def _open_sampler(self, options: _core.Options) -> tuple[_core.Handle, Key]:
        return self._family.open_sampler(self._handle, options)

    def plan(self, ranks: int, *, schedule: Schedule | None = None, **options: Any) -> Plan:
        """Collective. Who would get what, with these options on so many ranks. Loads no samples."""
        made = Callbacks(schedule).options(options)
        size = _core.dataset_total_rows(self._handle, "sample")
        plan = Plan(_core.plan_open(self._handle, made, ranks), self._group, made, ranks, size)
        self._tell()
        return plan

    def results(
        self, path: Path, *, levels: Mapping[str, str] | None = None, timeout: Timeout = None
    ) -> Results:
        """Collective. A file for what a model computes from this view's batches, in order of id.

        levels  the level of each result that has more than one row per sample: {"forces": "node"}

        With an ending of ASE, as for `save`, the file has the structures, each with its results.
        """
        with self._group.together():
            saving.refuse_input(os.fsdecode(path), self._family.inputs)
            format = _core.output_format(os.fsencode(path))
        if format == "hdf5":
            return Results(self._handle, self._group, path, levels or {}, timeout)
        reopen = functools.partial(open, comm=self._group.origin._comm, timeout=timeout)
        return Predictions(self, reopen, os.fsdecode(path), levels or {}, timeout)

    def _size_in_words(self) -> str:
        size, *_, emptied_by = _core.dataset_facts(self._handle)
        return f"{size} samples" + (
            f", as {emptied_by.decode(errors='replace')}" if emptied_by else ""
        )

    def __repr__(self) -> str:
        return f"Dataset({self._size_in_words()}; {', '.join(self.schema)})"

    def _repr_html_(self) -> str:
        """It reads no samples, so one rank alone may show it."""
        heads = ("field", "type", "shape", "role", "units", "flag", "categories")
        rows = (
            [
                field.name,
                field.dtype,
                f"[{', '.join(map(str, (field.level or 'sample', *field.shape)))}]",
                "" if field.role == "none" else field.role or "",
                field.units,
                field.presence or "",
                ", ".join([*field.categories[:8], *["…"] * (len(field.categories) > 8)]),
            ]
            for field in self.schema.values()
        )
        return as_html(self._size_in_words(), heads, rows)


def _flattened(values: Iterable[Any]) -> list[Any]:
    """Single values and lists of them, as Python's own types."""
    found: list[Any] = []
    for value in values:
        own = value.tolist() if hasattr(value, "tolist") else value
        found += own if isinstance(own, Iterable) and not isinstance(own, str | bytes) else [own]
    return found


def _exactly(numbers: list[Any]) -> Array:
    array = np.array(numbers)
    if array.dtype.kind == "f" and all(isinstance(n, int) and n >= 0 for n in numbers):
        array = np.array(numbers, np.uint64)  # on both sides of 2^63
    if not is_numeric(array) or array.ndim != 1:
        raise ArgumentError(f"where takes numbers and names of categories, not {numbers}")
    return array


def _flags_among(fields: Mapping[str, Array]) -> set[str]:
    alone = Schema(Field(n, values.dtype, None, values.shape[1:]) for n, values in fields.items())
    return {field.presence or "" for field in alone._declared().values()}


def _adopt(group: Group, opening: Callable[..., _core.Handle], *arguments: Any) -> Dataset:
    with group.lock:
        dataset = Dataset(opening(group.handle, *arguments), _Family(group))
        handles.close_abandoned(group)
    return dataset


def open(
    paths: Path | Iterable[Path],
    *more: Path,
    from_: str | None = None,
    comm: Comm = None,
    **options: Any,
) -> Dataset:
    """Collective. Opens files or folders as one data set, on an mpi4py communicator or on the whole
    job. Other formats than HDF5 are packed into the cache the first time.

    The options are `fields`, `sample_axis`, `roles`, `units`, `decode`, `unwritten`, `missing`,
    `shared_memory`, `copies`, `memory`, `spill` and `timeout`; and those that `shardeal pack` has
    for the format, such as `label` or `types`. `from_` names the format.
    """
    keeps_text = options.pop("_keeps_text", False)  # `category` is a guess of the package's own
    settings = formats.take_settings(options)
    keywords.refuse_outside("opening", options)
    first = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    names = tuple(os.fsencode(path) for path in (*first, *more))
    group = job.group(comm).within(options.get("timeout"))
    filters.offer_plugins()
    request = names, keywords.make(options), from_, formats.reader_command(), settings

    def opening(handle: int | None) -> _core.Handle:
        dataset, notes = _core.dataset_open(handle, *request, keeps_text)
        tell(notes)
        return dataset

    dataset = _adopt(group, opening)
    dataset._family.inputs = {os.path.realpath(os.fsdecode(name)) for name in names}
    return dataset


def from_arrays(
    arrays: Mapping[str, ArrayLike],
    *,
    levels: Mapping[str, str] | None = None,
    indexes: Mapping[str, str | Iterable[str]] | None = None,
    offsets: Mapping[str, ArrayLike] | None = None,
    counts: Mapping[str, ArrayLike] | None = None,
    comm: Comm = None,
    **options: Any,
) -> Dataset:
    """Collective. Copies each rank's own samples into a data set. Ids follow rank order.

    The arrays are laid out as in a file. A rank without samples may pass {}.

    levels   the level of each field that has more than one row per sample: {"x": "node"}
    indexes  the level that each index field points into: {"edge_index": "node"}
    offsets  by level, where each sample's rows start, and where the last one's end
    counts   by level, each sample's rows, in place of offsets
    """
    keywords.refuse_outside("making", options)
    group = job.group(comm).within(options.get("timeout"))
    with group.together():
        flat = Flat.of(arrays, offsets, counts)
        own = flat.schema(levels or {}, indexes or {}) if flat.arrays or flat.counts else None
    first = group.first(own)
    with group.together():
        schema = first if own is None else own
        if schema is None:
            raise ArgumentError("no rank has any arrays")
        built, samples = schema._build(), flat.pack(schema)
    return _adopt(group, _core.dataset_from_arrays, built, samples, keywords.make(options))
