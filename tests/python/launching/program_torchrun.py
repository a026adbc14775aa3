"""What two workers of torchrun must get right. test_launchers.py starts them."""

import random
import sys
import time
from pathlib import Path

import pytest
from sample_graphs import ids_of, joined
from torch import distributed

import shardeal

DATA, FOLDER = shardeal.open(sys.argv[1]), Path(sys.argv[2])


def from_both(value):
    both = [None, None]
    distributed.all_gather_object(both, value)
    return both


def stops(sampler, requests, in_step):
    """The steps before which a run of 200 stops."""
    found, pause = [], random.Random(shardeal.rank())
    while sampler.run_step < 200:
        try:
            next(sampler)
        except shardeal.Stopped:
            found.append(sampler.run_step)
            continue
        if sampler.run_step in requests:
            sampler.request_stop()
        if in_step:
            distributed.barrier()
        else:
            time.sleep(pause.random() / 1000)
    return found


def a_stop_comes_soon_and_on_the_same_step():
    """Now one worker asks, now the other, now both."""
    requests = range(1, 190, 9)
    own = {step for step in requests if step // 9 % 3 != shardeal.rank()}
    for prefetch in (0, 4):
        first, second = from_both(stops(DATA.sampler(batch_size=2, prefetch=prefetch), own, True))
        assert first == second
        assert all(0 <= b - a <= prefetch + 1 for a, b in zip(requests, first, strict=True))


def workers_that_drift_apart_stop_on_the_same_step():
    sampler = DATA.sampler(batch_size=2)
    first, second = from_both(stops(sampler, {5, 20} if shardeal.rank() else {6}, False))
    assert [stop for stop in first if stop < 200] == [stop for stop in second if stop < 200]


def a_sampler_of_one_worker_waits_for_nobody_and_a_stop_saves():
    if shardeal.rank() == 1:
        assert stops(DATA.sampler(batch_size=1), {3}, False) == [4]
    options = {"batch_size": 3, "epochs": 9, "state": FOLDER / "state"}
    sampler = DATA.sampler(**options)
    next(sampler)
    if shardeal.rank() == 1:
        sampler.request_stop()
    with pytest.raises(shardeal.Stopped):
        [distributed.barrier() for _ in sampler]
    distributed.barrier()
    assert DATA.sampler(**options).run_step == sampler.run_step > 0


def a_sampler_that_was_made_alone_takes_its_share(early, drawn):
    rest = ids_of(DATA.sampler(global_batch="all", as_rank=None))[0][4:]
    assert sorted(joined(from_both(joined(ids_of(early))))) == sorted(rest)
    with pytest.raises(shardeal.ArgumentError, match="random seed"):
        next(drawn)


def shares_of_different_runs_are_refused():
    rank = shardeal.rank()
    own = shardeal.from_arrays({"y": [rank, 5, 6, 7]})
    for data, seed in (own, 0), (DATA, rank):
        refusal = ""
        try:
            next(data.sampler(batch_size=1, seed=seed))
        except shardeal.MismatchError as error:
            refusal = str(error)
        assert "as_rank=None" in "".join(from_both(refusal))
    assert next(own.sampler(batch_size=4, shuffle=False, as_rank=None))["y"][0] == rank


with pytest.MonkeyPatch.context() as patch:
    patch.delenv("RANK")
    made_alone = DATA.sampler(batch_size=4), DATA.sampler(batch_size=4, seed="random")
    next(made_alone[0])
shardeal.init_torch_distributed()
a_sampler_that_was_made_alone_takes_its_share(*made_alone)
shares_of_different_runs_are_refused()
a_stop_comes_soon_and_on_the_same_step()
workers_that_drift_apart_stop_on_the_same_step()
a_sampler_of_one_worker_waits_for_nobody_and_a_stop_saves()
distributed.barrier()
distributed.destroy_process_group()
print("done")
