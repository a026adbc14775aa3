"""NumPy's arrays. An .npz, or .npy files side by side, hold arrays with a row per sample."""

import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from .._base.arrays import Array
from .._base.errors import ArgumentError, DataError
from .._columns.builder import widened
from .._columns.table import ASKED, Block, Key, Table
from . import frames
from .npy import Stored, members
from .request import Input, Opener, Request, listing, span
from .times import nanoseconds

# What sets of structures, such as MD17 and rMD17, call the fields of XYZ.
_ALIASES = {
    "pos": ("pos", "R", "positions", "coords", "coordinates", "coord"),
    "z": ("z", "Z", "nuclear_charges", "atomic_numbers", "numbers"),
    "energy": ("energy", "E", "energies"),
    "forces": ("forces", "F", "force"),
    "cell": ("cell", "cells", "unit_cell"),
}
_SHARED_SHAPES = {"cell": (3, 3), "pbc": (3,)}
_SPLIT = "train|training|valid|validation|val|dev|test"
# How the name of an .npy file tells its array from its piece. The folder tells pieces apart too.
_PIECES = (
    r"(?P<array>.*?)[-_.]?(?P<piece>[0-9][-_.0-9]*(?:of-[0-9]+)?)",
    rf"(?:(?P<array>.*)[-_.])?(?P<piece>{_SPLIT})",
    rf"(?P<piece>{_SPLIT})[-_.](?P<array>.*)",
    r"(?P<array>.*)(?P<piece>)",
)
_PICKLES = "these hold pickles, which are never loaded, and are left out"
_OTHER_LENGTH = "these have no row for each sample, and are left out unless --field names them"
_AS_PIECES = "; if the files are pieces of one array, give --field 'x=*'"
_RENAMED = "read as structures"
_PADDING = "slots that pad a frame, where this is 0, are left out"


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    loose = [path for path in paths if path.lower().endswith(".npy")]
    sets = {files[min(files)]: files for files in _side_by_side(loose, request)} if loose else {}
    if len(loose) > 1:
        pieces = f"{len(sets)} pieces, one after another, of " if len(sets) > 1 else ""
        for name in next(iter(sets.values())):
            request.notes.remark(f"the {len(loose)} .npy files are {pieces}the arrays", name)
    openers: list[Opener] = []
    for path in paths:
        if path in sets or path not in loose:
            openers.append(functools.partial(_open, path, sets.get(path), request))
    return openers


def _side_by_side(paths: Sequence[str], request: Request) -> list[dict[str, str]]:
    """Sets of files by array. x_0.npy and y_0.npy are one set, and so are a/x.npy and a/y.npy."""
    if "*" in request.choice.only:
        return [{"*": path} for path in paths]
    names = [os.path.basename(path)[:-4] for path in paths]
    for pattern in _PIECES[-1:] if set(names) <= set(request.choice.only) else _PIECES:
        sets: dict[object, dict[str, str]] = defaultdict(dict)
        for name, path in zip(names, paths, strict=True):
            if match := re.fullmatch(pattern, name):
                sets[os.path.dirname(path), match["piece"]][match["array"] or "x"] = path
        is_whole = sum(map(len, sets.values())) == len(paths)
        if is_whole and len(sets) > 1 and len({frozenset(files) for files in sets.values()}) == 1:
            return list(sets.values())
    if len(set(names)) < len(names):
        raise DataError(f"{paths[0]}: the .npy files don't form sets of the same names{_AS_PIECES}")
    return [dict(zip(names, paths, strict=True))]


def _open(path: str, files: Mapping[str, str] | None, request: Request) -> "_Arrays":
    arrays = {name: Stored(file) for name, file in files.items()} if files else dict(members(path))
    return _Arrays(path, arrays, request)


class _Use(NamedTuple):
    """How an array is read. "rows": it has one for each sample. "flat": offsets cut it into the
    samples' rows. "shared": every sample has all of it."""

    key: Key
    method: Literal["rows", "flat", "shared"] = "rows"


