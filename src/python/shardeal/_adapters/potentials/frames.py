"""A batch as atoms in cells, with their labels, each in one form. It is numpy on the host."""

import functools
import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ... import _core
from ..._base.arrays import Array
from ..._base.errors import ArgumentError, DataError
from ..._base.schema import PTR, Field
from ..contents import Contents
from ..graphs import refuse_padded_levels
from .meaning import Labels, Meaning

Elements: TypeAlias = Iterable[int | str]


def atomic_numbers(elements: Elements) -> tuple[int, ...]:
    """Of numbers or symbols, of a model's tensor, or of MACE's table."""
    given: Any = getattr(elements, "zs", elements)
    return _numbers(tuple(given.tolist() if hasattr(given, "tolist") else given))


@functools.lru_cache(16)
def _numbers(elements: tuple[int | str, ...]) -> tuple[int, ...]:
    numbers = tuple(_number(element) for element in elements)
    for place, number in enumerate(numbers):
        if not 0 <= number < 256:
            raise ArgumentError(f"{number} is no atomic number")
        if number in numbers[:place]:
            raise ArgumentError(f"the element {elements[place]} is listed twice")
    if not numbers:
        raise ArgumentError("the list of elements is empty")
    return numbers


def _number(element: int | str) -> int:
    if not isinstance(element, str):
        return operator.index(element)
    from ase.data import atomic_numbers as by_symbol

    if element not in by_symbol:
        raise ArgumentError(f"'{element}' is not an element's symbol")
    return int(by_symbol[element])


@functools.lru_cache(16)
def _in_order(numbers: tuple[int, ...]) -> tuple[Array, Array]:
    places = np.argsort(numbers)
    return np.array(numbers)[places], places


# The places in a flat cell of the four numbers that make each of its nine cofactors.
_MINORS = np.array(
    [
        [3 * ((row + down) % 3) + (column + right) % 3 for row in range(3) for column in range(3)]
        for down, right in ((1, 1), (2, 2), (1, 2), (2, 1))
    ]
)


def cofactors(cells: Array) -> tuple[Array, Array]:
    """Those of each cell, and its determinant. For so few, LAPACK takes several times as long."""
    a, b, c, d = cells.reshape(-1, 9).T[_MINORS]
    found = (a * b - c * d).T.reshape(-1, 3, 3)
    products = found[:, 0] * cells[:, 0]
    return found, products[:, 0] + products[:, 1] + products[:, 2]


def volumes(cells: Array) -> Array:
    sizes: Array = np.abs(cofactors(cells)[1])
    return sizes


