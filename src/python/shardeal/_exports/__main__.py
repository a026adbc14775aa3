"""Writes a file for the command, as its child. src/cli/python.c is the other end.

It gets a request in JSON. For an export the samples' arrays follow, run after run, and then a run
of none. It answers each with 0 and its notes, or with the status and the message of a failure."""

import json
import os
import struct
import sys
from typing import Any

import numpy as np

from .._base.errors import Error, FileError, summarize
from .._base.schema import Field, Schema
from .draft import draft
from .export import export, needing


def _receive() -> bytes:
    (size,) = struct.unpack("q", sys.stdin.buffer.read(8))
    return sys.stdin.buffer.read(size)


def _answer(status: int = 0, text: str = "") -> None:
    encoded = text.encode(errors="replace")
    os.write(3, struct.pack("qq", status, len(encoded)) + encoded)


def _export(path: str, request: dict[str, Any]) -> None:
    schema = Schema((Field(**field) for field in request["fields"]), request["levels"])
    notes: list[str] = []
    with export(path, request["format"], schema, notes.append) as add:
        _answer(0, "".join(notes))
        while count := struct.unpack("q", _receive())[0]:
            arrays = [np.frombuffer(_receive(), np.int64) for _ in schema.levels]
            rows = {
                level: int(counts.sum())
                for level, counts in zip(schema.levels, arrays, strict=True)
            }
            for field in schema.values():
                shape = rows[field.level] if field.level else count, *field.shape
                arrays.append(np.ndarray(shape, field.dtype, _receive()))
            add(arrays)
            _answer()


def _plot(path: str, request: dict[str, Any]) -> None:
    with needing("matplotlib"):
        from .plot import plot
    plot(request, path)


try:
    _target, _request = os.fsdecode(_receive()), json.loads(_receive())
    with draft(_target) as _path:
        (_export if "format" in _request else _plot)(_path, _request)
    _answer()
except Exception as error:
    _answer(error.status if isinstance(error, Error) else FileError.status, summarize(error))
