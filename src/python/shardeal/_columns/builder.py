"""Single samples on their way into a table. What is done for each sample is kept to an append."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.arrays import Array, is_numeric
from .table import ASKED, NO_NUMBERS, TEXT, Block, Choice, Key, Table


class Columns:
    def __init__(self, choice: Choice, *, widens: bool = False) -> None:
        """`widens` gives numbers the types that they have in text: float64 and int64."""
        self.table = Table(0)
        self._choice = choice
        self._widens = widens
        self._columns: dict[Key, dict[int, Any]] = defaultdict(dict)  # values by sample

    def add(self, values: Mapping[Key, Any]) -> None:
        """The next sample. A value of None is one that it lacks."""
        columns, sample = self._columns, self.table.size
        for key, value in values.items():
            columns[key][sample] = value
        self.table.size += 1

    def amend(self, values: Mapping[Key, Any]) -> None:
        """Changes the last sample. None takes a key away from all."""
        for key, value in values.items():
            self._columns[key][self.table.size - 1] = value
            if value is None:
                del self._columns[key]

    def finish(self) -> Table:
        for key, column in self._columns.items():
            if self._choice.wants(key.name):
                self._add_column(self._choice.places.get(key.name, key), column)
            else:
                self.table.leave_out(ASKED, key.name)
        return self.table

    def _add_column(self, key: Key, column: dict[int, Any]) -> None:
        kinds = set(map(type, column.values()))
        if kinds == {str} and not self._choice.codes(key.name, is_text=True):
            self.table.leave_out(TEXT, key.name)
        elif kinds in ({float}, {bool}, {str}) or (kinds == {int} and _fit_int64(column)):
            self._add_block(key, list(column), np.array(list(column.values())), None)
        else:
            for arrays in self._alike(key, column):
                parts = list(arrays.values())
                if parts[0].ndim:
                    lengths = np.array(list(map(len, parts)), np.int64)
                    self._add_block(key, list(arrays), np.concatenate(parts), lengths)
                else:
                    self._add_block(key, list(arrays), np.array(parts), None)

    def _alike(self, key: Key, column: dict[int, Any]) -> list[dict[int, Array]]:
        """The values as arrays by sample, in groups that differ only in their lengths."""
        groups: dict[object, dict[int, Array]] = defaultdict(dict)
        for sample, value in column.items():
            try:
                array = np.asarray(value)
            except (TypeError, ValueError):
                self.table.leave_out(NO_NUMBERS, key.name)
                continue
            if value is None or (key.place == "key" and not array.size):
                continue
            groups[array.dtype, array.ndim, array.shape[1:]][sample] = array
        if not groups:
            self.table.add_empty(key)
        return list(groups.values())

    def _add_block(
        self, key: Key, samples: list[int], values: Array, lengths: Array | None
    ) -> None:
        if values.dtype == object and set(map(type, values.flat)) == {str}:
            values = values.astype(str)
        if self._widens:
            values = widened(values)
            if key.place == "level" and values.shape[1:] == (1,):
                values = values[:, 0]
        places = None if len(samples) == self.table.size else np.array(samples, np.int64)
        self.table.keep(Block(key, values, lengths, places), self._choice)


def _fit_int64(column: dict[int, int]) -> bool:
    return min(column.values()) >= -(2**63) and max(column.values()) < 2**63


def widened(values: Array) -> Array:
    if not is_numeric(values) or values.dtype in (np.bool_, np.uint64):
        return values
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
