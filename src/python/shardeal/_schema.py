"""What samples and batches consist of."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from . import _core

ROLES = ("ids", "field", "ptr", "counts", "owner", "mask", "columns", "positions")  # shardeal_role
IDS, FIELD, PTR, COUNTS, OWNER, MASK, COLUMNS, POSITIONS = range(len(ROLES))


@dataclass(frozen=True, init=False)
class Field:
    """A named array. `shape` is that of one row. Without a level it has one row per sample.

    `indexes` names the level whose row numbers an index field holds, or a level per column.
    """

    name: str
    dtype: np.dtype[Any]
    level: str | None
    shape: tuple[int, ...]
    indexes: tuple[str, ...]

    def __init__(
        self,
        name: str,
        dtype: DTypeLike,
        level: str | None = None,
        shape: Iterable[int] = (),
        indexes: str | Iterable[str] = (),
    ) -> None:
        vars(self).update(
            name=name,
            dtype=np.dtype(dtype).newbyteorder("="),
            level=level,
            shape=tuple(shape),
            indexes=level_names(indexes),
        )


def listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def level_names(indexes: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, indexes.split(",") if isinstance(indexes, str) else indexes))


class Schema(Mapping[str, Field]):
    """Fields by name. `levels` adds levels that no field names."""

    def __init__(self, fields: Iterable[Field], levels: Iterable[str] = ()) -> None:
        self._listed = tuple(fields)
        self._fields = {field.name: field for field in self._listed}
        named = (level for f in self._listed for level in (f.level, *f.indexes) if level)
        self.levels: tuple[str, ...] = tuple(dict.fromkeys((*levels, *named)))

    def __getitem__(self, name: str) -> Field:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Schema({list(self._listed)}, levels={self.levels})"

    @classmethod
    def _read(cls, text: "_core.SchemaText") -> Self:
        levels, fields = text
        return cls((Field(*field) for field in fields), levels)

    def _build(self) -> "_core.Schema":
        schema = _core.schema()
        for level in self.levels:
            _core.schema_add_level(schema, level)
        for f in self._listed:
            shape, indexes = np.array(f.shape, np.int64), ",".join(f.indexes) or None
            _core.schema_add_field(schema, f.name, f.dtype.name, f.level, shape, indexes)
        return schema


@dataclass(frozen=True)
class ArraySpec:
    """An array of a batch. A length of None differs from batch to batch."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    row_axis: int  # 1 for [k, E] indices and padded levels, else 0


class Spec(Mapping[str, ArraySpec]):
    """The arrays of a sampler's batches, under the names that a Batch gives them."""

    def __init__(self, text: "_core.SpecText") -> None:
        arrays, schema, sources, capped_level = text
        self.source_names = tuple(sources)
        self.capped_level = capped_level  # that of the edges under max_neighbours, or None
        self.schema = Schema._read(schema)
        self._arrays = {
            (role, name): ArraySpec(
                np.dtype(dtype), tuple(None if n < 0 else n for n in shape), row_axis
            )
            for role, name, dtype, shape, row_axis in arrays
        }
        self._roles = [
            {name: array for (of, name), array in self._arrays.items() if of == role}
            for role in range(len(ROLES))
        ]
        self.ids = self._roles[IDS]["ids"]
        self.ptr, self.counts, self.owner, self.mask, self.columns = self._roles[PTR:POSITIONS]
        self.positions = self._roles[POSITIONS]
        self._adapters: dict[object, Any] = {}  # what adapters have worked out for this spec

    def __getitem__(self, field: str) -> ArraySpec:
        return self._roles[FIELD][field]

    def __iter__(self) -> Iterator[str]:
        return iter(self._roles[FIELD])

    def __len__(self) -> int:
        return len(self._roles[FIELD])

    def __repr__(self) -> str:
        return f"Spec({self._roles[FIELD]})"
