import gc
import itertools
import json
import os
import signal
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from sample_graphs import INDEXES, LEVELS, SIZE, check_batch, ids_of, joined

import shardeal
from shardeal._adapters import devices

both_ways = pytest.mark.parametrize("prefetch", [0, 3])


@both_ways
def test_each_loop_is_the_next_epoch(data, graphs, prefetch):
    sampler = data.sampler(batch_size=8, prefetch=prefetch)
    orders = []
    for epoch in range(3):
        batches = list(sampler)
        assert len(sampler) == len(batches) == 7
        assert [(b.epoch, b.step, b.ends_epoch) for b in batches] == [
            (epoch, step, step == 6) for step in range(7)
        ]
        for batch in batches:
            check_batch(batch, graphs)
        orders.append(joined(ids_of(batches)))
        assert sorted(orders[-1]) == list(range(SIZE))
    assert orders[0] != orders[1] != orders[2]
    assert (sampler.statistics.steps, sampler.statistics.samples) == (21, 3 * SIZE)


@pytest.mark.parametrize("last_step", [0, 3, 6])
def test_a_loop_after_a_break_is_the_next_epoch(data, last_step):
    sampler = data.sampler(batch_size=8)
    for batch in sampler:
        if batch.step == last_step:
            break
    assert [(b.epoch, b.step) for b in sampler] == [(1, step) for step in range(7)]


def test_a_loop_after_a_single_step_is_the_rest_of_the_epoch(data):
    sampler = data.sampler(batch_size=8)
    next(sampler)
    assert [(b.epoch, b.step) for b in sampler] == [(0, step) for step in range(1, 7)]


def test_a_batch_from_a_hook_has_no_weight_to_give(data):
    whole, parts = next(data.sampler(batch_size=8, hook=lambda batch: (batch, batch.split(2))))
    assert whole.weight == 1
    with pytest.raises(shardeal.ArgumentError, match="not known in a hook"):
        assert parts[0].weight


def test_steps_are_counted_anew_after_loading_a_state(data):
    first, second = data.sampler(batch_size=1), data.sampler(batch_size=8)
    assert second.steps_in_epoch(0) == 7
    for _ in range(SIZE - 8):
        next(first)
    second.load_state_dict(first.state_dict())
    assert second.steps_in_epoch(0) == SIZE - 8 + 1


def test_with_epochs_or_steps_a_loop_is_the_run(data):
    sampler = data.sampler(batch_size=8, epochs=2)
    assert len(sampler) == 14
    assert [batch.epoch for batch in sampler] == [0] * 7 + [1] * 7
    with pytest.warns(shardeal.Note, match="empty, because the run ended after 14 steps"):
        assert list(sampler) == [] and next(sampler, None) is None
    assert len(list(data.sampler(batch_size=8, steps=20))) == 20
    endless = data.sampler(batch_size=8, epochs="forever")
    assert len(list(itertools.islice(endless, 30))) == 30
    for sampler in (endless, data.sampler(batch_size=8, steps="forever")):
        with pytest.raises(TypeError, match="endless"):
            len(sampler)
    assert len(data.sampler(batch_size=8, steps="forever", epochs=3)) == 21


def test_the_length_of_a_run_looks_no_further_than_its_steps(data):
    asked = []
    sampler = data.sampler(
        schedule=lambda step: asked.append(step) or 8, epochs=10**9, steps=20, prefetch=0
    )
    assert len(sampler) == 20
    count = len(asked)
    assert len(sampler) == 20 and len(asked) == count < 5000


