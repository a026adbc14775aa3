"""Killed writers and full disks leave the old file or the whole new one, and nothing in the way."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

ROWS = 300_000
OLD = b"the old file"
MPIEXEC = os.environ.get("SHARDEAL_MPIEXEC", "mpiexec")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """19 MB, which is more than the writer stages."""
    path = tmp_path_factory.mktemp("source") / "in.h5"
    with h5py.File(path, "w") as file:
        file["x"] = np.random.default_rng(5).random((ROWS, 8))
    return path


def content(path):
    with h5py.File(path) as file:
        return {name: item[()].tobytes() for name, item in file.items() if name != "offsets"}


def family(pid):
    """A process and its descendants. A launcher's ranks have process groups of their own."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [*(member for child in children for member in family(child)), pid]


def kill_at(process, folder, known, size):
    """Kills once a new unfinished file has `size` bytes, unless the process ends before that."""
    while process.poll() is None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if any(path.stat().st_size >= size for path in set(folder.glob("*.partial")) - known):
                for pid in family(process.pid):
                    os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


@pytest.mark.parametrize(("command", "ranks"), [("pack", None), ("pack", 2), ("generate", 2)])
def test_a_kill_leaves_the_old_file_or_the_new(shardeal, source, tmp_path, command, ranks):
    out, interrupted, finished = tmp_path / "out.h5", 0, []
    inputs = [source, "--gzip", "--force"] if command == "pack" else ["mol", "--samples", 15000]
    words = [command, *inputs, "-o", out]
    for size in [0, 1, 4e6, 12e6, 16e6]:
        out.write_bytes(OLD)
        known = set(tmp_path.glob("*.partial"))
        with shardeal.start(*words, ranks=ranks) as process:
            kill_at(process, tmp_path, known, size)
        if out.read_bytes() == OLD:
            interrupted += 1
        else:
            finished.append(content(out))
        assert len(list(tmp_path.glob("*.partial"))) <= 1
    assert interrupted > 0
    shardeal(*words, ranks=ranks)
    assert all(arrays == content(out) for arrays in finished)
    assert command != "pack" or content(out) == content(source)
    assert list(tmp_path.iterdir()) == [out]


def on_small_disk(folder, size, script):
    """A command that runs `script` in the folder, with a private file system on it."""
    mount = f'mount -t tmpfs -o size={size} none "$0" && cd "$0" || exit 77; '
    if subprocess.run(["unshare", "-m", "sh", "-c", mount, folder], capture_output=True).returncode:
        pytest.skip("can't mount a private file system")
    return ["unshare", "-m", "sh", "-c", mount + script, folder]


@pytest.mark.parametrize(
    ("size", "ranks", "options"),
    [("8k", 1, []), ("1m", 3, []), ("14m", 1, []), ("14m", 3, []), ("14m", 3, ["--gzip"])],
)
def test_a_full_disk_is_one_clear_error(launch, shardeal, source, tmp_path, size, ranks, options):
    script = 'echo old > out.h5; "$@"; status=$?; ls -A; cat out.h5; exit $status'
    job = [*on_small_disk(tmp_path, size, script), MPIEXEC, "-n", ranks, *shardeal.command]
    done = launch(*job, "pack", source, "-o", "out.h5", "--force", *options, status=1)
    assert done.stderr.count("the disk is full") == 1
    assert done.stdout == "out.h5\nold\n"


def test_a_read_only_folder_can_be_read_but_not_written(launch, shardeal, source, tmp_path):
    script = f'cp "{source}" in.h5; mount -o remount,ro "$0"; "$@"'
    job = [*on_small_disk(tmp_path, "30m", script), MPIEXEC, "-n", 2, *shardeal.command]
    done = launch(*job, "run", "in.h5", "--batch-size", 9999, "--json")
    assert json.loads(done.stdout)["samples"] == ROWS
    assert "Read-only file system" in launch(*job, "pack", "in.h5", "-o", "o.h5", status=1).stderr
