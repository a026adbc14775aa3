"""Tests of results that every rank or worker of one job runs. test_results.py starts them."""

import itertools
import os
import re
import resource
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from sample_graphs import SIZE, make_graphs

import shardeal
from shardeal._launching import job

RANK, RANKS = shardeal.rank(), shardeal.ranks()
LAST = RANKS - 1
FOLDER = Path(os.environ["FOLDER"])
LEVELS = {"forces": "node", "bonds": "edge"}
GRAPHS = make_graphs()
BUDGET = {"sample": 6, "node": 40, "edge": 60}
WORKERS = job.place_without_mpi() is not None
workers = pytest.mark.skipif(not WORKERS, reason="needs workers")
several_ranks = pytest.mark.skipif(RANKS == 1, reason="needs several ranks")


def wait_for_all(turns=itertools.count()):  # noqa: B008
    turn = next(turns)
    (FOLDER / f"turn-{turn}-{RANK}").touch()
    while len(list(FOLDER.glob(f"turn-{turn}-*"))) < RANKS:
        time.sleep(0.002)


@pytest.fixture(scope="module")
def data():
    with shardeal.open(os.environ["GRAPHS"]) as dataset:
        yield dataset


@pytest.fixture
def path(request):
    """In a folder of its own."""
    folder = FOLDER / re.sub(r"\W", "_", request.node.name)
    folder.mkdir(exist_ok=True)
    return folder / "results.h5"


def model(sample, ids):
    """Of a batch, or of one graph."""
    return {
        "energy": 0.5 * ids,
        "forces": 2 * sample["x"],
        "bonds": sample["edge_attr"][..., 0] > 0,
    }


def put_all(results, batches):
    for batch in batches:
        results.put(batch, **model(batch, batch.ids))


def check_file(path, ids):
    ids = sorted(set(map(int, ids)))
    expected = [model(GRAPHS[id], np.array([id])) for id in ids]
    with h5py.File(path, locking=False) as file:
        assert set(file) == {"id", "offsets", *expected[0]}
        assert file["id"][:].tolist() == ids
        for name in expected[0]:
            values = np.concatenate([sample[name] for sample in expected])
            np.testing.assert_array_equal(file[name][:], values, strict=True)
        for name, level in LEVELS.items():
            counts = [len(sample[name]) for sample in expected]
            assert np.diff(file["offsets"][level]).tolist() == counts
    assert left_in(path) == [path.name]


def left_in(path):
    wait_for_all()
    return os.listdir(path.parent)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 4, "shuffle": "none"},
        {"global_batch": 7, "cost": "node"},
        {"batch_size": 8, "tail": "pad"},
        {"global_batch": 2, "tail": "keep"},
        {"global_batch": 2, "tail": "keep", "fill_empty": True},
        {"max_rows": BUDGET, "static_shapes": True},
        {"batch_size": 5, "pad": "node", "tail": "pad", "markers": {"node": 1}},
        {"batch_size": 5, "markers": {"node": 2, "edge": 1}},
        {"batch_size": 5, "shuffle": "local"},
        {"batch_size": 5, "replicas": RANKS},
    ],
    ids=str,
)
def test_the_file_is_the_same_however_the_batches_came(data, path, options):
    with data.results(path, levels=LEVELS) as results:
        put_all(results, data.sampler(**options))
    check_file(path, range(SIZE))
    assert results.notes == []
    with shardeal.open(path) as written:
        assert written.schema["forces"].level == "node"


def test_the_padding_of_static_shapes_may_be_left_out(data, path):
    with data.results(path, levels=LEVELS) as results:
        for batch in data.sampler(max_rows=BUDGET, static_shapes=True, fill_empty=True):
            size = np.count_nonzero(batch.ids >= 0)
            ends = {name: batch.ptr[level][size] for name, level in LEVELS.items()}
            fields = model(batch, batch.ids)
            fields = {name: values[: ends.get(name, size)] for name, values in fields.items()}
            with pytest.raises(shardeal.ArgumentError, match="'energy' has the shape"):
                results.put(batch, **fields | {"energy": fields["energy"][1:]})
            results.put(batch, **fields)
    check_file(path, range(SIZE))


def test_parts_of_batches_and_fields_may_come_in_any_order(data, path):
    with data.results(path, levels=LEVELS) as results:
        for batch in data.sampler(batch_size=8, tail="pad"):
            for part in batch[::-1].split(2):
                fields = list(model(part, part.ids).items())
                results.put(part, **dict(fields[:: -1 if (RANK + batch.step) % 2 else 1]))
    check_file(path, range(SIZE))