class _Arrays(Input):
    def __init__(self, path: str, arrays: dict[str, Stored], request: Request) -> None:
        self._path, self._arrays, self._request = path, arrays, request
        self._remarks = Table(0)
        offsets, counts = request.pairs("offsets"), request.pairs("counts")
        self._offsets = self._read_offsets(offsets, counts)
        cutting = {*offsets.values(), *counts.values()} - set(request.choice.only)
        usable = [name for name in arrays if name not in cutting and self._is_usable(name)]
        self._atomic = {} if request.choice.only or self._offsets else self._atomic_names(usable)
        self._samples = self._count(usable)
        self._uses = {name: use for name in usable if (use := self._use(name))}
        size = sum(arrays[name].bytes for name in self._uses)
        self._starts = request.cut(self._samples, size)
        self.parts = len(self._starts)

    def _is_usable(self, name: str) -> bool:
        if self._arrays[name].dtype.hasobject:
            self._remarks.leave_out(_PICKLES, name)
        elif not self._arrays[name].dtype.names and not self._request.choice.wants(name):
            self._remarks.leave_out(ASKED, name)
        else:
            return True
        return False

    def _read_offsets(self, offsets: dict[str, str], counts: dict[str, str]) -> dict[str, Array]:
        found = {}
        for level, name in (offsets | counts).items():
            if name not in self._arrays:
                known = listing(self._arrays)
                raise ArgumentError(f"{self._path} has no array '{name}'; it has {known}")
            array = self._arrays[name]
            if array.dtype.kind not in "iu" or len(array.shape) != 1:
                raise DataError(f"{array.name} is no list of integers")
            values = array.all().astype(np.int64)
            found[level] = np.r_[0, values.cumsum()] if level in counts else values
            if found[level][:1].tolist() != [0] or (np.diff(found[level]) < 0).any():
                raise DataError(f"{array.name}: offsets start with 0, and counts are not negative")
        return found

    def _atomic_names(self, usable: list[str]) -> dict[str, str]:
        """If there are positions [frames, atoms, 3] and their elements: the fields, by array."""
        fields = {
            f: name for f, names in _ALIASES.items() for name in names[::-1] if name in usable
        }
        if "pos" not in fields or "z" not in fields:
            return {}
        pos, z = self._arrays[fields["pos"]], self._arrays[fields["z"]]
        if pos.shape[2:] != (3,) or z.shape not in (pos.shape[:2], pos.shape[1:2]):
            return {}
        for field, name in fields.items():
            if field != name:
                self._remarks.remark(_RENAMED, f"{name} as {field}")
        return {name: field for field, name in fields.items()}

    def _count(self, usable: list[str]) -> int:
        """That of the offsets or the positions, or else the length that holds most of the bytes."""
        if self._offsets:
            return len(next(iter(self._offsets.values()))) - 1
        lengths: Counter[int] = Counter()
        for name in usable:
            array = self._arrays[name]
            if self._atomic.get(name) == "pos":
                return array.shape[0]
            has_rows = array.shape and (array.bytes or not array.shape[0])
            if has_rows and name not in self._request.unsampled:
                lengths[array.shape[0]] += array.bytes
        if not lengths:
            why = listing(f"{key.name} ({key.level})" for key in sorted(self._remarks.remarks))
            raise DataError(f"{self._path} has no array of samples{'; ' * bool(why)}{why}")
        return lengths.most_common(1)[0][0]

    def _use(self, name: str) -> _Use | None:
        array, choice = self._arrays[name], self._request.choice
        key, length = choice.places.get(name), array.shape[:1]
        cut = [level for level, offsets in self._offsets.items() if length == (offsets[-1],)]
        use = self._atomic_use(name) if self._atomic else None
        if key and name in self._request.unsampled:
            is_cut = key.level in self._offsets
            use = _Use(key, "flat" if is_cut else "shared")
            use = use if (key.level in cut if is_cut else length) else None
        elif not use and length == (self._samples,):
            use = _Use(key or Key(name)) if len(array.shape) > bool(key and key.level) else None
        elif not use and not key and cut:
            use = _Use(Key(name, "level", cut[0]), "flat")
        if not use and not key:
            self._refuse_cutting(name)
        is_loose = array.name.lower().endswith(".npy") and length and not self._atomic
        if not use and (name in choice.only or is_loose):
            raise DataError(
                f"{array.name} has the shape {array.shape}, unfit for {self._samples} samples"
                + _AS_PIECES * bool(is_loose)
            )
        if not use:
            self._remarks.leave_out(_OTHER_LENGTH, name)
        return use

    def _refuse_cutting(self, name: str) -> None:
        """Beside their counts or offsets, the rows of flat arrays are no samples."""
        array = self._arrays[name]
        if array.dtype.kind not in "iu" or len(array.shape) != 1 or array.shape[0] < 2:
            return
        values = array.all().astype(np.int64)
        are_counts = values.sum() == self._samples and values.min() >= 0
        are_offsets = (values[0], values[-1]) == (0, self._samples) and np.diff(values).min() >= 0
        if (are_counts or are_offsets) and not self._offsets:
            option = "offsets" if are_offsets else "counts"
            raise DataError(
                f"{array.name} could cut the {self._samples} rows of the other arrays into "
                f"samples; give --{option} node={name}, or --drop {name}"
            )

    def _atomic_use(self, name: str) -> _Use | None:
        field, shape = self._atomic.get(name, name), self._arrays[name].shape
        pos = next(self._arrays[n] for n, of in self._atomic.items() if of == "pos")
        is_tensor = field in _SHARED_SHAPES or re.search("stress|virial|dipole|polar", field)
        if field == "z" and len(shape) == 1:
            return _Use(Key(field, "level", "node"), "shared")
        if shape == _SHARED_SHAPES.get(field):
            return _Use(Key(field), "shared")
        if shape[:2] == pos.shape[:2] and not is_tensor:
            return _Use(Key(field, "level", "node"))
        return _Use(Key(field)) if shape[:1] == pos.shape[:1] else None

    def outline(self) -> Table | None:
        for name in self._uses:
            self._arrays[name].check()
        choice = self._request.choice
        if choice.categories or choice.labels or self._offsets or self._is_padded():
            return None
        return replace(self._table(0, 1), weight=self._samples)

    def _is_padded(self) -> bool:
        return any(f == "z" and len(self._arrays[n].shape) > 1 for n, f in self._atomic.items())

    def read(self, part: int) -> Iterator[Table]:
        yield self._table(*span(self._starts, part))

    def _table(self, first: int, end: int) -> Table:
        table = Table(end - first, self._path, first, remarks=set(self._remarks.remarks))
        blocks = [self._block(name, use, first, end) for name, use in self._uses.items()]
        for block in self._as_structures(table, blocks) if self._atomic else blocks:
            for member in _members(block):
                name, choice = member.key.name, self._request.choice
                if member.values.dtype.kind in "mM" and name in choice.categories:
                    member.values = member.values.astype(str)
                elif member.values.dtype.kind in "mM" and choice.wants(name):
                    member.values = nanoseconds(member.values, name, table)
                table.keep(member, self._request.choice)
        return table

    def _block(self, name: str, use: _Use, first: int, end: int) -> Block:
        array = self._arrays[name]
        if use.method == "flat":
            offsets = self._offsets[use.key.level][first : end + 1]
            return Block(use.key, array.rows(offsets[0], offsets[-1]), np.diff(offsets))
        if use.method == "shared":
            values = np.repeat(array.all()[np.newaxis], end - first, axis=0)
        else:
            values = array.rows(first, end)
        if not use.key.level:
            return Block(use.key, values)
        rows = values.reshape(len(values) * values.shape[1], *values.shape[2:])
        return Block(use.key, rows, np.full(end - first, values.shape[1]))

    def _as_structures(self, table: Table, blocks: list[Block]) -> Iterator[Block]:
        by_name = {block.key.name: block.values for block in blocks}
        is_real = by_name["z"].reshape(table.size, -1) != 0
        if not is_real.all():
            table.remark(_PADDING, "z")
        for name, values in frames.box(table.size, by_name).items():
            yield Block(Key(name), values)
        for block in blocks:
            name, values = block.key.name, block.values
            if block.key.level:
                yield frames.per_atom(
                    name, values.reshape(*is_real.shape, *values.shape[1:]), is_real
                )
            elif name not in _SHARED_SHAPES:
                yield Block(block.key, widened(values))


def _members(block: Block) -> Iterator[Block]:
    """A structured array has a field for each member."""
    values = block.values
    for name in values.dtype.names or ():
        key = block.key._replace(name=f"{block.key.name}_{name}")
        yield from _members(Block(key, values[name], block.lengths))
    if not values.dtype.names:
        yield block
