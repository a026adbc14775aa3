"""Reads for one rank of `pack`, as its child. src/import/formats/python.c is the other end.

It gets the request, and answers with the number of inputs, and with the parts and the outline of
each that is this rank's. Then it gets the parts that this rank is to read, and answers with their
tables. An answer is a number and some bytes; a negative number is the status of a failure.

For listing.c, it answers only with the files' formats."""

import functools
import os
import queue
import re
import struct
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence

from .._base.errors import DataError, Error, summarize
from .._columns.table import Table
from .identify import identify
from .request import Request, need

_UNSPOKEN = re.compile(r"_.*|.*[-.]lock")
_answers: queue.Queue[list[bytes | memoryview]] = queue.Queue(1)


def _receive() -> bytes:
    (size,) = struct.unpack("q", sys.stdin.buffer.read(8))
    return sys.stdin.buffer.read(size)


def _send() -> None:
    """Beside the reading, since the pipe holds less than a table."""
    try:
        with open(3, "wb") as pipe:
            while pieces := _answers.get():
                pipe.writelines(pieces)
                pipe.flush()
    except OSError:  # the rank is gone
        os._exit(1)


def _answer(number: int, pieces: Sequence[bytes | memoryview] = ()) -> None:
    _answers.put([struct.pack("qq", number, sum(map(len, pieces))), *pieces])


def _serve() -> None:
    given, words = defaultdict(list), map(os.fsdecode, _receive().split(b"\0"))
    for kind, value in zip(words, words, strict=False):
        given[kind].append(value)
    if "identify" in given:
        kinds = identify(given["path"], given["format"], is_told=any(given["identify"]))
        _answer(0, [os.fsencode(kind) + b"\0" for kind in kinds])
    else:
        _read(given)


def _read(given: dict[str, list[str]]) -> None:
    module, *numbers = given["share"][0].split()
    request = Request(given, *map(int, numbers))
    openers = need(f".{module}", *given["refusal"]).inputs(given["path"], request)
    if not openers:
        raise DataError(f"the input has no files of this format, among {len(request.others)}")
    for name in map(os.path.basename, request.others):
        if not _UNSPOKEN.fullmatch(name):
            request.notes.remark("files left out", name)
    _answer(len(openers), request.notes.encoded())

    opened = functools.lru_cache(1)(lambda number: openers[number]())
    for number in range(request.rank, len(openers), request.ranks):
        source = opened(number)
        outline = source.outline() if source.parts else None
        _answer(source.parts, outline.encoded() if outline else ())

    for number, part in struct.iter_unpack("qq", _receive()):
        tables = iter(opened(number).read(part))
        table = next(tables, Table(0))
        for following in tables:
            _answer(True, table.encoded())
            table = following
        _answer(False, table.encoded())


_sender = threading.Thread(target=_send, daemon=True)
_sender.start()
try:
    _serve()
except Exception as error:
    status = error.status if isinstance(error, Error) else DataError.status
    _answer(status, [summarize(error).encode(errors="replace")])
_answers.put([])
_sender.join()
