#!/usr/bin/env python3
"""Times the statistics of `crystals`, from shardeal and from MACE itself.

All run on one core, in float64, with a cutoff of 6 Å and batches of 32. MACE's loader makes each
graph when it is asked for, from structures that are already in memory. A figure is the median of
interleaved repeats, in samples per second of CPU time. It needs MACE, which `scripts/test --all`
installs:

    ~/.cache/shardeal/mace/bin/python scripts/bench/potentials.py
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
from typing import Any

CUTOFF = 6.0
OPTIONS = {"cutoff": CUTOFF, "batch_size": 32, "threads": 1}
RATIOS = [
    ("statistics", "an epoch"),
    ("statistics and references", "an epoch"),
    ("statistics and references", "MACE's statistics"),
]
Work = Callable[[], int]  # returns its samples


def ours(data: Any) -> dict[str, Work]:
    def summarize(references: bool) -> int:
        data.statistics(cutoff=CUTOFF)
        if references:
            data.fit_references("energy", by="z")
        return len(data)

    sampler = data.sampler(**OPTIONS, prefetch=0)
    return {
        "an epoch": lambda: sum(map(len, sampler)),
        "statistics": lambda: summarize(references=False),
        "statistics and references": lambda: summarize(references=True),
    }


def maces(images: list[Any], elements: list[int]) -> dict[str, Work]:
    import numpy as np
    from mace import data, modules, tools

    table = tools.AtomicNumberTable(elements)
    structures = [
        data.Configuration(a.numbers, a.positions, a.calc.results, {}, a.cell[:], tuple(a.pbc))
        for a in images
    ]

    class Graphs:
        def __len__(self) -> int:
            return len(structures)

        def __getitem__(self, place: int) -> Any:
            return data.AtomicData.from_config(structures[place], table, CUTOFF)

    loader = tools.torch_geometric.dataloader.DataLoader(Graphs(), OPTIONS["batch_size"], True)

    def summarize() -> int:
        references = data.compute_average_E0s(structures, table)
        modules.compute_statistics(loader, np.array([references[z] for z in elements]))
        return len(structures)

    return {"MACE's statistics": summarize}


def rate(work: Work) -> float:
    start = time.process_time()
    return work() / (time.process_time() - start)


def measure(path: Path, arguments: argparse.Namespace) -> dict[str, float]:
    import torch

    import shardeal

    torch.set_default_dtype(torch.float64)
    data = shardeal.open(path)
    data.load()
    elements = list(data.values("z"))
    images = data.fetch(range(arguments.mace_samples)).to_ase()
    works = ours(data) | maces(images, elements)
    rounds = [[rate(work) for work in works.values()] for _ in range(arguments.repeats)]
    return dict(zip(works, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--samples", type=int, default=20_000)
    parser.add_argument("--mace-samples", type=int, default=1024, help="the first of those")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", SHARDEAL_CACHE="off")
    sys.path[0] = str(arguments.build / "python")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "crystals.h5")
        words = ["generate", "crystals", "--samples", str(arguments.samples), "-o", path]
        subprocess.run([arguments.build / "shardeal", *words], check=True, capture_output=True)
        rates = measure(path, arguments)
    for name, value in rates.items():
        print(f"{name:30}{value:10,.0f} samples/s")
    for one, other in RATIOS:
        print(f"{one}: {rates[one] / rates[other]:.2f} times as fast as {other}")


if __name__ == "__main__":
    main()