def test_after_an_epochs_last_batch_the_length_is_the_next_ones(data):
    sampler = data.sampler(schedule=[SIZE // 2 + 1] * 2 + [SIZE])
    loop = iter(sampler)
    assert [(next(loop).step, len(sampler)) for _ in range(2)] == [(0, 2), (1, 1)]


@both_ways
def test_a_loop_after_loading_a_state_goes_on_mid_epoch(data, prefetch, tmp_path):
    sampler = data.sampler(batch_size=8, seed=3, prefetch=prefetch)
    for _ in range(10):
        next(sampler)
    state = json.loads(json.dumps(sampler.state_dict()))
    sampler.save_state(tmp_path / "state")
    rest = ids_of(next(sampler) for _ in range(11))

    resumed = data.sampler(batch_size=8, seed=3, prefetch=prefetch)
    next(resumed)
    resumed.load_state_dict(state)
    assert (resumed.epoch, resumed.step, resumed.run_step) == (1, 3, 10)
    assert ids_of(resumed) + ids_of(resumed) == rest
    resumed.load_state(tmp_path / "state")
    assert ids_of(resumed) == rest[:4]
    for wrong in ({}, {"shardeal": "00"}):
        with pytest.raises(shardeal.StateError):
            resumed.load_state_dict(wrong)


def test_random_access_leaves_the_run_alone(data):
    sampler = data.sampler(batch_size=8)
    early = ids_of([sampler.batch_at(1, 2), sampler[-1], sampler.fetch(range(2))])
    first, second = ids_of(sampler), ids_of(sampler)
    assert early == [second[2], first[-1], [0, 1]]
    sampler.seek(0, 5)
    assert ids_of(sampler) == first[5:]


def test_a_stop_is_an_exception_and_the_epoch_goes_on(data):
    sampler, seen = data.sampler(batch_size=1), []

    def loop():
        for batch in sampler:
            seen.extend(batch.ids)
            if batch.step == 2:
                sampler.request_stop()

    with pytest.raises(shardeal.Stopped):
        loop()
    assert 3 <= len(seen) < SIZE
    loop()
    assert sorted(seen) == list(range(SIZE))


def test_options_take_python_values(data, graphs):
    sampler = data.sampler(
        batch_size=np.int64(4),
        shuffle=False,
        fields=["x", "y", "edge_attr"],
        cast={"x": np.float64},
        one_hot={"y": None},
        columns={"edge_attr": 0.5},
        markers={"node": 1},
        marker_value={"x": (7, 9)},
        pad="edge",
        replace=False,
        cost=None,
    )
    assert sampler.spec["x"] == shardeal.ArraySpec(np.dtype(np.float64), (None, 3), 0)
    batch = next(sampler)
    assert batch["y"].tolist() == np.eye(3)[[0, 1, 2, 0]].tolist()
    assert batch["x"][: batch.ptr["node"][1]].tolist() == [
        [7] * 3,
        *graphs[0]["x"].tolist(),
        [9] * 3,
    ]
    real = batch["edge_attr"][0][batch.mask["edge"][0] == 1]
    assert real.tolist() == graphs[0]["edge_attr"][:, batch.columns["edge_attr"]].tolist()
    assert "batch_size" in [option.name for option in shardeal.options()]


def test_the_remap_table_undoes_the_remapping():
    data = shardeal.from_arrays({"word": [70, 0, 5, 70]})
    sampler = data.sampler(global_batch="all", shuffle=False, remap="word")
    assert next(sampler)["word"].tolist() == [1, 0, 2, 1]
    assert sampler.remap_table("word").tolist() == [0, 70, 5]


@both_ways
@pytest.mark.parametrize(
    "make",
    [
        lambda: [2, 4, 8],
        lambda: np.array([2, 4, 8]),
        lambda: iter([2, 4, 8]),
        lambda: (min(2 << step, 8) for step in itertools.count()),
        lambda: lambda step: min(2 << step, 8),
    ],
)
def test_a_schedule_is_a_list_a_generator_or_a_function(data, make, prefetch):
    sampler = data.sampler(schedule=make(), tail="keep", prefetch=prefetch)
    assert [len(batch) for batch in sampler] == [2, 4, 8, 8, 8, 8, 8, 7]
    assert len(sampler.batch_at(0, 1)) == 4


def test_a_failing_schedule_names_its_exception(data):
    with pytest.raises(shardeal.CallbackError, match="the schedule raised TypeError"):
        list(data.sampler(schedule=iter([2, "many"])))


@both_ways
def test_what_the_hook_returns_is_delivered(data, prefetch):
    plain = ids_of(data.sampler(batch_size=8))
    sampler = data.sampler(batch_size=8, prefetch=prefetch, hook=lambda b: (b.ids.tolist(), b))
    assert sampler.batch_at(0, 4)[0] == plain[4]
    items = list(sampler)
    assert [ids for ids, _ in items] == plain
    assert [batch.weight for _, batch in items] == [1.0] * 7
    assert next(data.sampler(batch_size=8, prefetch=prefetch, hook=lambda _: 0)) == 0


@both_ways
def test_a_hook_that_returns_nothing_changes_the_batch(data, graphs, prefetch):
    def double(batch):
        batch["x"] *= 2

    batch = next(data.sampler(batch_size=1, shuffle=False, hook=double, prefetch=prefetch))
    assert batch["x"].tolist() == (2 * graphs[0]["x"]).tolist()


@both_ways
def test_a_failing_hook_fails_its_own_step(data, prefetch):
    sampler = data.sampler(batch_size=8, prefetch=prefetch, hook=lambda b: 1 / (b.step - 2))
    assert [next(sampler), next(sampler)] == [-0.5, -1]
    with pytest.raises(shardeal.CallbackError, match="ZeroDivisionError") as failure:
        next(sampler)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    sampler.seek(0, 3)
    assert next(sampler) == 1


def test_results_that_are_never_delivered_are_freed(data):
    alive = weakref.WeakSet()

    def hook(batch):
        alive.add(batch)
        return [batch]

    sampler = data.sampler(batch_size=4, hook=hook, prefetch=3)
    for epoch in range(40):
        sampler.seek(epoch)
        next(sampler)
        time.sleep(0.002)
    assert len(alive) < 20
    sampler.close()
    assert len(alive) == 0


def test_seeks_keep_no_results_while_steps_are_taken_by_index(data):
    alive = weakref.WeakSet()
    sampler = data.sampler(batch_size=4, hook=alive.add)
    for epoch in range(40):
        sampler.seek(epoch)
        assert sampler.poll(30) and sampler[3].step == 3
    assert len(alive) < 20
    for step in (0, 1, 3, 3):  # to where it is, and to what it has built
        sampler.seek(39, step)
        assert sampler.poll(30) and next(sampler).step == step


def test_batches_are_built_in_the_callers_memory(data, graphs):
    blocks = []

    def allocate(size):
        block = np.zeros(size, np.uint8)
        blocks.append(weakref.ref(block))
        return block

    with data.sampler(batch_size=8, allocator=allocate) as sampler:
        batch = next(sampler)
    del sampler
    check_batch(batch, graphs)
    assert [np.shares_memory(batch["x"], block()) for block in blocks if block() is not None] == [
        True
    ]
    del batch
    assert all(block() is None for block in blocks)
    with pytest.raises(MemoryError):
        next(data.sampler(batch_size=8, allocator=lambda _: bytearray(1)))


def test_samplers_that_are_dropped_leave_no_threads(data):
    counts = []
    for _ in range(20):
        assert sum(len(batch) for batch in data.sampler(batch_size=8, threads=1)) == SIZE
        counts.append(len(os.listdir("/proc/self/task")))
    assert counts[-1] <= counts[0] + 1


def test_a_sampler_may_be_collected_on_its_own_thread(data):
    dropped, collected = threading.Event(), threading.Event()

    def hook(_):
        dropped.wait()
        gc.collect()
        collected.set()

    gc.disable()
    try:
        cycle = [data.sampler(batch_size=8, hook=hook)]
        cycle.append(cycle)
        del cycle
        dropped.set()
        assert collected.wait(30)
    finally:
        gc.enable()
    assert len(list(data.sampler(batch_size=8))) == 7


def test_waiting_lets_other_threads_run_and_ends_on_ctrl_c(data):
    release = threading.Event()
    with data.sampler(batch_size=8, hook=lambda _: release.wait(60)) as sampler:
        assert not sampler.poll(0.01)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        started = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            next(sampler)
        assert time.monotonic() - started < 30
        release.set()
        assert next(sampler) is True and sampler.step == 1


def test_a_closed_or_busy_sampler_says_so(data):
    sampler = data.sampler(batch_size=8, prefetch=0, hook=lambda _: sampler.close())
    with pytest.raises(shardeal.CallbackError, match="in use"):
        next(sampler)
    sampler.close()
    sampler.close()
    with pytest.raises(ValueError, match="sampler is closed"):
        next(sampler)


def test_a_stream_takes_samples_as_it_needs_them(graphs):
    taken = []

    def produce():
        for graph in graphs:
            taken.append(graph)
            yield graph

    seen = []
    for batch in shardeal.stream(produce(), levels=LEVELS, indexes=INDEXES, batch_size=4):
        check_batch(batch, graphs)
        assert len(taken) <= len(seen) + 8
        seen += batch.ids.tolist()
    assert seen == list(range(SIZE))


def test_a_stream_with_a_schema_may_be_empty():
    schema = shardeal.Schema([shardeal.Field("word", "int32", "token")])
    assert list(shardeal.stream([], schema=schema, batch_size=2)) == []
    (batch,) = shardeal.stream([{"word": []}, {"word": [4, 5]}], schema=schema, batch_size=2)
    assert batch["word"].dtype == np.int32 and batch.counts["token"].tolist() == [0, 2]


def test_the_device_follows_the_ranks_place_on_its_host(monkeypatch):
    monkeypatch.setenv("SLURM_LOCALID", "3")
    seen = {}, {"cuda": 1}, {"cuda": 4}, {"xpu": 2}
    assert [devices.choose("auto", gpus) for gpus in seen] == ["cpu", "cuda:0", "cuda:3", "xpu:1"]
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert [devices.choose(name, seen[2]) for name in ("cuda", "cuda:0")] == ["cuda:1", "cuda:0"]
    for name, gpus in (("cuda:4", seen[2]), ("cuda", {}), ("tpu", seen[1])):
        with pytest.raises(shardeal.ArgumentError, match=f"'{name}' is not there"):
            devices.choose(name, gpus)
    with pytest.raises(shardeal.ArgumentError, match="sees 2 of the kind 'xpu'"):
        devices.choose("cuda", seen[3])
    with pytest.raises(shardeal.ArgumentError, match="not 'cuda:one'"):
        devices.choose("cuda:one")


def test_a_broken_torch_does_not_pass_for_a_machine_without_a_gpu(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert devices.choose("auto") == "cpu"
    (tmp_path / "torch.py").write_text("raise ImportError('libcudnn.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    del sys.modules["torch"]
    with pytest.raises(ImportError, match="libcudnn"):
        devices.choose("auto")


@pytest.mark.parametrize(
    ("launcher", "workers", "expected"),
    [
        ({"SLURM_LOCALID": 0}, 2, [0, 1]),  # a batch script
        ({"SLURM_LOCALID": 0, "SLURM_STEP_NUM_TASKS": 2}, 4, [0, 1, 0, 1]),  # a task to a host
        ({"SLURM_LOCALID": 1, "SLURM_STEP_NUM_TASKS": 2}, 2, [1, 1]),  # the workers are the tasks
        ({}, 3, [0, 1, 2]),
    ],
)
def test_spawned_workers_take_a_gpu_each(monkeypatch, launcher, workers, expected):
    shardeal.rank()  # MPI starts before the launcher is made up
    for worker, gpu in enumerate(expected):
        for name, value in {**launcher, "RANK": worker, "WORLD_SIZE": workers}.items():
            monkeypatch.setenv(name, str(value))
        assert devices.choose("cuda", {"cuda": 4}) == f"cuda:{gpu}"


def test_messages_name_options_without_a_shells_dashes(data):
    with pytest.raises(shardeal.Error, match=r"the option max-rows, .* the option skip-oversized"):
        data.sampler(max_rows={"node": 2})
    with pytest.raises(shardeal.ArgumentError, match=r"^option batch-size: .* not '--memory'"):
        data.sampler(batch_size="--memory")
    with pytest.raises(shardeal.ArgumentError, match=r"^option weights .* field, not 53 values$"):
        data.sampler(batch_size=4, weights=np.ones(SIZE))


def test_tables_may_be_arrays_and_text_at_once():
    arrays = {"a,b=c": np.arange(4.0), "z": np.array([8, 1, 6, 1]), "y": np.arange(4.0)}
    tables = {"normalize": {"a,b=c": (1 / 3, 2), "y": "1:4"}, "lookup": {"z": np.array([1, 6, 8])}}
    batch = next(shardeal.from_arrays(arrays).sampler(batch_size=4, shuffle=False, **tables))
    assert batch["a,b=c"].tolist() == ((np.arange(4) - 1 / 3) / 2).tolist()
    assert batch["y"].tolist() == [-0.25, 0, 0.25, 0.5] and batch["z"].tolist() == [2, 0, 1, 0]


def test_a_call_refuses_an_option_outside_its_scope(data):
    with pytest.raises(shardeal.ArgumentError, match="give the option regroup to a sampler"):
        data.statistics(regroup=4)
    with pytest.raises(shardeal.ArgumentError, match=r"give the option decode to shardeal\.open"):
        shardeal.concat([data], decode=True)
