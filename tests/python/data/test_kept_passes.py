"""Passes are kept in the cache, shared by workers, and cost what their view holds. What a call
has read tells whether it made a pass."""

import contextlib
import fcntl
import itertools
import json
import mmap
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import shardeal

SIZE, CUTOFF, MIB = 200_000, 2.0, 2**20
BUDGET = {"cutoff": CUTOFF, "max_rows": {"edge": 500}}


class Frames:
    def __init__(self):
        rng = np.random.default_rng(0)
        self.atoms = rng.integers(1, 9, SIZE)
        self.is_atom = np.arange(8) < self.atoms[:, None]
        self.pos = np.where(self.is_atom[..., None], rng.uniform(0, 4, (SIZE, 8, 3)), np.nan)
        self.z = rng.choice([1, 6, 8], (SIZE, 8)) * self.is_atom
        self.z[-1000:, 0] = 3  # which only the last piece has
        self.energy = -(self.z**2).sum(1) + rng.normal(size=SIZE)
        self.neighbours = np.zeros((SIZE, 8), np.int64)
        for pair in itertools.combinations(range(8), 2):
            apart = np.linalg.norm(self.pos[:, pair[0]] - self.pos[:, pair[1]], axis=1)
            self.neighbours[:, pair] += (apart < CUTOFF)[:, None]
        self.edges = self.neighbours.sum(1)

    def write(self, path):
        with h5py.File(path, "w") as file:
            file["offsets/node"] = np.r_[0, np.cumsum(self.atoms)]
            file["energy"] = self.energy
            for name in ("pos", "z"):
                file[name] = getattr(self, name)[self.is_atom]
                file[name].attrs["level"] = "node"
        return path

    def check(self, found, ids=slice(None)):
        edges, connected = self.edges[ids].sum(), (self.neighbours[ids] > 0).sum()
        assert (found.rows["edge"], found.rows["node"]) == (edges, self.atoms[ids].sum())
        assert found.mean_neighbours_of_connected == edges / connected
        assert np.isclose(found["pos"].std, np.nanstd(self.pos[ids]), rtol=1e-12)
        assert np.isclose(found["energy"].mean, self.energy[ids].mean(), rtol=1e-12)
        histogram = found["energy"].histogram
        assert list(histogram.counts) == list(np.histogram(self.energy[ids], histogram.edges)[0])


@pytest.fixture(scope="module")
def frames():
    return Frames()


@pytest.fixture(scope="module")
def path(frames, tmp_path_factory):
    return frames.write(tmp_path_factory.mktemp("kept") / "frames.h5")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDEAL_CACHE", str(tmp_path / "deep/cache"))
    return tmp_path / "deep/cache"


def reading(call, *arguments, **keywords):
    """A call's result, and the MiB that it has read."""
    before = int(Path("/proc/self/io").read_text().split()[1])
    result = call(*arguments, **keywords)
    return result, (int(Path("/proc/self/io").read_text().split()[1]) - before) / MIB


def statistics(path):
    """Of a data set that is opened afresh."""
    return reading(shardeal.open(path).statistics, cutoff=CUTOFF)


def bits(found):
    return [(found[name].sum, found[name].std) for name in ("pos", "energy")]


def kinds(cache):
    return sorted(entry.name.split("-")[1] + entry.suffix for entry in cache.glob("*"))


def test_a_pass_is_made_once_and_its_entry_is_listed_and_cleared(frames, path, cache, program):
    counts = np.stack([(frames.z == z).sum(1) for z in (1, 3, 6, 8)], 1)
    references = np.linalg.lstsq(counts, frames.energy, rcond=None)[0]
    for is_kept in (False, True):
        found, read = statistics(path)
        frames.check(found)
        fitted, more = reading(shardeal.open(path).fit_references)
        assert list(fitted) == [1, 3, 6, 8] and np.allclose(list(fitted.values()), references)
        assert (read < 1, more < 1) == (is_kept, is_kept)
        batch = shardeal.open(path).sampler(batch_size=2, one_hot="z")[0]
        assert batch["z"].shape[1] == 9
    plan = shardeal.open(path, fields="pos").plan(1, batch_size=1, cutoff=CUTOFF)
    edges, read = reading(plan.row_counts, "edge")
    assert np.array_equal(edges, frames.edges) and read < 1
    assert kinds(cache) == [
        f"{k}.pass" for k in ("classes", "edges", "references", "rows", "statistics")
    ]
    assert not any(entry.stat().st_mode & 0o077 for entry in (cache, *cache.iterdir()))
    assert program("cache").stdout.count("frames.h5-") == 5
    program("cache", "--clear")
    assert kinds(cache) == []


