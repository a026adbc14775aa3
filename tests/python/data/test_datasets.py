import gc
import tracemalloc

import h5py
import numpy as np
import pytest
from sample_graphs import INDEXES, LEVELS, SIZE, check_batch, flatten, ids_of, joined

import shardeal


def test_a_data_set_describes_itself(data, graphs):
    assert len(data) == SIZE
    assert data.schema["x"] == shardeal.Field("x", np.float32, "node", (3,))
    assert data.schema["edge_index"].indexes == ("node",)
    assert data.schema["y"].level is None
    nodes = [len(graph["x"]) for graph in graphs]
    assert data.row_counts("node").tolist() == nodes
    assert data.total_rows["node"] == sum(nodes) and data.total_rows["sample"] == SIZE
    assert data.total_bytes > 12 * sum(nodes)
    assert data.fingerprint == data[:5].fingerprint


def test_paths_are_strings_or_paths_alone_or_listed(graph_file):
    assert len(shardeal.open(str(graph_file))) == SIZE
    assert len(shardeal.open(graph_file, str(graph_file))) == 2 * SIZE
    assert len(shardeal.open([graph_file] * 3)) == 3 * SIZE


@pytest.mark.parametrize(
    "key", [slice(5), slice(-4, None), slice(None, None, -3), slice(9, 2), slice(-99, None, -1)]
)
def test_slices_are_those_of_a_list(data, key):
    assert data[key].ids.tolist() == list(range(SIZE))[key]


def test_indexing_goes_by_place_and_keeps_ids(data, graphs):
    view = data[10:30]
    check_batch(view[-1], graphs, [29])
    assert view[[3, 0, 3]].ids.tolist() == [13, 10, 13]
    assert view[np.arange(20) < 2].ids.tolist() == [10, 11]
    assert view.subset({11}).ids.tolist() == [11]
    check_batch(view.fetch([40, 2, 40]), graphs, [40, 2, 40])
    assert joined(ids_of(view[:3])) == [10, 11, 12]
    with pytest.raises(IndexError, match="20 is out of range"):
        view[20]
    with pytest.raises(shardeal.ArgumentError, match="integers"):
        view[[0.5]]


def test_a_split_is_a_partition_with_its_own_seed(data):
    parts = [part.ids.tolist() for part in data.split(8, 1, 1)]
    assert [len(part) for part in parts] == [42, 5, 6]
    assert sorted(joined(parts)) == list(range(SIZE))
    assert parts == [part.ids.tolist() for part in data.split(0.8, 0.1, 0.1)]
    assert parts != [part.ids.tolist() for part in data.split(8, 1, 1, seed=1)]


def test_views_choose_rename_and_filter(data, graphs):
    view = data.where("y").select(["x"], label="y")
    assert view.ids.tolist() == [n for n, graph in enumerate(graphs) if graph["y"]]
    batch = next(view.sampler(global_batch="all"))
    assert set(batch.keys()) == {"x", "label"}
    assert batch["label"].tolist() == [graphs[n]["y"] for n in batch.ids]


def test_a_view_outlives_its_parent(graph_file, graphs):
    with shardeal.open(graph_file) as parent:
        view = parent[:4]
    with pytest.raises(ValueError, match="data set is closed"):
        len(parent)
    del parent
    gc.collect()
    check_batch(next(view.sampler(batch_size=4, shuffle=False)), graphs, range(4))


def test_arrays_in_memory_behave_as_the_file_does(data, graphs):
    arrays, offsets = flatten(graphs)
    arrays["x"] = np.asfortranarray(arrays["x"]).astype(">f4")
    counts = {"edge": np.diff(offsets.pop("edge")).astype(np.uint8)}
    own = shardeal.from_arrays(
        arrays, levels=LEVELS, indexes=INDEXES, offsets=offsets, counts=counts
    )
    arrays["y"][:] = -1
    batches = list(own.sampler(batch_size=8))
    assert ids_of(batches) == ids_of(data.sampler(batch_size=8))
    for batch in batches:
        check_batch(batch, graphs)


