"""Windows against numpy's indexing. Every rank of one job runs these."""

import os
from pathlib import Path

import numpy as np
import pytest

import shardeal
from shardeal._launching import job

RANK, RANKS = shardeal.rank(), shardeal.ranks()
FOLDER = Path(os.environ["FOLDER"])
PATHS, SIZES = [FOLDER / "first.h5", FOLDER / "second.h5"], [37, 26]
COUNT = sum(SIZES)
RANDOM = np.random.default_rng(5)
GRID = RANDOM.normal(size=(COUNT, 2, 3))
FILE = np.repeat([0, 1], SIZES)
RUN = np.repeat(np.arange(7), 9)  # a trajectory, in which the number of atoms is the same
ATOMS = [RANDOM.normal(size=(run % 4, 3)).astype("f4") for run in RUN]
WINDOWS = {"x": ("grid", [-2, 0, -2]), "y": ("grid", [1])}
WAYS = {
    "shared memory": ({}, {}),
    "exchange": ({"shared_memory": False}, {}),
    "blocks": ({}, {"shuffle": "block", "block": 3, "window": 8}),
    "filler": ({"shared_memory": False}, {"shuffle": "block", "window": 5, "tail": "pad"}),
    "local": ({"shared_memory": False}, {"shuffle": "local"}),
}


def from_all(value):
    return [job.group().first(value if rank == RANK else None) for rank in range(RANKS)]


@pytest.fixture(scope="module", autouse=True)
def files():
    for number, path in enumerate(PATHS):
        ids = np.flatnonzero(number == FILE) if RANK == 0 else []
        samples = ({"grid": GRID[i], "run": RUN[i], "pos": ATOMS[i]} for i in ids)
        shardeal.write(path, samples, levels={"pos": "node"})


def anchors(members, offsets, *labels):
    members = list(members)
    return [
        i
        for i in members
        if all(i + o in members and all(v[i + o] == v[i] for v in labels) for o in offsets)
    ]


def check(batch):
    for name, (_, offsets) in WINDOWS.items():
        np.testing.assert_array_equal(batch[name], GRID[batch.ids[:, None] + offsets])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("across_files", [False, True])
def test_every_anchor_comes_once_with_its_neighbours(way, across_files):
    opening, running = WAYS[way]
    data = shardeal.open(PATHS, fields=["grid", "run"], **opening)
    view = data.windows(**WINDOWS, across_files=across_files)
    expected = anchors(range(COUNT), [-2, 1], *([] if across_files else [FILE]))
    assert view.ids.tolist() == expected
    assert list(view.schema) == ["x", "y", "run"]
    seen = []
    for batch in view.sampler(batch_size=4, seed=3, **running):
        check(batch)
        np.testing.assert_array_equal(batch["run"], RUN[batch.ids])
        seen += batch.ids[: len(batch) - batch.filler].tolist()
    assert sorted(i for ids in from_all(seen) for i in ids) == expected


@pytest.mark.parametrize("way", WAYS)
def test_a_field_on_a_level_has_its_offsets_behind_the_rows(way):
    opening, running = WAYS[way]
    view = shardeal.open(PATHS, **opening).windows(path=("pos", [1, -1]), by="run")
    assert view.ids.tolist() == anchors(range(COUNT), [-1, 1], FILE, RUN)
    for batch in view.sampler(batch_size=3, **running):
        paths = [np.stack([ATOMS[i + 1], ATOMS[i - 1]], axis=1) for i in batch.ids]
        np.testing.assert_array_equal(batch["path"], np.concatenate([np.empty((0, 2, 3)), *paths]))
        np.testing.assert_array_equal(batch["grid"], GRID[batch.ids])


@pytest.mark.parametrize("first", [np.int64(2**62), np.int64(-(2**62)), np.uint64(2**63), 0.5])
def test_series_are_told_apart_by_every_digit(first):
    labels = first + RUN.astype(type(first))
    data = shardeal.open(PATHS, fields=["grid"]).assign(label=labels)
    view = data.windows(y=("grid", [1]), by="label")
    assert view.ids.tolist() == anchors(range(COUNT), [1], FILE, RUN)


def test_the_anchor_itself_need_not_be_among_the_offsets():
    data = shardeal.open(PATHS, fields=["grid"], shared_memory=False)
    for batch in data.windows(y=("grid", [3])).sampler(batch_size=5):
        np.testing.assert_array_equal(batch["y"][:, 0], GRID[batch.ids + 3])


def test_large_steps_of_an_odd_size_come_whole():
    steps = np.random.default_rng(2).integers(0, 256, (4, 2**18 + 77), np.uint8)
    view = shardeal.from_arrays({"t": steps[: 4 * (RANK == 0)]}).windows(x=("t", [1, -1, 0]))
    np.testing.assert_array_equal(view.fetch([2, 1])["x"], steps[[[3, 1, 2], [2, 0, 1]]])


def test_a_split_before_the_windows_leaks_no_step():
    for part in shardeal.open(PATHS, fields=["grid"]).split(3, 1, seed=1):
        assert part.windows(y=("grid", [1])).ids.tolist() == anchors(part.ids.tolist(), [1], FILE)


def test_a_window_stays_in_its_file_within_a_joined_part():
    data = shardeal.open(PATHS, fields=["grid"])
    joined = shardeal.concat([data, shardeal.concat([data]).select("grid")])
    expected = anchors(range(2 * COUNT), [-2, 1], np.concatenate([FILE, FILE + 2]))
    assert joined.windows(**WINDOWS).ids.tolist() == expected


