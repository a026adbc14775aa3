"""The labels of a folder of structures, as CGCNN and ALIGNN keep them: an id and targets a row."""

import csv
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.errors import DataError
from .request import Request, blaming, open_text

_NONE = ("", "na", "n/a", "none", "null")


def join(paths: Sequence[str], request: Request) -> list[tuple[str, dict[str, Any]]]:
    """The files with their labels. A folder with such a table has those that it lists, in order."""
    tables = {os.path.dirname(path): path for path in request.claim(r"id_prop\.csv")}
    if not tables:
        return [(path, {}) for path in paths]
    files = {name: path for path in paths for name in (os.path.splitext(path)[0], path)}
    joined: list[tuple[str, dict[str, Any]]] = []
    for folder, table in tables.items():
        with blaming(table.__str__):
            joined += _rows(table, folder, files)
    request.leave_out(paths, (path for path, _ in joined))
    return joined


def _rows(table: str, folder: str, files: dict[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    with open_text(table) as file:
        lines = file.read().splitlines()
    separator = next((mark for mark in ";\t" if lines and mark in lines[0]), ",")
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]
    width = max((n for row in rows for n, cell in enumerate(row, 1) if cell), default=1)
    for line, row in enumerate(rows, 1):
        name, *cells = row[:width] or [""]
        if not name and not any(cells):
            continue
        path = files.get(os.path.join(folder, name))
        cells = [cell.replace(",", ".") for cell in cells] if separator == ";" else cells
        try:
            values = [np.nan if cell.lower() in _NONE else float(cell) for cell in cells]
        except ValueError as error:
            if line == 1 and not path:  # a header
                continue
            raise DataError(f"{table}:{line}: a target is no number ({error})") from None
        if not path:
            raise DataError(f"{table}:{line}: there is no structure '{name}' beside it")
        for cell, value in zip(cells, values, strict=True):
            if cell.lstrip("+-").isdecimal() and int(cell) != value:
                raise DataError(f"{table}:{line}: the target {cell} has more digits than float64")
        target = values[0] if len(values) == 1 else np.array(values)
        yield path, {} if np.isnan(values).all() else {"y": target}
