"""The caller's samples as tables: numbers, dicts of arrays, ASE's atoms, and PyTorch Geometric's
graphs."""

import functools
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import ArgumentError, DataError, note
from .._base.flat import MASKED
from .._base.schema import Schema, level_names
from .._launching.group import Group
from . import graphs
from .atoms import add_frame, is_frame
from .builder import Columns
from .record import Layout, Record
from .table import NO_NUMBERS, Block, Choice, Key, Table


def _read(sample: Any, layout: Layout) -> Record:
    if graphs.is_graph(sample):
        return graphs.read(sample, layout)
    if isinstance(sample, numbers.Real) or getattr(sample, "ndim", None) == 0:
        sample = {"value": sample}
    if not isinstance(sample, Mapping):
        raise TypeError(
            "a sample is a dict of arrays, a PyTorch Geometric graph, ASE atoms or a number, "
            f"not {type(sample).__name__}"
        )
    record = Record()
    for name, value in sample.items():
        if layout.names_level(name):
            record.counts[name] = operator.index(value)
        else:
            record.add_if_numeric(name, value)
    for name in record.left_out:
        raise DataError(f"field '{name}' is no array of numbers")
    return record


class Samples:
    """Turns one rank's samples into tables, a run at a time."""

    def __init__(
        self,
        levels: Mapping[str, str | None] | None = None,
        indexes: Mapping[str, str | Iterable[str]] | None = None,
        *,
        is_cast: Callable[[str], bool] = lambda name: False,
        has_cutoff: bool = False,
    ) -> None:
        levels, indexes = (
            dict(levels or {}),
            {k: level_names(v) for k, v in (indexes or {}).items()},
        )
        pairs = [("levels", name) for name in levels]
        pairs += [("indexes", f"{name}={','.join(of)}") for name, of in indexes.items()]
        self.settings = tuple(word.encode() for pair in pairs for word in pair)
        self._choice = Choice(
            places={n: Key(n, "level", of) if of else Key(n) for n, of in levels.items()}
        )
        structure = {"pos": "node", "cell": None, "pbc": None} if has_cutoff else {}
        self._layout = Layout(structure | levels, indexes)
        self._is_cast = is_cast
        self._count = 0
        self.are_frames = False

    def agree(self, group: Group, first: Sequence[Any]) -> None:
        """Collective. The lowest rank that has samples tells their kind and their levels."""
        with group.together():
            own = (is_frame(first[0]), self._find_layout(first)) if first else None
        agreed = group.first(own)
        if agreed is None:
            raise ArgumentError("no rank has a sample to tell the fields by")
        self.are_frames, self._layout = agreed

    def _find_layout(self, samples: Sequence[Any]) -> Layout:
        """A field stays on the level that it got."""
        is_graph = graphs.is_graph(samples[0])
        return graphs.find_layout(samples, self._layout) if is_graph else self._layout

    def _add(self, columns: Columns, sample: Any, key: Callable[[str], Key]) -> dict[str, int]:
        """Returns the rows that the sample states."""
        if is_frame(sample):
            add_frame(columns, sample)
            return {}
        record = _read(sample, self._layout)
        for name in record.widened:
            if not self._is_cast(name):
                raise DataError(
                    f"field '{name}' is bfloat16, which a file can't hold; float32 loses nothing "
                    "of it: convert it, or name it in `cast`"
                )
        for name in record.single:
            if not self._is_cast(name):
                record.values[name] = record.values[name].astype(np.float32)
        for name in record.left_out:
            columns.table.leave_out(NO_NUMBERS, name)
        for name in record.masked:
            columns.table.remark(MASKED, name)
        columns.add({key(name): values for name, values in record.values.items()})
        return record.counts

    def table(self, samples: Sequence[Any], *, may_differ: bool = False) -> Table:
        if may_differ:
            self._layout = self._find_layout(samples)

        @functools.cache
        def key(name: str) -> Key:
            level, indexes = self._layout.levels.get(name), self._layout.indexes.get(name, ())
            return Key(name, "level" if level else "sample", level or "", ",".join(indexes))

        are_frames = bool(samples) and is_frame(samples[0])
        columns = Columns(self._choice if are_frames else Choice(), widens=are_frames)
        stated: dict[str, dict[int, int]] = {}
        for place, sample in enumerate(samples):
            try:
                for level, rows in self._add(columns, sample, key).items():
                    stated.setdefault(level, {})[place] = rows
            except (DataError, ArgumentError) as error:
                raise type(error)(f"sample {self._count + place}: {error}") from None
        table = columns.finish()
        for level, counts in stated.items():
            places, lengths = np.array(list(counts.items())).T
            nothing = np.empty((max(lengths.sum(), 0), 0))
            table.blocks.append(Block(Key(level, "counts"), nothing, lengths, places))
        table.word, table.numbers = "sample", self._count
        self._count += len(samples)
        return table

    def infer(self, group: Group, first: Sequence[Any]) -> Schema:
        """Collective. The fields of the ranks' first samples."""
        self.agree(group, first)
        with group.together():
            table = b"".join(self.table(first).encoded())
        with group.lock:
            arguments = table, not self.are_frames, self.settings
            return Schema._read(_core.infer_schema(group.handle, group._options, *arguments))


class Fitting(Samples):
    """Turns samples into the fields of a schema. One that the caller gave may round them."""

    def __init__(self, schema: Schema, *, is_given: bool) -> None:
        super().__init__(is_cast=lambda name: is_given)
        self._layout, self._schema, self._may_round = Layout.of(schema), schema._build(), is_given
        self._told: set[Key] = set()

    def pack(self, samples: Sequence[Any]) -> "_core.Samples":
        table = self.table(samples)
        for name, _, text, _ in sorted(table.remarks - self._told):
            note(f"{text}: {name}")
        self._told |= table.remarks
        rows, fields = _core.fit_table(self._schema, b"".join(table.encoded()), self._may_round)
        return _core.samples(table.size, tuple(rows), tuple(fields))
