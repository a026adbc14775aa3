"""Arrow's columns as blocks. All work is on whole arrays.

A struct's members are columns of their own. The outermost list is a sample's rows. A list inside
it, and any of fixed size, is an axis of a row. A null is a value that its sample lacks, or inside a
list NaN.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.arrays import Array
from .._base.errors import DataError
from .._columns.table import ASKED, NO_NUMBERS, TEXT, Block, Choice, Key, Table
from .times import nanoseconds

_DECIMALS = "these decimals are stored as the nearest float64"
_GAPS = "these lists have nulls in them, which are stored as NaN in a float field"

_types = pa.types
_PLAIN = {pa.from_numpy_dtype(code).id for code in "?bhiqBHIQefd"}


def is_plain(kind: Any) -> bool:
    return kind.id in _PLAIN


def _is_list(kind: Any) -> bool:
    return _types.is_nested(kind) and hasattr(kind, "value_type")


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _unwrapped(column: Any) -> Any:
    """Without what only renames or packs its values."""
    kind = column.type
    if is_plain(kind):
        return column
    if isinstance(kind, pa.BaseExtensionType):
        return _unwrapped(column.storage)
    if _types.is_map(kind):
        return column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if _types.is_run_end_encoded(kind):
        return _unwrapped(pc.run_end_decode(column))
    if _types.is_dictionary(kind) and not _is_text(kind.value_type):
        return _unwrapped(column.dictionary_decode())
    return column


def _lengths(lists: Any) -> Array:
    found = pc.list_value_length(lists)
    lengths: Array = (found.fill_null(0) if found.null_count else found).to_numpy()
    return lengths.astype(np.int64)


def add_column(table: Table, name: str, column: Any, choice: Choice) -> None:
    kind = column.type
    if is_plain(kind) and not column.null_count and name not in choice.categories:  # the usual
        key = choice.places.get(name) or Key(name)
        table.keep(Block(key, column.to_numpy(zero_copy_only=False)), choice)
        return
    column = _unwrapped(column)
    if _types.is_struct(column.type):
        for field, member in zip(column.type, column.flatten(), strict=True):
            add_column(table, f"{name}_{field.name}", member, choice)
        return
    samples = None
    if column.null_count:
        is_there = column.is_valid()
        samples = np.flatnonzero(is_there.to_numpy(zero_copy_only=False))
        column = column.filter(is_there)
    if _is_list(column.type) and not _types.is_fixed_size_list(column.type):
        rows = _Rows(table, choice, samples, _lengths(column))
        rows.add(name, column.flatten(), ())
    elif isinstance(kind, pa.FixedShapeTensorType):
        stored = np.arange(len(column) * column.type.list_size).reshape(len(column), *kind.shape)
        order = stored.transpose(
            0, *(1 + axis for axis in kind.permutation or range(len(kind.shape)))
        )
        values = column.flatten().take(order.ravel()) if kind.permutation else column.flatten()
        _Rows(table, choice, samples, None).add(name, values, order.shape[1:])
    else:
        _Rows(table, choice, samples, None).add(name, column, ())


@dataclass
class _Rows:
    """The rows of a column, whose nested values it takes apart."""

    _table: Table
    _choice: Choice
    _samples: Array | None
    _lengths: Array | None
    _is_flat: bool = False

    def add(self, name: str, values: Any, shape: tuple[int, ...]) -> None:
        """`values` has a row's `shape` of entries for each row."""
        values = _unwrapped(values)
        if _types.is_struct(values.type):
            for field, member in zip(values.type, values.flatten(), strict=True):
                self.add(f"{name}_{field.name}", member, shape)
        elif _is_list(values.type):
            self._add_lists(name, values, shape)
        elif not self._choice.wants(name):
            self._table.leave_out(ASKED, name)
        elif leaves := self._leaves(name, values):
            self._add_block(name, leaves[0], shape, leaves[1])

    def _add_lists(self, name: str, lists: Any, shape: tuple[int, ...]) -> None:
        lengths = _lengths(lists)
        width = int(lengths.max(initial=0))
        if (lengths == width).all() and (width or not len(lengths)):
            self.add(name, lists.flatten(), (*shape, width))
        else:
            self._add_uneven(name, lists, lengths, shape)

    def _add_uneven(self, name: str, lists: Any, lengths: Array, shape: tuple[int, ...]) -> None:
        """Lists that are no matrix come as one list of single values for each sample."""
        entries = int(np.prod(shape))
        rows = self._lengths
        rows = np.ones(len(lists) // entries, np.int64) if rows is None else rows
        before = np.r_[0, lengths.cumsum()][np.r_[0, (rows * entries).cumsum()]]
        replace(self, _lengths=np.diff(before), _is_flat=True).add(name, lists.flatten(), ())

    def _leaves(self, name: str, values: Any) -> tuple[Array, list[str] | None] | None:
        kind = values.type
        is_text = _is_text(kind) or _types.is_dictionary(kind)
        if _types.is_dictionary(kind) or self._choice.codes(name, is_text=is_text):
            coded = pc.dictionary_encode(values.cast(pa.large_string()))
            return coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist()
        if _types.is_temporal(kind) and kind.bit_width <= 64:
            code = "M8" if _types.is_timestamp(kind) or _types.is_date(kind) else "m8"
            unit = getattr(kind, "unit", "D" if kind.bit_width == 32 else "ms")
            counts = values.view(pa.int64() if kind.bit_width == 64 else pa.int32()).fill_null(0)
            exact = nanoseconds(counts.to_numpy().astype(f"{code}[{unit}]"), name, self._table)
            values = pa.array(exact, mask=values.is_null().to_numpy(zero_copy_only=False))
        elif _types.is_decimal(kind) and not kind.scale:
            values = self._cast(name, values, pa.int64())
        elif _types.is_decimal(kind):
            self._table.remark(_DECIMALS, name)
            values = values.cast(pa.string()).cast(pa.float64())
        elif _types.is_null(kind):
            self._table.add_empty(Key(name))
            return None
        elif not is_plain(kind):
            self._table.leave_out(TEXT if is_text else NO_NUMBERS, name)
            return None
        if values.null_count:
            self._table.remark(_GAPS, name)
            values = values if _types.is_floating(kind) else self._cast(name, values, pa.float64())
        return values.to_numpy(zero_copy_only=False), None

    def _cast(self, name: str, values: Any, kind: Any) -> Any:
        try:
            return values.cast(kind)
        except pa.ArrowInvalid as error:
            raise DataError(
                f"{self._table.where(0)} or after: '{name}': {error}; give it to --drop or "
                "--category"
            ) from None

    def _add_block(
        self, name: str, values: Array, shape: tuple[int, ...], labels: list[str] | None
    ) -> None:
        lengths = self._lengths
        samples = self._table.size if self._samples is None else len(self._samples)
        rows = values.reshape(samples if lengths is None else int(lengths.sum()), *shape)
        key = self._choice.places.get(name) or Key(name, "sample" if lengths is None else "list")
        if key.level and lengths is None and shape:
            lengths, rows = np.full(samples, shape[0]), rows.reshape(samples * shape[0], *shape[1:])
        self._table.blocks.append(Block(key, rows, lengths, self._samples, labels, self._is_flat))