@pytest.mark.filterwarnings("ignore::shardeal.Note")
def test_all_that_decides_the_values_is_in_the_key(frames, path, tmp_path):
    data, some = shardeal.open(path, units={"pos": "angstrom"}), slice(30_000)
    view, energy = data[some], frames.energy[some]
    assert np.isclose(view.statistics()["energy"].mean, energy.mean())
    assert np.isclose(data[1:30_001].statistics()["energy"].mean, frames.energy[1:30_001].mean())
    assert view.statistics(keep={"pos": 1})["pos"].mean.shape == (3,)
    edges = [
        chosen.statistics(cutoff=cutoff).rows["edge"]
        for chosen, cutoff in ((view, CUTOFF), (view, 0.2), (view.in_units(length="nm"), 0.2))
    ]
    assert edges[0] == edges[2] == frames.edges[some].sum() > edges[1]
    for shift in (1, 2):
        assigned = view.assign(energy=energy + shift)
        for chosen in (assigned, shardeal.concat([assigned])):
            assert np.isclose(chosen.statistics()["energy"].mean, energy.mean() + shift)

    behind, front = tmp_path / "behind.h5", tmp_path / "front.h5"
    with h5py.File(behind, "w") as file:
        file["y"] = np.ones(SIZE)
        file["y"].attrs["scale_factor"] = 3.0
    with h5py.File(front, "w") as file:
        layout = h5py.VirtualLayout((SIZE,), "f8")
        layout[:] = h5py.VirtualSource(behind, "y", (SIZE,))
        file.create_virtual_dataset("y", layout)

    def sums():
        opened = shardeal.open(front), shardeal.open(behind, decode=False), shardeal.open(behind)
        return [each.statistics()["y"].sum - SIZE for each in opened]

    assert sums() == [0, 0, 2 * SIZE]
    before = behind.stat()
    with h5py.File(behind, "r+") as file:
        file["y"][SIZE // 3] = 2
    os.utime(behind, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sums() == [1, 1, 2 * SIZE + 3]


def test_arrays_and_tiny_passes_are_not_kept(frames, path, cache):
    assert shardeal.from_arrays({"y": np.ones(SIZE)}).statistics()["y"].sum == SIZE
    frames.check(shardeal.open(path)[:1000].statistics(cutoff=CUTOFF), slice(1000))
    assert not cache.exists()


def test_a_bad_entry_or_folder_only_costs_time(path, cache, monkeypatch):
    def take():
        found, read = reading(shardeal.open(path)[:60_000].statistics)
        return bits(found), read > 5

    made = take()
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[:-1], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:], b""):
        entry.write_bytes(damaged)
        assert take() == made and entry.read_bytes() == whole
    entry.chmod(0o666)  # so that anybody may have written it
    assert take() == made != take()
    for folder in ("off", entry / "below-a-file"):
        monkeypatch.setenv("SHARDEAL_CACHE", str(folder))
        assert take() == made


def test_a_worker_takes_the_pieces_that_are_there_and_waits_for_none(frames, path, cache, tmp_path):
    first, _ = statistics(path)
    (entry,) = cache.glob("*statistics*")
    pieces, saved = entry.with_suffix(".pieces"), tmp_path / "pieces"
    entry.unlink()
    pieces.touch(0o600)
    os.link(pieces, saved)
    with open(pieces, "r+b") as stuck:  # a worker that has claimed some pieces, and never ends
        fcntl.lockf(stuck, fcntl.LOCK_EX, 3, 1)
        second, everything = statistics(path)
    entry.unlink()
    os.truncate(saved, saved.stat().st_size - 1)  # it was killed while it wrote the last piece
    saved.rename(pieces)
    third, read = statistics(path)
    assert bits(first) == bits(second) == bits(third) and 0.1 < read / everything < 0.2
    assert kinds(cache) == ["edges.pass", "statistics.pass"]


