"""Results beside their structures, in one of ASE's formats."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import Array
from .._base.errors import ArgumentError, ClosedError, DataError, note
from .._base.schema import Field, Schema
from .._exports.export import formats
from .._exports.frames import Frames
from .._launching import job
from .._launching.group import Timeout
from .results import Results
from .saving import export_view

_PATIENCE = 1800  # seconds, as the option timeout


def _joined(structures: Schema, results: Schema) -> tuple[Schema, list[str], list[str]]:
    """Also gives the fields that it takes from each, in its order. A result takes a label's name
    and role, and the label becomes REF_NAME."""
    ours = [field for field in results.values() if field.name != "id" or "id" not in structures]
    theirs = [field for field in structures.values() if not field.indexes]
    names, taken = {}, {*results, *structures}
    for field in ours:
        if field.name in structures:
            names[field.name] = field.name
            while names[field.name] in taken:
                names[field.name] = f"REF_{names[field.name]}"
            taken.add(names[field.name])
    roles = {field.role for field in ours if field.role and " " not in field.role} - {"none"}

    def label(field: Field) -> Field:
        return dataclasses.replace(
            field,
            name=names.get(field.name, field.name),
            role=f"spare {field.role}" if field.role in roles else field.role,
            presence=names.get(field.presence or "", field.presence),
        )

    schema = Schema([*map(label, theirs), *ours], structures.levels)
    return schema, [field.name for field in theirs], [field.name for field in ours]


def _stamp(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        return (status := os.stat(path)).st_ino, status.st_mtime_ns
    return None


class Predictions(Results):
    """The results are merged into HDF5 beside the path, which is then exported. `data` is the view,
    and `reopen` opens a file on its ranks."""

    def __init__(
        self,
        data: Any,
        reopen: Callable[[str], Any],
        path: str,
        levels: Mapping[str, str],
        timeout: Timeout,
    ) -> None:
        with data._group.together():
            formats()
            self._level = Frames(data.schema).level
            for name, level in levels.items():
                if level not in (self._level, "sample"):
                    raise ArgumentError(
                        f"{path} can't hold '{name}' on the level '{level}'; give .h5"
                    )
        self._target, self._before = os.path.abspath(path), _stamp(path)
        super().__init__(data._handle, data._group, f"{self._target}.partial", levels, timeout)
        self._data, self._reopen = data[:], reopen
        self._patience = float("inf" if timeout == "never" else timeout or _PATIENCE)

    def _commit(self) -> None:
        is_guest = _core.results_are_of_workers(self._handle) and job.launched().rank > 0
        super()._commit()
        if is_guest:
            self._await_export()
            return
        try:
            with self._data, self._reopen(os.fsdecode(self._path)) as results:
                self._export(results)
        except BaseException:
            if self._group.rank == 0:
                os.replace(self._path, kept := f"{self._target}.h5")
                note(f"the export failed, so the results alone are in {kept}")
            raise
        with self._group.together():
            if self._group.rank == 0:
                os.remove(self._path)

    def _await_export(self) -> None:
        end = time.monotonic() + self._patience
        while os.path.exists(self._path) and time.monotonic() < end:
            time.sleep(0.05)
        if _stamp(self._target) == self._before:
            raise ClosedError(f"{self._target}: the first worker has not written it")

    def _export(self, results: Any) -> None:
        schema, theirs, ours = _joined(self._data.schema, results.schema)
        levels = results.schema.levels

        def with_structures(arrays: list[Array]) -> list[Array]:
            values = dict(zip(results.schema, arrays[len(levels) :], strict=True))
            batch = self._data.fetch(values["id"])
            counts = {level: batch.counts[level] for level in schema.levels}
            for own in arrays[: len(levels)]:
                for id in values["id"][np.flatnonzero(own != counts[self._level])]:
                    raise DataError(f"the results of sample {id} have other rows than its atoms")
            return [*counts.values(), *(batch[n] for n in theirs), *(values[n] for n in ours)]

        export_view(results._handle, self._group, self._target, schema, with_structures)
