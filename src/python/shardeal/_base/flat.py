"""A run of samples as flat arrays, the way a file holds them. The library takes bare pointers, so
every length is checked here."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .arrays import Array, convert, integers, plain
from .errors import ArgumentError, DataError, note
from .schema import Field, Schema

MASKED = "what has masked values gets NaN for them"


def check_declared(names: Iterable[str], *declarations: Iterable[str]) -> None:
    fields = list(names)
    for declared in declarations:
        for name in declared:
            if name not in fields:
                raise ArgumentError(f"unknown field '{name}'; the fields are: {', '.join(fields)}")


def unmasked(name: str, values: Any) -> tuple[Any, bool]:
    """With NaN for what a masked array hides, and whether there was any. numpy would show it."""
    masked = sys.modules.get("numpy.ma")
    is_list = isinstance(values, list | tuple)
    kinds = set(map(type, values)) if masked and is_list else {type(values)}
    if not masked or not any(issubclass(kind, masked.MaskedArray) for kind in kinds):
        return values, False
    whole = masked.stack(values) if is_list else values
    if not masked.is_masked(whole):
        return whole.data, False
    if whole.dtype.kind != "f":
        raise DataError(
            f"field '{name}' has masked values, and {whole.dtype} has no NaN for them: give "
            "values.filled(N), or values.astype(float)"
        )
    return whole.filled(np.nan), True


def _in_type(field: Field, values: Array) -> Array:
    try:
        return values if values.dtype == field.dtype else convert(values, field.dtype)
    except (DataError, TypeError) as error:
        raise DataError(f"field '{field.name}': {error}") from None


class Flat(NamedTuple):
    arrays: dict[str, Array]
    counts: dict[str, Array]  # by level

    @classmethod
    def of(
        cls,
        arrays: Mapping[str, ArrayLike],
        offsets: Mapping[str, ArrayLike] | None,
        counts: Mapping[str, ArrayLike] | None,
    ) -> Self:
        rows = {k: integers(v, f"the counts of '{k}'") for k, v in (counts or {}).items()}
        for level, values in (offsets or {}).items():
            starts = integers(values, f"the offsets of '{level}'")
            if level in rows:
                raise ArgumentError(f"level '{level}' has both offsets and counts")
            if starts[:1].tolist() != [0]:
                raise DataError(f"the offsets of '{level}' must start with 0")
            rows[level] = np.diff(starts)
        fields = {}
        for name, given in arrays.items():
            values, was_masked = unmasked(name, given)
            if was_masked:
                note(f"{MASKED}: {name}")
            fields[name] = plain(values)
            if fields[name].ndim == 0:
                raise DataError(f"field '{name}' is a single value, not an array of rows")
        return cls(fields, rows)

    def schema(
        self, levels: Mapping[str, str], indexes: Mapping[str, str | Iterable[str]]
    ) -> Schema:
        check_declared(self.arrays, levels, indexes)
        fields = (
            Field(name, values.dtype, levels.get(name), values.shape[1:], indexes.get(name, ()))
            for name, values in self.arrays.items()
        )
        return Schema(fields, self.counts)

    def _size(self, schema: Schema) -> int:
        sizes = {f"level '{level}'": len(rows) for level, rows in self.counts.items()}
        sizes |= {f"field '{n}'": len(self.arrays[n]) for n, f in schema.items() if not f.level}
        if len(set(sizes.values())) > 1:
            listed = ", ".join(f"{size} in {what}" for what, size in sizes.items())
            raise DataError(f"the numbers of samples differ: {listed}")
        return next(iter(sizes.values()), 0)

    def pack(self, schema: Schema) -> "_core.Samples":
        """Values are rounded to the schema's types."""
        if not self.arrays and not self.counts:
            nothing = np.empty(0, np.int64)
            return _core.samples(0, (nothing,) * len(schema.levels), (nothing,) * len(schema))
        if set(self.arrays) != set(schema):
            raise DataError(f"the fields are {sorted(self.arrays)}, not {sorted(schema)}")
        if set(self.counts) != set(schema.levels):
            raise ArgumentError(
                f"the levels are {sorted(schema.levels)}, but offsets or counts are given for "
                f"{sorted(self.counts)}"
            )
        size = self._size(schema)
        fields = []
        for name, field in schema.items():
            shape = (int(self.counts[field.level].sum()) if field.level else size, *field.shape)
            if self.arrays[name].shape != shape:
                raise DataError(
                    f"field '{name}' has the shape {self.arrays[name].shape}, not {shape}"
                )
            fields.append(_in_type(field, self.arrays[name]))
        return _core.samples(size, tuple(self.counts[n] for n in schema.levels), tuple(fields))
