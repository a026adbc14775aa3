"""Tests that every rank of one job runs. test_launchers.py starts them."""

import functools
import gc
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sample_graphs import INDEXES, LEVELS, SIZE, check_batch, flatten, joined

import shardeal
from shardeal._launching import job

RANK, RANKS = shardeal.rank(), shardeal.ranks()
FOLDER = Path(os.environ["FOLDER"])
RUNS = [range(0), range(5), range(5, SIZE)]  # each rank's own samples


def from_all(value):
    return [job.group().first(value if rank == RANK else None) for rank in range(RANKS)]


@pytest.fixture(params=["auto", "off"])
def data(request):
    return shardeal.open(FOLDER / "graphs.h5", shared_memory=request.param, timeout=60)


def test_the_ranks_know_their_places():
    assert from_all((RANK, shardeal.local_rank())) == [(0, 0), (1, 1), (2, 2)]


def test_each_epoch_is_dealt_once(data, graphs):
    sampler = data.sampler(global_batch=13, tail="keep", cost="edge")
    for _ in range(2):
        batches = list(sampler)
        for batch in batches:
            check_batch(batch, graphs)
            assert batch.weight == len(batch) * RANKS / batch.total_rows["sample"]
        assert from_all(len(batches)) == [5] * RANKS
        seen = joined(from_all(joined(batch.ids.tolist() for batch in batches)))
        assert sorted(seen) == list(range(SIZE))
    check_batch(data.fetch([7, 50][:RANK]), graphs, [7, 50][:RANK])


def test_replicas_get_one_batch_and_count_it_once(data, graphs):
    for batch in data.sampler(batch_size=13, replicas=RANKS):
        check_batch(batch, graphs)
        assert from_all(batch.ids.tolist()) == [batch.ids.tolist()] * RANKS
        assert (batch.weight, batch.total_rows["node"]) == (1, len(batch["x"]))


def test_views_and_joins_of_a_spill_are_those_of_memory(data):
    def ids_and_values(source):
        both = shardeal.concat([source, source[5:20]])
        views = source, source.split([2, 1])[0], both
        batches = [batch for view in views for batch in view.sampler(batch_size=4, cost="edge")]
        return [(b.ids.tolist(), b["x"].tolist()) for b in (*batches, source.fetch([RANK, 50]))]

    spilled = shardeal.open(FOLDER / "graphs.h5", spill=FOLDER, timeout=60)
    assert ids_and_values(spilled) == ids_and_values(data)
    with pytest.raises(shardeal.ArgumentError, match="spill"):
        data.sampler(batch_size=4, spill=FOLDER)


def test_samplers_dropped_at_different_times_dont_pile_up(data):
    counts, held = [], []
    for number in range(12):
        sampler = data.sampler(batch_size=8, threads=1)
        assert len(list(sampler)) == 3
        held = [*held[-RANK:], sampler] if RANK else []
        del sampler
        gc.collect()
        if number > 3:
            counts.append(len(os.listdir("/proc/self/task")))
    assert counts[-1] <= counts[0] + 1


def test_one_ranks_hook_fails_all(data):
    sampler = data.sampler(batch_size=4, hook=lambda b: 1 / (RANK != 1 or b.step != 2))
    next(sampler), next(sampler)
    with pytest.raises(shardeal.CallbackError, match=r"rank 1: .*ZeroDivisionError") as failure:
        next(sampler)
    assert (failure.value.__cause__ is not None) == (RANK == 1)


def test_options_that_differ_are_named(data):
    with pytest.raises(shardeal.MismatchError, match="seed"):
        data.sampler(batch_size=4, seed=RANK)


def test_one_ranks_stop_is_everyones(data):
    sampler = data.sampler(batch_size=1, epochs="forever")
    if RANK == 2:
        sampler.request_stop()
    with pytest.raises(shardeal.Stopped):
        list(sampler)
    assert from_all(sampler.state_dict()) == [sampler.state_dict()] * RANKS


def test_arrays_of_each_rank_or_none(graphs):
    arrays, offsets = flatten([graphs[n] for n in RUNS[RANK]]) if RANK else ({}, {})
    data = shardeal.from_arrays(arrays, levels=LEVELS, indexes=INDEXES, offsets=offsets)
    check_batch(data.fetch(range(SIZE)), graphs, range(SIZE))
    with pytest.raises(shardeal.DataError, match="rank 2: the numbers of samples differ"):
        shardeal.from_arrays({"a": [1], "b": [1, 2] if RANK == 2 else [1]})


def test_each_rank_writes_its_own_samples(graphs):
    own = (graphs[n] for n in RUNS[RANK])
    shardeal.write(FOLDER / "written.h5", own, levels=LEVELS, indexes=INDEXES)
    check_batch(shardeal.open(FOLDER / "written.h5").fetch(range(SIZE)), graphs, range(SIZE))


def write_in_pieces(path, samples):
    """Each rank cuts them elsewhere."""
    with shardeal.Writer(path, shardeal.Schema([shardeal.Field("y", np.int64)])) as writer:
        writer.append(samples[:RANK])
        writer.append(samples[RANK:])