@pytest.mark.parametrize(
    ("arrays", "layout", "message"),
    [
        ({"a": [1, 2], "b": [1]}, {}, "2 in field 'a', 1 in field 'b'"),
        ({"a": [1, 2]}, {"levels": {"a": "t"}}, "offsets or counts"),
        ({"a": [1, 2]}, {"levels": {"a": "t"}, "counts": {"t": [3]}}, r"\(2,\), not \(3,\)"),
        ({"a": [1, 2]}, {"levels": {"a": "t"}, "counts": {"t": [3, -1]}}, "-1"),
        ({"a": [1, 2]}, {"levels": {"a": "t"}, "offsets": {"t": [1, 3]}}, "start with 0"),
        ({"a": [1, 2]}, {"levels": {"b": "t"}}, "unknown field 'b'"),
        ({"a": ["text"]}, {}, "field 'a'"),
        ({"a": 3}, {}, "single value"),
        ({}, {}, "no rank has any arrays"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(arrays, layout, message):
    with pytest.raises(ValueError, match=message):
        shardeal.from_arrays(arrays, **layout)


def test_failures_are_the_exceptions_that_python_users_catch(data, graph_file, tmp_path):
    with pytest.raises(OSError, match=r"absent\.h5"):
        shardeal.open(tmp_path / "absent.h5")
    with pytest.raises(shardeal.ArgumentError, match=r"batch.sise"):
        data.sampler(batch_sise=4)
    with pytest.raises(ValueError, match="give the option batch_size to a sampler"):
        shardeal.open(graph_file, batch_size=4)
    with pytest.raises(ValueError, match=r"give the option copies to shardeal\.open"):
        data.sampler(batch_size=4, copies=2)
    with pytest.raises(TypeError, match="mpi4py"):
        shardeal.open(graph_file, comm=0)


def test_a_note_is_shown_once(tmp_path):
    with h5py.File(tmp_path / "named.h5", "w") as file:
        file["x"], file["names"] = np.zeros(2), ["a", "b"]
    with pytest.warns(shardeal.Note, match="names") as shown:
        (data := shardeal.open(tmp_path / "named.h5"))[:1].sampler(batch_size=1)
    assert [warning.filename for warning in shown] == [__file__]
    assert "names" in data.notes[0]


def test_a_plan_tells_what_each_rank_would_get(data):
    options = {"global_batch": 10, "cost": "edge", "seed": 4}
    plan = data.plan(3, **options)
    steps = list(plan)
    assert len(steps) == plan.steps_in_epoch() == 6 and plan.seed == 4
    for rank in range(3):
        batches = list(data.sampler(as_rank=f"{rank}/3", **options))
        assert [step[rank].ids.tolist() for step in steps] == ids_of(batches)
        assert [step[rank].cost for step in steps] == [b.rows["edge"] for b in batches]
        assert [step[rank].weight for step in steps] == [b.weight for b in batches]
    plan.seek(0, 5)
    assert [step[0].ends_epoch for step in plan] == [True]
    assert min(plan.memory(3)) > 0
    assert data.plan(2, max_rows={"node": 30}).budget == {"node": 30}


def test_a_split_needs_two_weights(data):
    with pytest.raises(shardeal.ArgumentError, match="two or more"):
        data.split(0.9)


def test_a_data_set_contains_its_fields_names(data):
    assert "x" in data and "z" not in data


def test_a_file_remembers_its_cutoff(tmp_path, graph_file):
    shardeal.write(tmp_path / "a.h5", [{"pos": np.eye(3)}], cutoff=1.5)
    assert shardeal.open(tmp_path / "a.h5").cutoff == 1.5
    assert shardeal.open(graph_file).cutoff is None


def test_a_view_of_a_few_places_lists_no_other_ids():
    data = shardeal.from_arrays({"x": np.zeros(1_000_000, np.uint8)})[::-2]
    places = np.array([4, -1, 2])
    tracemalloc.start()
    view = data[places]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert view.ids.tolist() == [999_991, 1, 999_995] and peak < 100_000
    assert places.tolist() == [4, -1, 2]