def test_results_on_edges_that_were_made_in_the_batch(path):
    atoms = [3 * np.random.default_rng(id).random((2 + id % 5, 3)) for id in range(20)]
    own = {"pos": np.concatenate(atoms)} if RANK == 0 or WORKERS else {}
    counts = {"node": [len(pos) for pos in atoms]} if own else None
    data = shardeal.from_arrays(own, levels={"pos": "node"} if own else None, counts=counts)
    with data.results(path, levels={"length": "edge"}) as results:
        for batch in data.sampler(batch_size=3, cutoff=2, edge_fields="length", tail="pad"):
            results.put(batch, length=batch["edge_length"])
    with h5py.File(path, locking=False) as file:
        lengths = np.split(file["length"][:], file["offsets/edge"][1:-1])
    for pos, found in zip(atoms, lengths, strict=True):
        distances = np.linalg.norm(pos[:, None] - pos, axis=-1)
        np.testing.assert_allclose(
            np.sort(found), np.sort(distances[(distances > 0) & (distances < 2)])
        )


@pytest.mark.filterwarnings("ignore::shardeal.Note")
@pytest.mark.parametrize(
    "narrow",
    [
        lambda data: data,
        lambda data: data[::-3],
        lambda data: data.split(1, 1)[1],
        lambda data: data.subset([40, 3, 3, 7, 40, 9]),
    ],
)
def test_one_rank_puts_and_the_notes_count_against_the_view(data, path, narrow):
    view, came = narrow(data), {2, 3, 4, 40, 52}
    batch = data.fetch(sorted(came) if RANK == LAST else [])
    with view.results(path, levels=LEVELS) as results:
        put_all(results, [batch] if RANK == LAST else [])
    check_file(path, came)
    ids = set(view.ids.tolist())
    expected = [f"{len(ids - came)} of the view's {len(ids)} ids never came"]
    expected += [f"{len(came - ids)} of the file's 5 ids are not in the view"] * bool(came - ids)
    assert all(words in note for words, note in zip(expected, results.notes, strict=True))


def test_a_whole_split_gets_no_note(data, path):
    _, valid = data.split(2, 1)
    with valid.results(path, levels=LEVELS) as results:
        put_all(results, valid.sampler(batch_size=2))
    check_file(path, valid.ids)
    assert results.notes == []


def test_without_any_result_the_file_is_empty(data, path, recwarn):
    with data.results(path) as results:
        results.put(data.fetch([]), energy=[])
    assert [f"{SIZE} ids never came" in str(w.message) for w in recwarn] == [True] * (RANK == 0)
    with h5py.File(path, locking=False) as file:
        assert file["id"].shape == (0,)


@pytest.mark.parametrize("second", sorted({0, LAST}))
def test_an_id_that_comes_twice_is_named(data, path, second):
    batch = data.fetch([17] * ((RANK == 0) + (second == RANK)) + [20 + RANK])
    refusal = pytest.raises(shardeal.DataError, match="the id 17 came twice")
    with refusal, data.results(path, levels=LEVELS) as results:
        put_all(results, [batch])
    assert left_in(path) == []


def test_a_refused_put_names_the_field_and_changes_nothing(data, path):
    batches = list(data.sampler(batch_size=9))
    batch = batches[-1]
    good = model(batch, batch.ids)
    size, nodes = len(batch), len(batch["x"])
    refusals = {
        rf"'energy' has the shape \[99\], but the batch has {size} samples": {
            "energy": np.ones(99)
        },
        r"'energy' has the shape \[\]": {"energy": 1.0},
        rf"'forces' has the shape \[99,3\].* {nodes} rows on level 'node'": {
            "forces": np.ones((99, 3))
        },
        "'energy' is int64 per sample, but was float64 per sample": {"energy": batch.ids},
        r"'forces' is float32 \[2\] per node, but was float32 \[3\]": {"forces": batch["x"][:, :2]},
        "'more' is int64 per sample, but was absent": {"more": batch.ids},
        "'stray'.*'atom'": {"stray": batch["x"]},
        "'id'": {"id": batch.ids},
        "'energy' holds <U1": {"energy": ["a"] * size},
    }
    with data.results(path, levels=LEVELS | {"stray": "atom"}) as results:
        put_all(results, batches[:-1])
        for words, change in refusals.items():
            with pytest.raises(shardeal.ArgumentError, match=words):
                results.put(batch, **good | change)
        with pytest.raises(shardeal.ArgumentError, match="'bonds' is absent"):
            results.put(batch, energy=good["energy"], forces=good["forces"])
        results.put(batch, **good)
    check_file(path, range(SIZE))


