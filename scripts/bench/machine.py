"""Runs shardeal for scripts/benchmark: alone, under mpirun, and on test hosts."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WITH_HOSTS = Path(__file__).resolve().parent.parent / "with-hosts"
SKIPPED = 77
# Samples, and a rank's batch, as `shardeal bench` has them.
WORKLOADS = {
    "mol": (130_000, 128),
    "cat": (6_000, 32),
    "table": (4_000_000, 1024),
    "tokens": (500_000, 64),
}
ATOM_WORKLOADS = {"crystals": (20_000, 32), "clusters": (20_000, 32)}
OWN_CORES = ["--mca", "mpi_yield_when_idle", 0]  # two ranks have a core each, as in a user's job

Words = Sequence[object]


class SkippedError(Exception):
    """This machine can't run a part."""


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """For this process, and for good for those that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    """Stands in for a trainer that computes on every core."""
    loops = [
        subprocess.Popen([sys.executable, "-c", "while 1: 0"]) for _ in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def on_hosts(count: int, megabits: int | None = None, ranks: int = 1) -> Words:
    """The launcher for `ranks` on each of some test hosts, which take them in runs."""
    links = ["--rate", f"{megabits}mbit"] if megabits else []
    names = ",".join(f"h{number + 1}:{ranks}" for number in range(count))
    return [WITH_HOSTS, "--hosts", count, *links, "mpirun", "--host", names, "-n", count * ranks]


@dataclass
class Machine:
    build: Path
    folder: Path
    quick: bool
    other_build: Path | None = None

    @property
    def program(self) -> Path:
        """The one with the command bench. A build from before that moved has only one program."""
        own = self.build / "bench" / "shardeal"
        return own if own.exists() else self.build / "shardeal"

    @property
    def repeats(self) -> int:
        return 1 if self.quick else 5

    def seconds(self, usual: float = 0.2) -> float:
        return usual / 10 if self.quick else usual

    def call(self, *arguments: object, launcher: Words = ()) -> str:
        words = [str(word) for word in (*launcher, self.program, *arguments, "--quiet")]
        result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if result.returncode == SKIPPED:
            raise SkippedError(result.stderr.strip())
        if result.returncode != 0:
            raise RuntimeError(f"{' '.join(words)} failed:\n{result.stderr}")
        return result.stdout

    def figures(self, *arguments: object, launcher: Words = ()) -> Any:
        return json.loads(self.call(*arguments, "--json", launcher=launcher))

    def data(self, workload: str, times: int = 1) -> Path:
        """A workload's file, at some times its usual size."""
        path = self.folder / f"{workload}-{times}.h5"
        if not path.exists():
            samples = (WORKLOADS | ATOM_WORKLOADS)[workload][0] * times // (10 if self.quick else 1)
            self.call("generate", workload, "-o", path, "--samples", samples)
        return path

    def bench(
        self, path: Path, parts: str, *options: object, launcher: Words = ()
    ) -> dict[str, Any]:
        """The results by case. The options replace this machine's defaults, and mol's batch."""
        usual = ["--repeats", self.repeats, "--seconds", self.seconds()]
        usual += [] if "--max-rows" in options else ["--batch-size", 128]
        found = self.figures("bench", path, "--parts", parts, *usual, *options, launcher=launcher)
        return {entry["case"]: entry for entry in found["results"]}
