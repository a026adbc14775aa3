#!/usr/bin/env python3
"""Times `shardeal pack` on extended XYZ beside ase.io.read, and on ten times the input.

Needs numpy and ase. Times are those of the whole command, start-up and writing included, against
ASE's call alone. A figure is the median of interleaved repeats.
"""

import argparse
import io
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ase.io
import numpy as np
from ase import Atoms

DISTINCT_FRAMES = 100
# A child starts with its parent's peak memory, so a small program has to be the parent.
MEASURE_PEAK = ["/usr/bin/time", "--format=%M"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float


def frames_text(atoms: int, keys: int) -> str:
    random = np.random.default_rng(0)
    text = io.StringIO()
    for _ in range(DISTINCT_FRAMES):
        numbers, positions = random.integers(1, 84, atoms), random.uniform(0, 12, (atoms, 3))
        frame = Atoms(numbers, positions, cell=random.normal(12 * np.eye(3)), pbc=True)
        frame.arrays["reference_forces"] = random.normal(size=(atoms, 3))
        frame.info = {f"key{key}": random.normal() for key in range(keys)}
        ase.io.write(text, frame, format="extxyz")
    return text.getvalue()


def time_ase(path: Path) -> Cost:
    start, cpu_start = time.perf_counter(), time.process_time()
    ase.io.read(path, ":")
    return Cost(time.perf_counter() - start, time.process_time() - cpu_start, 0)


def time_pack(program: Path, path: Path) -> Cost:
    output = path.with_suffix(".h5")
    command = [*MEASURE_PEAK, str(program), "pack", str(path), "-o", str(output), "--quiet"]
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, capture_output=True, check=True)
    seconds, after = time.perf_counter() - start, os.times()
    output.unlink()
    return Cost(seconds, sum(after[2:4]) - sum(before[2:4]), int(done.stderr.split()[-1]) / 1024)


def medians(runs: list[Callable[[], Cost]], repeats: int) -> list[Cost]:
    rounds = [[run() for run in runs] for _ in range(repeats)]
    return [
        Cost(*map(statistics.median, zip(*costs, strict=True)))
        for costs in zip(*rounds, strict=True)
    ]


def measure(program: Path, text: str, megabytes: int, repeats: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.xyz"), Path(folder, "large.xyz")
        text *= max(1, megabytes * 10**6 // len(text))
        small.write_text(text)
        with large.open("w") as file:
            file.writelines([text] * 10)
        runs = [
            lambda: time_ase(small),
            lambda: time_pack(program, small),
            lambda: time_pack(program, large),
        ]
        peer, once, tenfold = medians(runs, repeats)
    return (
        f"{len(text) / 1e6 / once.seconds:.0f} "
        f"| {peer.seconds / once.seconds:.1f}x ({peer.cpu_seconds / once.cpu_seconds:.1f}x) "
        f"| {tenfold.seconds / once.seconds:.1f}x ({tenfold.cpu_seconds / once.cpu_seconds:.1f}x) "
        f"| {once.mebibytes:.0f}, {tenfold.mebibytes:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="XYZ files to repeat, for made-up ones")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--megabytes", type=int, default=100, help="the size of the smaller input")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if not Path(MEASURE_PEAK[0]).exists():
        parser.error("this needs GNU time, from the package 'time'")
    workloads = {path.name: path.read_text() for path in arguments.files} or {
        "10 atoms, 15 keys": frames_text(10, 15),
        "200 atoms, 1 key": frames_text(200, 1),
    }
    print("| frames | MB/s | ASE takes (CPU) | ten times the input takes (CPU) | peak MiB |")
    print("|---|---|---|---|---|")
    for name, text in workloads.items():
        program = arguments.build.resolve() / "shardeal"
        row = measure(program, text, arguments.megabytes, arguments.repeats)
        print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
