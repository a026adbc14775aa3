"""The global shuffle from each host's own disk."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import reference
from jobs import wait_for
from reference import check_epochs


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    yield folder
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("options", "where"),
    [
        ("--tail pad", {}),
        ("--cost edge --threads 3", {"ranks": 3}),
        ("--shared-memory off --prefetch 0", {"ranks": 3}),
        ("--shuffle block --block 4 --window 32", {"ranks": 2}),
        ("--weights importance", {"ranks": 5, "hosts": 2}),
        ("--copies 2", {"ranks": 4, "hosts": 2}),
    ],
)
def test_a_spill_gives_the_batches_of_memory(jobs, graphs, graph_file, disk, options, where):
    options += " --global-batch 32 --epochs 2"
    expected = jobs.trace(graph_file, f"{options} --json", **where)
    assert jobs.trace(graph_file, f"{options} --spill {disk} --json", graphs, **where) == expected
    assert json.loads(jobs.last.stdout)["bytes_read"] > 0


@pytest.mark.parametrize("seed", range(6))
def test_random_schemas(jobs, tmp_path, disk, seed):
    rng = np.random.default_rng(seed + 20)
    size, ranks = int(rng.integers(1, 60)), 1 + seed % 3
    data = reference.random_data(rng, size)
    if seed == 0:  # records of one size have no table
        data = data.only(*(n for n, f in data.fields.items() if not f.level and not f.indexes))
    cut = int(rng.integers(size + 1))
    paths = [data.write(tmp_path / "a.h5", 0, cut), data.write(tmp_path / "b.h5", cut)]
    steps = jobs.trace(paths, f"--global-batch 7 --spill {disk}", data, ranks=ranks)
    check_epochs(steps, size, ranks, 7)


def test_a_full_disk_on_one_host_fails_all_at_the_start(jobs, graph_file, disk, tmp_path):
    before = f"""[ $(hostname) = h1 ] || {{ mount -t tmpfs -o size=4k disk "{disk}" &&
                                            echo >"{disk}/ballast"; }} || exit"""
    options = ["--batch-size", 4, "--spill", disk, "--trace", tmp_path / "trace"]
    naming = ["rank 1", "spill", disk, "No space left"]
    jobs.refusal(graph_file, options, *naming, before=before, ranks=2, hosts=2)
    assert not any(path.read_text() for path in tmp_path.glob("trace/*"))


@pytest.mark.parametrize("is_tmpfs", [False, True])
def test_a_tmpfs_on_one_host_gets_a_note(jobs, graph_file, disk, is_tmpfs):
    if subprocess.getoutput(f"stat -f -c %T {disk}") == "tmpfs":
        pytest.skip("the temporary folder is on no disk")
    before = f'[ $(hostname) = h1 ] || mount -t tmpfs disk "{disk}"' if is_tmpfs else "true"
    options = ["--batch-size", 4, "--spill", disk]
    result = jobs.run(graph_file, options, before=before, ranks=2, hosts=2)
    assert result.stderr.count("is a tmpfs") == is_tmpfs


def test_a_folder_that_is_not_there_is_named(jobs, graph_file, disk):
    options = ["--batch-size", 4, "--spill", disk / "absent"]
    jobs.refusal(graph_file, options, "spill", disk / "absent", "No such file", ranks=3)


def test_the_ranks_of_a_host_share_one_file_and_a_kill_leaves_nothing(jobs, graph_file, disk):
    def files(pid):
        links = Path(f"/proc/{pid}/fd").iterdir()
        return [link for link in links if str(disk) in os.path.realpath(link)]

    options = ["--batch-size", 4, "--epochs", "forever", "--spill", disk, "--step-seconds", 0.01]
    with jobs.start(graph_file, options, ranks=2) as process:
        pids = jobs.pids(process, 2)
        wait_for(lambda: all(any(f.stat().st_size for f in files(pid)) for pid in pids), process)
        assert len({file.stat().st_ino for pid in pids for file in files(pid)}) == 1
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
        process.communicate(timeout=60)
    assert not list(disk.iterdir())


def test_a_state_moves_between_memory_and_a_spill(jobs, graph_file, disk, tmp_path):
    options = f"--global-batch 12 --epochs 2 --state {tmp_path / 'state'}"
    steps = jobs.trace(graph_file, f"{options} --steps 5", ranks=2)
    steps += jobs.trace(graph_file, f"{options} --spill {disk}", ranks=2)
    check_epochs(steps, 101, 2, 12, epochs=2)


def test_the_default_prefetch_gives_way_to_a_tight_cap(jobs, tmp_path, disk):
    data = reference.Data(64, {})
    data.add("x", np.random.default_rng(0).random((64, 1 << 15)))
    path, options = data.write(tmp_path / "wide.h5"), f"--batch-size 16 --spill {disk} --threads 1"
    options += " --epochs 3 --memory 56M"
    jobs.refusal(path, f"{options} --prefetch 4", "memory", "option prefetch")
    check_epochs(jobs.trace(path, options, data), 64, 1, 16, epochs=3)
