#!/usr/bin/env python3
"""Times `shardeal pack` on the formats that Python reads, beside their libraries alone, on one and
two ranks, and compares its memory for a tenth of the input.

Needs the package with its extra `readers`, and pymatgen. The codes' outputs are copies of those in
SHARDEAL_TEST_DATA. The libraries' times are those of their call, on one core and with nothing
written. A time of `pack` is that of the whole command under mpirun, with the sync of its output.
"Net" is that less the same command on ten rows, which is start-up. A figure is the median of
interleaved repeats.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from reader_cases import CASES, Case

# A child starts with its parent's peak memory, so a small program has to be the parent.
PEAK = ["/usr/bin/time", "--format=%M"]


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    start, before = time.perf_counter(), os.times()
    work()
    return time.perf_counter() - start, sum(os.times()[:4]) - sum(before[:4])


class Packer:
    def __init__(self, build: Path) -> None:
        self.program = build / "shardeal"
        self.environment = os.environ | {"SHARDEAL_PYTHON": sys.executable}
        if (build / "python").exists():
            self.environment["PYTHONPATH"] = str(build / "python")

    def run(self, path: Path, *before: object) -> str:
        output = path.with_suffix(".h5")
        output.unlink(missing_ok=True)
        words = map(str, (*before, self.program, "pack", path, "-o", output, "--quiet"))
        options = {"capture_output": True, "text": True, "check": True, "timeout": 600}
        return subprocess.run(list(words), env=self.environment, **options).stderr

    def time(self, path: Path, ranks: int) -> tuple[float, float]:
        path.with_suffix(".h5").unlink(missing_ok=True)
        return timed(lambda: self.run(path, "mpirun", "-n", ranks))

    def mebibytes(self, path: Path) -> float:
        return int(self.run(path, *PEAK).split()[-1]) / 1024


def measure(case: Case, packer: Packer, folder: Path, scale: float, repeats: int) -> None:
    rows = max(int(case.rows * scale), 100)
    few, tenth, whole = paths = [folder / f"{n}.{case.ending}" for n in ("few", "tenth", "whole")]
    for path, count in zip(paths, (10, rows // 10, rows), strict=True):
        case.write(path, count)
    os.sync()
    runs = {"library": lambda: timed(lambda: case.read(whole))}
    for ranks in 1, 2:
        runs[f"start {ranks}"] = lambda ranks=ranks: packer.time(few, ranks)
        runs[f"pack {ranks}"] = lambda ranks=ranks: packer.time(whole, ranks)
    times = [{name: run() for name, run in runs.items()} for _ in range(repeats)]
    wall, cpu = ({n: statistics.median(t[n][kind] for t in times) for n in runs} for kind in (0, 1))
    net = {ranks: wall[f"pack {ranks}"] - wall[f"start {ranks}"] for ranks in (1, 2)}
    written = whole.with_suffix(".h5").stat().st_size / 2**20
    cells = [
        f"{case.name}, {rows:,} rows, {written:.0f} MiB out",
        f"{wall['library']:.2f} s",
        f"{wall['pack 1']:.2f} s, {net[1]:.2f} net",
        f"{wall['library'] / wall['pack 1']:.0%}, {wall['library'] / net[1]:.0%} net",
        f"{cpu['library'] / (cpu['pack 1'] - cpu['start 1']):.0%}",
        f"{wall['pack 1'] / wall['pack 2']:.2f}, {net[1] / net[2]:.2f} net",
        f"{packer.mebibytes(tenth):.0f}, {packer.mebibytes(whole):.0f} MiB",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(case.name for case in CASES))
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--folder", type=Path, help="for 2 GB of files (default: the build folder)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    pa.set_cpu_count(1)
    print(
        "| input | the library | one rank | of its rate | by CPU time, net | two ranks "
        "| memory: a tenth, all |"
    )
    print("|---" * 7 + "|")
    for case in CASES:
        if case.name in (arguments.cases or [case.name]):
            with tempfile.TemporaryDirectory(dir=arguments.folder or arguments.build) as folder:
                packer = Packer(arguments.build.resolve())
                measure(case, packer, Path(folder), arguments.scale, arguments.repeats)


if __name__ == "__main__":
    main()
