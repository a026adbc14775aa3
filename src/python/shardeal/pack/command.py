"""The command from start to end: the ranks share the inputs' headers, and then their parts."""

import argparse
import contextlib
import functools
import os
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence

from .. import _job
from .._errors import ArgumentError, DataError, Error, FileError, MismatchError, SilentRankError
from .._group import Group, in_step
from .._tables.passes import Output, Part, Passes
from .._tables.table import TEXT, Input, Table
from . import arguments as command_line
from . import readers
from .display import Display
from .readers.request import Opener, Request

_CHUNKS_AHEAD = 32
_TEXT_ADVICE = "; --category NAME stores it as codes"
_GZIP_LEVEL = 4
_EXIT_FAILURE, _EXIT_USAGE, _EXIT_INTERRUPTED = 1, 2, 130


class _Inputs:
    """The inputs as one run of parts. A rank has one of them open at a time."""

    def __init__(self, openers: Sequence[Opener], group: Group) -> None:
        self._openers, self._group = openers, group
        self._open: Callable[[int], Input] = functools.lru_cache(1)(lambda n: openers[n]())
        self._parts = [0] * len(openers)
        self._outlined = [0] * len(openers)

    def read_headers(self, passes: Passes) -> None:
        """Collective."""
        with self._group.together():
            for number in range(self._group.rank, len(self._openers), self._group.size):
                opened = self._open(number)
                self._parts[number] = opened.parts
                if opened.parts and (outline := opened.outline()):
                    passes.survey.add_outline(outline)
                    self._outlined[number] = 1
        self._parts = self._group.maximum(self._parts)
        self._outlined = self._group.maximum(self._outlined)

    @property
    def rounds(self) -> int:
        return -(-sum(self._parts) // self._group.size)

    def _read(self, number: int, part: int) -> Iterator[Table]:
        return self._open(number).read(part)

    def own_parts(self) -> Iterator[Part]:
        before = 0
        for number, parts in enumerate(self._parts):
            for part in range(
                (self._group.rank - before) % self._group.size, parts, self._group.size
            ):
                yield Part(
                    functools.partial(self._read, number, part), bool(self._outlined[number])
                )
            before += parts


def _check_output(arguments: argparse.Namespace, files: Sequence[str]) -> None:
    path = arguments.output
    if not os.path.exists(path):
        return
    files = [*files, *filter(os.path.exists, arguments.inputs)]
    if any(os.path.samefile(path, other) for other in files):
        raise ArgumentError(f"{path} is both an input and the output")
    if not arguments.force:
        raise FileError(f"{path} exists; --force replaces it")


def _match(group: Group, what: str, words: Sequence[str]) -> None:
    checksum = zlib.crc32(os.fsencode("\0".join(words)))
    highest, lowest = group.maximum([checksum, -checksum])
    if highest != -lowest:
        raise MismatchError(f"{what} between ranks")


def _run(words: Sequence[str], group: Group, display: Display) -> None:
    _job.refuse_lone_task()
    _match(group, "the arguments differ", words)
    with group.together():
        arguments = command_line.parse(words)
        found = readers.find(arguments.inputs, arguments.format)
        command_line.refuse_foreign(arguments, found.format)
        _check_output(arguments, found.paths)
        choice, unsampled = command_line.choice(arguments)
        request = Request(
            choice,
            command_line.chunk_bytes(arguments),
            not arguments.chunk_bytes and not arguments.cutoff,
            display.note,
            group.rank,
            group.size,
            unsampled,
            dict(arguments.offsets),
            dict(arguments.counts),
        )
        for text in found.notes:
            display.note(text)
        openers = found.format.load().inputs(found.paths, request)
    _match(group, "the files of the input differ", found.paths)
    display.shows_progress &= not arguments.quiet
    cast, gzip = (arguments.cast or [""])[0], _GZIP_LEVEL * arguments.gzip
    output = Output(
        arguments.output, cast, arguments.cutoff, gzip, timeout=arguments.timeout, is_one_input=True
    )
    output.roles, output.conversion = arguments.roles, arguments.units
    if arguments.chunk_bytes:
        output.ahead_bytes = min(output.ahead_bytes, _CHUNKS_AHEAD * arguments.chunk_bytes)
    inputs = _Inputs(openers, group)
    passes = Passes(
        output,
        choice,
        lambda text: display.note(text + _TEXT_ADVICE * text.startswith(TEXT)),
        lambda stage, done: display.progress(stage, done / inputs.rounds),
    )
    with contextlib.closing(passes):
        inputs.read_headers(passes)
        passes.look(inputs.own_parts())
        if not passes.survey.samples:
            verb = " and the others hold" if len(arguments.inputs) > 1 else " holds"
            raise DataError(f"{arguments.inputs[0]}{verb} no samples, read as {found.format.name}")
        display.summary(arguments.output, passes.write(inputs.own_parts()))


def _report(group: Group, display: Display, error: Error | KeyboardInterrupt) -> int:
    """Collective. The message is without "rank R: " if it is every rank's own."""
    own = error.__cause__ if str(error).startswith("rank ") else error
    is_shared = isinstance(own, Error) and str(error).endswith(str(own))
    was_interrupted, differs = group.maximum([isinstance(error, KeyboardInterrupt), not is_shared])
    if not was_interrupted:
        display.say(str(error if differs else own))
    elif group.size > 1:
        display.say("a rank was interrupted")
    group.maximum([0])  # a launcher kills all ranks once one has left with a failure
    if was_interrupted:
        return _EXIT_INTERRUPTED
    return _EXIT_USAGE if isinstance(error, ArgumentError) else _EXIT_FAILURE


@in_step
def _run_and_report(words: Sequence[str], group: Group) -> int:
    display = Display(speaks=group.rank == 0)
    try:
        _run(words, group, display)
    except SilentRankError:
        raise
    except (Error, KeyboardInterrupt) as error:
        return _report(group, display, error)
    return 0


def _timeout(words: Sequence[str]) -> _job.Timeout:
    """Already the agreement on the arguments needs it."""
    try:
        timeout: str | None = command_line.parse(words).timeout
    except ArgumentError:
        return None
    return timeout


def main(words: Sequence[str]) -> int:
    if {"-h", "--help"} & set(words):
        command_line.parser().print_help()
        return 0
    warnings.simplefilter("ignore")  # the libraries' remarks to programmers, from every rank
    timeout = _timeout(words)
    group = _job.group().within(timeout)
    _job.end_within(timeout)
    try:
        return _run_and_report(words, group)
    except SilentRankError as error:  # this rank speaks for itself, and the job is aborted
        Display(speaks=True).say(str(error))
        return _EXIT_FAILURE
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
