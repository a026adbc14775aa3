"""Which of a batch's fields an adapter takes for what. It is worked out once for each spec."""

import math
from types import EllipsisType
from typing import NamedTuple, TypeAlias

from ..._base.errors import ArgumentError, DataError
from ..._base.schema import Field, Schema

Label: TypeAlias = str | EllipsisType | None

# The powers of length and energy in a role's units.
_POWERS = {
    "positions": (1, 0),
    "cell": (1, 0),
    "energy": (0, 1),
    "forces": (-1, 1),
    "stress": (-3, 1),
    "virial": (0, 1),
}


class Labels(NamedTuple):
    """The fields that hold them: ... for the one with that role, and None for none."""

    energy: Label = ...
    forces: Label = ...
    stress: Label = ...
    virial: Label = ...


class Meaning:
    def __init__(self, schema: Schema, adapter: str, labels: Labels, *, is_lenient: bool) -> None:
        """`is_lenient` leaves a role empty where it is in doubt."""
        self.fields: dict[str, Field] = dict(schema)  # a dict answers much faster
        self._schema, self._adapter, self._is_lenient = schema, adapter, is_lenient
        self._found: dict[str, str | None] = {}
        for role, name in labels._asdict().items():
            if name is None or name in self.fields:
                self._found[role] = name
            elif name not in (..., role):
                raise ArgumentError(
                    f"{adapter}: there is no field '{name}' for the {role}; the fields are: "
                    f"{', '.join(schema)}"
                )
        for role in "cell", "periodic":  # else a crystal would pass for a molecule
            self.field_for(role, is_needed=True)
        for role, usual in (("elements", "z"), ("positions", "pos")):
            if not self.field_for(role, is_needed=True):
                raise DataError(
                    f"{adapter} needs a field with the role {role}, such as '{usual}' with a row "
                    f"per atom; the fields are: {', '.join(schema)}"
                )

    def field_for(self, role: str, *, is_needed: bool = False) -> str | None:
        if role not in self._found:
            try:
                self._found[role] = self._schema.field_for(role)
            except DataError as error:
                if is_needed or not self._is_lenient:
                    raise DataError(f"{self._adapter}: {error}") from None
                self._found[role] = None
        return self._found[role]

    def check_units(self, *, are_standard: bool) -> None:
        """A model takes any units that go together. ASE and fairchem take Å and eV."""
        roles = [*_POWERS, *(["dipole"] if self._is_lenient else [])]
        fields = {role: self.fields[name] for role in roles if (name := self.field_for(role))}
        scales = {role: field._scale(role) for role, field in fields.items()}
        length = scales["positions"]
        energy = next(
            (scales[r] / length**p for r, (p, e) in _POWERS.items() if e and r in scales), 1.0
        )
        for role, scale in scales.items():
            lengths, energies = _POWERS.get(role, (0, 0))
            expected = 1 if are_standard else length**lengths * energy**energies
            is_unknown = not are_standard and math.isnan(scale / expected)
            if not is_unknown and not math.isclose(scale, expected):
                wanted = "Å and eV" if are_standard else "units that go together"
                raise DataError(
                    f"{self._adapter} needs {wanted}, but field '{fields[role].name}' is in "
                    f"{fields[role].units or 'Å and eV'}; convert the data set with "
                    'in_units(length="angstrom", energy="eV")'
                )
