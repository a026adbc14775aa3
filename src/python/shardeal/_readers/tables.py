"""Parquet and Arrow files: which rows a rank reads. arrow_columns.py says what becomes of them."""

import functools
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from .._base.errors import DataError
from .._columns.table import Table
from .arrow_columns import add_column, is_plain
from .request import Input, Opener, Request, blaming, head, listing, open_text, span

_PARQUET, _ARROW_FILE = b"PAR1", b"ARROW1"
# Unless the user says otherwise. Each column of a table has a cost, however short it is.
_USUAL_BYTES, _BYTES_PER_COLUMN, _MOST_BYTES = 5 * 2**20, 2**17, 2**26
_COUNTING_WRITERS = ("parquet-cpp", "parquet-mr")
_BUFFER_BYTES = 2**16
# Hugging Face's `map` and `shuffle` leave their results beside the set's own files.
_PASSED_OVER = re.compile(r"_.*|cache-[0-9a-f]{16}.*")
_SPLIT = re.compile(r"(?<![a-z])(train|val|dev|test|eval)(?:ing|id|idation|uation)?(?![a-z])")
_SHARD = re.compile(r".*-[0-9]{5}-of-[0-9]{5}.*")
_ROW_NUMBERS = "pandas' row numbers are left out, unless --field names them"


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    pa.set_cpu_count(1)  # the rank writes meanwhile, and that takes longer
    paths = request.leave_out(paths, _as_their_libraries(paths, request))
    return [functools.partial(_open, path, request) for path in paths]


def _below_input(path: str, request: Request) -> list[str]:
    """The names that lead to a file from the folder that the user gave; none for a named file."""
    for folder in request.options["input"]:
        if path.startswith(start := os.path.join(folder, "")):
            return path.removeprefix(start).split(os.sep)
    return []


def _as_their_libraries(paths: Sequence[str], request: Request) -> list[str]:
    """Of a folder's files, those that pyarrow or Hugging Face's `datasets` would read."""
    for path in request.claim(r"dataset_dict\.json|_delta_log/.*"):
        folder = os.path.dirname(path)
        if "_delta_log" in path:
            raise DataError(f"{folder} says which of its table's files count; name those")
        if len(splits := _read_json(path)["splits"]) > 1:
            raise DataError(f"{folder} has the splits {listing(splits)}; give the folder of one")
    listed = {}
    for path in request.claim(r"state\.json"):
        if files := _read_json(path).get("_data_files"):
            folder = os.path.dirname(path)
            listed[folder] = [os.path.join(folder, file["filename"]) for file in files]
    is_hugging = request.claim(r"dataset_info\.json") or any(
        map(_has_card, request.options["input"])
    )
    kept: list[str] = []
    first_of: dict[str, str] = {}  # by split
    for path in paths:
        names, folder = _below_input(path, request), os.path.dirname(path)
        if folder in listed:
            kept += listed[folder]
            listed[folder] = []
        elif not names or not any(map(_PASSED_OVER.fullmatch, names)):
            kept.append(path)
            if splits := _SPLIT.findall("/".join(name for name in names if "=" not in name)):
                first_of.setdefault(splits[-1], path)
    if len(first_of) > 1:
        if is_hugging or any(map(_SHARD.fullmatch, first_of.values())):
            files = listing(first_of.values())
            raise DataError(f"the input has several splits: {files}. Name the files of one")
        for path in first_of.values():
            request.notes.remark("these look like different splits, and are read together", path)
    return kept


def _has_card(folder: str) -> bool:
    """A set of Hugging Face's hub describes itself at the top of its README."""
    path = os.path.join(folder, "README.md")
    return os.path.isfile(path) and head(path).startswith(b"---")


def _read_json(path: str) -> Any:
    with blaming(lambda: path), open_text(path) as file:
        return json.load(file)


def _open(path: str, request: Request) -> "_Batches":
    with blaming(lambda: path):
        with open(path, "rb") as file:
            start = file.read(len(_ARROW_FILE))
        if start.startswith(_PARQUET) or path.endswith(".parquet"):
            return _Parquet(path, request)
        return _ArrowFile(path, request) if start == _ARROW_FILE else _ArrowStream(path, request)