@pytest.mark.parametrize("name", ["x", "grid"])
def test_a_flag_follows_its_field_into_the_window(name):
    first, second = (shardeal.open(path) for path in PATHS)
    joined = shardeal.concat([first.select("grid", "run"), second.select("run")])
    view = joined.windows(**{name: ("grid", [1, -1])}, across_files=True)
    assert list(view.schema) == [name, f"has_{name}", "run", "source"]
    batch = view.fetch(view.ids)
    has = FILE[view.ids[:, None] + [1, -1]] == 0
    np.testing.assert_array_equal(batch[f"has_{name}"], has, strict=True)
    np.testing.assert_array_equal(np.isnan(batch[name]).all(axis=(2, 3)), ~has)
    replaced = joined.windows(grid=("run", [1]))
    assert list(replaced.schema) == ["grid", "source"]


def test_edges_are_those_of_the_anchor():
    data = shardeal.open(PATHS)
    view = data.windows(pos=("pos", [0]), y=("pos", [1]), by="run")
    for batch in view.sampler(cutoff=2, max_rows={"edge": 12}):
        gaps = [np.linalg.norm(ATOMS[i][:, None] - ATOMS[i], axis=2) for i in batch.ids]
        assert batch.counts["edge"].tolist() == [(gap < 2).sum() - len(gap) for gap in gaps]
    with pytest.raises(shardeal.ArgumentError, match="'pos' must have just the offset 0"):
        data.windows(pos=("pos", [1]), by="run").sampler(cutoff=2, max_rows={"edge": 12})


def test_views_of_windows_keep_them():
    view = shardeal.open(PATHS, fields=["grid"]).windows(**WINDOWS)
    part = view.split(1, 1, overlap=True)[0]
    part = part.assign(w=np.arange(len(part)) % 2).select("y", "x", "w")
    for batch in part.sampler(batch_size=4, weights="w"):
        check(batch)
        assert batch["w"].all()
    check(view.fetch([30, 2, 30]))
    check(view.sampler(batch_size=2, shuffle="block").batch_at(0, 3))


def test_the_options_make_the_same_windows():
    data = shardeal.open(PATHS, fields=["grid"])
    expected = [batch.ids.tolist() for batch in data.windows(**WINDOWS).sampler(batch_size=4)]
    for ids, batch in zip(expected, data.sampler(batch_size=4, windows=WINDOWS), strict=True):
        assert batch.ids.tolist() == ids
        check(batch)


def test_later_options_see_the_windows():
    data = shardeal.open(PATHS, fields=["grid"]).assign(hour=np.arange(COUNT) % 24)
    view = data.windows(**WINDOWS, hours=("hour", [-1, 1]))
    for batch in view.sampler(batch_size=4, normalize={"x": (1, 2)}, cast={"y": "float32"}):
        around = batch.ids[:, None]
        np.testing.assert_array_equal(batch["x"], (GRID[around + WINDOWS["x"][1]] - 1) / 2)
        np.testing.assert_array_equal(batch["y"], GRID[around + 1].astype("f4"))
        np.testing.assert_array_equal(batch["hours"], (around + np.array([-1, 1])) % 24)


def test_a_step_crosses_once_however_many_windows_use_it():
    data = shardeal.open(PATHS, fields=["grid"], shared_memory=False)
    sampler = data.windows(x=("grid", range(8))).sampler(global_batch="all", epochs=1)
    (batch,) = sampler
    distinct = len(np.unique(batch.ids[:, None] + np.arange(8)))
    assert sampler.statistics.bytes_received <= distinct * GRID[0].nbytes + 8 * COUNT * RANKS
    assert RANKS == 1 or sampler.statistics.bytes_received > 0


@pytest.mark.parametrize(
    ("windows", "cause"),
    [
        ({"x": ("grid", [0, 40])}, "the offset 40 leaves no anchor"),
        ({"x": ("grid", [9]), "by": "run"}, "the offset 9 leaves no anchor"),
        ({"x": ("grid", [])}, "window 'x': expected from 1"),
        ({"x": ("grid", [0.5])}, "offsets"),
        ({"x": ("gird", [0])}, "gird"),
        ({}, "no window"),
    ],
)
def test_bad_windows_name_their_cause(windows, cause):
    with pytest.raises(shardeal.Error, match=cause):
        shardeal.open(PATHS).windows(**windows)


def test_what_windows_cannot_do_is_refused():
    data = shardeal.open(PATHS)
    view = data.windows(path=("pos", [1]))
    with pytest.raises(shardeal.DataError, match=r"sample 8: it has 0 rows.* sample 9 .* has 1"):
        view.fetch([8])
    with pytest.raises(shardeal.ArgumentError, match="the id 36 is no anchor"):
        view.fetch([36])
    with pytest.raises(shardeal.ArgumentError, match="has windows already"):
        view.windows(again=("grid", [1]))
    with pytest.raises(shardeal.ArgumentError, match="join first"):
        shardeal.concat([view, data])
    with pytest.raises(shardeal.ArgumentError, match="'path' is a window"):
        view.statistics()


@pytest.mark.skipif(RANKS == 1, reason="needs ranks that differ")
def test_ranks_compare_arrays_by_their_numbers():
    data, is_first = shardeal.open(PATHS), shardeal.rank() == 0
    data.sampler(batch_size=2, split="3,1" if is_first else np.array([3, 1]), part=0).close()
    with pytest.raises(shardeal.MismatchError, match=r"option normalize differs .* its numbers"):
        data.sampler(batch_size=2, normalize={"grid": (0, 1 + is_first * 2**-52)})
