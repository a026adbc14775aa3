"""JSON with pymatgen's structures, at any depth of lists and dicts, or an entry on each line. An
entry is a structure, or a dict that has one beside its labels."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, TypeAlias

import numpy as np
from ase.data import atomic_numbers

from .. import _core
from .._base.errors import DataError
from .frames import KBAR, Frames
from .request import Opener, Request, open_text

_PIECE = 2**20  # characters
_LONGEST = 2**28  # of one item of the outermost list or dict
_GAP = re.compile(r"[\s,:]*")
_NESTS = ("outputs", "output", "properties", "data")  # whose entries are the sample's own
_NAMES = {"force": "forces", "uncorrected_total_energy": "energy", "magmom": "magmoms"}
_IN_KBAR = ("uncorrected_total_energy", "matpes_id")  # MPtrj and MatPES, which keep VASP's stress
_RAW = "JSON tells neither the units nor the sign of these, so they have no role"
_BARE = "these lie beside no one structure, and are left out"
_APART = (
    "its labels lie apart from its structures, as in a table. Save a dict for each structure and "
    "its labels, as pandas' to_json(orient='records') does"
)

_Entry: TypeAlias = tuple[dict[str, Any], dict[str, Any]]  # a structure, and what lies beside it


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    return [functools.partial(_Entries, path, request) for path in paths]


class _Values:
    """A file's outermost lists and dicts, of which the long ones are read an item at a time."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self._text, self._place = file, "", 0
        self._decode = json.JSONDecoder().raw_decode

    def _read(self) -> bool:
        rest = self._text[self._place :]
        more = self._file.read(max(_PIECE, len(rest))) if len(rest) < _LONGEST else ""
        if more:
            self._text, self._place = rest + more, 0
        return bool(more)

    def _peek(self) -> str:
        while True:
            self._place = _GAP.match(self._text, self._place).end()  # type: ignore[union-attr]
            if self._place < len(self._text) or not self._read():
                return self._text[self._place : self._place + 1]

    def _value(self) -> Any:
        while self._peek():
            try:
                value, end = self._decode(self._text, self._place)
                if len(self._text) - end > 32 or not self._read():  # a number may go on
                    self._place = end
                    return value
            except json.JSONDecodeError:
                if not self._read():
                    raise
        raise EOFError("it ends too soon")

    def _items(self, closing: str) -> Iterator[tuple[Any, Any]]:
        self._place += 1
        for place in itertools.count():
            if self._peek() == closing:
                break
            yield self._value() if closing == "}" else place, self._value()
        self._place += 1

    def _short_value(self) -> Any:
        while True:
            try:
                value, self._place = self._decode(self._text, self._place)
                return value
            except json.JSONDecodeError:
                if len(self._text) - self._place >= _PIECE or not self._read():
                    return None

    def __iter__(self) -> Iterator[Any]:
        """A short dict comes whole, such as a line's. Otherwise come its items, or a list's."""
        while opening := self._peek():
            if opening not in "[{":
                raise ValueError(f"it has '{opening}' in place of a list or a dict")
            whole = self._short_value() if opening == "{" else None
            yield self._items("]" if opening == "[" else "}") if whole is None else whole


def _is_structure(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("sites"), list)


class _Entries(Frames):
    word = "entry"

    def frames(self, part: int) -> Iterator[Any]:
        with open_text(self.path) as file:
            for value in _Values(file):
                for structure, beside in self._entries(value):
                    yield *self._atoms(structure), self._labels(structure, beside)
                    self.number += 1

    def _entries(self, value: Any) -> Iterator[_Entry]:
        if _is_structure(value):
            yield value, {}
        elif isinstance(value, dict):
            names = [name for name, item in value.items() if _is_structure(item)]
            rest = {name: item for name, item in value.items() if name not in names}
            if len(names) > 1 and rest:
                raise DataError(
                    f"{self.path}, entry {self.number} has several structures, so its labels are "
                    f"in doubt: {names}"
                )
            yield from (
                ((value[name], rest) for name in names) if names else self._among(rest.items())
            )
        elif isinstance(value, list):
            yield from self._among(enumerate(value))
        elif isinstance(value, Iterator):
            yield from self._among(value)

    def _among(self, items: Iterable[tuple[Any, Any]]) -> Iterator[_Entry]:
        """A dict's items may hold entries, or the dict may turn out to be one itself."""
        first, bare = self.number, {}
        for key, item in items:
            before = self.number
            if isinstance(key, int) or not _is_structure(item):
                yield from self._entries(item)
            if self.number == before:
                bare[key] = item
        if _is_structure(bare) or any(map(_is_structure, bare.values())):
            yield from self._entries(bare)
        elif count := self.number - first:
            for key, item in bare.items():
                is_column = isinstance(item, list | dict) and len(item) == count > 1
                if isinstance(item, int | float) if isinstance(key, int) else is_column:
                    raise DataError(f"{self.path}: {_APART}")
                if not str(key).startswith("@"):
                    self.notes.remark(_BARE, "items of a list" if isinstance(key, int) else key)

    def _atoms(self, structure: dict[str, Any]) -> tuple[dict[str, Any], Any, Any]:
        sites, lattice = structure["sites"], structure.get("lattice")
        for species in (site["species"] for site in sites):
            if len(species) != 1 or species[0].get("occu", 1) < 0.99:
                raise DataError(
                    f"{self.path}, entry {self.number}: a site has the partial occupancy "
                    f"{species}, which no list of atoms can hold"
                )
        cell = np.array(lattice["matrix"] if lattice else np.zeros((3, 3)), float)
        axes = "xyz" if all("xyz" in site for site in sites) else "abc"
        points = np.array([site[axes] for site in sites], float).reshape(-1, 3)
        arrays = {
            "numbers": np.array([atomic_numbers[site["species"][0]["element"]] for site in sites]),
            "positions": points if axes == "xyz" else points @ cell,
        }
        for name in (sites[0].get("properties") or ()) if sites else ():
            arrays[_NAMES.get(name, name)] = [site["properties"].get(name) for site in sites]
        return arrays, cell, np.array(lattice.get("pbc", [True] * 3) if lattice else [False] * 3)

    def _labels(self, structure: dict[str, Any], beside: dict[str, Any]) -> dict[str, Any]:
        given = {"charge": structure.get("charge"), "spin": structure.get("spin_multiplicity")}
        given |= structure.get("properties") or {}
        for name, value in beside.items():
            given |= value if name in _NESTS and isinstance(value, dict) else {name: value}
        labels = {}
        for name, value in given.items():
            if isinstance(value, dict) and value.get("@module") == "numpy":
                value = value["data"]
            if value is not None and not name.startswith(("@", "composition")):
                is_free = name in _NAMES and _NAMES[name] not in given
                is_per_atom = name != "magmom" or isinstance(value, list)
                labels[_NAMES[name] if is_free and is_per_atom else name] = value
        if (stress := labels.pop("stress", None)) is not None:
            stress = np.array(stress, float)
            if any(mark in given for mark in _IN_KBAR):
                labels["stress"] = -KBAR * (stress[_core.VOIGT] if stress.size == 6 else stress)
            else:
                labels["raw_stress"] = stress
                self.notes.remark(_RAW, "raw_stress")
        return labels
