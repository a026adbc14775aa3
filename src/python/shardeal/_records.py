"""Single samples of any kind, on their way to flat arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _core, _edges
from ._arrays import Array
from ._errors import ArgumentError, DataError, note
from ._flat import Flat, check_declared, in_type
from ._samples import Layout, Record
from ._schema import Field, Schema, level_names
from ._sources import source_of
from ._tables.atoms import is_atoms

Cast: TypeAlias = DTypeLike | Mapping[str, DTypeLike] | None


class Records:
    """Reads one rank's samples, a chunk at a time. The first chunk tells the schema."""

    advice = ""  # for a sample whose fields differ

    def __init__(
        self,
        levels: Mapping[str, str | None] | None = None,
        indexes: Mapping[str, str | Iterable[str]] | None = None,
        cast: Cast = None,
        cutoff: float | None = None,
        threads: int = 0,
        roles: str | None = None,
        units: str | None = None,
    ) -> None:
        self._declared = Layout(
            dict(levels or {}), {k: level_names(v) for k, v in (indexes or {}).items()}
        )
        self._cast, self._roles, self._units = cast, roles, units
        self._edges = None if cutoff is None else _edges.Edges(cutoff, threads)
        self._is_inferred = False
        self._told: set[str] = set()
        self._read = 0

    def _record(self, sample: Any, layout: Layout, number: int) -> Record:
        try:
            record = source_of(sample).read(sample, layout)
            if self._edges and "edge_index" in record.values:
                raise DataError("it has the field 'edge_index', which a cutoff makes")
            for name in record.widened if self._is_inferred else ():
                if not self._is_cast(name):
                    raise DataError(
                        f"field '{name}' is bfloat16, which a file can't hold; float32 loses "
                        "nothing of it: convert it, or name it in `cast`"
                    )
        except (DataError, ArgumentError) as error:
            raise type(error)(f"sample {number}: {error}") from None
        for name in sorted(record.left_out):
            self.tell(f"'{name}' is left out: it is no array of numbers")
        for text in record.notes:
            self.tell(text)
        return record

    def tell(self, text: str) -> None:
        """Once for each text."""
        if text not in self._told:
            self._told.add(text)
            note(text)

    def _is_cast(self, name: str) -> bool:
        return (self._cast.get(name) if isinstance(self._cast, Mapping) else self._cast) is not None

    def _layout(self, samples: Sequence[Any], declared: Layout) -> Layout:
        layout = source_of(samples[0]).layout(samples, declared)
        if self._edges:
            layout.levels.setdefault("pos", "node")
        return layout

    def read(self, samples: Sequence[Any]) -> tuple[list[Record], Layout]:
        """For samples that may differ in their fields. A field stays on the level that it got."""
        self._is_inferred = True
        layout = self._declared = self._layout(samples, self._declared)
        records = [self._record(s, layout, n) for n, s in enumerate(samples, self._read)]
        for record in records:
            for name in record.single:
                dtype = np.float64 if self._is_cast(name) else np.float32
                record.values[name] = record.values[name].astype(dtype)
        self._read += len(samples)
        return records, layout

    def infer(self, samples: Sequence[Any]) -> Schema | None:
        self._is_inferred = True
        if not samples:
            return None
        layout = self._layout(samples, self._declared)
        records = [self._record(sample, layout, n) for n, sample in enumerate(samples)]
        fields = {name: _field(name, records, layout) for name in records[0].values}
        if is_atoms(samples[0]):  # none of whose keys is a flag
            fields = {name: replace(field, presence="") for name, field in fields.items()}
        fields = dict(Schema(fields.values())._declared(self._roles, self._units))
        if self._edges:
            fields |= _edge_fields(self._edges, _geometry(fields, records[0]))
        check_declared(fields, self._declared.levels, self._declared.indexes)
        return Schema(fields.values(), records[0].counts)._declared(casts=cast_text(self._cast))

    def pack(self, samples: Sequence[Any], schema: Schema) -> "_core.Samples":
        if not samples:
            return Flat({}, {}).pack(schema)
        layout = Layout.of(schema)
        given = self._given(schema)
        parts: dict[str, list[Array]] = {name: [] for name in given}
        counts: dict[str, list[int]] = {level: [] for level in given.levels}
        records = [self._record(s, layout, n) for n, s in enumerate(samples, self._read)]
        for number, record in enumerate(records, self._read):
            try:
                self._add(record, given, parts, counts)
            except DataError as error:
                raise DataError(f"sample {number}: {error}") from None
        arrays = {name: np.concatenate(values) for name, values in parts.items()}
        flat = Flat(arrays, {k: np.array(v, np.int64) for k, v in counts.items()})
        if self._edges:
            self._add_edges(self._edges, records, schema, flat)
        self._read += len(samples)
        return flat.pack(schema)

    def _given(self, schema: Schema) -> Schema:
        """The part of the schema that the samples hold themselves."""
        if not self._edges:
            return schema
        made = [schema[name] for name in _edges.MADE if name in schema]
        if not made:
            raise DataError("a cutoff makes the field 'edge_index', which the schema lacks")
        levels = (level for level in schema.levels if level != made[0].level)
        return Schema((field for field in schema.values() if field not in made), levels)

    def _add_edges(
        self, edges: _edges.Edges, records: list[Record], schema: Schema, flat: Flat
    ) -> None:
        """They are found before any cast, so from the records."""
        geometry = _geometry(self._given(schema), records[0])
        edges.fields(geometry)  # which refuses samples without positions
        positions, *others = geometry
        rows = [record.values[positions].reshape(-1, 3) for record in records]
        read = {name: np.stack([record.values[name] for record in records]) for name in others}
        read[positions] = np.concatenate(rows)
        atoms = np.array(list(map(len, rows)), np.int64)
        counts, made = edges.find(geometry, read, atoms, self._read)
        level = schema["edge_index"].level or "edge"
        if not np.array_equal(flat.counts.setdefault(level, counts), counts):
            raise DataError(f"the fields on level '{level}' don't have a row for each edge")
        flat.arrays.update({name: values for name, values in made.items() if name in schema})

    def _add(
        self,
        record: Record,
        schema: Schema,
        parts: dict[str, list[Array]],
        counts: dict[str, list[int]],
    ) -> None:
        for name in sorted(record.values.keys() ^ parts.keys()):
            problem = "is missing" if name in parts else "is not among those of the first sample"
            raise DataError(f"field '{name}' {problem}{self.advice}")
        rows = dict(record.counts)
        for name, field in schema.items():
            values = _as_rows(field, record.values[name])
            if field.level and rows.setdefault(field.level, len(values)) != len(values):
                raise DataError(
                    f"field '{name}' has {len(values)} rows, but the sample has "
                    f"{rows[field.level]} on level '{field.level}'"
                )
            may_round = not self._is_inferred or name in record.single or self._is_cast(name)
            parts[name].append(in_type(field, values, may_round=may_round))
        for level, listed in counts.items():
            if level not in rows:
                raise DataError(f"level '{level}' has no field: give its row count under that key")
            listed.append(rows[level])


