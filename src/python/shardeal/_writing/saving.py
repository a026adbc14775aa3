"""A view as a file."""

from __future__ import annotations

import contextlib
import filecmp
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .. import _core
from .._base.arrays import Array
from .._base.errors import ArgumentError, CallbackError, Error, note, summarize
from .._base.schema import Schema
from .._exports.draft import draft
from .._exports.export import export
from .._launching import job, workers
from .._launching.group import Group, in_step


def refuse_input(path: str, inputs: Iterable[str]) -> None:
    """A data set goes on reading its files, and has only a part of what other formats hold."""
    target = Path(path).resolve()
    if target.exists() and any(target.is_relative_to(given) for given in inputs):
        raise ArgumentError(f"{path} is both an input and the output; save under another name")


@contextlib.contextmanager
def _published(group: Group, path: str, format: str) -> Iterator[str]:
    """Workers that save the same view each write all of it, so that none waits for another. A
    database's rows have their times and random ids, so it goes by its size."""

    def approve(made: str) -> None:
        is_same = os.path.exists(path) and (
            os.path.getsize(made) == os.path.getsize(path)
            if format in ("db", "aselmdb")
            else filecmp.cmp(made, path, shallow=False)
        )
        if not is_same:
            check()

    with workers.writing(group, os.fsencode(path)) as check, draft(path, approve) as made:
        yield made


def _visit(view: _core.Handle, add: Callable[[list[Array]], object]) -> None:
    """Collective. An exception of `add` is raised on all ranks."""
    causes: list[BaseException] = []

    def visitor(arrays: list[Array]) -> tuple[int, bytes] | None:
        try:
            add(arrays)
        except BaseException as error:
            causes.append(error)
            status = error.status if isinstance(error, Error) else CallbackError.status
            return status, summarize(error).encode(errors="replace")
        return None

    try:
        _core.dataset_visit(view, visitor)
    except Error:
        if not causes:
            raise
    for cause in causes:
        raise cause


@in_step
def export_view(
    view: _core.Handle,
    group: Group,
    path: str,
    schema: Schema,
    more: Callable[[list[Array]], list[Array]] = lambda arrays: arrays,
) -> None:
    """Collective. Rank 0 writes. All ranks call `more`, which turns the view's arrays into the
    schema's."""
    format = _core.output_format(os.fsencode(path))
    with contextlib.ExitStack() as stack:
        add: Callable[[list[Array]], object] = len  # the other ranks get no samples
        with group.together():
            if group.rank == 0:
                made = stack.enter_context(_published(group, path, format))
                add = stack.enter_context(export(made, format, schema, note))
        with group.together():
            _visit(view, lambda arrays: add(more(arrays)))
        with group.together():
            stack.close()


def save(view: _core.Handle, group: Group, path: str, schema: Schema, gzip: int) -> None:
    format = _core.output_format(os.fsencode(path))
    if format != "hdf5":
        if gzip:
            raise ArgumentError(f"{path}: gzip is for HDF5")
        export_view(view, group, path, schema)
    elif group.is_whole_job and job.place_without_mpi():
        with _published(group, path, format) as made:
            _core.dataset_save(view, os.fsencode(made), gzip)
    else:
        _core.dataset_save(view, os.fsencode(path), gzip)
