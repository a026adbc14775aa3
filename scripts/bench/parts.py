"""The parts of scripts/benchmark for stored samples on one host. Each yields rows of the table."""

import gc
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import h5py
import numpy as np
from machine import OWN_CORES, WORKLOADS, Machine, SkippedError, busy_cores, one_core
from peers import peers_of, rate_of

PEER_GOALS = {
    ("mol", "memcpy"): 0.65,
    ("mol", "numpy"): 7,
    ("mol", "PyTorch Geometric"): 100,
    ("cat", "memcpy"): 0.9,
    ("table", "gather"): 0.7,
    ("table", "numpy"): 1.5,
    ("tokens", "numpy"): 5,
}
DEFAULT_GOALS = {"mol": 1.2, "table": 0.95, "tokens": 0.95}

Pairs = Iterable[Sequence[float]]


@dataclass
class Row:
    what: str
    value: float  # shardeal's
    unit: str
    baseline: str = ""
    baseline_value: float = 0
    ratio: float | None = None
    least: float | None = None  # goals: for the ratio if there is one, else for the value
    most: float | None = None


def against(
    what: str, cases: dict[str, Any], case: str, baseline: str, least: float | None = None
) -> Row:
    if baseline not in cases.get(case, {}).get("ratios", {}):
        raise SkippedError(f"shardeal bench can't compare '{case}' with '{baseline}' here")
    own, other = cases[case], cases[baseline]
    ratio = own["ratios"][baseline]
    return Row(what, own["median"], own["unit"], baseline, other["median"], ratio, least)


def paired(what: str, unit: str, baseline: str, pairs: Pairs, **goal: float | None) -> Row:
    """From repeats that each give shardeal's figure and the baseline's."""
    own, other, ratios = zip(*((a, b, a / b) for a, b in pairs), strict=True)
    return Row(what, median(own), unit, baseline, median(other), median(ratios), **goal)


def one_core_rates(machine: Machine, workload: str) -> dict[str, list[float]]:
    path, batch_size = machine.data(workload), WORKLOADS[workload][1]
    collates, samples = peers_of(path)
    gc.freeze()  # the peers shouldn't pay for walking each other's objects
    rates: dict[str, list[float]] = {}
    for repeat in range(machine.repeats):
        cases = machine.bench(path, "core", "--batch-size", batch_size, "--repeats", 1)
        for name, case in cases.items():
            rates.setdefault(name, []).append(case["median"])
        for name, collate in collates.items():
            rate = rate_of(collate, samples, batch_size, machine.seconds(), seed=repeat)
            rates.setdefault(name, []).append(rate)
    gc.unfreeze()
    return rates


def peers(machine: Machine) -> Iterator[Row]:
    with one_core():
        for workload in WORKLOADS:
            rates = one_core_rates(machine, workload)
            own = rates.pop("one core")
            for name, other in rates.items():
                pairs, goal = zip(own, other, strict=True), PEER_GOALS.get((workload, name))
                yield paired(f"{workload}, one core", "samples/s", name, pairs, least=goal)


def cores(machine: Machine) -> Iterator[Row]:
    launcher = ["mpirun", "--bind-to", "none", "-n", 2, *OWN_CORES]
    cases = machine.bench(machine.data("mol"), "threads,ranks,draws", launcher=launcher)
    for case in ("80% split", "uniform draw"):
        yield against(f"mol, {case}", cases, case, "one core")
    for case in ("2 ranks", "2 threads"):
        yield against(f"mol, {case}", cases, case, "one core", least=1.7)


def cpu_seconds(machine: Machine, *arguments: object) -> float:
    before = os.times()
    machine.call("run", *arguments)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def defaults(machine: Machine) -> Iterator[Row]:
    for workload, (_, batch_size) in WORKLOADS.items():
        cases = machine.bench(machine.data(workload), "threads", "--batch-size", batch_size)
        least = DEFAULT_GOALS.get(workload)
        yield against(f"{workload}, no flags", cases, "no flags", "one core", least=least)
    for workload, more in (("cat", []), ("crystals", ["--cutoff", 6])):
        run = [machine.data(workload), *more, "--batch-size", 128, "--epochs", "forever"]
        run += ["--step-seconds", 0.005, "--steps"]
        steps, own, other = round(machine.seconds(3) / 0.005), [], []
        with busy_cores():
            for _ in range(machine.repeats):
                for found, flags in ((own, []), (other, ["--threads", 1, "--prefetch", 0])):
                    whole, start = (cpu_seconds(machine, *run, n, *flags) for n in (steps, 1))
                    found.append(max(whole - start, 0.01) / steps)
        what = f"{workload}, no flags, on busy cores: CPU time a step"
        yield paired(what, "seconds", "one core", zip(own, other, strict=True))


