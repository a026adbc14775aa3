import gc

import numpy as np
import pytest
from sample_graphs import check_batch, ids_of

import shardeal

IDS = [12, 13, 14, 1, 2, 52]
BUDGET = {"sample": 4, "author": 7, "paper": 7, "edge": 7}


@pytest.fixture
def batch(data):
    return data.fetch(IDS)


def test_a_field_is_an_aligned_view(batch):
    assert np.shares_memory(batch["x"], batch["x"]) and not batch["x"].flags.owndata
    assert all(values.ctypes.data % 64 == 0 for values in dict(batch).values())
    assert "x" in batch and "z" not in batch and "size=6" in repr(batch)
    with pytest.raises(KeyError, match="the fields are"):
        batch["z"]


def test_a_view_keeps_its_memory_from_reuse(graph_file, graphs):
    with shardeal.open(graph_file) as data, data.sampler(batch_size=1, shuffle=False) as sampler:
        kept = np.from_dlpack(next(sampler)["x"])[:, 1:]
        for _ in range(200):
            next(sampler)
    gc.collect()
    assert kept.tolist() == graphs[0]["x"][:, 1:].tolist()


def test_memory_is_reused_once_its_views_are_gone(data):
    sampler = data.sampler(batch_size=8, epochs=30)
    assert len({batch.ids.ctypes.data for batch in sampler}) < 40


def test_a_batch_is_a_sequence_of_samples(batch, graphs):
    check_batch(batch[-2], graphs, [2])
    check_batch(batch[1:4], graphs, IDS[1:4])
    check_batch(batch[::-2], graphs, IDS[::-2])
    check_batch(batch[3:3], graphs, [])
    check_batch(batch[[3, 3, 0]], graphs, [1, 1, 12])
    check_batch(batch[batch.ids > 12], graphs, [13, 14, 52])
    assert ids_of(batch) == [[number] for number in IDS]
    with pytest.raises(IndexError):
        batch[6]


def test_joining_undoes_splitting(batch, graphs):
    assert ids_of(batch.split(4)) == [[12, 13], [14, 1], [2], [52]]
    assert ids_of(batch.split([1, 0, 5])) == [[12], [], IDS[1:]]
    assert sum(part.weight for part in batch.split(4)) == pytest.approx(batch.weight)
    check_batch(shardeal.join(batch.unbatch()), graphs, IDS)
    assert list(shardeal.join([batch, batch], "y").keys()) == ["y"]
    for parts in (0, -1, [1, 2]):
        with pytest.raises(shardeal.ArgumentError):
            batch.split(parts)


def test_values_can_be_overwritten_but_not_structure(batch, graphs):
    changed = [dict(graph) for graph in graphs]
    changed[1]["x"] = np.ones_like(graphs[1]["x"])
    batch[3, "x"] = np.ones(graphs[1]["x"].shape, np.int8)
    sample = batch[0]
    sample["y"] = [9]
    batch[0] = sample
    changed[12]["y"] = np.int64(9)
    for key, values in (((3, "x"), [1.0]), ((0, "y"), 0.5), (0, batch[3]), ("y", [1, 2])):
        with pytest.raises(shardeal.Error):
            batch[key] = values
    batch.ptr["node"][:] = 10**9
    check_batch(batch[:], changed, IDS)


@pytest.mark.parametrize(
    ("options", "name", "place", "rows"),
    [
        ({}, "pair", (0, 0), range(2)),
        ({}, "pair", (0, 1), range(2, 5)),
        ({}, "pair", (1, 2), range(3, 4)),
        ({}, "root", 1, range(2, 5)),
        ({"index_layout": "rows", "index_type": "int32"}, "pair", (0, 1), range(3)),
        ({"pad": "edge"}, "pair", (1, 0, 0), range(3)),
        ({"pad": "paper"}, "pair", (1, 1), range(1)),
        ({"pad": "paper"}, "pair", (0, 1), range(2, 5)),
        ({"markers": {"author": 1}}, "root", 1, range(4, 9)),
        ({"static_shapes": True, "max_rows": BUDGET}, "pair", (0, 5), range(5, 8)),
        ({"static_shapes": True, "max_rows": BUDGET}, "root", 0, range(2)),
    ],
)
def test_an_index_can_be_overwritten_only_inside_its_sample(options, name, place, rows):
    data = shardeal.from_arrays(
        {"pair": [[1, 2], [2, 0], [-1, 0]], "root": [0, 2]},
        levels={"pair": "edge"},
        indexes={"pair": "author,paper", "root": "author"},
        counts={"author": [2, 3], "paper": [3, 1], "edge": [1, 2]},
    )
    batch = next(data.sampler(shuffle=False, **{"max_rows": {"sample": 2}, **options}))
    for value in range(-3, 11):
        old, new = batch[name].copy(), batch[name].copy()
        new[place] = value
        if value in (-1, *rows):
            batch[name] = old = new
        else:
            with pytest.raises(shardeal.ArgumentError, match=f"index {value} is outside"):
                batch[name] = new
        assert batch[name].tolist() == old.tolist()


def test_row_numbers_go_both_ways(batch, graphs):
    start = len(graphs[12]["x"])
    assert batch.row_from_local("node", 2, 0) == start
    assert batch.row_to_local("node", start) == (2, 0)
    with pytest.raises(shardeal.ArgumentError):
        batch.row_from_local("node", 1, 0)


def test_a_copy_is_cast_with_a_check(batch):
    buffer = np.empty(batch["edge_index"].shape, np.uint8)
    shardeal.convert(batch["edge_index"], out=buffer)
    assert buffer.tolist() == batch["edge_index"].tolist()
    with pytest.raises(shardeal.DataError, match="300"):
        shardeal.convert([1, 300], np.uint8)
    with pytest.raises(shardeal.ArgumentError, match="shape"):
        shardeal.convert([1, 2], out=np.empty(1))
