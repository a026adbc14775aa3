#!/usr/bin/env python3
"""Times the first batch of `crystals` at two sizes beside atompack, and measures a host's workers.

Needs atompack and torch, and a build with -DSHARDEAL_PYTHON=ON on PYTHONPATH. The files take 5 GB.
Times leave out the start of Python and MPI, and are medians of interleaved repeats from the page
cache. atompack's file repeats the first 20,000 structures, in float32.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import atompack

import shardeal

SIZES = 20_000, 2_000_000
REPEATS = 15
BUDGET = {"cutoff": 6, "max_rows": {"edge": 60_000}}
HOLDING = """
import sys, shardeal, torch.distributed as workers
def held():
    words = open("/proc/self/smaps_rollup").read().split()
    return 1024 * sum(int(words[words.index(key) + 1]) for key in ("Pss_Anon:", "Pss_Shmem:"))
shardeal.init_torch_distributed()
data, before, grown = shardeal.open(sys.argv[1]), held(), [0] * shardeal.ranks()
sampler = data.sampler(batch_size=32)
for _ in sampler:
    pass
workers.barrier()
workers.all_gather_object(grown, held() - before)
if shardeal.rank() == 0:
    print(sum(grown) / data.total_bytes)
"""
STATISTICS = """
import sys, time, shardeal, torch.distributed as workers
shardeal.init_torch_distributed()
data = shardeal.open(sys.argv[1])
workers.barrier()
started = time.perf_counter()
data.statistics(threads=1)
workers.barrier()
if shardeal.rank() == 0:
    print(time.perf_counter() - started)
"""


def on_workers(count: int, program: str, path: Path) -> float:
    """What the program prints, with an empty cache."""
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={count}"]
    words = [sys.executable, *torchrun, "--no-python", sys.executable, "-c", program, str(path)]
    with tempfile.TemporaryDirectory(dir=path.parent) as cache:
        own = os.environ | {"SHARDEAL_CACHE": cache}
        return float(subprocess.run(words, check=True, stdout=subprocess.PIPE, env=own).stdout)


def write_atompack(source: Path, path: Path, size: int) -> None:
    molecules = []
    for frame in shardeal.open(source).sampler(batch_size=1, shuffle="none"):
        one = atompack.Molecule.from_arrays(frame["pos"].astype("f4"), frame["z"].astype("u1"))
        one.energy, one.forces = float(frame["energy"][0]), frame["forces"].astype("f4")
        one.cell = frame["cell"][0]
        molecules.append(one)
    database = atompack.Database(str(path), overwrite=True)
    for _ in range(size // len(molecules)):
        database.add_molecules(molecules)
    database.flush()


def first_batch(path: Path, **options: object) -> float:
    started = time.perf_counter()
    with shardeal.open(path) as data, data.sampler(**options) as sampler:
        next(sampler)
        return time.perf_counter() - started


def first_of_atompack(path: Path) -> float:
    started = time.perf_counter()
    database = atompack.Database.open(str(path))
    database.get_molecules_flat(random.sample(range(len(database)), 32))
    return time.perf_counter() - started


def compare(name: str, timing: Callable[[Path], float], paths: list[Path]) -> None:
    rounds = [[timing(path) for path in paths] for _ in range(1 + REPEATS)]
    small, large = (median(times) for times in zip(*rounds[1:], strict=True))
    print(f"| {name} | {small * 1e3:.1f} ms | {large * 1e3:.1f} ms | {large / small:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the shardeal program")
    parser.add_argument("folder", type=Path, help="for the files, which are kept for the next run")
    arguments = parser.parse_args()
    paths = [arguments.folder / f"crystals-{size}.h5" for size in SIZES]
    packs = [path.with_suffix(".atp") for path in paths]
    for size, path, pack in zip(SIZES, paths, packs, strict=True):
        if not path.exists():
            words = ["generate", "crystals", "-o", path, "--samples", str(size), "--quiet"]
            subprocess.run([arguments.program, *words], check=True)
        if not pack.exists():
            write_atompack(paths[0], pack, size)
    print("| first batch | 20,000 | 2,000,000 | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as os.environ["SHARDEAL_CACHE"]:
        compare("no flags", partial(first_batch, batch_size=32), paths)
        compare("a budget of edges, once counted", partial(first_batch, **BUDGET), paths)
        compare("atompack", first_of_atompack, packs)
    print(f"\n4 workers, after an epoch: {on_workers(4, HOLDING, paths[1]):.2f} copies")
    pairs = [[on_workers(count, STATISTICS, paths[1]) for count in (1, 2)] for _ in range(3)]
    print(f"statistics on 2 workers: {median(two / one for one, two in pairs):.2f} of one's time")


if __name__ == "__main__":
    main()
