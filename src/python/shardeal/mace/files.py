"""A head's files as views, under MACE's names, with its isolated atoms, weights and split."""

from __future__ import annotations

import ast
import collections
import functools
import logging
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from mace.data import random_train_valid_split
from mace.tools import DefaultKeys
from mace.tools.scripts_utils import SubsetCollection

from .._base.arrays import Array
from .._base.errors import ArgumentError, DataError
from .._data.concat import concat
from .._data.dataset import Dataset, open
from .._data.statistics import DataStatistics

_GEOMETRY = {"elements": "z", "positions": "pos", "cell": "cell", "periodic": "pbc"}
_LABELS = {"energy": "energy", "forces": "forces", "stress": "stress", "virials": "virial"}  # roles
_FILTERS = {"combinations": "within", "exclusive": "exactly", "inclusive": "all"}
_TYPE = "config_type"


@dataclass
class Structures:
    """Stands where MACE has a list of configurations. It is its own only item, so what MACE does to
    each item of a list is done once."""

    view: Dataset
    head: str
    repeat: int = 1
    _found: DataStatistics | None = None

    @functools.cached_property
    def atomic_numbers(self) -> list[int]:
        return list(self.view.values("z"))

    def found(self, cutoff: float) -> DataStatistics:
        if self._found is None:
            self._found = self.view.statistics(cutoff)
        return self._found

    def __len__(self) -> int:
        return len(self.view) * self.repeat

    def __iter__(self) -> Iterator[Structures]:
        yield self

    def __mul__(self, times: int) -> Structures:
        return replace(self, repeat=self.repeat * times)

    def __add__(self, copies: Structures) -> Structures:
        return replace(self, repeat=self.repeat + copies.repeat)


def _open(path: str) -> Dataset:
    for file in sorted(Path(path).glob("*.h5"))[:1] or [Path(path)]:
        if h5py.is_hdf5(file):
            with h5py.File(file, locking=False) as stored:
                if "config_batch_0" in stored:
                    raise DataError(
                        f"'{path}' was written by mace_prepare_data. That step isn't needed here: "
                        "give the files that it was made from"
                    )
    return open(path, category=_TYPE, _keeps_text=True)


def _label_fields(data: Dataset, path: str, keys: Mapping[str, str], loss: str) -> dict[str, str]:
    """By MACE's name, the field of its key. Without MACE's usual keys, the labels go by role."""
    found = {name: key for name, key in keys.items() if key in data}
    has_keys = not found.keys().isdisjoint(("energy", "forces"))
    if has_keys and loss != "virials":  # or they would stand in for a missing stress
        found.pop("virials", None)
    wanted = "energy", "forces", "stress" if loss in ("huber", "universal") else loss
    for name, role in _LABELS.items():
        if name in found or str(keys[name]).lower() == "none" or (has_keys and name not in wanted):
            continue
        try:
            likely = data.schema.field_for(role)
        except DataError as doubt:
            if name in wanted:
                lack = f"'{path}' has no '{keys[name]}', and {str(doubt).partition(';')[0]}"
                raise DataError(f"{lack}; give --{name}_key") from None
            continue
        if likely and (has_keys or keys[name] != DefaultKeys[name.upper()].value):
            raise DataError(
                f"'{path}' has no '{keys[name]}', but it has '{likely}'; give --{name}_key="
                f"{likely}, or --{name}_key=none to train without"
            )
        found |= {name: likely} if likely else {}
    if found.keys().isdisjoint(("energy", "forces", "dipole")):
        raise DataError(
            f"'{path}' has no energy, forces or dipole; give their keys, such as --energy_key. Its "
            f"fields are: {', '.join(data.schema)}"
        )
    return found


def _types(view: Dataset) -> tuple[list[Any], Array]:
    """The types of configuration, and each sample's place among them."""
    if _TYPE not in view:
        return ["Default"], np.zeros(len(view), np.int64)
    codes = view.column(_TYPE)
    if not view.schema[_TYPE].categories:
        numbers, places = np.unique(codes, return_inverse=True)
        return numbers.tolist(), places
    names = list(dict.fromkeys([*view.categories(_TYPE), "Default"]))
    return names, np.where(codes < 0, names.index("Default"), codes)


def _weighted(view: Dataset, by_type: Mapping[Any, float]) -> Dataset:
    if all(weight == 1 for weight in by_type.values()):
        return view
    names, types = _types(view)
    weights = np.array([by_type.get(name, 1.0) for name in names], np.float64)[types]
    return view.assign(config_weight=weights * view._filled_column("config_weight", 1.0))


def _isolated_atoms(view: Dataset, path: str) -> tuple[Dataset, dict[int, float]]:
    """The other samples, and by element the energy of the last one that is alone."""
    if _TYPE not in view or "IsolatedAtom" not in view.schema[_TYPE].categories:
        return view, {}
    marked = view.where(_TYPE, "IsolatedAtom")
    atoms = marked[marked.column("z", reduce="count") == 1]
    energies = atoms._filled_column("energy", np.nan)
    for sample in atoms.ids[np.isnan(energies)]:
        raise DataError(f"frame {sample} of '{path}' is an IsolatedAtom without an energy")
    elements = atoms.column("z", reduce="max").astype(np.int64).tolist()
    return view[~np.isin(view.ids, atoms.ids)], dict(zip(elements, energies.tolist(), strict=True))


