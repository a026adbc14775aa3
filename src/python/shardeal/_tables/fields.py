"""The fields that a survey's keys become. The rules and the notes are those of `pack` for XYZ."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._errors import ArgumentError, DataError
from .._schema import Field, Schema
from .survey import POSITIONS, Facts, Shape, Survey
from .table import DROPPED, FLAT, NO_NUMBERS, NO_VALUES, TEXT, Choice, Key

_FIRST = ("z", "pos", "cell", "pbc")
_LEFT = (TEXT, NO_NUMBERS)
_RESERVED = ("offsets", "shardeal_strings")
_LONGEST_NAME = 222  # bytes, which leaves room for has_ and a number
_MOST_GROWTH, _FREE_ELEMENTS = 500, 2**25  # of what is filled in

# A key of so many numbers needn't be per atom because all frames have so many atoms.
_COMMON_LENGTHS = (1, 2, 3, 6, 9)
_PER_ATOM_WORDS = re.compile("forces|charges|spins|magmoms|atom", re.IGNORECASE)
_TENSOR_WORDS = re.compile("stress|virial", re.IGNORECASE)

_PARTIAL = (
    "only some of the {samples} samples have these; has_NAME marks them, and the others hold NaN, "
    "or 0 in an integer or bool field, or -1 for a category"
)
_PADDED = "these differ in length between samples, and are padded with NaN"
_TENSORS = "these come in several forms, and are stored as 3 x 3; 6 numbers are xx yy zz yz xz xy"
_UNSURE = "these are as long as the samples' one number of atoms, and are stored per sample"
_CODED = "categories, stored as codes"
_RENAMED = "stored under another name"


@dataclass
class Slot:
    """Where a key's values go, and what is done to those of another shape than the field's."""

    field: Field
    method: Literal["reshape", "pad", "tensor", "repeat", "flatten"] = "reshape"
    has: str | None = None  # the field that marks the samples which have it
    codes: dict[str, int] | None = None


def listing(names: Iterable[str], most: int = 600) -> str:
    """As many as fit into about so many characters."""
    names = list(names)
    shown = int(np.searchsorted(np.cumsum([len(name) + 2 for name in names]), most)) + 1
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(name[:120] for name in names[:shown]) + more


def _order(key: Key) -> tuple[object, ...]:
    is_first = key.name in _FIRST and key.place != "key"
    return _FIRST.index(key.name) if is_first else len(_FIRST), key.place != "level", key


class Fields:
    def __init__(self, survey: Survey, choice: Choice) -> None:
        self._survey, self._choice = survey, choice
        self._told: dict[str, list[str]] = defaultdict(list)
        self._taken = {*_RESERVED, *choice.reserved, *(["y"] if choice.labels else [])}
        self.strings: dict[str, list[str]] = {}
        self.labels: list[Slot] = []  # the columns of `y`, if it has several
        self._facts = {k: survey.facts[k] for k in sorted(survey.facts, key=_order)}
        for key in [key for key, facts in self._facts.items() if not facts.samples]:
            survey.remarks.setdefault(NO_VALUES, set()).add(key.name)
            del self._facts[key]
        self._check_names()
        self._names = {key: self._name(key) for key in self._facts}
        self._list_levels = self._share_levels()
        self.slots = {key: self._slot(key, facts) for key, facts in self._facts.items()}
        self._mark_presence()
        self.schema = Schema(self._listed(), sorted(survey.levels))
        self._check_growth()

    def _check_names(self) -> None:
        choice, kept = self._choice, [key.name for key in self._facts]
        known = sorted({*kept}.union(*self._survey.remarks.values()))
        for name in (*choice.only, *choice.dropped, *choice.categories, *choice.labels):
            if name not in known:
                raise ArgumentError(f"unknown name '{name}'; the names are: {listing(known)}")
            if name not in kept and name not in choice.dropped:
                why = [what for what, names in self._survey.remarks.items() if name in names]
                raise DataError(f"'{name}' can't be stored; {min(why)}: {name}")
        if not kept:
            raise DataError(f"there are no numbers to store; {'; '.join(self.notes())}")

    def _unique(self, name: str) -> str:
        unsafe = r"[\0-\x1f\x7f,=]" if self._choice.keeps_names else r"[\0-\x1f\x7f,=/]|^\.?$"
        plain = re.sub(unsafe, "_", name).encode(errors="replace")[:_LONGEST_NAME]
        unique, number = plain.decode(errors="ignore"), 1
        while unique in self._taken:
            number += 1
            unique = f"{plain.decode(errors='ignore')}_{number}"
        if unique != name and self._choice.keeps_names:
            raise DataError(
                f"field '{name}' has a name that is taken or not allowed, or its level differs "
                "between samples: then name it in `levels`"
            )
        if unique != name:
            self._told[_RENAMED].append(f"{name[:50]} as {unique[:50]}")
        self._taken.add(unique)
        return unique

    def _name(self, key: Key) -> str:
        if [key.name] == list(self._choice.labels) and "columns/y" not in self.strings:
            self.strings["columns/y"] = [key.name]
            return "y"
        return self._unique(self._choice.only.get(key.name, key.name))

    def _share_levels(self) -> dict[Key, str]:
        """A list joins the first whose lengths it has. The level is named after that one."""
        lists = [k for k in self._facts if k.place == "list" and not self._is_geometry(k)]
        lists.sort(key=self._standing)
        levels: dict[Key, str] = {}
        firsts: list[Key] = []
        for key in lists:
            is_flat = key.name in self._survey.remarks.get(FLAT, ())
            is_whole = len(self._facts[key].row_shapes) < 2 and not is_flat
            matches = self._facts[key].matches if is_whole else None
            first = next((first for first in firsts if first.name in (matches or ())), None)
            if first is None:
                name = {"pos": "node", "sample": "sample_2"}.get(self._names[key], self._names[key])
                levels[key] = f"{name}_2" if name in levels.values() else name
                firsts += [key] * is_whole
            else:
                levels[key] = levels[first]
        return levels

    def _standing(self, key: Key) -> tuple[int, bool, int, Key]:
        """First come the lists that most samples have, and that most others match."""
        facts = self._facts[key]
        return -facts.samples, self._names[key] != "pos", -len(facts.matches or ()), key

    def _is_geometry(self, key: Key) -> bool:
        """Whether a list is a structure's cell, periodicity or tensor, and so has no rows."""
        name, sizes = self._names[key], set(map(math.prod, self._facts[key].shapes))
        if _TENSOR_WORDS.search(name):
            return sizes <= {6, 9} and "pos" in self._names.values()
        return sizes == {"cell": {9}, "pbc": {3}}.get(name)

    def _level(self, key: Key, facts: Facts) -> str | None:
        if key.place != "key":
            return key.level or self._list_levels.get(key)
        if "pos" not in (facts.matches or ()):
            return None
        (length, *row), *others = facts.shapes
        is_common = length in _COMMON_LENGTHS and (not row or length <= 3)
        if others or not is_common or _PER_ATOM_WORDS.search(key.name):
            return POSITIONS.level
        if math.prod(facts.shapes[0]) > 1:
            self._told[_UNSURE].append(key.name)
        return None

    def _slot(self, key: Key, facts: Facts) -> Slot:
        name, level = self._names[key], self._level(key, facts)
        types = facts.types or {"float64" if facts.labels is None else "int64"}
        shapes = (facts.row_shapes if level else facts.shapes) or [()]
        indexes = self._choice.indexes.get(name) or key.indexes or ()
        slot = Slot(Field(name, np.result_type(*sorted(types)), level, shapes[-1], indexes))
        if facts.labels is not None:
            labels = sorted(facts.labels, key=lambda text: text.encode(errors="replace"))
            listed = name if name != "y" else key.name.replace("/", "_")
            self.strings[f"categories/{listed}"] = labels
            self._told[_CODED].append(f"{name} ({len(labels)})")
            slot.codes = {text: code for code, text in enumerate(labels)}
            slot.field = replace(slot.field, dtype=np.dtype(np.int64))
        self._reconcile(slot, key, shapes)
        return slot

    def _reconcile(self, slot: Slot, key: Key, shapes: list[Shape]) -> None:
        """Gives values of several shapes one."""
        name, level, dtype = slot.field.name, slot.field.level, slot.field.dtype
        least, most = math.prod(shapes[0]), math.prod(shapes[-1])
        is_tensor = not level and {least, most} <= {6, 9} and _TENSOR_WORDS.search(name)
        is_mixed = len(shapes) > 1 and most == 9
        is_named = (name, most) in (("stress", 6), ("stress", 9), ("virial", 9), ("cell", 9))
        if name == "cell" and is_named and least == 9 and not level:
            shape: Shape = (3, 3)
        elif is_tensor and (is_mixed or (is_named and "pos" in self._names.values())):
            slot.method, shape = "tensor", (3, 3)
            dtype = dtype if dtype.kind == "f" else np.dtype(np.float64)
            self._told[_TENSORS] += [name] * is_mixed
        elif most == 1 == least and (key.place == "key" or name in ("energy", "free_energy")):
            shape = ()
        elif len(shapes) == 1:
            shape = shapes[0]
        elif name == "move_mask" and (least, most) == (1, 3):
            slot.method, shape = "repeat", (3,)
        elif key.place == "list" and level:
            slot.method, shape = "flatten", ()
            self._told[FLAT].append(name)
        else:
            shape = (most,)
            self._told[FLAT] += [name] * (max(map(len, shapes)) > 1)
            if least < most:
                slot.method, dtype = "pad", dtype if slot.codes else np.dtype(np.float64)
                self._told[_PADDED].append(f"{name} ({least} to {most})")
        slot.field = replace(slot.field, shape=shape, dtype=dtype)

    def _mark_presence(self) -> None:
        samples = self._survey.samples
        for key, slot in self.slots.items():
            name, count = slot.field.name, self._facts[key].samples
            if count == samples:  # a column of the input is no flag, but a caller's own may be
                slot.field = replace(slot.field, presence=None if self._choice.keeps_names else "")
                continue
            if not self._choice.fills:
                raise DataError(
                    f"field '{name}' is missing in {samples - count} of the {samples} samples; "
                    'missing="fill" fills it in'
                )
            folder, slash, base = name.rpartition("/")
            slot.has = self._unique(f"{folder}{slash}has_{base}")
            slot.field = replace(slot.field, presence=slot.has)
            self._told[_PARTIAL.format(samples=samples)].append(f"{name[:80]} ({count})")

    def _listed(self) -> list[Field]:
        if len(self._choice.labels) > 1:
            by_name = {key.name: slot for key, slot in self.slots.items()}
            self.labels = [by_name[name] for name in self._choice.labels]
            self.strings["columns/y"] = list(self._choice.labels)
        for slot in self.labels:
            if slot.field.level or slot.field.shape:
                raise DataError(
                    f"of several labels each is one number, but not '{slot.field.name}'"
                )
        fields = [slot.field for slot in self.slots.values() if slot not in self.labels]
        if self.labels:
            dtype = np.result_type(*(slot.field.dtype for slot in self.labels))
            fields.append(Field("y", dtype, None, (len(self.labels),), presence=""))
        for name in self._choice.indexes.keys() - {field.name for field in fields}:
            known = listing(field.name for field in fields)
            raise ArgumentError(f"unknown field '{name}'; the fields are: {known}")
        return fields + [Field(slot.has, np.bool_) for slot in self.slots.values() if slot.has]

    def _check_growth(self) -> None:
        rows: dict[str | None, int] = defaultdict(int, {None: self._survey.samples})
        for key, slot in self.slots.items():
            if slot.field.level:
                rows[slot.field.level] = max(rows[slot.field.level], self._facts[key].rows)
        sizes = {f.name: rows[f.level] * math.prod(f.shape) for f in self.schema.values()}
        given = sum(facts.elements for facts in self._facts.values())
        if sum(sizes.values()) > max(_FREE_ELEMENTS, _MOST_GROWTH * given):
            raise DataError(
                f"what is filled in would make the output over {_MOST_GROWTH} times the input; "
                f"the largest field is '{max(sizes, key=sizes.__getitem__)}'"
            )

    def notes(self) -> list[str]:
        kept = {key.name for key in self._facts}
        told = {}
        for what, names in sorted(self._survey.remarks.items()):
            if what == NO_VALUES:
                names = names.difference(kept, *(self._survey.remarks.get(w, ()) for w in _LEFT))
            told[what] = [n + " (in part)" * (what in _LEFT and n in kept) for n in sorted(names)]
        told.pop(DROPPED, None)
        for what, own in self._told.items():
            told[what] = sorted({*told.get(what, ()), *own}) if what == FLAT else own
        ordered = sorted(told.items())
        return [f"{what}: {listing(names)}" for what, names in ordered if names]
