"""Where samples are held: in their files, in a store that fills, and once for a host's workers."""

import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

WORKER = """
import sys, shardeal
data = shardeal.open(sys.argv[1])
sampler = data.sampler(batch_size=64, as_rank=sys.argv[2])
for _ in range(1000):
    before = sampler.statistics.bytes_read
    assert all((batch["x"][:, 0] == batch.ids).all() for batch in sampler)
    if sampler.statistics.bytes_read == before:
        print("full", flush=True)
        break
sys.stdin.read()
"""


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_cases_of_holding(run_cases, tmp_path, ranks):
    run_cases("cases_holding.py", ranks=ranks, env={"FOLDER": tmp_path})


def stores_of(process):
    links = Path(f"/proc/{process.pid}/fd").iterdir()
    return [link.stat() for link in links if str(link.readlink()).startswith("/memfd:shardeal-")]


def test_workers_hold_one_private_copy_that_outlives_its_maker(tmp_path):
    x = np.repeat(np.arange(40_000, dtype="f4")[:, None], 256, 1)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = x
    before, workers = set(os.listdir("/dev/shm")), []

    def start(number):
        """On the CPUs in turn, since each numbers new files by itself."""
        cpus = sorted(os.sched_getaffinity(0))
        words = ["taskset", "-c", str(cpus[number % len(cpus)]), sys.executable, "-c", WORKER]
        words += [tmp_path / "x.h5", f"{number}/3"]
        workers.append(subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    try:
        for number in 0, 1:
            start(number)
            assert workers[-1].stdout.readline() == b"full\n"
        (first,) = stores_of(workers[0])
        workers[0].kill()
        start(2)
        assert workers[2].stdout.readline() == b"full\n"
        for worker in workers[1:]:
            (store,) = stores_of(worker)
            assert (store.st_ino, store.st_mode & 0o777) == (first.st_ino, 0o600)
            assert x.nbytes <= store.st_blocks * 512 <= 1.2 * x.nbytes
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
    assert not [name for name in set(os.listdir("/dev/shm")) - before if "shardeal" in name]
