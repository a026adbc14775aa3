"""Runs the parts of scripts/benchmark, and prints their rows as one Markdown table."""

import argparse
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import chart
import graphs
import hosts
from machine import Machine, SkippedError
from parts import PARTS as GENERAL_PARTS
from parts import Row

UNITS: dict[str, dict[str, float]] = {
    "samples/s": {"M/s": 1e6, "k/s": 1e3, "/s": 1},
    "bytes/s": {"GB/s": 1e9, "MB/s": 1e6},
    "bytes": {"GiB": 2**30, "MiB": 2**20},
    "seconds": {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9},
    "share": {"%": 0.01},
    "count": {"": 1},
}
PARTS = {**GENERAL_PARTS, **hosts.PARTS, "graphs": graphs.graphs, "against": graphs.against}


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def shown(value: float, unit: str) -> str:
    scales = list(UNITS[unit].items())
    name, scale = next((entry for entry in scales if value >= entry[1]), scales[-1])
    return f"{three_digits(value / scale)} {name}".strip()


def line_of(row: Row) -> str:
    def like_the_goal(value: float) -> str:
        return shown(value, row.unit) if row.ratio is None else three_digits(value)

    judged = row.value if row.ratio is None else row.ratio
    goal, is_met = "", True
    if row.least is not None:
        goal, is_met = f"≥ {like_the_goal(row.least)}", judged >= row.least
    if row.most is not None:
        goal, is_met = f"≤ {like_the_goal(row.most)}", judged <= row.most
    cells = [
        row.what,
        shown(row.value, row.unit),
        row.baseline and f"{row.baseline}: {shown(row.baseline_value, row.unit)}",
        "" if row.ratio is None else three_digits(row.ratio),
        goal + ("" if is_met else ", **missed**"),
    ]
    return f"| {' | '.join(cells)} |"


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"


def print_table(machine: Machine, parts: list[str]) -> tuple[list[Row], bool]:
    """Returns the rows, and whether a part failed."""
    print(f"{processor()}.{' A quick run: its figures mean nothing.' if machine.quick else ''}\n")
    print("| what | shardeal | baseline | ratio | goal |\n|---|---|---|---|---|", flush=True)
    rows, failed = [], False
    for part in parts:
        try:
            for row in PARTS[part](machine):
                rows.append(row)
                print(line_of(row), flush=True)
        except SkippedError as reason:
            print(f"benchmark: {part} is skipped: {reason}", file=sys.stderr)
        except RuntimeError as reason:
            print(f"benchmark: {part}: {reason}", file=sys.stderr)
            failed = True
    return rows, failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmark")
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    parts, build = arguments.parts or list(PARTS), arguments.build.resolve()
    if not set(parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if arguments.chart and not {"peers", "graphs"} & set(parts):
        parser.error("--chart draws the parts peers and graphs")

    other = arguments.against and arguments.against.resolve()
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=arguments.folder or build) as folder:
        machine = Machine(build, Path(folder).resolve(), arguments.quick, other)
        rows, failed = print_table(machine, parts)
    if arguments.chart and not failed:
        arguments.chart.write_text(chart.of_table(map(line_of, rows)))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
