#!/usr/bin/env python3
"""Measures how well the block shuffle mixes a file that is sorted by class, from `shardeal plan`.

Needs numpy and h5py. A global batch should hold the classes in the shares of the whole file. The
table gives the classes that a batch holds, and the share of its samples that would have to change
class to make it even (the total variation distance). Both are means over the steps and seeds.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np

SHUFFLES = [
    "--shuffle global",
    "--shuffle block",
    "--shuffle block --block 64 --window 65536",
    "--shuffle block --block 256 --window 65536",
    "--shuffle block --block 1024 --window 65536",
    "--shuffle block --block 4096 --window 65536",
    "--shuffle block --block 1024 --window 262144",
    "--shuffle none",
]


def planned_steps(program: Path, data: Path, options: str) -> list[list[int]]:
    trace = data.with_name("trace")
    command = [str(program), "plan", str(data), "-q", "--ranks", "1", "--trace", str(trace)]
    subprocess.run(command + options.split(), check=True, stdout=subprocess.DEVNULL)
    return [json.loads(line)["ids"] for line in (trace / "rank-0.jsonl").read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--sample-bytes", type=int, default=2048, help="sets the default block")
    parser.add_argument("--classes", type=int, default=100)
    parser.add_argument("--global-batch", type=int, default=1024)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    labels = np.arange(given.samples) * given.classes // given.samples
    shares = np.bincount(labels) / given.samples

    print(
        f"{given.samples:,} samples of {given.sample_bytes:,} B; batches of {given.global_batch:,}"
    )
    print(f"\n| options | classes in a batch, of {given.classes} | distance from even |")
    print("|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "sorted.h5"
        with h5py.File(data, "w") as file:  # a plan reads no samples, so the file is sparse
            file.create_dataset("x", (given.samples, given.sample_bytes), "u1")[-1] = 0
        for shuffle in SHUFFLES:
            options = f"{shuffle} --global-batch {given.global_batch} --tail drop"
            steps = [
                ids
                for seed in range(given.seeds)
                for ids in planned_steps(given.build / "shardeal", data, f"{options} --seed {seed}")
            ]
            counts = np.array([np.bincount(labels[ids], minlength=given.classes) for ids in steps])
            classes = np.count_nonzero(counts, axis=1).mean()
            distance = np.abs(counts / given.global_batch - shares).sum(axis=1).mean() / 2
            print(f"| `{shuffle}` | {classes:.1f} | {distance:.1%} |", flush=True)


if __name__ == "__main__":
    main()
