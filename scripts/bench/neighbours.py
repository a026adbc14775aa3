#!/usr/bin/env python3
"""Times neighbour lists beside matscipy's and vesin's, in CPU time on one thread.

Needs numpy, ase, matscipy and vesin. All three are called from Python, once per frame, and give
(i, j, shift) in arrays of the caller's own. A figure is the median of interleaved repeats.
"""

import argparse
import ctypes
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms

CUTOFF = 5.0
Search = Callable[[Atoms], Any]  # returns arrays with a row per edge


class Edges(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int64), ("pairs", ctypes.c_void_p), ("shifts", ctypes.c_void_p))


def ours(build: Path, copy: bool = True) -> Search:
    library = ctypes.CDLL(str(build / "libshardeal.so"))
    pointer = ctypes.c_void_p
    find = library.shardeal_neighbours_find
    find.argtypes = [pointer, pointer, ctypes.c_int64, pointer, pointer, pointer, pointer]
    handle, edges, error = pointer(), ctypes.POINTER(Edges)(), ctypes.create_string_buffer(4096)
    if library.shardeal_neighbours_create(ctypes.c_double(CUTOFF), ctypes.byref(handle), error):
        raise RuntimeError(error.value.decode())

    def search(atoms: Atoms) -> Any:
        positions, cell, pbc = (
            a.ctypes.data for a in (atoms.positions, atoms.cell.array, atoms.pbc)
        )
        if find(handle, positions, len(atoms), cell, pbc, ctypes.byref(edges), error):
            raise RuntimeError(error.value.decode())
        found = edges.contents
        if not copy:
            return None
        pairs, shifts = np.empty((found.count, 2), np.int32), np.empty((found.count, 3), np.int32)
        ctypes.memmove(pairs.ctypes.data, found.pairs, pairs.nbytes)
        ctypes.memmove(shifts.ctypes.data, found.shifts, shifts.nbytes)
        return pairs, shifts

    return search


def peers() -> dict[str, Search]:
    import matscipy.neighbours
    import vesin

    lists = vesin.NeighborList(cutoff=CUTOFF, full_list=True)
    return {
        "matscipy": lambda a: matscipy.neighbours.neighbour_list("ijS", a, CUTOFF),
        "vesin": lambda a: lists.compute(a.positions, a.cell.array, a.pbc, "PS"),
    }


def frames(count: int, atoms: int, pbc: bool | list[bool], density: float = 0.08) -> list[Atoms]:
    """Random atoms in a triclinic cell; the default density is that of a solid, per cubic Å."""
    rng = np.random.default_rng(atoms)
    cell = (atoms / density) ** (1 / 3) * np.array([[1, 0, 0], [0.2, 1, 0], [0.1, -0.3, 1]])
    return [
        Atoms(positions=rng.random((atoms, 3)) @ cell, cell=cell, pbc=pbc) for _ in range(count)
    ]


def measure(searches: dict[str, Search], work: list[Atoms], repeats: int) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in searches}
    for _ in range(repeats):
        for name, search in searches.items():
            start = time.process_time()
            for atoms in work:
                search(atoms)
            seconds[name].append(time.process_time() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def print_scaling(search: Search, repeats: int) -> None:
    """Leaves out the copy, whose cost jumps at the size where malloc starts to map fresh pages."""
    print("\n| atoms in a cell | ten times as many take |\n|---|---|")
    for atoms in (1000, 10_000, 100_000):
        small = measure({"": search}, frames(10, atoms, True), repeats)[""] / 10
        large = measure({"": search}, frames(1, 10 * atoms, True), repeats)[""]
        print(f"| {atoms:,} | {large / small:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # read when the libraries are loaded
    searches = {"shardeal": ours(arguments.build.resolve())} | peers()
    workloads = {
        "1,000 molecules of 20": frames(1000, 20, False),
        "1,000 cells of 4": frames(1000, 4, True),
        "200 slabs of 75": frames(200, 75, [True, True, False]),
        "200 cells of 75": frames(200, 75, True),
        "20 cells of 500": frames(20, 500, True),
        "a cell of 10,000": frames(1, 10_000, True),
        "a cell of 100,000": frames(1, 100_000, True),
        "a cluster of 100,000": frames(1, 100_000, False),
        "a gas of 100,000": frames(1, 100_000, True, density=0.001),
    }
    print("| atoms | shardeal, ms | matscipy takes | vesin takes |\n|---|---|---|---|")
    for name, work in workloads.items():
        edges = {peer: len(search(work[0])[0]) for peer, search in searches.items()}
        if len(set(edges.values())) > 1:
            raise RuntimeError(f"{name}: the edge counts differ: {edges}")
        seconds = measure(searches, work, arguments.repeats)
        own = seconds.pop("shardeal")
        ratios = " | ".join(f"{peer / own:.2f}x" for peer in seconds.values())
        print(f"| {name} | {1000 * own:.1f} | {ratios} |", flush=True)
    print_scaling(ours(arguments.build.resolve(), copy=False), arguments.repeats)


if __name__ == "__main__":
    main()