def opening(machine: Machine) -> Iterator[Row]:
    for workload in WORKLOADS:
        cases = machine.bench(machine.data(workload), "open")
        yield against(f"{workload}, opening", cases, "open and load", "H5Dread", least=0.5)


def block(machine: Machine) -> Iterator[Row]:
    path = machine.data("mol", times=4)
    cap, what = machine.figures("inspect", path)["bytes"] // 8, "mol x 4, in an eighth of its size"
    options = ["--shuffle", "block", "--memory", cap]
    cases = machine.bench(path, "block", "--memory", cap)
    run = machine.figures("run", path, "--batch-size", 128, "--threads", 1, *options)
    peak = run["peak_rank_memory_bytes"]
    yield Row(f"{what}: peak memory", peak, "bytes", "the cap", cap, peak / cap, most=1)
    for how, least in (("cached", 0.3), ("cold", 0.5)):
        yield against(what, cases, f"{how} block shuffle", f"{how} read", least=least)


def spill(machine: Machine) -> Iterator[Row]:
    options = ["--batch-size", WORKLOADS["cat"][1], "--spill", machine.folder]
    cap = ["--memory", "64M"] if machine.quick else []  # an eighth would not hold the batches
    cases = machine.bench(machine.data("cat"), "spill", *options, *cap)
    yield against(
        "cat, spilled, in an eighth of its size", cases, "spill", "random reads", least=0.7
    )


def files(machine: Machine) -> Iterator[Row]:
    cases = machine.bench(machine.data("crystals", times=100), "files", "--batch-size", 32)
    for how in ("cached", "cold"):
        what = "crystals x 100, from the files"
        yield against(what, cases, f"{how} files", f"{how} bare loop", least=0.7)
    machine.data("crystals", times=100).unlink()


def scaling(machine: Machine) -> Iterator[Row]:
    costs: dict[int, list[float]] = {1: [], 10: []}
    for _ in range(machine.repeats):
        for times, found in costs.items():
            options = ["--batch-size", 128, "--threads", 1, "--prefetch", 0, "--seed", "random"]
            run = machine.figures(
                "run", machine.data("mol", times), *options, "--epochs", 10 // times
            )
            found.append(1 / run["samples_per_second"])
    pairs = zip(costs[10], costs[1], strict=True)
    yield paired("mol x 10: time a sample", "seconds", "mol", pairs, most=1.3)
    machine.data("mol", 10).unlink()


def write_huge_data_set(path: Any, samples: int) -> None:
    """A small file: its one field, a cost, repeats so that it compresses."""
    chunk = 1 << 22
    costs = np.random.default_rng(0).lognormal(3, 0.6, 4099).clip(1, 255).astype(np.uint8)
    packed = zlib.compress(np.resize(costs, chunk).tobytes())
    with h5py.File(path, "w") as file:
        cost = file.create_dataset(
            "cost", (samples,), np.uint8, chunks=(chunk,), compression="gzip"
        )
        for first in range(0, samples, chunk):
            cost.id.write_direct_chunk((first,), packed)


def write_many_graphs(path: Any, samples: int) -> None:
    """Their sizes are like those of crystals. Planning reads no values, so none are written."""
    rows = np.random.default_rng(0).lognormal(3, 0.6, samples).clip(1, 255).astype(np.int64)
    with h5py.File(path, "w") as file:
        file["offsets/node"] = np.r_[0, rows.cumsum()]
        file.create_dataset("x", (rows.sum(),), np.uint8).attrs["level"] = "node"
        file["x"][0] = 0  # gives it its place in the file


def planner(machine: Machine) -> Iterator[Row]:
    path, power = machine.folder / "huge.h5", 7 if machine.quick else 9
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 14 * 10**power:
        raise SkippedError("making the table of costs takes 12 bytes of memory a sample")
    write_huge_data_set(path, 10**power)
    cases = machine.bench(path, "plan", "--cost", "cost", "--plan-ranks", 16384)
    for what, case, most in [
        ("the order's time an id", "order", 20e-9),
        ("planning a step of one rank of 16,384", "rank of 16384", 1e-3),
        ("the same with --cost", "rank of 16384, by cost", 1e-3),
    ]:
        yield Row(f"10^{power} samples: {what}", 1 / cases[case]["median"], "seconds", most=most)
    write_many_graphs(path, 10 ** (power - 1))
    budget = "--max-rows", "node=1000", "--cost", "node"
    case = machine.bench(path, "plan", *budget, "--plan-ranks", 16384)["rank of 16384, by cost"]
    what = f"10^{power - 1} samples: the same under a budget of 40 mean samples"
    yield Row(what, 1 / case["median"], "seconds", most=25e-3)


PARTS: dict[str, Callable[[Machine], Iterator[Row]]] = {
    "peers": peers,
    "cores": cores,
    "defaults": defaults,
    "open": opening,
    "block": block,
    "spill": spill,
    "files": files,
    "scaling": scaling,
    "planner": planner,
}
