"""The parts of scripts/benchmark for graphs that are made in the batch, and for another build."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import graph_peers
import h5py
from machine import ATOM_WORKLOADS, Machine, SkippedError, one_core
from parts import Row, paired

CUTOFF, BATCH_SIZE = 6, 32
MAKING = ("--cutoff", CUTOFF, "--batch-size", BATCH_SIZE)
FRAME_SIZES = (1, 4, 20, 75, 250, 520, 2000, 10_000, 100_000)

Rates = dict[str, list[float]]
Peer = Callable[[Path, float, int], list[float]]


@contextlib.contextmanager
def peer(name: str) -> Iterator[Peer]:
    """Starts a process of graph_peers.py on one core. It sleeps unless it is asked."""
    python = os.environ.get(f"SHARDEAL_{name.upper()}_PYTHON", sys.executable)
    words = [python, "-B", graph_peers.__file__, name, str(CUTOFF), str(BATCH_SIZE)]
    pipe, environment = subprocess.PIPE, os.environ | {"OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryFile("w+") as log:
        with one_core():
            process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=log, env=environment)

        def ask(path: Path, seconds: float, seed: int) -> list[float]:
            assert process.stdin and process.stdout
            os.write(process.stdin.fileno(), f"{json.dumps([str(path), seconds, seed])}\n".encode())
            if answer := process.stdout.readline():
                return list(json.loads(answer))
            log.seek(0)
            raise RuntimeError(f"{name} failed:\n{log.read()}")

        with process:
            yield ask


def with_stored_edges(machine: Machine, workload: str) -> Path:
    path = machine.folder / f"{workload}-edges.h5"
    if not path.exists():
        machine.call("pack", machine.data(workload), "-o", path, "--cutoff", CUTOFF)
    return path


def rates_of(machine: Machine, workload: str, peers: dict[str, Peer]) -> Rates:
    path, rates = machine.data(workload), Rates()
    with h5py.File(with_stored_edges(machine, workload)) as file:
        expected = file["offsets/edge"][graph_peers.CHECKED]
    for repeat in range(machine.repeats):
        for name, ask in peers.items():
            rate, edges = ask(path, machine.seconds(0.3), repeat)
            if edges != expected:
                raise RuntimeError(f"{name} finds {edges} edges in {workload}, not {expected}")
            rates.setdefault(name, []).append(rate)
        for name, case in machine.bench(path, "core,threads", *MAKING, "--repeats", 1).items():
            rates.setdefault(name, []).append(case["median"])
    return rates


def compared(what: str, rates: Rates, case: str, baseline: str, least: float | None = None) -> Row:
    pairs = zip(rates[case], rates[baseline], strict=True)
    return paired(what, "samples/s", baseline, pairs, least=least)


def speeds(machine: Machine) -> Iterator[Row]:
    with contextlib.ExitStack() as stack:
        peers = {name: stack.enter_context(peer(name)) for name in reversed(graph_peers.PEERS)}
        for workload in ATOM_WORKLOADS:
            rates = rates_of(machine, workload, peers)
            for name in graph_peers.PEERS:
                goal = 10 if name == "vesin" else None
                yield compared(f"{workload}, one core", rates, "one core", name, goal)
            for case, goal_of_case in (("2 threads", 1.7), ("no flags", 1.5), ("counting", 1)):
                if case in rates:
                    yield compared(f"{workload}, {case}", rates, case, "one core", goal_of_case)


def sizes(machine: Machine) -> Iterator[Row]:
    """Each rank is a host of its own, and the run is one epoch."""
    options = ["--shared-memory", "off", "--threads", 1, "--batch-size", BATCH_SIZE]
    atoms, stored = machine.data("crystals"), with_stored_edges(machine, "crystals")
    runs = [
        [
            machine.figures("run", *data, *options, launcher=["mpirun", "-n", 2])
            for data in ((atoms, "--cutoff", CUTOFF), (stored,))
        ]
        for _ in range(machine.repeats)
    ]
    held = [machine.figures("inspect", path)["bytes"] for path in (atoms, stored)]
    for what, pairs, goal in (
        ("the samples in memory", [held], 0.1),
        ("all memory of two ranks", [[run["memory_bytes"] for run in two] for two in runs], None),
        ("bytes between two ranks", [[run["bytes_received"] for run in two] for two in runs], 0.1),
    ):
        yield paired(f"crystals: {what}", "bytes", "stored edges", pairs, most=goal)


def graphs(machine: Machine) -> Iterator[Row]:
    yield from speeds(machine)
    yield from sizes(machine)


def against(machine: Machine) -> Iterator[Row]:
    if not machine.other_build:
        raise SkippedError("it needs --against BUILD")
    import neighbours

    other = dataclasses.replace(machine, build=machine.other_build)
    rates: Rates = {"one core": [], "the other build": []}
    for _ in range(machine.repeats):
        for runner, found in zip((machine, other), rates.values(), strict=True):
            cases = runner.bench(machine.data("mol"), "core", "--repeats", 1)
            found.append(cases["one core"]["median"])
    yield compared("mol, between builds", rates, "one core", "the other build", 1)

    builds = {"own": machine.build, "other": machine.other_build}
    for atoms in FRAME_SIZES[: 3 if machine.quick else None]:
        work = neighbours.frames(min(max(10_000 // atoms, 1), 1000), atoms)
        with one_core():  # where OpenMP, once loaded, starts no threads
            searches = {name: neighbours.ours(build, copy=False) for name, build in builds.items()}
            own, its = neighbours.measure(searches, work, machine.repeats).values()
        figures = (its / len(work), own / its)
        what = f"the edges of a cell of {atoms:,}"
        yield Row(what, own / len(work), "seconds", "the other build", *figures, most=1)
