"""The two passes over the input, on all ranks: the survey, and the writing.

Of P ranks, rank r has the parts r, r + P, r + 2P, and so on. A round is a part for each rank, and
its samples are written in the order of the ranks. So the file is the same for any number of them.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import _core, _job
from .._edges import Edges, geometry_of
from .._errors import ArgumentError, DataError
from .._flat import Flat
from .._schema import Schema
from .._writer import Writer
from .fields import Fields
from .fitting import fit
from .spool import Spool
from .survey import Survey
from .table import Choice, Table

AHEAD_BYTES = 2**26


class Part(NamedTuple):
    read: Callable[[], Iterator[Table]]
    is_surveyed: bool = False  # by an outline, so that it is read in the second pass


@dataclass
class Output:
    path: str
    cast: str = ""
    cutoff: float | None = None
    gzip: int = 0
    strings: Mapping[str, Iterable[str]] = field(default_factory=dict)
    timeout: _job.Timeout = None
    comm: _job.Comm = None
    ahead_bytes: int = AHEAD_BYTES  # that a rank prepares before its turn to write
    roles: str | None = None
    units: str | None = None  # that fields are in
    conversion: str | None = None  # the units that they are to be in
    is_one_input: bool = False  # whose parts may be equal, unlike a caller's samples on each rank

    def writer(self, schema: Schema) -> Writer:
        options = {"timeout": self.timeout, "comm": self.comm}
        writer = Writer(self.path, schema, gzip=self.gzip, cutoff=self.cutoff, **options)
        if self.is_one_input:
            _core.writer_allow_same_samples(writer._handle)
        return writer


class Result(NamedTuple):
    schema: Schema
    samples: int
    rows: dict[str, int]


class Passes:
    """All its calls are collective. `progress` gets the name of a pass and its rounds so far."""

    def __init__(
        self,
        output: Output,
        choice: Choice,
        note: Callable[[str], None],
        progress: Callable[[str, int], None] = lambda stage, rounds: None,
    ) -> None:
        self._output, self._choice, self._note, self._progress = output, choice, note, progress
        self._group = _job.group(output.comm).within(output.timeout)
        threads = 0 if self._group.size == 1 else 1
        self._edges = None if output.cutoff is None else Edges(output.cutoff, threads)
        self._spool = Spool(os.path.dirname(output.path) or ".")
        self._rounds = 0
        self._factors: dict[str, float] = {}
        self._geometry = Schema(())
        self.survey = Survey()

    def close(self) -> None:
        self._spool.close()

    def look(self, parts: Iterable[Part]) -> None:
        """The first pass. Afterwards `survey` is that of all ranks."""
        rest = iter(parts)
        while True:
            with self._group.together():
                part = next(rest, None)
                for table in part.read() if part and not part.is_surveyed else ():
                    self.survey.add(table)
                    self._spool.put(table)
                if not (part and part.is_surveyed):
                    self._spool.end_part()
            if self._group.maximum([part is not None]) == [0]:
                break
            self._rounds += 1
            self._progress("survey", self._rounds)
        self._spool.rewind()
        own, self.survey = self.survey.to_text(), Survey()
        for rank in range(self._group.size):
            text = self._group.first(own if rank == self._group.rank else None)
            self.survey.merge(Survey.from_text(text or own))

    def write(self, parts: Iterable[Part] = ()) -> Result:
        """The second pass. It needs the parts again if some were surveyed by an outline."""
        output = self._output
        with self._group.together():
            fields = Fields(self.survey, self._choice)
            schema = self._schema(fields)
        with output.writer(schema) as writer, writer._removing_on_error():
            rows = self._append_all(writer, fields, iter(parts))
            for name, texts in {**fields.strings, **output.strings}.items():
                writer.add_strings(name, texts)
        return Result(schema, self.survey.samples, rows)

    def _schema(self, fields: Fields) -> Schema:
        output, notes = self._output, fields.notes()
        schema = fields.schema._declared(output.roles, output.units)
        if output.conversion:
            schema, self._factors = schema._converted(output.conversion)
        if self._edges:
            self._geometry = geometry_of(schema.values())
            made, remark = self._edges.fields(self._geometry)
            schema = Schema((*schema.values(), *made), schema.levels)
            notes += [remark] if remark else []
        schema = schema._declared(casts=output.cast)
        for text in notes if self._group.rank == 0 else ():
            self._note(text)
        return schema

    def _append_all(self, writer: Writer, fields: Fields, parts: Iterator[Part]) -> dict[str, int]:
        rows = dict.fromkeys(writer.schema.levels, 0)
        for done in range(1, self._rounds + 1):
            part = next(parts, None)
            tables = part.read() if part and part.is_surveyed else self._spool.next_part()
            self._append_round(writer, fields, tables, rows)
            self._progress("pack", done)
        size, rank = self._group.size, self._group.rank
        all_rows = self._group.maximum(
            [n * (r == rank) for n in rows.values() for r in range(size)]
        )
        return {level: sum(all_rows[i * size :][:size]) for i, level in enumerate(rows)}

    def _append_round(
        self, writer: Writer, fields: Fields, tables: Iterator[Table], rows: dict[str, int]
    ) -> None:
        """A rank that can't hold all of its part holds up the ranks after it."""
        group, flat, coming, turn = self._group, None, None, -1
        while turn < group.size:
            with self._group.together():
                table = next(tables, None) if turn < 0 else coming if flat is None else None
                if table is not None:
                    flat, coming = self._work_ahead(table, tables, fields, writer.schema)
            turn = group.size - group.maximum([(group.size - group.rank) * bool(coming)])[0]
            given = flat if flat is not None and group.rank <= turn else Flat({}, {})
            writer.append_arrays(given.arrays, counts=given.counts)
            for level, counts in given.counts.items():
                rows[level] += int(counts.sum())
            flat = None if given is flat else flat

    def _work_ahead(
        self, table: Table | None, rest: Iterator[Table], fields: Fields, schema: Schema
    ) -> tuple[Flat, Table | None]:
        """This table and as many more as there is room for, and the next. Ranks write in turn, so
        only what they do ahead of that is done side by side."""
        flats: list[Flat] = []
        room = self._output.ahead_bytes if self._group.size > 1 else 0
        while table is not None and (room > 0 or not flats):
            flats.append(self._flat(table, fields, schema))
            room -= sum(array.nbytes for arrays in flats[-1] for array in arrays.values())
            table = next(rest, None)
        return Flat.joined(flats), table

    def _flat(self, table: Table, fields: Fields, schema: Schema) -> Flat:
        flat = fit(table, fields)
        for name, factor in self._factors.items():
            if factor != 1:
                values = flat.arrays[name]
                flat.arrays[name] = (values.astype(float) * factor).astype(values.dtype)
        if self._edges:
            atoms = flat.counts[self._geometry.levels[0]]
            try:
                flat.counts["edge"], made = self._edges.find(self._geometry, flat.arrays, atoms, 0)
            except (DataError, ArgumentError) as error:
                where = re.sub(r"^sample (\d+)", lambda m: table.where(int(m[1])), str(error))
                raise type(error)(where) from None
            flat.arrays.update(made)
        try:
            return flat.cast(schema)
        except DataError as error:
            raise DataError(f"{table.where(0)} or after: {error}") from None
