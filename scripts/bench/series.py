#!/usr/bin/env python3
"""Measures how full `regroup` makes batches, what it costs, and how fast windows come.

Needs a build with the program and the Python package. Everything runs on one core, without a
background thread. A rate is the median of interleaved repeats.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from machine import Machine, one_core

BATCH, RUN = 32, 4096
STEPS, STEP_BYTES, WINDOWS_IN_BATCH = 512, 1 << 20, 4
ALONE = {"threads": 1, "prefetch": 0}

Row = tuple[str, str, str]  # what, the figure, and its goal


def medians(repeats: int, *measures: Callable[[], float]) -> list[float]:
    taken = [[measure() for measure in measures] for _ in range(repeats + 1)][1:]
    return [statistics.median(figures) for figures in zip(*taken, strict=True)]


def padded_fill(shardeal: Any, path: Path) -> Iterator[Row]:
    with shardeal.open(path) as data:
        for run, goal in (None, ""), (RUN, "90%"):
            sampler = data.sampler(batch_size=BATCH, pad="token", regroup=run, **ALONE)
            slots = sum(batch["tokens"].size for batch in sampler)
            name = f"padded batches of {BATCH} on `tokens`, {'regrouped' if run else 'in order'}"
            yield name, f"{data.total_rows['token'] / slots:.1%} full", goal


def budget_fill(shardeal: Any, samples: int) -> Iterator[Row]:
    sizes = np.random.default_rng(0).lognormal(np.log(30), 0.8, samples).round().astype(int) + 1
    budget = round(BATCH * sizes.mean())
    rows = {"x": np.zeros(sizes.sum(), np.int8)}
    with shardeal.from_arrays(rows, levels={"x": "node"}, counts={"node": sizes}) as data:
        for run, goal in (None, ""), (RUN, "99%"):
            options = {"max_rows": {"node": budget}, "skip_oversized": True, "regroup": run}
            used = [len(batch["x"]) for batch in data.sampler(**options, **ALONE)]
            name = f"a budget of {BATCH} mean samples, {'regrouped' if run else 'in order'}"
            yield name, f"{np.mean(used) / budget:.1%} full", goal


def regroup_rates(machine: Machine, path: Path) -> Iterator[Row]:
    def rate(*options: object) -> Callable[[], float]:
        words = ("run", path, "--threads", 1, "--prefetch", 0, "--epochs", 2, *options)
        return lambda: float(machine.figures(*words)["samples_per_second"])

    for name, options in {
        "padded": ("--batch-size", BATCH, "--pad", "token"),
        "under a budget": ("--max-rows", "token=4096"),
    }.items():
        plain, regrouped = medians(
            machine.repeats, rate(*options), rate(*options, "--regroup", RUN)
        )
        figure = f"{regrouped:,.0f} samples/s, {regrouped / plain:.0%} of the rate in order"
        yield f"`regroup {RUN}` on `tokens`, {name}", figure, "75%"


def window_rate(shardeal: Any, steps: int, repeats: int) -> Iterator[Row]:
    """The plain copy takes the same steps in the same order, into one batch's worth of memory."""
    series = np.random.default_rng(0).random((steps, STEP_BYTES // 4), np.float32)
    view = shardeal.from_arrays({"t": series}).windows(x=("t", [-1, 0]), y=("t", [1]))
    sampler = view.sampler(batch_size=WINDOWS_IN_BATCH, **ALONE)
    anchors = [anchor for batch in sampler for anchor in batch.ids.tolist()]
    target = np.ones((WINDOWS_IN_BATCH, 3, series.shape[1]), np.float32)

    def deliver() -> None:
        for batch in sampler:
            batch["x"], batch["y"]

    def copy() -> None:
        for place, anchor in enumerate(anchors):
            for k in range(3):
                target[place % WINDOWS_IN_BATCH, k] = series[anchor - 1 + k]

    def rate(work: Callable[[], None]) -> float:
        started = time.perf_counter()
        work()
        return 3 * STEP_BYTES * len(anchors) / (time.perf_counter() - started)

    ours, plain = medians(repeats, lambda: rate(deliver), lambda: rate(copy))
    figure = f"{ours / 1e9:.1f} GB/s, {ours / plain:.0%} of `memcpy`"
    yield "windows of three 1 MB steps", figure, "80%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--quick", action="store_true", help="tiny data: only shows that it works")
    arguments = parser.parse_args()
    build, scale = arguments.build.resolve(), 10 if arguments.quick else 1
    sys.path.insert(0, str(build / "python"))

    with tempfile.TemporaryDirectory() as folder, one_core():
        machine = Machine(build, Path(folder), arguments.quick)
        tokens = machine.data("tokens")
        rates = list(regroup_rates(machine, tokens))  # a process that has MPI can't start another

        import shardeal

        rows = [
            *padded_fill(shardeal, tokens),
            *budget_fill(shardeal, 200_000 // scale),
            *rates,
            *window_rate(shardeal, STEPS // scale, machine.repeats),
        ]
    print("| what | figure | goal |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
