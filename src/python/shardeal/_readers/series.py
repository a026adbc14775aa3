"""Zarr and netCDF, through xarray. A sample is one time, with every variable that has that axis.

A variable's files follow each other in time, and all variables must come to the same times.
"""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray
from xarray.backends.zarr import ZarrArrayWrapper
from xarray.core.indexing import LazilyIndexedArray

from .._base.arrays import Array
from .._base.errors import DataError
from .._columns.table import ASKED, Block, Key, Table
from .request import Input, Opener, Request, blaming, head, need, span
from .times import nanoseconds

_MOST_BYTES = 2**27  # of a part, unless one sample has more
_TIMELESS = "these don't run along the samples' axis, and are left out"
_GROUPS = "these groups are left out; give one to read it"
_BACKWARDS = "times repeat or go back where these files begin"


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    return [functools.partial(_Series, paths, request)] if paths else []


def _open_zarr(path: str, root: Any) -> xarray.Dataset:
    """Where no axis has a name, the samples are the rows that hold most of the bytes."""
    try:
        if not hasattr(root, "shape"):
            return xarray.open_dataset(path, engine="zarr", decode_cf=False, cache=False)
    except KeyError as error:
        if "dimension" not in str(error):
            raise
    variables = {}
    for name, array in [("x", root)] if hasattr(root, "shape") else sorted(root.arrays()):
        axes = [f"{name} {n}" if n else f"{size} rows" for n, size in enumerate(array.shape)]
        lazy = LazilyIndexedArray(ZarrArrayWrapper(array))
        variables[name] = xarray.Variable(axes, lazy, dict(array.attrs))
        variables[name].encoding["preferred_chunks"] = {"sample": (*array.chunks, 1)[0]}
    data = xarray.Dataset(variables)
    return data.rename_dims({_main_axis(data): "sample"})


def _main_axis(data: xarray.Dataset) -> str:
    """Without a time: an unlimited one, or else the first axis of most of the bytes."""
    sizes = Counter[str]()
    for variable in data.variables.values():
        sizes[variable.dims[0] if variable.dims else ""] += variable.nbytes
    return str(min(data.encoding.get("unlimited_dims") or [sizes.most_common(1)[0][0]]))


class _File:
    def __init__(self, path: str, *, decodes: bool) -> None:
        self.path, is_zarr = path, os.path.isdir(path)
        library = need("zarr" if is_zarr else "netCDF4")
        with blaming(lambda: path):
            self.groups: list[str] = []
            if is_zarr:
                self._raw = _open_zarr(path, root := library.open(path, mode="r"))
                self.groups += () if hasattr(root, "shape") else root.group_keys()
            else:
                self._raw = xarray.open_dataset(
                    path, engine="netcdf4", decode_cf=False, cache=False
                )
                # The library reads zeros beyond the end of the older formats.
                if head(path).startswith(b"CDF") and os.path.getsize(path) < self._raw.nbytes:
                    raise DataError(f"{path} is cut off: its arrays have {self._raw.nbytes} bytes")
            for variable in () if is_zarr else self._raw.variables.values():
                # What was never written holds netCDF's own fill value.
                if variable.dtype.kind == "f" or "scale_factor" in variable.attrs:
                    fill = variable.dtype.type(library.default_fillvals[variable.dtype.str[1:]])
                    if not {"_FillValue", "missing_value"} & set(variable.attrs):
                        variable.attrs["_FillValue"] = fill
            options = {"decode_times": False, "decode_timedelta": False, "mask_and_scale": decodes}
            self.data = xarray.decode_cf(self._raw, **options)
        if not self.data.sizes:
            raise DataError(f"{path} has no arrays at its top; give the group that has them")
        self.clock_axis = next(filter(self._tells_time, self.data.sizes), None)
        self.axis = str(self.clock_axis or _main_axis(self.data))
        self.size: int = self.data.sizes[self.axis]
        self.time = self.data.variables.get(self.axis)
        attributes = {} if self.time is None else self.time.attrs
        self.bounds = attributes.get("bounds")
        self.clock = attributes.get("units", ""), attributes.get("calendar", "standard")

    def _tells_time(self, axis: str) -> bool:
        return " since " in str(self.data[axis].attrs.get("units")) or axis.lower() == "time"

    def read(self, name: str, first: int, end: int, clock: tuple[str, str]) -> Array:
        with blaming(lambda: f"{self.path}, '{name}', step {first} or after"):
            rows = self.data.variables[name].isel({self.axis: slice(first, end)})
            values: Array = np.moveaxis(rows.values, rows.dims.index(self.axis), 0)
            is_rounded = self._raw[name].dtype.kind in "iu" and values.dtype == np.float64
            if is_rounded and (np.abs(values) >= 2**53).any():
                raise DataError(
                    f"{self.path}: '{name}' has a fill value, and more digits than float64 holds; "
                    "--decode=off keeps them"
                )
            if name not in (self.axis, self.bounds) or clock == self.clock:
                return values
        if " since " not in clock[0] or " since " not in self.clock[0] or not _agree(self, clock):
            raise DataError(f"{self.path} counts time in {self.clock}, and the first in {clock}")
        cftime = need("cftime")
        return np.asarray(cftime.date2num(cftime.num2date(values, *self.clock), *clock), float)


