"""The command line. An option means what it does to the program's own formats."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from .._errors import ArgumentError
from .._schema import level_names
from .._tables.table import Choice, Key
from .readers import FORMATS, Format

_MIB = 2**20


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ArgumentError(f"{message}; see 'shardeal pack --help'")


def _cutoff(text: str) -> float | None:
    if text == "none":
        return None
    if not 1e-100 <= float(text) <= 1e100:
        raise argparse.ArgumentTypeError(f"needs a number from 1e-100 to 1e+100, not '{text}'")
    return float(text)


def _bytes(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024 * _MIB:
        raise argparse.ArgumentTypeError(f"needs a whole number from 1 to 2^30, not '{text}'")
    return int(text)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"needs NAME=VALUE, not '{text}'")
    return name, value


def parser() -> argparse.ArgumentParser:
    made = _Parser(
        prog="python3 -m shardeal.pack",
        description="Packs the inputs, in order, into one data set. `shardeal pack` runs this.",
        allow_abbrev=False,
    )
    add = made.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="a file, or a folder of them")
    add("-o", "--output", required=True, metavar="OUT.h5", help="the file to write")
    add("-f", "--force", action="store_true", help="replace the output if it exists")
    add("--from", dest="format", choices=list(FORMATS), help="by default it is detected")
    add("--cast", action="append", metavar="FIELD=TYPE,...", help="store fields in other types")
    add("--roles", metavar="ROLE=FIELD,...", help="record which field is the energy, and so on")
    add("--units", metavar="length=U,energy=U", help="convert the fields that have a role")
    add("--cutoff", type=_cutoff, metavar="R", help="add the edges of the pairs closer than R")
    add("--gzip", action="store_true", help="compress the fields")
    add("--chunk-bytes", type=_bytes, metavar="N", help="how much input a rank takes at a time")
    add("--timeout", metavar="SECONDS", help="how long to wait for a silent rank, or never")
    add("-q", "--quiet", action="store_true", help="show no progress")
    for name, kind, value, text in (
        ("label", str, "NAME", "a column or key for y"),
        ("drop", str, "NAME", "a column or key to leave out"),
        ("category", str, "NAME", "a column or key to store as codes, whatever it holds"),
        ("field", _pair, "FIELD=NAME[:AXES]", "tables and arrays: keep these, under these names"),
        ("indexes", _pair, "FIELD=LEVEL", "tables and arrays: declare an index field"),
        ("offsets", _pair, "LEVEL=NAME", "numpy: cut flat arrays at these offsets"),
        ("counts", _pair, "LEVEL=NAME", "numpy: cut flat arrays by these row counts"),
    ):
        add(f"--{name}", action="append", default=[], type=kind, metavar=value, help=text)
    return made


def parse(words: Sequence[str]) -> argparse.Namespace:
    arguments, others = parser().parse_known_intermixed_args(words)
    for word in others:
        raise ArgumentError(
            f"{word.partition('=')[0]} doesn't apply to the formats that Python reads "
            f"({', '.join(FORMATS)}), whose files state their own layout"
        )
    if len(arguments.cast or ()) > 1:
        raise ArgumentError("--cast is given twice; give one list, separated by commas")
    return arguments


def refuse_foreign(arguments: argparse.Namespace, format: Format) -> None:
    for option in ("field", "indexes", "offsets", "counts"):
        if getattr(arguments, option) and option not in format.options:
            takers = [other.name for other in FORMATS.values() if option in other.options]
            raise ArgumentError(
                f"--{option} is for hdf5, {', '.join(takers)}; the input is {format.name}"
            )


def chunk_bytes(arguments: argparse.Namespace) -> int:
    """Edges take many times the room of their atoms."""
    return arguments.chunk_bytes or (_MIB // 4 if arguments.cutoff else 2 * _MIB)


def choice(arguments: argparse.Namespace) -> tuple[Choice, set[str]]:
    """And the names whose axes don't begin with `sample`."""
    only: dict[str, str] = {}
    places, unsampled = {}, set()
    for field, source in arguments.field:
        name, has_axes, axes = source.rpartition(":") if ":" in source else (source, "", "")
        if name in only or field in only.values():
            raise ArgumentError(f"--field names '{name}' or '{field}' twice")
        only[name] = field
        levels = [axis for axis in level_names(axes) if axis != "sample"]
        if has_axes and (len(levels) > 1 or "" in levels or axes.endswith(",sample")):
            raise ArgumentError(f"--field {field}: the axes are sample, sample,LEVEL or LEVEL")
        if has_axes:
            places[name] = Key(name, "level", levels[0]) if levels else Key(name)
            unsampled |= set() if "sample" in level_names(axes) else {name}
    made = Choice(
        only,
        places,
        {field: level_names(levels) for field, levels in arguments.indexes},
        arguments.drop,
        arguments.category,
        list(dict.fromkeys(arguments.label)),
        reserved=("edge_index", "edge_shift") if arguments.cutoff else (),
    )
    return made, unsampled
