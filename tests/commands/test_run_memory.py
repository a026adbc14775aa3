"""One copy of the data; data larger than memory; and quick refusals of what can't fit."""

import json
import os
import re

import h5py
import numpy as np
import pytest
from reference import all_ids, check_epochs

MIB = 2**20
measures_memory = pytest.mark.skipif(
    bool(os.environ.get("SHARDEAL_SANITIZE")), reason="sanitizers multiply the memory"
)


@pytest.fixture(scope="module")
def large(shardeal, tmp_path_factory):
    """So large that a second copy would break the bounds. Yields the path and the bytes."""
    path = tmp_path_factory.mktemp("large") / "mol.h5"
    samples = 40_000 if os.environ.get("SHARDEAL_SANITIZE") else 260_000
    shardeal("generate", "mol", "-o", path, "--samples", samples)
    with h5py.File(path) as file:
        items = [*file.values(), *file["offsets"].values()]
        size = sum(item.nbytes for item in items if isinstance(item, h5py.Dataset))
    yield path, size
    path.unlink()


@measures_memory
@pytest.mark.parametrize("sharing", ["auto", "off"])
def test_four_ranks_hold_the_data_once(jobs, large, sharing):
    path, size = large
    options = f"--batch-size 128 --epochs 3 --shared-memory {sharing}"
    peak = jobs.peak_memory(path, options, "smaps_rollup", "Pss", ranks=4)
    bound = 1.15 * size + 4 * 64 * MIB
    print(f"{sharing}: PSS {peak / MIB:.0f} MiB, data {size / MIB:.0f}, bound {bound / MIB:.0f}")
    assert 0.9 * size < peak <= bound


def idle_memory(jobs, small_file, ranks):
    """Of a rank. Some MPIs take more than is set aside."""
    options = "--batch-size 1 --epochs 200"
    return jobs.peak_memory(small_file, options, "status", "VmHWM", ranks) / ranks


def window_that_fits(jobs, path, options, **where):
    message = jobs.refusal(path, f"{options} --window 200000", "window", **where)
    return re.findall(r"window[ =](?:of )?(\d+)", message)[-1]


