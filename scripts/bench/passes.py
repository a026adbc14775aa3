#!/usr/bin/env python3
"""Times the statistics of `crystals` at 6 Å on two workers against one, with an empty cache.

Needs a build with -DSHARDEAL_PYTHON=ON on PYTHONPATH. Each worker has one thread. A figure is the
slower worker's, without the start of Python and MPI, as the median of interleaved repeats.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# Starts MPI, waits for a line, and prints its seconds on the clock and on the processor.
WORKER = """
import sys, time, shardeal
shardeal.from_arrays({"y": [0]})
print(flush=True), input()
start = time.perf_counter(), time.process_time()
shardeal.open(sys.argv[1]).statistics(cutoff=6, threads=1)
print(time.perf_counter() - start[0], time.process_time() - start[1])
"""


def seconds(path: Path, workers: int) -> list[float]:
    words, pipe = [sys.executable, "-c", WORKER, str(path)], subprocess.PIPE
    with tempfile.TemporaryDirectory() as cache:
        names = os.environ | {"SHARDEAL_CACHE": cache, "OPENBLAS_NUM_THREADS": "1"}
        started = [
            subprocess.Popen(words, env=names, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
            for _ in range(workers)
        ]
        for process in started:
            assert process.stdout and process.stdout.readline()
        for process in started:
            assert process.stdin and process.stdin.write(b"\n")
        times = [map(float, process.communicate()[0].split()) for process in started]
    return [max(each) for each in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--samples", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "crystals.h5")
        words = ["generate", "crystals", "--samples", str(arguments.samples), "-o", path]
        subprocess.run([arguments.build / "shardeal", *words], check=True, capture_output=True)
        pairs = [(seconds(path, 1), seconds(path, 2)) for _ in range(arguments.repeats)]
    for column, clock in enumerate(("clock", "processor")):
        one, two = (statistics.median(pair[k][column] for pair in pairs) for k in (0, 1))
        print(f"{clock:10} one worker {one:6.2f} s   two {two:6.2f} s   ratio {two / one:.2f}")


if __name__ == "__main__":
    main()