def _agree(file: _File, clock: tuple[str, str]) -> bool:
    """Whether two names are those of one calendar."""
    same = {"gregorian": "standard", "proleptic_gregorian": "standard", "365_day": "noleap"}
    return len({same.get(calendar, calendar) for _, calendar in (file.clock, clock)}) == 1


class _Series(Input):
    def __init__(self, paths: Sequence[str], request: Request) -> None:
        decodes = request.options["decode"][-1:] != ["off"]
        files = [_File(path, decodes=decodes) for path in paths]
        self._choice, self._notes = request.choice, Table(0)
        files = self._timed(files)
        self._first = files[0]
        self._is_converted = len({file.clock for file in files}) > 1
        self._files: dict[str, list[_File]] = defaultdict(list)  # by variable
        for file in files:
            self._add(file)
        if (
            request.options["refusal"]
            and len(files) == len(paths)
            and not self._needs_joining(files)
        ):
            raise DataError(request.options["refusal"][0])
        self._check_grids(files)
        self._settle_times()
        self._samples = sum(file.size for file in next(iter(self._files.values()), ()))
        self._starts = self._cut(request) if self._samples else range(0)
        self.parts = len(self._starts)

    def _timed(self, files: list[_File]) -> list[_File]:
        """Beside a series, a file without times, such as one of the terrain, holds no samples."""
        has_series = any(file.clock_axis for file in files)
        for file in files:
            for group in file.groups:
                self._notes.remark(_GROUPS, os.path.join(file.path, group))
            if file.clock_axis:
                continue
            if len(files) > 1 and "time" in file.data.variables and not file.data["time"].ndim:
                raise DataError(
                    f"{file.path} has one time, and no axis for it; join the files with "
                    "xarray.open_mfdataset(paths, combine='nested', concat_dim='time')"
                )
            if has_series:
                self._notes.remark(_TIMELESS, file.path)
        return [file for file in files if file.clock_axis or not has_series]

    def _cut(self, request: Request) -> range:
        """A stored chunk is inflated whole, so a part has whole ones of the largest variable."""
        rows = [
            (own[0].data[name].nbytes // max(own[0].size, 1), own[0].data[name].encoding)
            for name, own in self._files.items()
        ]
        size, (_, encoding) = max(sum(row for row, _ in rows), 1), max(rows, key=lambda row: row[0])
        stored = encoding.get("preferred_chunks", {}).get(self._first.axis, 1)
        chunks = max(request.chunk_bytes // size // stored, 1)
        return range(0, self._samples, min(chunks * stored, max(_MOST_BYTES // size, 1)))

    def _add(self, file: _File) -> None:
        if file.axis != self._first.axis:
            raise DataError(
                f"{file.path} runs along '{file.axis}', and the first along '{self._first.axis}'"
            )
        for name, variable in file.data.variables.items():
            if not self._choice.wants(name):
                self._notes.leave_out(ASKED, name)
            elif file.axis not in variable.dims:
                self._notes.leave_out(_TIMELESS, name)
            else:
                self._files[name].append(file)
                if (units := variable.attrs.get("units")) and name not in (file.axis, file.bounds):
                    self._notes.set_units(name, str(units))
        if self._first.clock[0]:
            self._notes.set_units(file.axis, self._first.clock[0])

    def _needs_joining(self, files: list[_File]) -> bool:
        """Otherwise the files have been refused for a fault of their own."""
        if not self._first.clock_axis:
            return False
        return self._is_converted or any(
            len(own) < len(files) or own[0].data.variables[name].dims[0] != self._first.axis
            for name, own in self._files.items()
        )

    def _check_grids(self, files: list[_File]) -> None:
        first: dict[str, _File] = {}
        for file in files:
            for axis in set(file.data.sizes) - {file.axis}:
                other = first.setdefault(axis, file)
                if not np.array_equal(file.data[axis], other.data[axis]):
                    raise DataError(f"{file.path} and {other.path} have different grids: '{axis}'")

    def _times(self, files: list[_File]) -> Array:
        clock = self._first.clock
        return np.concatenate(
            [
                np.arange(file.size)
                if file.time is None
                else file.read(file.axis, 0, file.size, clock)
                for file in files
            ]
        )

    def _settle_times(self) -> None:
        """What several variables' files all have, such as the time, is taken from those of one."""
        if not self._files:
            return
        name, fewest = min(self._files.items(), key=lambda item: len(item[1]))
        times = self._times(fewest)
        starts = np.cumsum([file.size for file in fewest])
        for file, start in zip(fewest[1:], starts, strict=False):
            if file.clock[0] and file.size and start and times[start] <= times[start - 1]:
                self._notes.remark(_BACKWARDS, file.path)
        groups = {tuple(own): own for own in self._files.values()}.values()
        fitting = [own for own in groups if np.array_equal(self._times(own), times)]
        for other, own in self._files.items():
            is_shared = all(other in (file.bounds, *file.data.coords) for file in own)
            usable = [
                files for files in fitting if files == own or (is_shared and {*files} <= {*own})
            ]
            if not usable:
                raise DataError(
                    f"'{other}' in {own[0].path} and '{name}' in {fewest[0].path} have different "
                    "times; name files of the same times, or --drop one of them"
                )
            self._files[other] = usable[0]

    def outline(self) -> Table | None:
        kinds = [{f.data[name].dtype for f in own} for name, own in self._files.items()]
        if self._choice.categories or self._choice.labels or any(len(own) > 1 for own in kinds):
            return None
        return replace(self._table(0, 1), weight=self._samples)

    def read(self, part: int) -> Iterator[Table]:
        yield self._table(*span(self._starts, part))

    def _table(self, first: int, end: int) -> Table:
        table = Table(
            end - first, self._first.path, first, "step", remarks=set(self._notes.remarks)
        )
        for name, files in self._files.items():
            pieces, start = [], 0
            for file in files:
                if start < end and first < start + file.size:
                    pieces.append(
                        file.read(name, max(first - start, 0), end - start, self._first.clock)
                    )
                start += file.size
            values = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            if self._is_converted and name in (self._first.axis, self._first.bounds):
                values = values.astype(float)
            values = values.astype(str) if values.dtype.kind in "OT" else values
            if values.dtype.kind in "mM":
                values = nanoseconds(values, name, table)
            table.keep(Block(Key(name), values), self._choice)
        return table