@measures_memory
@pytest.mark.parametrize("ranks", [1, 2])
def test_the_block_shuffle_stays_within_an_eighth_of_the_data(jobs, large, graph_file, ranks):
    path, size = large
    cap = size // 8
    options = f"--batch-size 128 --shuffle block --memory {cap}"
    window = window_that_fits(jobs, path, options, ranks=ranks)
    peak = jobs.peak_memory(path, f"{options} --window {window}", "status", "VmHWM", ranks) / ranks
    print(f"{ranks} ranks, window {window}: {peak / MIB:.0f} MiB a rank, cap {cap / MIB:.0f}")
    assert 0 < peak <= cap + max(idle_memory(jobs, graph_file, ranks) - cap // 2, 0)


@measures_memory
@pytest.mark.parametrize("ranks", [1, 2])
def test_a_spill_stays_within_an_eighth_of_the_data(jobs, large, graph_file, tmp_path, ranks):
    path, size = large
    options = f"--batch-size 128 --spill {tmp_path} --memory {size // 8} --steps 300"
    peak = jobs.peak_memory(path, options, "status", "VmHWM", ranks) / ranks
    assert 0 < peak <= size // 8 + max(idle_memory(jobs, graph_file, ranks) - size // 16, 0)


def write_boxes(path, boxes, atoms):
    """Periodic, and as dense as water."""
    side = (10 * atoms) ** (1 / 3)
    with h5py.File(path, "w") as file:
        file["pos"] = np.random.default_rng(1).uniform(0, side, (boxes * atoms, 3))
        file["pos"].attrs["level"] = "node"
        file["offsets/node"] = atoms * np.arange(boxes + 1)
        file["cell"] = np.tile(side * np.eye(3), (boxes, 1, 1))
    return path


@measures_memory
@pytest.mark.parametrize(
    ("boxes", "atoms", "options"),
    [
        (1, 40_000, "--batch-size 1 --cutoff 11 --max-neighbours 16"),
        (1, 40_000, "--batch-size 1 --cutoff 11 --max-neighbours 16 --keep-ties --threads 3"),
        (2, 30_000, "--batch-size 2 --cutoff 11 --max-neighbours 5 --triplets --threads 2"),
        (1, 300_000, "--batch-size 1 --cutoff 4 --max-neighbours 1"),
        (12_000, 2, "--batch-size 12000 --cutoff 12 --max-neighbours 30"),
        (1, 20_000, "--batch-size 1 --cutoff 5.5 --threads 1"),
    ],
)
def test_made_edges_stay_within_their_estimate(jobs, tmp_path, boxes, atoms, options):
    """Without their caps, the edges within 11 and 12 would take over 300 MiB."""
    path = write_boxes(tmp_path / "boxes.h5", boxes, atoms)
    jobs.plan(path, f"{options} --memory 8G --json", 1)
    estimate = json.loads(jobs.last.stdout)["rank_memory_bytes"]
    cap = estimate + 16 * MIB  # for what MPI holds
    report = json.loads(jobs.run(path, f"{options} --memory {cap} --json").stdout)
    assert report["peak_rank_memory_bytes"] <= cap < 220 * MIB


def test_a_cap_never_changes_the_block_order(jobs, large):
    options = "--global-batch 999 --shuffle block --block 100 --window 3000 --fields x,y --json"
    steps = jobs.trace(large[0], f"{options} --memory 48M", ranks=3)
    check_epochs(steps, json.loads(jobs.last.stdout)["samples"], 3, 999)
    assert all_ids(steps) == all_ids(jobs.plan(large[0], options, 1))


def test_the_block_shuffle_mixes_whole_blocks_inside_a_window(jobs, graph_file):
    order = all_ids(
        jobs.plan(graph_file, "--batch-size 7 --shuffle block --block 4 --window 20", 1)
    )
    assert sorted(order) == list(range(101))
    for window in np.reshape(order[:80], (4, 20)):
        runs = 1 + np.sum(np.diff(np.sort(window)) > 1)
        assert 2 <= runs <= 7  # five blocks: some may touch, or be cut in two
        assert np.sum(np.diff(window) == 1) < 6  # 15 if they were not shuffled


@pytest.mark.parametrize(
    ("options", "environment"),
    [
        ("--memory 16M", {}),
        ("", {"SLURM_MEM_PER_NODE": 32}),
        ("", {"SLURM_MEM_PER_CPU": 16, "SLURM_CPUS_PER_TASK": 1, "SLURM_CPUS_ON_NODE": 2}),
    ],
)
def test_data_over_a_limit_is_refused_with_the_way_out(jobs, large, options, environment):
    options = f"--batch-size 8 --hold memory {options}"
    jobs.refusal(large[0], options, "hold=auto", env=environment, ranks=2)


def test_data_over_the_limit_of_a_cgroup_is_refused(jobs, large):
    """The test host has mounts of its own, and there a folder stands in for the cgroup tree."""
    before = """mount -t tmpfs cgroup /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory || exit
                echo 33554432 | tee memory.max >memory/memory.limit_in_bytes"""
    jobs.refusal(
        large[0], "--batch-size 8 --hold memory", "cgroup", before=before, ranks=1, hosts=1
    )


def test_a_cgroups_anonymous_and_shared_memory_count_and_its_page_cache_does_not(jobs, large):
    def cgroup(anon, shmem, cache):
        lines = {"anon": anon, "file": cache + shmem, "shmem": shmem}
        lines |= {"total_cache": cache + shmem, "total_rss": anon, "total_shmem": shmem}
        stat = "".join(f"{name} {size * MIB}\n" for name, size in lines.items())
        return f"""mount -t tmpfs cgroup /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory || exit
                   echo {2000 * MIB} | tee memory.max >memory/memory.limit_in_bytes
                   echo {1990 * MIB} | tee memory.current >memory/memory.usage_in_bytes
                   echo '{stat}' | tee memory.stat >memory/memory.stat"""

    options, where = "--batch-size 8 --steps 1 --fields x", {"ranks": 1, "hosts": 1}
    jobs.run(large[0], options, before=cgroup(10, 10, 1970), **where)
    jobs.refusal(large[0], options, "cgroup", before=cgroup(990, 990, 10), **where)


def test_the_workers_of_torchrun_share_a_hosts_limit(jobs, large):
    options = "--batch-size 8 --steps 1 --hold memory --shared-memory off"
    limit = {"SLURM_MEM_PER_NODE": 3 * large[1] // MIB + 100}
    jobs.run(large[0], options, env=limit | {"LOCAL_WORLD_SIZE": 2})
    jobs.refusal(large[0], options, "Slurm", env=limit | {"LOCAL_WORLD_SIZE": 8})
    jobs.run(large[0], options.replace("off", "auto"), env=limit | {"LOCAL_WORLD_SIZE": 8})


def test_a_small_file_that_claims_64_tib_is_refused(jobs, tmp_path):
    with h5py.File(tmp_path / "claim.h5", "w") as file:
        file.create_dataset("x", (2**40, 16), "f4", chunks=(1024, 16))
    jobs.refusal(tmp_path / "claim.h5", "--batch-size 8", "64.0 TiB", ranks=2, timeout=20)
