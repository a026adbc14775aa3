#!/usr/bin/env python3
"""Times the Python package on `mol` beside the C loop and PyTorch Geometric's DataLoader.

Needs torch and torch_geometric, and a build with -DSHARDEAL_PYTHON=ON. Everything runs on one core,
without a background thread, shuffled, in batches of 128. The numpy loop takes a view of each field,
the ids and the nodes' owner. A figure is the median of interleaved repeats.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BATCH_SIZE = 128
EPOCHS = 10  # in one repeat, except for the DataLoader
C, NUMPY, PYG, LOADER = "C", "numpy batches", "to_pyg()", "PyTorch Geometric DataLoader"


def command(program: Path, *words: object) -> str:
    line = [program, *map(str, words), "--quiet"]
    return subprocess.run(
        line, env=os.environ, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def c_rate(program: Path, path: Path) -> float:
    options = ("--batch-size", BATCH_SIZE, "--epochs", EPOCHS, "--threads", 1, "--prefetch", 0)
    return float(
        json.loads(command(program, "run", path, *options, "--json"))["samples_per_second"]
    )


def rate(batches: Any, use: Callable[[Any], object], samples: int, epochs: int) -> float:
    started = time.perf_counter()
    for _ in range(epochs):
        for batch in batches:
            use(batch)
    return samples * epochs / (time.perf_counter() - started)


def view_all(batch: Any) -> object:
    fields = batch["x"], batch["pos"], batch["edge_index"], batch["edge_attr"], batch["y"]
    return fields, batch.ids, batch.owner["node"]


def contenders(program: Path, path: Path) -> dict[str, Callable[[], float]]:
    import torch
    from torch_geometric.loader import DataLoader

    import shardeal

    torch.set_num_threads(1)
    data = shardeal.open(path)
    sampler = data.sampler(batch_size=BATCH_SIZE, threads=1, prefetch=0)
    graphs = [graph.clone() for batch in sampler for graph in batch.to_pyg().to_data_list()]
    loader = DataLoader(graphs, batch_size=BATCH_SIZE, shuffle=True)
    return {
        C: lambda: c_rate(program, path),
        NUMPY: lambda: rate(sampler, view_all, len(data), EPOCHS),
        PYG: lambda: rate(sampler, shardeal.Batch.to_pyg, len(data), EPOCHS),
        LOADER: lambda: rate(loader, len, len(data), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--samples", type=int, default=130_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    program = arguments.build.resolve() / "shardeal"
    sys.path.insert(0, str(program.parent / "python"))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mol.h5"
        command(program, "generate", "mol", "--samples", arguments.samples, "-o", path)
        measures = contenders(program, path)
        repeats = [{n: take() for n, take in measures.items()} for _ in range(arguments.repeats)]

    rates = {name: statistics.median(repeat[name] for repeat in repeats) for name in measures}
    print("| batches from | graphs/s | share of C | times the DataLoader |\n|---|---|---|---|")
    for name, value in rates.items():
        print(f"| {name} | {value:,.0f} | {value / rates[C]:.0%} | {value / rates[LOADER]:.1f} |")


if __name__ == "__main__":
    main()
