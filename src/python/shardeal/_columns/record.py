"""A single sample as arrays, and the levels that they lie on."""

from dataclasses import dataclass, field
from typing import Any, Self

from .._base.arrays import Array, is_numeric, plain
from .._base.errors import DataError
from .._base.flat import unmasked
from .._base.schema import Schema


@dataclass
class Layout:
    """By field: its level, and the levels that it indexes."""

    levels: dict[str, str | None]
    indexes: dict[str, tuple[str, ...]]
    bare_levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, schema: Schema) -> Self:
        levels = {name: entry.level for name, entry in schema.items()}
        return cls(levels, {name: entry.indexes for name, entry in schema.items()}, schema.levels)

    def updated(self, other: "Layout") -> "Layout":
        return Layout(self.levels | other.levels, self.indexes | other.indexes)

    def names_level(self, name: str) -> bool:
        indexed = any(name in levels for levels in self.indexes.values())
        return name not in self.levels and (indexed or name in self.bare_levels)


@dataclass
class Record:
    """A sample. A field on a level has its rows first. `counts` are rows that the sample states."""

    values: dict[str, Array] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    masked: set[str] = field(default_factory=set)
    single: set[str] = field(default_factory=set)  # float64 that is float32 unless it is cast
    widened: set[str] = field(default_factory=set)  # float32 that was bfloat16

    def add_if_numeric(self, name: str, value: Any) -> None:
        if hasattr(value, "detach") and str(value.dtype) == "torch.bfloat16":
            value = value.float()
            self.widened.add(name)
        value, was_masked = unmasked(name, value)
        if was_masked:
            self.masked.add(name)
        array = _numbers(value)
        if array is None:
            self.left_out.add(name)
        elif name in self.values:
            raise DataError(f"field '{name}' is there twice")
        else:
            self.values[name] = array


def _numbers(value: Any) -> Array | None:
    try:
        array = plain(value)
    except (TypeError, ValueError):
        return None
    return array if is_numeric(array) else None