class _Batches(Input):
    def __init__(self, path: str, request: Request, schema: Any) -> None:
        self._path, self._request, self._schema = path, request, schema
        self._unread = Table(0)  # with the remarks on the columns that give no field
        self._wanted = dict.fromkeys(field.name for field in schema if self._gives_fields(field))
        self._chunk_bytes = request.chunk_bytes
        if request.may_grow:
            least = min(_BYTES_PER_COLUMN * len(self._wanted), _MOST_BYTES)
            self._chunk_bytes = max(_USUAL_BYTES, least)

    def _gives_fields(self, field: Any) -> bool:
        is_index = field.name.startswith("__index_level_")
        is_index |= field.name == "Unnamed: 0" and pa.types.is_integer(field.type)
        if is_index and field.name not in self._request.choice.only:
            self._unread.leave_out(_ROW_NUMBERS, field.name)
            return False
        trial = Table(0)
        add_column(trial, field.name, pa.nulls(0, field.type), self._request.choice)
        self._unread.remarks |= set() if trial.blocks else trial.remarks
        return bool(trial.blocks)

    def _batches(self, part: int) -> Iterator[Any]:
        raise NotImplementedError

    def _start(self, part: int) -> tuple[str, int]:
        """For messages: what a part's rows are counted in, and the number of its first."""
        return self._path, 0

    def read(self, part: int) -> Iterator[Table]:
        """Small batches are joined, and large ones cut."""
        source, row = self._start(part)
        held: list[Any] = []
        size = 0
        # Ranks write in turn, so only what each reads ahead of that is read side by side.
        is_ahead = self._request.ranks > 1 and self._request.may_grow
        enough = (_MOST_BYTES if is_ahead else self._chunk_bytes) / 2
        with blaming(lambda: f"{source}, row {row + sum(map(len, held))} or after"):
            for batch in self._batches(part):
                bytes_ = batch.get_total_buffer_size()
                step = max(1, 2 * self._chunk_bytes * len(batch) // max(bytes_, 1))
                for first in range(0, len(batch), step):
                    held.append(batch.slice(first, step))
                    size += bytes_ * len(held[-1]) // len(batch)
                    if size >= enough:
                        table, held, size = self._table(held, source, row), [], 0
                        yield table
                        row += table.size
            if held:
                yield self._table(held, source, row)

    def _table(self, batches: list[Any], source: str, row: int) -> Table:
        batch = batches[0] if len(batches) == 1 else pa.concat_batches(batches)
        table = Table(len(batch), source, row, remarks=set(self._unread.remarks))
        choice = self._request.choice
        seen: Counter[str] = Counter()
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            seen[name] += 1
            if name in self._wanted:
                own = f"{name}_{seen[name]}" if seen[name] > 1 else name
                add_column(table, own, column, choice)
        for name, value in self._partition().items():
            if name not in seen:
                add_column(table, name, pa.repeat(value, table.size), choice)
        taken: set[str] = set()
        for block in table.blocks:  # a member jet.pt, and a column jet_pt
            while block.key.name in taken:
                block.key = block.key._replace(name=f"{block.key.name}_2")
            taken.add(block.key.name)
        return table

    def _partition(self) -> dict[str, int | float | str]:
        """A folder such as year=2020 holds a column that its files lack. Above the input, only
        those count that follow each other."""
        *folders, _ = os.path.abspath(self._path).split(os.sep)
        first = len(folders) - len(_below_input(self._path, self._request)[1:])
        while first > 0 and "=" in folders[first - 1]:
            first -= 1
        pairs = (folder.partition("=") for folder in folders[first:])
        return {
            name: _partition_value(unquote(text))
            for name, _, text in pairs
            if name and text and text != "__HIVE_DEFAULT_PARTITION__"
        }


class _Parquet(_Batches):
    """A part is a row group, or several small ones."""

    def __init__(self, path: str, request: Request) -> None:
        self._file = pa.parquet.ParquetFile(
            path, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        super().__init__(path, request, self._file.schema_arrow)
        metadata = self._file.metadata
        self._groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
        self._row_bytes = 8
        if metadata.num_rows:
            group = max(self._groups, key=lambda group: group.num_rows)
            values = sum(group.column(c).num_values for c in range(group.num_columns))
            self._row_bytes = max(8 * values, group.total_byte_size, 1) / group.num_rows
        size = self._row_bytes * metadata.num_rows * request.chunk_bytes / self._chunk_bytes
        self._starts = request.cut(len(self._groups) if metadata.num_rows else 0, int(size))
        self.parts = len(self._starts)

    def _start(self, part: int) -> tuple[str, int]:
        return self._path, sum(group.num_rows for group in self._groups[: self._starts[part]])

    def _batches(self, part: int) -> Iterator[Any]:
        rows = max(1, int(self._chunk_bytes / self._row_bytes))
        columns = list(self._wanted) if set(self._schema.names) - set(self._wanted) else None
        for group in range(*span(self._starts, part)):
            yield from self._file.iter_batches(rows, [group], columns, use_threads=False)

    def outline(self) -> Table | None:
        """The footer tells all about columns of single numbers and about one list of them, if it
        says that they have no nulls. Two lists might share a level."""
        choice, names = self._request.choice, self._schema.names
        if choice.categories or choice.labels or choice.only or len(set(names)) < len(names):
            return None
        paths = [self._file.schema.column(c).path for c in range(len(self._file.schema))]
        leaves = {path.removesuffix(".list.element"): c for c, path in enumerate(paths)}
        example, lists = {}, 0
        for name in self._wanted:
            kind = self._schema.field(name).type
            nulls = self._nulls(leaves[name]) if name in leaves else None
            if nulls != 0 or not (is_plain(kind) or self._is_simple_list(name)):
                return None
            lists += not is_plain(kind)
            value = pa.array([0]).cast(kind if is_plain(kind) else kind.value_type)
            example[name] = value if is_plain(kind) else pa.ListArray.from_arrays([0, 1], value)
        if lists > 1 or not example:
            return None
        table = self._table([pa.record_batch(example)], self._path, 0)
        table.weight = self._file.metadata.num_rows
        return table

    def _nulls(self, leaf: int) -> int | None:
        facts = [group.column(leaf).statistics for group in self._groups if group.num_rows]
        are_counted = all(fact is not None and fact.has_null_count for fact in facts)
        return sum(fact.null_count for fact in facts) if are_counted else None

    def _is_simple_list(self, name: str) -> bool:
        """Not every writer counts a list that is null itself."""
        kind = self._schema.field(name).type
        is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
        is_counted = (self._file.metadata.created_by or "").startswith(_COUNTING_WRITERS)
        is_usual = is_list and is_plain(kind.value_type) and name not in ("cell", "pbc")
        return is_usual and is_counted


class _ArrowFile(_Batches):
    """A part is a run of record batches."""

    def __init__(self, path: str, request: Request) -> None:
        self._file = pa.ipc.open_file(pa.OSFile(path))
        super().__init__(path, request, self._file.schema)
        self._starts = request.cut(self._file.num_record_batches, os.path.getsize(path))
        self.parts = len(self._starts)

    def _start(self, part: int) -> tuple[str, int]:
        """No header tells how many rows lie before a batch."""
        return f"{self._path}, from batch {self._starts[part]}" if part else self._path, 0

    def _batches(self, part: int) -> Iterator[Any]:
        for number in range(*span(self._starts, part)):
            yield _checked(self._file.get_batch(number))


class _ArrowStream(_Batches):
    """Can only be read from end to end."""

    def __init__(self, path: str, request: Request) -> None:
        self._stream = pa.ipc.open_stream(pa.OSFile(path))
        super().__init__(path, request, self._stream.schema)

    def _batches(self, part: int) -> Iterator[Any]:
        return map(_checked, self._stream)


def _partition_value(text: str) -> int | float | str:
    if re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[0-9]+\.[0-9]+(e[-+]?[0-9]+)?", text) else text


def _checked(batch: Any) -> Any:
    """These files' offsets are used as they are, and a damaged one would point anywhere."""
    batch.validate(full=True)
    return batch
