#!/usr/bin/env python3
"""Sets the trainers' own commands beside the same on shardeal's batches, with one tiny model each.

Needs psutil, ASE, a build with -DSHARDEAL_PYTHON=ON on PYTHONPATH and PATH, and the frameworks'
interpreters in SHARDEAL_MACE_PYTHON and so on, which scripts/test --all installs. Each run begins
with an empty cache, from an extended XYZ file of `crystals`.
"""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import trainer_commands

import shardeal

BATCH = 8
FEW = 200  # crystals, whose run has all the memory but the data's
MEMORY_STEP = 10
Command = Callable[[bool, Path, Path, int, int, int], list[str]]


class Figures(NamedTuple):
    steps: list[np.ndarray]  # by rank: the seconds and edges of each
    memory: int


def memory_of(process: psutil.Process) -> int:
    """With its children's. Mapped files, such as the libraries, don't count."""
    kibibytes = 0
    for each in process, *process.children(recursive=True):
        words = Path(f"/proc/{each.pid}/smaps_rollup").read_text().split()
        kibibytes += sum(int(words[words.index(key) + 1]) for key in ("Pss_Anon:", "Pss_Shmem:"))
    return 1024 * kibibytes


def run(command: Command, ours: bool, data: Path, budget: int, ranks: int) -> Figures:
    """A lone process is ended after a few steps. Several take a whole epoch."""
    with tempfile.TemporaryDirectory(dir=data.parent) as name:
        folder, memory = Path(name), 0
        words = command(ours, data, folder, ranks, BATCH, budget)
        path = f"{Path(__file__).resolve().with_name('probe')}:{os.environ['PYTHONPATH']}"
        settings = {"PROBE": name, "PYTHONPATH": path, "SHARDEAL_CACHE": f"{name}/cache"}
        with (log := folder / "log").open("w") as output:
            process = psutil.Popen(
                words,
                cwd=folder,
                env=os.environ | settings | {"OMP_NUM_THREADS": str(2 // ranks)},
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        while process.poll() is None and not memory:
            time.sleep(0.1)
            steps = sum(file.read_text().count("\n") for file in folder.glob("steps-*"))
            if ranks == 1 and steps >= MEMORY_STEP:
                memory = memory_of(process)
                os.killpg(process.pid, signal.SIGKILL)
        if process.wait() and not memory:
            raise SystemExit(log.read_text())
        return Figures([np.loadtxt(file, ndmin=2) for file in folder.glob("steps-*")], memory)


def row(name: str, ours: bool, files: dict[str, Path], budget: int) -> str:
    command = getattr(trainer_commands, name)
    few, many = (run(command, ours, files[size], budget, 1) for size in ("few", "many"))
    ranks = run(command, ours, files["epoch"], budget, 2).steps
    cells = [
        f"{name}, {'shardeal' if ours else 'stock'}",
        f"{many.steps[0][0, 0]:.1f} s",
        f"{many.memory / 1e6:,.0f} MB",
        f"{(many.memory - few.memory) / 1e6:,.0f} MB",
        f"{ranks[0][-1, 0] - ranks[0][0, 0]:.1f} s, {len(ranks[0])} steps",
        f"{max(steps[1:, 1].max() for steps in ranks):,.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainers", nargs="*", default=["mace", "nequip", "fairchem"])
    parser.add_argument("--crystals", type=int, default=50_000, help="for the start and the memory")
    parser.add_argument("--epoch", type=int, default=1000, help="the crystals of the timed epoch")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "crystals.h5")
        generate = ["shardeal", "generate", "crystals", "--samples", str(given.crystals)]
        subprocess.run([*generate, "-o", source], check=True, capture_output=True)
        data, files = shardeal.open(source), {}
        for size, count in ("few", FEW), ("many", given.crystals), ("epoch", given.epoch):
            files[size] = Path(folder, f"{size}.xyz")
            data[:count].save(files[size])
        edges = data.statistics(trainer_commands.CUTOFF).rows["edge"]
        budget = round(max(BATCH * edges.mean, edges.max))
        print(f"Batches of {BATCH}, or {budget:,} edges; a crystal has {edges.mean:,.0f}\n")
        print("| | first step | memory | the data's | an epoch on 2 ranks | most edges |")
        print("|---" * 6 + "|")
        for name in given.trainers:
            for ours in False, True:
                print(row(name, ours, files, budget), flush=True)


if __name__ == "__main__":
    main()
