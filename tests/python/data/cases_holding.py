"""Data that is too large to be loaded at once. Every rank of one job runs these."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

import shardeal

RANK, RANKS = shardeal.rank(), shardeal.ranks()
FOLDER = Path(os.environ["FOLDER"])
SIZE = 24_000
ROWS = np.random.default_rng(0).integers(0, 17, SIZE)
OFFSETS = np.r_[0, ROWS.cumsum()]
X = np.arange(OFFSETS[-1] * 64, dtype="i4").reshape(-1, 64)  # 47 MiB
BOTH_STORES = pytest.mark.parametrize("shared_memory", ["auto", "off"][: min(RANKS, 2)])


def on_rank_0(action, *arguments, **keywords):
    with shardeal.together():
        pass
    with shardeal.together():
        if RANK == 0:
            action(*arguments, **keywords)


def write(path, size=SIZE, opening=(), types=("i4", "i8"), attributes=0, bad=None, **storage):
    x, links = X[: OFFSETS[size]], np.zeros(OFFSETS[size], "i2")
    if bad is not None:
        links[OFFSETS[bad]] = 17
    with h5py.File(path, "w", **dict(opening)) as file:
        chunks = storage.pop("chunks", None)
        for name, values in [
            ("x", x.astype(types[0])),
            ("links", links),
            ("offsets/node", OFFSETS[: size + 1].astype(types[1])),
        ]:
            shape = chunks and chunks[: values.ndim]
            file.create_dataset(name, data=values, chunks=shape, **storage)
        for number in range(attributes):
            file["x"].attrs[f"remark_{number}"] = np.arange(40)
        file["x"].attrs["level"] = file["links"].attrs["level"] = "node"
        file["links"].attrs["indexes"] = "node"


def made(name, **how):
    on_rank_0(write, FOLDER / name, **how)
    return FOLDER / name


@pytest.fixture(scope="module")
def large():
    return made("large.h5", chunks=(1000, 64))


def check_epoch(sampler):
    """Returns this rank's ids."""
    ids = []
    for batch in sampler:
        own = batch.ids % SIZE
        rows = [X[OFFSETS[i] : OFFSETS[i + 1]] for i in own]
        assert np.array_equal(batch["x"], np.concatenate([X[:0], *rows]))
        ids += batch.ids.tolist()
    return ids


def run_until_held(sampler):
    """The ranks' epochs end together, and so do their loops."""
    for _ in range(500):
        before = sampler.statistics.bytes_read
        check_epoch(sampler)
        try:
            with shardeal.together():
                assert sampler.statistics.bytes_read == before
        except shardeal.Error:
            continue
        return
    pytest.fail("the store never took over")


def figure(file, key):
    return int(Path(f"/proc/self/{file}").read_text().split(f"{key}:")[1].split()[0])


def held():
    return 1024 * (figure("status", "RssAnon") + figure("status", "RssShmem"))


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"chunks": (1, 64)},  # an index of three levels
        {"chunks": (7, 64), "opening": {"userblock_size": 1024}, "attributes": 30},
        {"opening": {"userblock_size": 512}, "types": (">i4", ">u2")},
        {"chunks": (9, 64), "track_order": True, "track_times": True, "attributes": 6},
        {"chunks": (9, 64), "opening": {"libver": "latest"}, "types": ("i4", "u8")},
        {"chunks": (9, 10)},
    ],
)
def test_samples_from_the_files_are_those_of_any_layout(how):
    path = made("layout.h5", size=900, **how)
    with shardeal.open([path], hold="files") as data:
        ids = check_epoch(data.sampler(batch_size=16))
        assert ids == check_epoch(data.sampler(batch_size=16, hold="memory"))


@BOTH_STORES
def test_the_store_takes_over_and_then_needs_no_file(shared_memory):
    path = made("gone.h5")
    with shardeal.open(path, shared_memory=shared_memory) as data:
        sampler = data.sampler(batch_size=512)
        first = check_epoch(sampler)
        assert sampler.statistics.bytes_read > 0
        run_until_held(sampler)
        on_rank_0(os.truncate, path, 0)
        assert check_epoch(data.sampler(batch_size=512)) == first


def test_what_does_not_fit_stays_in_its_files_with_the_same_order(large):
    with shardeal.open(large, hold="memory") as data:
        expected = check_epoch(data.sampler(batch_size=32))
    with shardeal.open(large, memory="16M") as data:
        before = held()
        assert check_epoch(data.sampler(batch_size=32)) == expected
        assert held() - before < 16 << 20
        with pytest.raises(shardeal.Error, match=r"doesn't fit in memory.*hold=auto"):
            data.sampler(batch_size=32, hold="memory")


def test_compressed_data_is_loaded_first_or_refused():
    path = made("gzip.h5", chunks=(1000, 64), compression="lzf")
    with shardeal.open(path) as data:
        sampler = data[::7].sampler(batch_size=512)
        check_epoch(sampler)
        assert sampler.statistics.bytes_read == 0
        with pytest.raises(shardeal.ArgumentError, match="compressed"):
            data.sampler(batch_size=32, hold="files")
    ways = "compressed.*without gzip.*spill=DIR.*shuffle=block"
    with shardeal.open(path, memory="16M") as data, pytest.raises(shardeal.Error, match=ways):
        data.sampler(batch_size=32)


def test_a_view_reads_and_holds_only_its_samples(large):
    with shardeal.open(large) as data:
        before = figure("io", "rchar")
        assert np.array_equal(data[3]["x"], X[OFFSETS[3] : OFFSETS[4]])
        assert figure("io", "rchar") - before < 1 << 20
        before = held()
        run_until_held(data[:1000].sampler(batch_size=32))
        assert held() - before < X.nbytes / 2


@BOTH_STORES
def test_views_share_what_they_hold(large, shared_memory):
    with shardeal.open(large, shared_memory=shared_memory) as data:
        before = held()
        for train, valid in [data.split(2, 1, seed=seed) for seed in range(3)]:
            train.load(), valid.load()
            sampler = train.sampler(batch_size=64)
            check_epoch(sampler)
            assert sampler.statistics.bytes_read == 0
            sampler.close()
        assert held() - before < 1.6 * X.nbytes


@BOTH_STORES
@pytest.mark.parametrize("hold", ["auto", "files"])
def test_a_bad_index_ends_the_run_on_all_ranks(shared_memory, hold):
    bad = int(np.flatnonzero(ROWS)[-1])
    with shardeal.open(made("bad.h5", bad=bad), shared_memory=shared_memory, hold=hold) as data:
        check_epoch(data[:2000].sampler(batch_size=512))
        with pytest.raises(shardeal.DataError, match=f"bad.h5.*{bad}"):
            check_epoch(data.sampler(batch_size=512))


def test_a_file_that_changes_under_a_run_ends_it():
    path = made("changing.h5")
    with shardeal.open(path, hold="files") as data:
        sampler = data.sampler(batch_size=32)
        next(sampler)
        on_rank_0(os.utime, path, (0, 0))
        with pytest.raises(shardeal.DataError, match="has changed since"):
            check_epoch(sampler)
