"""Ordinary trouble with files and pipes: a run works, or ends with one clear message."""

import os
import subprocess

import h5py
import numpy as np
import pytest
import reference
from reference import check_epochs

OPTIONS = ["--batch-size", 30]
# Root writes anywhere, unless it gives that right up.
AS_A_USER = '[ $(id -u) != 0 ] || set -- setpriv --bounding-set -dac_override,-dac_read_search "$@"'
NO_LOCKS = """
#include <errno.h>
int flock(int file, int operation) { errno = ENOLCK; return -1; }
"""


def check_run(jobs, path, data, **where):
    check_epochs(jobs.trace(path, OPTIONS, data, ranks=2, **where), data.size, 2, 60)


@pytest.fixture
def read_only(graphs, tmp_path):
    folder = tmp_path / "read-only"
    folder.mkdir()
    graphs.write(folder / "graphs.h5").chmod(0o444)
    folder.chmod(0o555)
    yield folder
    folder.chmod(0o755)


def test_data_in_a_read_only_folder(jobs, graphs, read_only):
    check_run(jobs, read_only / "graphs.h5", graphs, before=AS_A_USER)


@pytest.mark.parametrize("option", ["--trace", "--dump", "--state"])
def test_output_to_a_read_only_folder(jobs, graph_file, read_only, option):
    """The run is endless, so the refusal must come before its work, not after."""
    options = [*OPTIONS, "--epochs", "forever", option, read_only / "out"]
    naming = [read_only, "Permission denied"]
    jobs.refusal(graph_file, options, *naming, before=AS_A_USER, ranks=2, timeout=20)


def test_data_that_may_not_be_read(jobs, graph_file):
    graph_file.chmod(0)
    jobs.refusal(graph_file, OPTIONS, graph_file, "Permission denied", before=AS_A_USER)


@pytest.mark.parametrize("option", ["--trace", "--dump", "--state"])
def test_a_full_disk(jobs, graph_file, tmp_path, option):
    disk = tmp_path / "disk"
    disk.mkdir()
    before = f'mount -t tmpfs -o size=4k disk "{disk}" && echo >"{disk}/ballast" || exit'
    options = [*OPTIONS, option, disk / "out"]
    jobs.refusal(graph_file, options, disk, "No space left", before=before, ranks=1, hosts=1)


def test_a_file_system_without_locks(jobs, graphs, graph_file, tmp_path):
    library = tmp_path / "no-locks.so"
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", library, "-x", "c", "-"]
    subprocess.run(compiler, input=NO_LOCKS, text=True, check=True)
    before = f'export LD_PRELOAD="{library}" ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0"'
    check_run(jobs, graph_file, graphs, before=before)


@pytest.mark.parametrize(
    "folder",
    ["mes données: été 2 (100%)", "/".join(["long" * 25] * 10)],
    ids=["accents", "1,000 characters"],
)
def test_unusual_paths(jobs, graphs, tmp_path, folder):
    folder = tmp_path / folder
    folder.mkdir(parents=True)
    path = graphs.write(folder / "grafos pequeños.h5")
    options = [*OPTIONS, "--trace", folder, "--dump", folder, "--state", folder / "état"]
    jobs.run(path, [*options, "--steps", 1], ranks=2)
    jobs.run(path, options, ranks=2)
    check_epochs(reference.check_batches(folder, graphs), 101, 2, 60)
    jobs.refusal(folder / "missing.h5", OPTIONS, "missing.h5", "No such file")


def test_a_file_that_another_process_holds_open(jobs, graphs, graph_file):
    with h5py.File(graph_file, "r"):
        check_run(jobs, graph_file, graphs)
    with h5py.File(graph_file, "r+"):
        jobs.refusal(graph_file, OPTIONS, graph_file, "open for writing", ranks=2)


def test_a_missing_compression_filter(jobs, graphs, graph_file):
    with h5py.File(graph_file, "r+") as file:
        storage = {"chunks": (101,), "compression": 32123, "allow_unknown_filter": True}
        file.create_dataset("exotic", (101,), "i4", **storage).id.write_direct_chunk((0,), b"1234")
    jobs.refusal(graph_file, OPTIONS, "exotic", "filter", "32123", ranks=2)
    assert jobs.trace(graph_file, [*OPTIONS, "--fields", "y"], graphs.only("y"))