class Frames:
    """The samples of a batch, with its filler. Padding is left out: its samples have no atoms, by
    whose count the frameworks' losses divide."""

    def __init__(self, batch: Contents, adapter: str, labels: Labels) -> None:
        self.batch, self.labels, self._adapter = batch, labels, adapter
        self.may_have_changed = _core.batch_is_exposed(batch._capsule)
        known = batch.spec._adapters
        if (adapter, labels) not in known:
            refuse_padded_levels(batch.spec, adapter)
            meaning = Meaning(batch.spec.schema, adapter, labels, is_lenient=adapter == "to_ase")
            meaning.check_units(are_standard=adapter in ("to_ase", "to_fairchem"))
            known[adapter, labels] = meaning
        self.field_for = known[adapter, labels].field_for
        self.schema: Mapping[Any, Field] = known[adapter, labels].fields
        self.level = self.schema[self.field_for("positions")].level or ""
        self.ids = (ids := batch.ids)[ids >= 0]
        self.size, self.real = len(self.ids), len(self.ids) - batch.filler
        self.ptr = self.starts(self.level)
        self.counts = self.ptr[1:] - self.ptr[:-1]
        self.owner = np.arange(self.size).repeat(self.counts)
        self.z = self._needed("elements", ()).astype(np.int64, copy=False)
        self.pos = self._needed("positions", (3,))
        self.cell = self.by_role("cell", (3, 3), 0.0).astype(np.float64)
        self.pbc = self._periodic_axes()

    def _needed(self, role: str, shape: tuple[int, ...]) -> Array:
        name = self.field_for(role)
        self.refuse_gaps(name)
        return self.read(name, shape, per_atom=True)

    def lacks(self, name: str) -> Array | None:
        """For each sample, whether its flag says that it lacks the field. None without a flag."""
        flag = self.schema[name].presence
        return np.equal(self.read(flag, ()), 0) if flag else None

    def refuse_gaps(self, name: str) -> None:
        lacks = self.lacks(name)
        for place in () if lacks is None else np.flatnonzero(lacks):
            raise DataError(f"{self._adapter}: sample {self.ids[place]} lacks the field '{name}'")

    def _periodic_axes(self) -> Array:
        """As the search for edges takes them."""
        if (name := self.field_for("periodic")) is None:
            return np.asarray(self.cell.any(axis=2))
        axes = np.empty((self.size, 3), np.bool_)
        axes[:] = self.read(name, (math.prod(self.schema[name].shape),))
        if (lacks := self.lacks(name)) is not None:
            axes[lacks] = self.cell[lacks].any(axis=2)
        return axes

    def starts(self, level: str) -> Array:
        starts: Array = _core.batch_array(self.batch._capsule, PTR, level)[: self.size + 1]
        return starts

    def has(self, name: str | None, *, per_atom: bool = False) -> bool:
        return name in self.schema and self.schema[name].level == (self.level if per_atom else None)

    def read(self, name: str, shape: tuple[int, ...], *, per_atom: bool = False) -> Array:
        """The rows of a field in this shape. A symmetric tensor may be stored in Voigt's form."""
        field = self.schema[name]
        count = math.prod(field.shape)
        is_voigt = count == 6 and shape == (3, 3)
        if not self.has(name, per_atom=per_atom) or not (count == math.prod(shape) or is_voigt):
            raise DataError(
                f"{self._adapter} needs the shape {list(shape)} for each "
                f"{'atom' if per_atom else 'sample'} of the field '{name}', which has "
                f"{list(field.shape)} for each {field.level or 'sample'}"
            )
        values: Array = self._on_host(name)[: len(self.owner) if per_atom else self.size]
        if is_voigt:
            values = values.reshape(-1, 6)[:, _core.VOIGT]
        return values.reshape(len(values), *shape)

    def _on_host(self, name: str) -> Any:
        values = self.batch._field(name)
        return values if isinstance(values, np.ndarray) else values.detach().cpu().numpy()

    def filled(
        self, name: str | None, shape: tuple[int, ...], missing: float, *, per_atom: bool = False
    ) -> Array:
        """As `read`, with `missing` for NaN, for what its flag excludes, and for no such field."""
        if name is None or name not in self.schema:
            values = self.zeros(shape, per_atom=per_atom)
            return values + missing if missing else values
        values = self.read(name, shape, per_atom=per_atom)
        if (lacks := self.lacks(name)) is None and math.isnan(missing):
            return values
        is_missing = values != values
        if lacks is not None:
            is_missing[lacks[self.owner] if per_atom else lacks] = True
        return np.where(is_missing, missing, values) if np.count_nonzero(is_missing) else values

    def find(self, names: list[str], *, per_atom: bool = False) -> str | None:
        """The first of these that is there, for what has no role."""
        for name in names:
            if self.has(name, per_atom=per_atom):
                return name
        return None

    def zeros(self, shape: tuple[int, ...], *, per_atom: bool = False) -> Array:
        return np.zeros((len(self.owner) if per_atom else self.size, *shape))

    def first_of(
        self, names: list[str], shape: tuple[int, ...], missing: float, *, per_atom: bool = False
    ) -> Array:
        """As `filled`, for what goes by several names."""
        return self.filled(self.find(names, per_atom=per_atom), shape, missing, per_atom=per_atom)

    def by_role(
        self, role: str, shape: tuple[int, ...], missing: float, *, per_atom: bool = False
    ) -> Array:
        """As `filled`, for the field that fills a role."""
        return self.filled(self.field_for(role), shape, missing, per_atom=per_atom)

    def energy(self) -> Array:
        """A label is NaN where it is missing."""
        return self.by_role("energy", (), np.nan)

    def forces(self) -> Array:
        name, values = self.field_for("forces"), self.by_role("forces", (3,), np.nan, per_atom=True)
        return -values if name and "gradient" in (self.schema[name].role or "") else values

    def virial(self) -> Array:
        return self.by_role("virial", (3, 3), np.nan)

    def stress(self) -> Array:
        """A periodic sample that has only a virial gets -virial / volume."""
        stress = self.by_role("stress", (3, 3), np.nan)
        if self.field_for("virial") is None:
            return stress
        volume = volumes(self.cell)
        volume[(volume == 0) | ~self.pbc.any(axis=1)] = np.nan
        return np.where(np.isnan(stress), -self.virial() / volume[:, None, None], stress)

    def heads(self, name: str | None) -> Array:
        """Zeros for None, and for data that has only one source."""
        if name is None or (name == "source" and not self.has(name)):
            return np.zeros(self.size, np.int64)
        if name not in self.schema:
            raise ArgumentError(f"{self._adapter}: there is no field '{name}' to give the heads")
        return self.read(name, ()).astype(np.int64)

    def species(self, elements: tuple[int, ...]) -> Array:
        """Each atom's place in this list."""
        numbers, places = _in_order(elements)
        found = np.minimum(numbers.searchsorted(self.z), len(numbers) - 1)
        for atom in np.flatnonzero(numbers[found] != self.z):
            raise DataError(
                f"{self._adapter}: sample {self.ids[self.owner[atom]]} has the element "
                f"{self.z[atom]}, which is not among the elements {list(elements)}"
            )
        species: Array = places[found]
        return species

    def free_axes(self) -> Array:
        """[atoms, 1], or [atoms, 3] where the data holds single coordinates."""
        name = self.field_for("fixed")
        if name is None:
            return np.ones((len(self.owner), 1), np.bool_)
        field = self.schema[name]
        says_free = "not " in (field.role or "")
        values = self.filled(name, (math.prod(field.shape),), says_free, per_atom=True)
        return np.asarray((values != 0) == says_free)