@several_ranks
def test_types_that_differ_between_ranks_are_named(data, path):
    batch = data.fetch([RANK])
    words = f"rank {LAST}: .*result 'energy' is float32 per sample, but was float64 .* on .*rank"
    with pytest.raises(shardeal.MismatchError, match=words), data.results(path) as results:
        results.put(batch, energy=np.ones(1, np.float32 if RANK == LAST else np.float64))
    assert left_in(path) == []


def test_an_exception_on_one_rank_keeps_the_old_file(data, path):
    if RANK == 0:
        path.write_text("old")

    def predict():
        with data.results(path, levels=LEVELS) as results:
            put_all(results, data.sampler(batch_size=4))
            if RANK == LAST:
                raise KeyError

    with pytest.raises(KeyError if RANK == LAST else shardeal.ClosedError):
        predict()
    assert left_in(path) == [path.name]
    assert path.read_text() == "old"


@pytest.mark.parametrize("elements", [1000, 100_000], ids=["in the commit", "in a put"])
def test_a_rank_without_room_fails_all(data, path, elements):
    batches = list(data.sampler(batch_size=1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    results = data.results(path)
    try:
        if RANK == LAST:
            resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        for batch in batches:
            try:
                results.put(batch, wide=np.ones((len(batch), elements)))
            except shardeal.FileError:
                assert RANK == LAST
        with pytest.raises(shardeal.FileError, match=r"results\.h5.*scratch file"):
            results.commit()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    results.close()
    assert left_in(path) == []


def test_a_path_that_cant_be_written_is_refused_at_once(data, path):
    with pytest.raises(shardeal.FileError, match="can't open its folder"):
        data.results(path / "results.h5")


def test_ids_that_crowd_together_are_merged_in_smaller_ranges(data, path):
    """An even cut of these ids gives one rank nearly all, which is more than it may receive."""
    view = data.subset([*range(12), SIZE - 1])
    with view.results(path) as results:
        for batch in view.sampler(batch_size=1):
            results.put(batch, wide=np.repeat(batch.ids[:, None], 55_000, 1))
    with h5py.File(path, locking=False) as file:
        assert (file["wide"][:] == view.ids[:, None]).all()


def test_a_new_attempt_is_never_mixed_with_one_that_failed(data, path):
    """The ranks fail in turn, and go on without waiting for each other."""
    for attempt in range(2 * RANKS):
        failure = KeyError if attempt % RANKS == RANK else shardeal.ClosedError
        with pytest.raises(failure), data.results(path) as results:  # noqa: PT012
            for batch in data.sampler(batch_size=20):
                results.put(batch, stale=batch.ids)
            if failure is KeyError:
                raise KeyError
    for _ in range(3):
        with data.results(path, levels=LEVELS) as results:
            put_all(results, data.sampler(batch_size=20))
    check_file(path, range(SIZE))


@workers
def test_a_worker_that_takes_all_samples_writes_alone_but_not_over_another(data, path):
    def write():
        with data.results(path, levels=LEVELS) as results:
            put_all(results, data.sampler(batch_size=20, as_rank=None))
            with pytest.raises(shardeal.ArgumentError, match="another as-rank"):
                put_all(results, data.sampler(batch_size=20))

    if RANK == LAST:
        write()
    wait_for_all()
    if RANK == 0:
        with pytest.raises(shardeal.FileError, match="its own path"):
            write()
    wait_for_all()
    check_file(path, range(SIZE))


@workers
def test_workers_with_other_data_or_another_seed_get_no_file(data, path):
    own = shardeal.from_arrays({"y": np.arange(9) + (RANK == LAST)})
    for view, seed, words in (own, 0, f"rank {LAST}: .* other data"), (data, RANK, "came twice"):
        with pytest.raises(shardeal.Error, match=words), view.results(path) as results:  # noqa: PT012
            for batch in view.sampler(batch_size=4, seed=seed, as_rank=f"{RANK}/{RANKS}"):
                results.put(batch, y=batch["y"])
    assert left_in(path) == []


@workers
def test_workers_of_one_host_notice_another_seed_at_once(data):
    sampler, refusal = data.sampler(batch_size=4, seed=int(RANK == LAST)), ""
    for turn in range(RANKS):
        try:
            next(sampler) if turn == RANK else None
        except shardeal.MismatchError as error:
            refusal = str(error)
        wait_for_all()
    assert ("another seed" in refusal) == (RANK == LAST)