def test_a_damaged_chunk(jobs, tmp_path):
    with h5py.File(tmp_path / "damaged.h5", "w") as file:
        array = file.create_dataset("x", data=np.arange(900), chunks=(10,), compression="gzip")
        array.id.write_direct_chunk((770,), b"this is not gzip")
    for shuffle in "global", "block":
        options = [*OPTIONS, "--shuffle", shuffle]
        jobs.refusal(tmp_path / "damaged.h5", options, "damaged.h5", "x", ranks=3)


def test_a_closed_pipe_on_stdout_loses_no_state(jobs, graph_file, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    options = [*OPTIONS, "--state", tmp_path / "state"]
    result = jobs.run(graph_file, [*options, "--steps", 2, "--json"], stdout=writer, status=1)
    os.close(writer)
    assert len(result.stderr.splitlines()) <= 1
    assert [line["step"] for (line,) in jobs.trace(graph_file, options)] == [2, 3]


def test_odd_names_stay_plain_text_in_the_trace(jobs, tmp_path):
    level = 'say "no" \\ né'
    data = reference.Data(70, {level: np.arange(70) % 3})
    data.add("100% {x}", np.arange(data.rows[level].sum()), level)
    check_run(jobs, data.write(tmp_path / "odd.h5"), data)


def test_a_dump_spares_inputs_with_the_names_of_its_files(jobs, graph_file, tmp_path):
    path = tmp_path / "rank-1.h5"
    path.write_bytes(graph_file.read_bytes())
    result = jobs.run(path, ["--batch-size", 4, "--dump", tmp_path], status=2)
    assert "would replace the input" in result.stderr
    assert path.read_bytes() == graph_file.read_bytes()


def test_a_dimension_scale_leaves_a_field_on_its_level(jobs, graphs, graph_file):
    with h5py.File(graph_file, "r+") as file:
        file["columns"] = np.arange(file["x"].shape[1])
        file["columns"].make_scale()
        file["x"].dims[1].attach_scale(file["columns"])
    check_run(jobs, graph_file, graphs)


STEP = {"SLURM_STEP_NUM_TASKS": 3, "SLURM_PROCID": 1}


def test_of_workers_only_the_first_writes(shardeal, graph_file, tmp_path):
    path = tmp_path / "out.h5"
    for words in ("pack", graph_file), ("generate", "mol", "--samples", 5):
        assert "--mpi=pmix" in shardeal(*words, "-o", path, env=STEP, status=1).stderr
        assert not path.exists()
    shardeal(*words, "-o", path, env=STEP | {"SLURM_PROCID": 0})
    assert shardeal("inspect", path, env=STEP).stderr == ""


def test_a_worker_takes_its_share_or_fails(jobs, graph_file, tmp_path):
    def trace(name, options, env):
        jobs.run(graph_file, f"--batch-size 4 --trace {tmp_path / name} {options}", env=env)
        return (tmp_path / name / "rank-1.jsonl").read_text()

    unsure = {"SLURM_STEP_NUM_TASKS": 8}
    jobs.refusal(graph_file, "--batch-size 4", "can't tell its share", env=unsure)
    share = trace("option", "--as-rank 1/3", unsure)
    assert trace("told", "", unsure | {"RANK": 1, "WORLD_SIZE": 3}) == share
    assert trace("task", "", STEP) == share


@pytest.mark.parametrize(
    ("compression", "options", "is_noted"),
    [
        ("gzip", "--shuffle block --block 10 --window 100", True),
        ("gzip", "--shuffle block --block 500 --window 500", False),
        ("gzip", "", False),
        (None, "--shuffle block --block 10 --window 100", False),
    ],
)
def test_blocks_that_cut_across_gzip_chunks_get_a_note(
    jobs, tmp_path, compression, options, is_noted
):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", data=np.ones((1000, 8)), chunks=(500, 2), compression=compression)
    said = jobs.run(tmp_path / "a.h5", f"--batch-size 100 {options}").stderr
    assert ("chunks of about 500 samples" in said and "shardeal pack" in said) == is_noted


@pytest.mark.parametrize("shuffle", ["global", "block"])
def test_each_host_may_have_its_own_copy_of_a_file(jobs, graphs, graph_file, tmp_path, shuffle):
    (local := tmp_path / "local").mkdir()
    before = f'mount -t tmpfs disk "{local}" && cp "{graph_file}" "{local}" || exit'
    options = [*OPTIONS, "--shuffle", shuffle]
    steps = jobs.trace(local / graph_file.name, options, graphs, before=before, ranks=2, hosts=2)
    check_epochs(steps, graphs.size, 2, 60)
