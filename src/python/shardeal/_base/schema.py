"""What samples and batches consist of."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .errors import DataError

ROLES = ("ids", "field", "ptr", "counts", "owner", "mask", "columns", "positions")  # shardeal_role
IDS, FIELD, PTR, COUNTS, OWNER, MASK, COLUMNS, POSITIONS = range(len(ROLES))
_FIELD_ROLES = {name: number for number, name in enumerate(_core.role_names(), 1)}


@dataclass(frozen=True, init=False)
class Field:
    """A named array. `shape` is that of one row. Without a level it has one row per sample.

    `indexes` names the level whose row numbers an index field holds, or a level per column.
    The rest says what it means, and doesn't count for equality:

    units       such as "eV"
    role        such as "energy". "" is none, and None the one that its name implies
    presence    its flag's name. "" is none, and None has_NAME, if there is such a field
    categories  the names of its codes. A batch's spec leaves them out
    """

    name: str
    dtype: np.dtype[Any]
    level: str | None
    shape: tuple[int, ...]
    indexes: tuple[str, ...]
    units: str = field(compare=False, repr=False)
    role: str | None = field(compare=False, repr=False)
    presence: str | None = field(compare=False, repr=False)
    categories: tuple[str, ...] = field(compare=False, repr=False)
    grid: str = field(compare=False, repr=False)

    def __init__(
        self,
        name: str,
        dtype: DTypeLike,
        level: str | None = None,
        shape: Iterable[int] = (),
        indexes: str | Iterable[str] = (),
        units: str = "",
        role: str | None = None,
        presence: str | None = None,
        categories: Iterable[str] = (),
        grid: str = "",
    ) -> None:
        vars(self).update(
            name=name,
            dtype=np.dtype(dtype).newbyteorder("="),
            level=level,
            shape=tuple(shape),
            indexes=level_names(indexes),
            units=units,
            role=role,
            presence=presence,
            categories=tuple(categories),
            grid=grid,
        )

    def _scale(self, role: str) -> float:
        """What turns its values into Å and eV, if it is taken for this role. NaN if not known."""
        return _core.scale(self.units, _FIELD_ROLES[role])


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
        self._original: _core.Schema | None = None  # which knows what a view has left out

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_original": None}

    def __getitem__(self, name: str) -> Field:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Schema({list(self._listed)}, levels={self.levels})"

    def field_for(self, role: str) -> str | None:
        """The field that fills a role, or None. For "forces" it may be a gradient. It is a
        DataError if that is in doubt."""
        return _core.schema_find_role(self._original or self._build(), _FIELD_ROLES[role])

    @property
    def roles(self) -> dict[str, str]:
        """By role, the field that fills it. One that is in doubt is left out."""
        settled, found = self._declared() if self._original is None else self, {}
        for role in _FIELD_ROLES:
            with contextlib.suppress(DataError):
                name = settled.field_for(role)
                if name and settled[name].role in (role, f"not {role}"):
                    found[role] = name
        return found

    @classmethod
    def _read(cls, text: "_core.SchemaText") -> Self:
        levels, fields, original = text
        schema = cls((Field(*field) for field in fields), levels)
        schema._original = original
        return schema

    def _declared(self) -> Self:
        """With all roles and flags spelled out."""
        return self._read(_core.schema_describe(self._build()))

    def _build(self) -> "_core.Schema":
        schema = _core.schema()
        for level in self.levels:
            _core.schema_add_level(schema, level)
        for f in self._listed:
            shape, indexes = np.array(f.shape, np.int64), ",".join(f.indexes) or None
            _core.schema_add_field(schema, f.name, f.dtype.name, f.level, shape, indexes)
        for f in self._listed:
            flag = f.presence if not f.presence or f.presence in self else ""
            names = tuple(name.encode() for name in f.categories)
            _core.schema_set_meaning(schema, f.name, f.units, f.role, flag, names, f.grid)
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