def _joined(parts: list[Dataset]) -> Dataset:
    return concat(parts) if len(parts) > 1 else parts[0]


class Reader:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._read: list[Structures] = []  # the train and valid sets of the heads so far

    def _view(self, path: str, specification: Any, by_type: Mapping[Any, float]) -> Dataset:
        """Only what MACE's own batches would have, so that no other field is held or mistaken."""
        keys = {**specification.info_keys, **specification.arrays_keys}
        del keys["head"]
        data = _open(path)
        fields = {name: data.schema.field_for(role) for role, name in _GEOMETRY.items()}
        loss = "universal" if self._arguments.multiheads_finetuning else self._arguments.loss
        fields |= _label_fields(data, path, keys, loss)
        others = [_TYPE, "config_weight", *(f"config_{name}_weight" for name in keys)]
        fields |= {name: name for name in others if name in data}
        view = data.select(**{name: field for name, field in fields.items() if field})
        return _weighted(view.in_units(), by_type)

    def _replayed(self, view: Dataset) -> Dataset:
        """What MACE's `fine_tuning_select` would choose from it."""
        given = self._arguments
        elements = sorted({z for structures in self._read for z in structures.atomic_numbers})
        elements = ast.literal_eval(given.atomic_numbers) if given.atomic_numbers else elements
        if not elements:
            raise ArgumentError("--filter_type_pt needs --atomic_numbers, or pt_head listed last")
        ids = view.with_elements(elements, how=_FILTERS[given.filter_type_pt]).ids
        random, lack = np.random.RandomState(given.seed), given.num_samples_pt - len(ids)
        if lack > 0 and given.allow_random_padding_pt:
            rest = view.ids[~np.isin(view.ids, ids)]
            ids = np.concatenate([ids, random.choice(rest, min(lack, len(rest)), replace=False)])
        elif lack < 0 and given.subselect_pt != "random":
            raise ArgumentError(
                "can't serve subselect_pt=fps on a file of your own; run mace_finetuning_select, "
                "and give its output without --filter_type_pt"
            )
        elif lack < 0:
            ids = random.choice(ids, given.num_samples_pt, replace=False)
        if not len(ids):
            raise DataError(f"no structure of --pt_train_file passes the filter for {elements}")
        return view.subset(ids).assign(config_weight=np.full(len(ids), given.weight_pt_head))

    def read(
        self, *, head_name: str, is_selected: bool = False, **asked: Any
    ) -> tuple[Any, dict[int, float] | None]:
        """As MACE's `get_dataset_from_xyz`: the train, valid and test sets, and any E0s."""

        def paths(kind: str) -> list[str]:
            given = asked[f"{kind}_path"] or []
            return [given] if isinstance(given, str) else given

        def view_of(path: str) -> Dataset:
            return self._view(path, asked["key_specification"], asked["config_type_weights"] or {})

        def whole(kind: str) -> Dataset:
            return _joined([view_of(path) for path in paths(kind)])

        parts, energies = [], collections.defaultdict(list)
        for path in paths("train"):
            others, found = _isolated_atoms(view := view_of(path), path)
            parts.append(view if asked["keep_isolated_atoms"] else others)
            for element, energy in found.items():
                energies[element].append(energy)
        train = _joined(parts)
        is_replay = head_name == "pt_head" and self._arguments.multiheads_finetuning
        if is_replay and not is_selected and self._arguments.filter_type_pt != "none":
            train = self._replayed(train)
        if asked["valid_path"]:
            valid = whole("valid")
        else:
            train, valid = _split(train, head_name, asked)
        tests = _by_type(whole("test")) if asked["test_path"] else {}
        sets = SubsetCollection(
            Structures(train, head_name),
            Structures(valid, head_name),
            [(f"{name}_{head_name}", Structures(view, head_name)) for name, view in tests.items()],
        )
        self._read += sets.train, sets.valid
        logging.info(f"shardeal serves {', '.join(train.schema)}")
        return sets, {z: sum(found) / len(found) for z, found in energies.items()} or None


def _split(view: Dataset, head: str, asked: Mapping[str, Any]) -> tuple[Dataset, Dataset]:
    fraction, where = asked["valid_fraction"], (asked["work_dir"], asked["prefix"])
    if len(view) < 2 or not 0 < fraction < 1:
        raise ArgumentError(
            f"can't hold out {fraction:g} of the {len(view)} structures of the head {head}; give "
            "a --valid_fraction between 0 and 1 of two or more, or a --valid_file"
        )
    train, valid = random_train_valid_split(range(len(view)), fraction, asked["seed"], *where)
    return view[np.sort(train)], view[valid]


def _by_type(view: Dataset) -> dict[Any, Dataset]:
    names, types = _types(view)
    return {names[code]: view[types == code] for code in np.unique(types)}