def cast_text(cast: Cast) -> str:
    """As the library's option."""
    types: Mapping[Any, Any] = cast if isinstance(cast, Mapping) else {None: cast}
    names = ((field, np.dtype(dtype).name) for field, dtype in types.items() if dtype is not None)
    return ",".join(name if field is None else f"{field}={name}" for field, name in names)


def _field(name: str, records: list[Record], layout: Layout) -> Field:
    # An empty list tells neither its type nor its shape.
    seen = [record for record in records if name in record.values]
    telling = [record for record in seen if record.values[name].size] or seen
    dtype = np.result_type(*{record.type_of(name) for record in telling})
    level = layout.levels.get(name)
    shape = telling[0].values[name].shape[1 if level else 0 :]
    return Field(name, dtype, level, shape, layout.indexes.get(name, ()))


def _geometry(fields: Mapping[str, Field], first: Record) -> Schema:
    """A graph's `cell` may lie on a level of its own, and is one sample's all the same."""
    own = (field for name, field in fields.items() if name in ("cell", "pbc") and field.level)
    whole = {f.name: Field(f.name, f.dtype, None, first.values[f.name].shape) for f in own}
    return _edges.geometry_of({**fields, **whole}.values())


def _edge_fields(edges: _edges.Edges, geometry: Schema) -> dict[str, Field]:
    """Without a cell every shift is 0, and none is stored."""
    made, remark = edges.fields(geometry)
    if remark:
        note(remark)
    return {field.name: field for field in made[: 2 if geometry.field_for("cell") else 1]}


def _as_rows(field: Field, values: Array) -> Array:
    rows = values if field.level else values[np.newaxis]
    if field.level and values.shape == (0,):
        return values.reshape(0, *field.shape)
    if rows.ndim == 0 or rows.shape[1:] != field.shape:
        expected = ("rows", *field.shape) if field.level else field.shape
        hint = "" if field.level else "; a field whose length varies needs an entry in `levels`"
        raise DataError(f"field '{field.name}' has the shape {values.shape}, not {expected}{hint}")
    return rows
