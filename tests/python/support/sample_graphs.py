"""Graphs for the tests, and what a batch of them must hold, worked out without shardeal."""

import importlib.util
import os

import numpy as np
import pytest

SIZE = 53
LEVELS = {"x": "node", "edge_index": "edge", "edge_attr": "edge"}
INDEXES = {"edge_index": "node"}


def need(*modules):
    """Skips without these frameworks, unless the run promises all of them."""
    for module in modules:
        if not os.environ.get("SHARDEAL_TEST_ALL") and not importlib.util.find_spec(module):
            pytest.skip(f"{module} is not installed", allow_module_level=True)


def python_with(framework):
    """The interpreter of a framework that has an environment of its own."""
    variable = f"SHARDEAL_{framework.upper()}_PYTHON"
    if not os.environ.get("SHARDEAL_TEST_ALL") and not os.environ.get(variable):
        pytest.skip(f"{variable} is not set: use scripts/test --all")
    return os.environ[variable]


def make_graphs(count=SIZE, seed=0):
    """Some have no edges, and some no nodes, the last among them."""
    random = np.random.default_rng(seed)
    graphs = []
    for number in range(count):
        nodes = 0 if number % 13 == 0 and number else int(random.integers(1, 9))
        edges = int(random.integers(1, 12)) if nodes and number % 5 != 4 else 0
        graphs.append(
            {
                "x": random.normal(size=(nodes, 3)).astype(np.float32),
                "edge_index": random.integers(0, max(nodes, 1), (edges, 2)),
                "edge_attr": random.normal(size=(edges, 2)).astype(np.float32),
                "y": np.int64(number % 3),
            }
        )
    return graphs


def flatten(graphs):
    """(arrays, offsets), as a file holds them."""
    arrays = {name: np.concatenate([graph[name] for graph in graphs]) for name in LEVELS}
    arrays["y"] = np.array([graph["y"] for graph in graphs])
    offsets = {
        level: np.cumsum([0] + [len(graph[name]) for graph in graphs])
        for level, name in (("node", "x"), ("edge", "edge_index"))
    }
    return arrays, offsets


def write_with_h5py(path, graphs):
    import h5py

    arrays, offsets = flatten(graphs)
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values
        for name, level in LEVELS.items():
            file[name].attrs["level"] = level
        file["edge_index"].attrs["indexes"] = "node"
        for level, starts in offsets.items():
            file[f"offsets/{level}"] = starts
    return path


def check_batch(batch, graphs, ids=None):
    """`ids` says which graphs the batch must hold, by default those that it claims."""
    ids = batch.ids.tolist() if ids is None else list(ids)
    assert len(batch) == len(ids)
    if not ids:
        assert batch["x"].shape == (0, 3) and batch["edge_index"].shape == (2, 0)
        return
    arrays, offsets = flatten([graphs[number] for number in ids])
    starts = np.repeat(offsets["node"][:-1], np.diff(offsets["edge"]))
    arrays["edge_index"] = (arrays["edge_index"] + starts[:, None]).T
    assert set(batch.keys()) == set(arrays)
    for name, values in arrays.items():
        np.testing.assert_array_equal(batch[name], values, strict=True)
    for level, values in offsets.items():
        assert batch.ptr[level].tolist() == values.tolist()
        assert batch.counts[level].tolist() == np.diff(values).tolist()
    owner = np.repeat(np.arange(len(ids)), np.diff(offsets["node"]))
    assert batch.owner["node"].tolist() == owner.tolist()


def ids_of(batches):
    return [batch.ids.tolist() for batch in batches]


def joined(lists):
    return [item for items in lists for item in items]
