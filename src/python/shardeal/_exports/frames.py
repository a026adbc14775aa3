"""A view's samples as frames: under ASE's names, in its units, and without what they lack."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.arrays import Array
from .._base.errors import DataError
from .._base.schema import Field, Schema

_STRUCTURE = ("elements", "positions", "cell", "periodic", "fixed")
_LABELS = {"energy": "energy", "forces": "forces", "stress": "stress", "virial": "virial"}
_LABELS |= {"dipole": "dipole", "total_charge": "charge", "spin": "spin"}
_QUANTITIES = ("energy", "positions", "forces", "stress")  # a role for each kind of units
_WITH_UNITS = (*_QUANTITIES, "cell", "gradient", "virial", "dipole")


@dataclass
class Frame:
    """`free` has a bool for each atom or coordinate. Text is `str`, or an array of objects."""

    numbers: Array
    positions: Array
    cell: Array
    pbc: Array
    free: Array | None
    info: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)


class _Column(NamedTuple):
    field: Field
    scale: float
    units: str  # if ASE has no convention for them


def _role(field: Field) -> str:
    """Without "spare" or "not"."""
    return (field.role or "none").split()[-1]


def _in_ase_units(field: Field) -> _Column:
    if _role(field) in _WITH_UNITS:
        scale = field._scale(_role(field))
        if math.isnan(scale):
            raise DataError(
                f"ASE needs Å and eV, but field '{field.name}' is in '{field.units}', which is no "
                "known unit for it; declare it with the option units"
            )
        return _Column(field, scale, "")
    scales = [scale for role in _QUANTITIES if not math.isnan(scale := field._scale(role))]
    return _Column(field, scales[0], "") if len(scales) == 1 else _Column(field, 1, field.units)


def _is_usual(field: Field) -> bool:
    """Whether its name alone gives it its role."""
    alone = Schema([Field(field.name, field.dtype, field.level, field.shape)])
    return alone._declared()[field.name].role == field.role


class Frames:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._structure = {role: schema.field_for(role) for role in _STRUCTURE}
        if not (self._structure["elements"] and self._structure["positions"]):
            raise DataError(
                "this format holds atoms, and needs fields with the roles elements and positions; "
                f"the fields are: {', '.join(schema)}. Other data is saved as .h5"
            )
        self.level = schema[self._structure["positions"]].level or ""
        own = {*self._structure.values(), *(field.presence for field in schema.values())}
        rest = [field for field in schema.values() if field.name not in own]
        self.left_out = [field.name for field in rest if field.level not in (None, self.level)]
        self._entries = {
            self._key(field.name, field): _in_ase_units(field)
            for field in rest
            if field.name not in self.left_out
        }
        for role, name in _LABELS.items():
            with contextlib.suppress(DataError):  # labels in doubt just keep their names
                self._name_label(schema.field_for(role), name)
        self._columns = {r: _in_ase_units(schema[n]) for r, n in self._structure.items() if n}

    def _key(self, name: str, field: Field) -> tuple[str, bool]:
        """ASE's name, and whether it has a row for each atom."""
        if name == "source" and field.role == "none":
            return "source_number", False  # read again, it would pass for the user's own
        is_charges = field.level and name == "charge" and "charges" not in self._schema
        return "charges" if is_charges else name, bool(field.level)

    def _name_label(self, holder: str | None, name: str) -> None:
        """A label keeps its own name, and gets ASE's too unless the own one tells its role."""
        if holder is None or holder in self.left_out:
            return
        field = self._schema[holder]
        own, key = self._key(holder, field), self._key(name, field)
        is_gradient, column = _role(field) == "gradient", self._entries[own]
        moves = is_gradient or holder in ("E", "F", "energies", "charge_2")
        if (key in self._entries and key != own) or (not moves and _is_usual(field)):
            return
        if moves:
            del self._entries[own]
        self._entries[key] = column._replace(scale=-column.scale) if is_gradient else column

    def of(self, arrays: Sequence[Array]) -> Iterator[Frame]:
        """Takes each level's row counts, and then each field's values."""
        levels = self._schema.levels
        fields = dict(zip(self._schema, arrays[len(levels) :], strict=True))
        starts = [0, *np.cumsum(arrays[levels.index(self.level)]).tolist()]
        structure = {role: _values(c, fields, starts) for role, c in self._columns.items()}
        entries = {key: _values(column, fields, starts) for key, column in self._entries.items()}
        for place in range(len(starts) - 1):
            frame = self._frame({role: values[place] for role, values in structure.items()})
            for (name, per_atom), values in entries.items():
                if (value := values[place]) is not None:
                    (frame.arrays if per_atom else frame.info)[name] = value
                    if units := self._entries[name, per_atom].units:
                        frame.info.setdefault(f"{name}_units", units)
            yield frame

    def _frame(self, given: dict[str, Any]) -> Frame:
        for role in "elements", "positions":
            if given[role] is None:
                raise DataError(f"a sample lacks the field '{self._structure[role]}'")
        cell, pbc, free = given.get("cell"), given.get("periodic"), given.get("fixed")
        cell = np.zeros((3, 3)) if cell is None else np.reshape(cell, (3, 3)).astype(np.float64)
        pbc = np.resize(cell.any(axis=1) if pbc is None else np.not_equal(pbc, 0), 3)
        if free is not None:
            free = (free != 0) == ("not " in (self._columns["fixed"].field.role or ""))
            if free.ndim > 1 and (free == free[:, :1]).all():
                free = free[:, 0]
        numbers = given["elements"].reshape(-1).astype(np.int64)
        for number in numbers[(numbers < 0) | (numbers > 118)]:
            raise DataError(f"field '{self._structure['elements']}' has no element: {number}")
        positions = given["positions"].reshape(-1, 3).astype(np.float64)
        return Frame(numbers, positions, cell, pbc, None if free is None or free.all() else free)


