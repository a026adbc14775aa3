"""The adapters for jraph and Keras, against the real ones."""

import numpy as np
import pytest
from sample_graphs import SIZE, ids_of, joined, need

import shardeal

need("jax", "jraph", "keras")

import jax  # noqa: E402
import jraph  # noqa: E402
import keras  # noqa: E402


def batch_with_jraph(graphs, ids):
    return jraph.batch_np(
        [
            jraph.GraphsTuple(
                nodes={"x": graph["x"]},
                edges={"edge_attr": graph["edge_attr"]},
                senders=graph["edge_index"][:, 0],
                receivers=graph["edge_index"][:, 1],
                globals={"y": graph["y"][None]},
                n_node=np.array([len(graph["x"])], np.int32),
                n_edge=np.array([len(graph["edge_index"])], np.int32),
            )
            for graph in (graphs[number] for number in ids)
        ]
    )


def assert_same(ours, theirs):
    assert jax.tree.structure(ours) == jax.tree.structure(theirs)
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), ours, theirs)


@pytest.mark.parametrize("layout", ["columns", "rows"])
def test_to_jraph_is_jraphs_batching(data, graphs, layout):
    for batch in data.sampler(batch_size=9, index_layout=layout):
        assert_same(batch.to_jraph(), batch_with_jraph(graphs, batch.ids))
    bare = batch.to_jraph(nodes="x", edges=[], globals="y")
    assert np.shares_memory(bare.nodes, batch["x"]) and bare.edges is None
    assert bare.globals.tolist() == batch["y"].tolist()


def test_static_shapes_are_jraphs_padding(data, graphs):
    sampler = data.sampler(max_rows={"sample": 6, "node": 24, "edge": 30}, static_shapes=True)
    nodes, edges, size = (sampler.spec[name].shape[0] for name in ("x", "edge_attr", "y"))
    seen = []
    for batch in sampler:
        real = batch.ids[batch.ids >= 0]
        padded = jraph.pad_with_graphs(batch_with_jraph(graphs, real), nodes, edges, size)
        assert_same(batch.to_jraph(), padded)
        assert jraph.get_graph_padding_mask(padded).tolist() == batch.mask["sample"].tolist()
        seen += real.tolist()
    assert sorted(seen) == list(range(SIZE))


def test_jax_takes_every_array_through_dlpack(data):
    batch = next(data.sampler(batch_size=9, index_type="int32"))
    for array in (*dict(batch).values(), batch.ids, batch.ptr["node"], batch.owner["node"]):
        assert jax.numpy.from_dlpack(array).tolist() == array.tolist()
    assert jax.numpy.from_dlpack(batch["x"]).unsafe_buffer_pointer() == batch["x"].ctypes.data


def test_keras_gets_inputs_and_labels_in_nfps_form(data, graphs):
    view = data.select("x", "y", connectivity="edge_index")
    options = {"batch_size": 8, "index_layout": "rows", "as_column": "y"}
    sequence = view.sampler(**options).to_keras(owner={"node_graph_indices": "node"})
    assert isinstance(sequence, keras.utils.PyDataset) and len(sequence) == 7
    reference = view.sampler(**options)
    for order in (range(7), [3, 0, 1, 6]):
        steps = ids_of(reference)
        for index in order:
            inputs, y = sequence[index]
            expected = batch_with_jraph(graphs, steps[index])
            assert set(inputs) == {"x", "connectivity", "node_graph_indices"}
            assert inputs["connectivity"].T.tolist() == [
                *map(list, (expected.senders, expected.receivers))
            ]
            owner = np.repeat(np.arange(len(y)), expected.n_node)
            assert inputs["node_graph_indices"].tolist() == owner.tolist()
            assert y.tolist() == expected.globals["y"][:, None].tolist()
        sequence.on_epoch_end()
    with pytest.raises(shardeal.ArgumentError, match="unknown field 'label'"):
        reference.to_keras(y="label")


@pytest.mark.parametrize("shuffle", [False, True])
def test_keras_fits_and_predicts(shuffle):
    x = np.random.default_rng(0).normal(size=(96, 3)).astype(np.float32)
    data = shardeal.from_arrays({"x": x, "y": x @ np.float32([[1], [-2], [3]])})
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    built = {}

    def record(batch):
        built.setdefault(batch.epoch, {})[batch.step] = batch.ids.tolist()

    sampler = data.sampler(batch_size=16, hook=record, prefetch=0)
    history = model.fit(sampler.to_keras("x"), epochs=8, shuffle=shuffle, verbose=0).history
    assert history["loss"][-1] < 1e-3 < history["loss"][0]
    whole = [joined(steps.values()) for steps in built.values() if len(steps) == 6]
    assert len({tuple(order) for order in whole}) == 8

    ordered = data.sampler(batch_size=16, shuffle=False).to_keras("x", y=None)
    np.testing.assert_allclose(model.predict(ordered, verbose=0), x @ [[1], [-2], [3]], atol=0.05)


def test_keras_leaves_filler_out_of_the_loss():
    y = np.arange(10, dtype=np.float32)[:, None]
    data = shardeal.from_arrays({"x": y, "y": y})
    items = data.sampler(batch_size=8, tail="pad", shuffle=False).to_keras("x")
    assert [items[step][2].tolist() for step in range(2)] == [[1] * 8, [1, 1] + [0] * 6]
    model = keras.Sequential([keras.Input((1,)), keras.layers.Rescaling(0)])
    model.compile(loss="mse", weighted_metrics=["mae"])
    assert model.evaluate(items, verbose=0)[1] == pytest.approx(y.mean())


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_the_cases_for_keras(run_cases, backend):
    need(backend)
    run_cases("cases_keras.py", env={"KERAS_BACKEND": backend})
