"""Single samples of any kind, on their way to flat arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, neighbours
from ._errors import ArgumentError, DataError, note
from ._flat import Flat, check_declared, in_type
from ._schema import Field, Schema, level_names
from ._sources import Layout, Record, source_of

Cast: TypeAlias = DTypeLike | Mapping[str, DTypeLike] | None


class Records:
    """Reads one rank's samples, a chunk at a time. The first chunk tells the schema."""

    def __init__(
        self,
        levels: Mapping[str, str | None] | None = None,
        indexes: Mapping[str, str | Iterable[str]] | None = None,
        cast: Cast = None,
        cutoff: float | None = None,
        threads: int = 0,
    ) -> None:
        self._declared = Layout(
            dict(levels or {}), {k: level_names(v) for k, v in (indexes or {}).items()}
        )
        self._cast = cast
        self._cutoff = cutoff
        self._threads = threads
        self._is_inferred = False
        self._left_out: set[str] = set()
        self._read = 0

    def _record(self, sample: Any, layout: Layout, number: int) -> Record:
        try:
            record = source_of(sample).read(sample, layout)
            if self._cutoff is not None:
                self._add_edges(record, self._cutoff)
        except (DataError, ArgumentError) as error:
            raise type(error)(f"sample {number}: {error}") from None
        for name in sorted(record.left_out - self._left_out):
            self._left_out.add(name)
            note(f"'{name}' is left out: it is no array of numbers")
        return record

    def _add_edges(self, record: Record, cutoff: float) -> None:
        values = record.values
        if "pos" not in values or "edge_index" in values:
            raise DataError("a cutoff needs the field 'pos', and makes the field 'edge_index'")
        values["edge_index"], shifts = neighbours(
            values["pos"], cutoff, values.get("cell"), values.get("pbc"), threads=self._threads
        )
        if "cell" in values:
            values["edge_shift"] = shifts

    def _type(self, name: str, found: np.dtype[Any]) -> Any:
        """The type that the caller asked for."""
        if isinstance(self._cast, Mapping):
            return self._cast.get(name)
        if self._cast is not None and np.dtype(self._cast).kind != "f":
            raise ArgumentError("a bare cast must be a float type; name the fields in a dict")
        return self._cast if found.kind == "f" else None

    def infer(self, samples: Sequence[Any]) -> Schema | None:
        self._is_inferred = True
        if not samples:
            return None
        layout = source_of(samples[0]).layout(samples, self._declared)
        if self._cutoff is not None:
            node = layout.levels.setdefault("pos", "node") or "node"
            layout.levels.update(edge_index="edge", edge_shift="edge")
            layout.indexes["edge_index"] = (node,)
        records = [self._record(sample, layout, n) for n, sample in enumerate(samples)]
        named = self._cast if isinstance(self._cast, Mapping) else ()
        check_declared(records[0].values, self._declared.levels, self._declared.indexes, named)
        fields = []
        for name in records[0].values:
            # An empty list tells neither its type nor its shape.
            seen = [record.values[name] for record in records if name in record.values]
            telling = [values for values in seen if values.size] or seen
            found = np.result_type(*{values.dtype for values in telling})
            level, asked = layout.levels.get(name), self._type(name, found)
            shape = telling[0].shape[1:] if level else telling[0].shape
            dtype = found if asked is None else asked
            fields.append(Field(name, dtype, level, shape, layout.indexes.get(name, ())))
        return Schema(fields, records[0].counts)

    def pack(self, samples: Sequence[Any], schema: Schema) -> "_core.Samples":
        layout = Layout.of(schema)
        parts: dict[str, list[Array]] = {name: [] for name in schema}
        counts: dict[str, list[int]] = {level: [] for level in schema.levels}
        for number, sample in enumerate(samples, self._read):
            record = self._record(sample, layout, number)
            try:
                self._add(record, schema, parts, counts)
            except DataError as error:
                raise DataError(f"sample {number}: {error}") from None
        self._read += len(samples)
        if not samples:
            return Flat({}, {}).pack(schema)
        arrays = {name: np.concatenate(values) for name, values in parts.items()}
        return Flat(arrays, {k: np.array(v, np.int64) for k, v in counts.items()}).pack(schema)

    def _add(
        self,
        record: Record,
        schema: Schema,
        parts: dict[str, list[Array]],
        counts: dict[str, list[int]],
    ) -> None:
        for name in sorted(record.values.keys() ^ parts.keys()):
            problem = "is missing" if name in parts else "is not among those of the first sample"
            raise DataError(f"field '{name}' {problem}")
        rows = dict(record.counts)
        for name, field in schema.items():
            values = _as_rows(field, record.values[name])
            if field.level and rows.setdefault(field.level, len(values)) != len(values):
                raise DataError(
                    f"field '{name}' has {len(values)} rows, but the sample has "
                    f"{rows[field.level]} on level '{field.level}'"
                )
            may_round = not self._is_inferred or self._type(name, field.dtype) is not None
            parts[name].append(in_type(field, values, may_round=may_round))
        for level, listed in counts.items():
            if level not in rows:
                raise DataError(f"level '{level}' has no field: give its row count under that key")
            listed.append(rows[level])


def _as_rows(field: Field, values: Array) -> Array:
    rows = values if field.level else values[np.newaxis]
    if field.level and values.shape == (0,):
        return values.reshape(0, *field.shape)
    if rows.ndim == 0 or rows.shape[1:] != field.shape:
        expected = ("rows", *field.shape) if field.level else field.shape
        hint = "" if field.level else "; a field whose length varies needs an entry in `levels`"
        raise DataError(f"field '{field.name}' has the shape {values.shape}, not {expected}{hint}")
    return rows