def _values(column: _Column, fields: dict[str, Array], starts: list[int]) -> list[Any]:
    """For each sample, its value or None."""
    field, values = column.field, fields[column.field.name]
    is_there: Array = np.ones(values.shape, np.bool_)
    if field.categories and _role(field) not in _STRUCTURE:
        is_there = (values >= 0) & (values < len(field.categories))
        values = np.array(["", *field.categories], object)[
            np.where(is_there, values.astype(int) + 1, 0)
        ]
    elif values.dtype.kind == "f" or column.scale != 1:
        values = values.astype(np.float64) * column.scale
        is_there = ~np.isnan(values) | (_role(field) == "positions")
    if not field.level:
        if _role(field) in ("energy", "total_charge", "spin"):
            values, is_there = values.reshape(-1), is_there.reshape(-1)
        elif field.name in ("stress", "virial") or _role(field) in ("stress", "virial"):
            values, is_there = _as_tensors(field, values), _as_tensors(field, is_there)
    flags = fields[field.presence].reshape(-1) if field.presence else None
    found: list[Any] = []
    for place in range(len(starts) - 1):
        rows = slice(starts[place], starts[place + 1]) if field.level else place
        own: Any = values[rows]
        there = is_there[rows]
        if (flags is not None and not flags[place]) or (there.size and not there.any()):
            own = None
        elif there.ndim == 1 + bool(field.level) and there.size and _role(field) == "none":
            used = there.reshape(-1, there.shape[-1]).any(axis=0)  # the rest is a list's padding
            own = own[..., : np.flatnonzero(used)[-1] + 1]
        found.append(own.item() if isinstance(own, np.generic) else own)
    return found


def _as_tensors(field: Field, values: Array) -> Array:
    """ASE reads `stress` and `virial` only as matrices. REF_stress keeps its form."""
    size = math.prod(field.shape)
    if size not in (6, 9) or (field.name not in ("stress", "virial") and _is_usual(field)):
        return values
    flat = values.reshape(-1, size)
    return (flat[:, _core.VOIGT] if size == 6 else flat).reshape(-1, 3, 3)
