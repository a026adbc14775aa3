"""`write`: a file from any iterable of samples."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np

from . import _job, _options
from ._edges import MADE
from ._errors import ArgumentError, DataError, note
from ._flat import check_declared
from ._group import in_step
from ._records import Cast, Records, cast_text
from ._sampler import Path
from ._schema import level_names
from ._tables.atoms import add_frame, is_atoms, is_row, refuse_stale
from ._tables.columns import Columns
from ._tables.passes import Output, Part, Passes
from ._tables.table import Choice, Key, Table

_CHUNK = 512  # samples that a rank holds at a time


@in_step
def write(
    path: Path,
    samples: Iterable[Any],
    *,
    levels: Mapping[str, str | None] | None = None,
    indexes: Mapping[str, str | Iterable[str]] | None = None,
    cast: Cast = None,
    cutoff: float | None = None,
    roles: Mapping[str, str | None] | None = None,
    units: Mapping[str, str] | None = None,
    missing: Literal["error", "fill"] = "error",
    strings: Mapping[str, Iterable[str]] | None = None,
    gzip: int = 0,
    timeout: _job.Timeout = None,
    comm: _job.Comm = None,
) -> None:
    """Collective. Writes each rank's own samples to one file, which appears whole or not at all.

    A sample is a dict of arrays, a PyTorch Geometric graph, ASE atoms or a row of an ASE database.

    levels   the level of each field that has rows: {"x": "node", "edge_index": "edge"}
    indexes  the level that each index field points into: {"edge_index": "node"}
    cast     a float type for all float fields, or types by field
    cutoff   makes `edge_index` from `pos`, and with a `cell` also `edge_shift`
    roles    the fields whose names don't tell their roles: {"energy": "dft_energy"}
    units    what fields are measured in: {"pos": "bohr"}
    missing  "fill" takes fields that only some samples have, and atoms, as `pack` does
    strings  lists of strings to store beside the samples, by name
    timeout  seconds to wait for a rank that is slow to make its samples
    """
    group = _job.group(comm).within(timeout)
    declared = _options.text_of(roles), _options.text_of(units)
    records = Records(levels, indexes, cast, cutoff, 0 if group.size == 1 else 1, *declared)
    with group.together():
        if isinstance(samples, Mapping):
            raise TypeError("write takes one dict per sample; for flat arrays, use a Writer")
        if missing not in ("error", "fill"):
            raise ArgumentError(f"missing is 'error' or 'fill', not {missing!r}")
        output = Output(
            os.fsdecode(path), cast_text(cast), cutoff, gzip, strings or {}, timeout, comm
        )
        output.roles, output.units = declared
        rest = iter(samples)
        chunk = list(itertools.islice(rest, _CHUNK))
    # Whether any rank has samples, any has rows, and any has frames.
    first = chunk[0] if chunk else None
    kinds = group.maximum([bool(chunk), is_row(first), is_row(first) or is_atoms(first)])
    if not kinds[0]:
        raise ArgumentError("there are no samples to write")
    if missing == "error" and not kinds[1]:
        return _write_alike(output, records, chunk, rest)
    choice = Choice(
        places={
            n: Key(n, "level", of) if of else Key(n) for n, of in (levels or {}).items() if kinds[2]
        },
        indexes={name: level_names(of) for name, of in (indexes or {}).items()},
        fills=missing == "fill",
        reserved=MADE if cutoff else (),
        keeps_names=not kinds[2],
    )
    with contextlib.closing(Passes(output, choice, note)) as passes:
        passes.look(_parts(itertools.chain(chunk, rest), choice, records))
        check_declared((key.name for key in passes.survey.facts), (levels or {}).keys() - MADE)
        passes.write()
    return None


def _write_alike(output: Output, records: Records, chunk: list[Any], rest: Iterator[Any]) -> None:
    """In one pass, since the first samples tell the fields."""
    group = _job.group(output.comm).within(output.timeout)
    records.advice = '; missing="fill" takes samples that differ'
    with group.together():
        own = records.infer(chunk)
    schema = group.first(own)
    assert schema is not None
    with output.writer(schema) as writer, writer._removing_on_error():
        writer._records = records
        while group.maximum([len(chunk)]) != [0]:
            writer.append(chunk)
            with group.together():
                chunk = list(itertools.islice(rest, _CHUNK))
        for name, texts in output.strings.items():
            writer.add_strings(name, texts)


def _parts(samples: Iterator[Any], choice: Choice, records: Records) -> Iterator[Part]:
    for first in itertools.count(0, _CHUNK):
        chunk = list(itertools.islice(samples, _CHUNK))
        if not chunk:
            return
        table = (
            _of_records(chunk, choice, records) if choice.keeps_names else _of_frames(chunk, choice)
        )
        table.word, table.numbers = "sample", first
        for number, atoms in enumerate(chunk, first):
            try:
                if is_atoms(atoms):
                    refuse_stale(atoms)
            except DataError as error:
                raise DataError(f"sample {number}: {error}") from None
        yield Part(functools.partial(iter, [table]))


def _of_frames(frames: list[Any], choice: Choice) -> Table:
    columns = Columns(choice, widens=True)
    for frame in frames:
        if not is_row(frame) and not is_atoms(frame):
            raise TypeError(f"among ASE's atoms and rows there is a {type(frame).__name__}")
        add_frame(columns, frame)
    return columns.finish()


def _of_records(samples: list[Any], choice: Choice, records: Records) -> Table:
    read, layout = records.read(samples)

    @functools.cache
    def key(name: str) -> Key:
        level, indexes = layout.levels.get(name), ",".join(layout.indexes.get(name, ()))
        return Key(name, "level" if level else "sample", level or "", indexes)

    columns = Columns(choice)
    for record in read:
        columns.add({key(name): values for name, values in record.values.items()})
    for level in {level for record in read for level in record.counts}:
        columns.table.counts[level] = np.array([record.counts.get(level, -1) for record in read])
    return columns.finish()