def test_a_view_reads_and_counts_only_its_samples(frames, path, cache):
    data = shardeal.open(path)
    sparse = np.random.default_rng(0).integers(0, SIZE, 20)
    views = data[3:9], data[:1000], data.subset([*sparse, *sparse]), data.split(1, 9999)[0]
    for view in views:
        found, read = reading(view.statistics, cutoff=CUTOFF)
        frames.check(found, view.ids)
        assert read < path.stat().st_size / MIB / 4
    folds = shardeal.concat(data.split(1, 1, 1, 1, 1))
    frames.check(folds.statistics(cutoff=CUTOFF))
    assert [entry.stat().st_size // SIZE for entry in cache.glob("*edges*")] == [4]
    for seed in (0, 1):  # a training part is worth a count of all, for the next seed
        train = shardeal.open(path).split(9, 1, seed=seed)[0]
        frames.check(train.statistics(cutoff=CUTOFF), train.ids)
    assert kinds(cache).count("edges.pass") == 2


def test_a_worker_counts_only_for_a_total_that_is_read(frames, path, cache):
    with shardeal.open(path) as data:
        step = [
            next(iter(data.sampler(batch_size=8, cutoff=CUTOFF, as_rank=f"{r}/3")))
            for r in (0, 1, 2)
        ]
    ids, batch = np.concatenate([batch.ids for batch in step]), step[1]
    assert batch.weight == 1 and batch.rows["edge"] == frames.edges[batch.ids].sum()
    assert kinds(cache) == []
    assert batch.weights["node"] == 3 * batch.rows["node"] / frames.atoms[ids].sum()
    assert kinds(cache) == ["rows.pass"]
    if os.fork() == 0:  # the child has what was read before, and fails for the rest
        seen = []
        with contextlib.suppress(Exception):
            seen.extend(batch.weights[level] for level in ("node", "edge"))
        os._exit(len(seen))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
    totals = {"sample": 24, "node": frames.atoms[ids].sum(), "edge": frames.edges[ids].sum()}
    assert batch[:2].total_rows == step[0].total_rows == totals


def test_a_total_that_cant_be_counted_is_an_error():
    arrays = {"pos": np.array([[0, 0, 0], [np.nan, 0, 0]])}
    data = shardeal.from_arrays(arrays, levels={"pos": "node"}, counts={"node": [1, 1]})
    batch = data.sampler(batch_size=1, shuffle="none", cutoff=CUTOFF, as_rank="0/2")[0]
    with pytest.raises(shardeal.DataError, match="level 'edge' can't be counted"):
        batch.weights["edge"]
    assert "sample 1" in data.notes[-1]


JOB = """
import json, os, socket, sys
os.environ["SHARDEAL_CACHE"] += "/" + socket.gethostname()
import shardeal

def look():
    data = shardeal.open(sys.argv[1], timeout=60)
    found = data.split(1, 1)[0].statistics(cutoff=2)
    return [int(found.rows["edge"]), found["pos"].std, data.fit_references()[3]]

seen = [look(), look()]
if shardeal.rank() == shardeal.ranks() - 1 > 0:
    for name in os.listdir(os.environ["SHARDEAL_CACHE"]):
        os.truncate(os.path.join(os.environ["SHARDEAL_CACHE"], name), 100)
assert seen[0] == seen[1] == look()
print(json.dumps(seen[0]) + "\\n", end="")
"""


@pytest.mark.parametrize("kind", ["workers", "hosts"])
def test_all_get_the_same_whatever_their_caches_hold(frames, path, script, launch, as_tasks, kind):
    words = *script(JOB), path
    done = as_tasks(2, *words) if kind == "workers" else [launch(*words, ranks=3, hosts=2)]
    (line,) = {line for each in done for line in each.stdout.splitlines()}
    ids = shardeal.open(path).split(1, 1)[0].ids
    expected = [frames.edges[ids].sum(), np.nanstd(frames.pos[ids])]
    assert np.allclose(json.loads(line)[:2], expected, rtol=1e-12)


def test_a_count_that_turns_out_wrong_is_never_used_again(frames, path, cache, tmp_path, program):
    """Writing to a page of a mapped file that is dirty already changes none of its times."""
    path = Path(shutil.copy(path, tmp_path))
    sample = int(np.flatnonzero((frames.atoms == 2) & (frames.edges == 0))[3000])
    with h5py.File(path) as file:
        place = file["pos"].id.get_offset() + 24 * int(frames.atoms[:sample].sum())
    words = ("run", path, "--cutoff", CUTOFF, "--max-rows", "edge=50000", "-q")
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[place] = mapped[place]
        before = path.stat().st_ctime_ns
        data = shardeal.open(path)
        data.statistics(cutoff=CUTOFF)
        mapped[place : place + 24] = (frames.pos[sample, 1] + 0.5).tobytes()
    if path.stat().st_ctime_ns != before:
        pytest.skip("this file system has noticed the change")
    wrong = f"sample {sample} has 2 rows on level 'edge', but was counted with 0"
    assert wrong in program(*words, ranks=2, status=1).stderr
    assert kinds(cache) == []
    with pytest.raises(shardeal.DataError, match=wrong):
        list(data[sample : sample + 1].sampler(**BUDGET))
    assert [b.rows["edge"] for b in data[sample : sample + 1].sampler(**BUDGET)] == [2]
    assert statistics(path)[0].rows["edge"] == frames.edges.sum() + 2
