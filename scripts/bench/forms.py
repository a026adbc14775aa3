#!/usr/bin/env python3
"""Times graphs in the forms that models take, as multiples of vesin's neighbour lists alone.

One core makes batches of 32 at 6 Å, which are taken in Python. A ratio is the median of repeats
that take turns with vesin, in CPU time. Beside it is the rate of the form's bytes, as a share of
memcpy's. It needs requirements-graphs.txt. An adapter needs its framework, whose own loader is
timed too, so run this with the Python of each. chart.py draws the table.

    ~/.cache/shardeal/mace/bin/python scripts/bench/forms.py
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

OPTIONS = {"cutoff": 6, "batch_size": 32, "threads": 1, "prefetch": 0, "epochs": 10**6}
ELEMENTS = [*range(1, 84), *range(89, 95)]  # the 89 of the Materials Project
PLAIN = {
    "whole batches": {},
    "edge-fields vector": {"edge_fields": "vector"},
    "max-neighbours 30": {"max_neighbours": 30},
    "angles 3": {"angles": 3},
}
Step = Callable[[], Any]  # makes a batch


def forms(data: Any) -> Iterator[tuple[str, Step]]:
    def step(adapt: Callable[[Any], Any], **more: Any) -> Step:
        sampler = data.sampler(**OPTIONS, **more)
        return lambda: adapt(next(sampler))

    for name, more in PLAIN.items():
        yield name, step(dict, **more)
    elements = sorted({*data.values("z"), *ELEMENTS})[: len(ELEMENTS)]
    for name, given in ("mace", [elements]), ("nequip", [elements]), ("fairchem", []):
        if importlib.util.find_spec(name):
            import torch

            def adapt(batch: Any, adapter: str = f"to_{name}", given: Any = given) -> Any:
                return getattr(batch, adapter)(*given, dtype=torch.float64)

            yield f"to_{name}", step(adapt)


def seconds_of(step: Step, seconds: float) -> float:
    started, count = time.process_time(), 0
    while (spent := time.process_time() - started) < seconds:
        for _ in range(more := 1 + count // 8):
            step()
        count += more
    return spent / count


def bytes_of(made: Any) -> int:
    values = (made if isinstance(made, dict) else vars(made)).values()
    return sum(getattr(value, "nbytes", 0) for value in values)


def compare(path: Path, arguments: argparse.Namespace) -> None:
    import graph_peers
    import numpy as np

    import shardeal

    frames = graph_peers.read_frames(str(path))
    random = np.random.default_rng(0)

    def peer(make: Any) -> Step:
        edges = make(frames, OPTIONS["cutoff"])
        return lambda: edges(random.integers(len(frames), size=OPTIONS["batch_size"]))

    peers = [("matscipy-neighbours' lists", peer(graph_peers.matscipy_lists))]
    for name in "MACE", "NequIP":
        if importlib.util.find_spec(name.lower()):
            peers.append((f"{name}'s loader", peer(graph_peers.PEERS[name][0])))
    vesin_lists = peer(graph_peers.vesin_lists)
    for name, step in *forms(shardeal.open(path, hold="memory")), *peers:
        size = 0 if name in dict(peers) else sum(bytes_of(step()) for _ in range(100)) // 100
        source, target = np.ones((2, size), np.uint8)
        works = [
            step,
            vesin_lists,
            lambda source=source, target=target: np.copyto(target, source),
        ]
        rounds = [[seconds_of(w, 0.15) for w in works] for _ in range(arguments.repeats)]
        own, vesin = (median(32 / times[k] for times in rounds) / 1e3 for k in (0, 1))
        ratio, share = (median(times[k] / times[0] for times in rounds) for k in (1, 2))
        figures = f"{own:.3g} k/s | vesin: {vesin:.3g} k/s | {ratio:.3g}"
        print(f"| {path.stem}, {name} | {figures} | {f'{share:.0%}' if size else ''} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", SHARDEAL_CACHE="off")
    sys.path.insert(1, str(arguments.build / "python"))
    with tempfile.TemporaryDirectory() as folder:
        for workload in "crystals", "clusters":
            path = Path(folder, f"{workload}.h5")
            words = [arguments.build / "shardeal", "generate", workload, "-o", path]
            subprocess.run(words, check=True, capture_output=True)
            compare(path, arguments)


if __name__ == "__main__":
    main()