WAYS_IN = {
    "write": shardeal.write,
    "fill": functools.partial(shardeal.write, missing="fill"),
    "Writer": write_in_pieces,
    "from_arrays": lambda _, samples: shardeal.from_arrays({"y": [s["y"] for s in samples]}),
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_the_same_samples_on_every_rank_are_refused_in_any_order(way):
    path = FOLDER / f"thrice-{way}.h5"
    with pytest.raises(shardeal.DataError, match=r"all 3 ranks gave the same samples.*rank::ranks"):
        WAYS_IN[way](path, [{"y": (n + RANK) % 600} for n in range(600)])
    assert not path.exists()
    assert RANK > 0 or not list(FOLDER.glob("*.partial"))


@pytest.mark.parametrize("way", WAYS_IN)
def test_samples_that_differ_in_one_value_are_all_kept(way):
    path = FOLDER / f"alike-{way}.h5"
    data = WAYS_IN[way](path, [{"y": int(n == 550 and RANK == 2)} for n in range(600)])
    assert len(data or shardeal.open(path)) == 1800


def test_the_same_values_in_other_samples_are_kept():
    counts = {"token": [RANK, 3 - RANK]}
    assert len(shardeal.from_arrays({"w": [7] * 3}, levels={"w": "token"}, counts=counts)) == 6


@pytest.mark.filterwarnings("ignore::shardeal.Note")
def test_packing_keeps_parts_that_are_equal():
    with shardeal.together():
        np.save(FOLDER / f"part-{RANK}.npy", np.zeros((4, 2)))
    assert len(shardeal.open(FOLDER / f"part-{rank}.npy" for rank in range(3))) == 12


def test_an_exit_in_a_common_block_reaches_all():
    def prepare():
        if RANK == 1:
            raise SystemExit(3)

    expected = SystemExit if RANK == 1 else shardeal.CallbackError
    with pytest.raises(expected), shardeal.together(timeout=60):
        prepare()


def test_one_ranks_bad_sample_ends_the_stream_of_all():
    samples = ({"y": 1 / (RANK != 1 or n != 700)} for n in range(2000))
    stream = shardeal.stream(samples, batch_size=8)
    with pytest.raises(ZeroDivisionError if RANK == 1 else shardeal.ClosedError):
        list(stream)
    stream.close()


def test_one_ranks_generator_fails_the_writing_of_all():
    samples = ({"y": 1 / (RANK != 1 or n != 700), "rank": RANK} for n in range(800))
    with pytest.raises(shardeal.CallbackError, match="rank 1: ZeroDivisionError"):
        shardeal.write(FOLDER / "failed.h5", samples)
    from_all(0)
    assert not list(FOLDER.glob("failed*")) and not list(FOLDER.glob("*.partial"))


def test_streams_of_unequal_length_end_together():
    lengths = [0, 5, 1000]
    samples = ({"value": np.array([RANK, n])} for n in range(lengths[RANK]))
    batches = list(shardeal.stream(samples, batch_size=8))
    assert len(set(from_all(len(batches)))) == 1
    seen = joined(from_all(joined(batch["value"].tolist() for batch in batches)))
    assert sorted(seen) == [[rank, n] for rank, length in enumerate(lengths) for n in range(length)]


def test_threads_use_their_own_handles_in_any_order(graphs):
    """Each rank starts the threads in another order, and they open, drop and close samplers."""
    sets = [shardeal.open(FOLDER / "graphs.h5", timeout=60) for _ in range(2)]
    writers = [shardeal.Writer(FOLDER / f"thread-{n}.h5", sets[0].schema) for n in range(2)]

    def sample(data):
        for _ in range(4):
            batches = list(data.sampler(batch_size=8, threads=1))
            for batch in batches:
                check_batch(batch, graphs)
        return joined(batch.ids.tolist() for batch in batches)

    def write(writer):
        with writer:
            for start in range(0, 12, RANKS):
                writer.append([graphs[start + RANK]])

    jobs = [(sample, sets[0]), (sample, sets[1]), (write, writers[0]), (write, writers[1])]
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = {n % 4: pool.submit(*jobs[n % 4]) for n in range(RANK, RANK + 4)}
    results = [futures[n].result() for n in range(4)]
    for n in range(2):
        assert sorted(joined(from_all(results[n]))) == list(range(SIZE))
        check_batch(shardeal.open(FOLDER / f"thread-{n}.h5").fetch(range(12)), graphs, range(12))


def test_an_interrupted_rank_is_a_step_behind_until_it_tries_again(data, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    sampler, reference = data.sampler(batch_size=4), data.sampler(batch_size=4)
    if RANK == 1:
        with monkeypatch.context() as patch:
            patch.setattr(shardeal.Batch, "__init__", interrupt)
            with pytest.raises(KeyboardInterrupt):
                next(sampler)
    else:
        batch = next(sampler)
    assert from_all(sampler.step) == [1, 0, 1]
    if RANK == 1:
        batch = next(sampler)
    assert batch.ids.tolist() == next(reference).ids.tolist()
    assert from_all(sampler.state_dict()) == [reference.state_dict()] * RANKS
