"""The adapters for PyTorch and PyTorch Geometric, against the real ones."""

import gc
import pickle
import shutil
from copy import deepcopy

import numpy as np
import pytest
from sample_graphs import check_batch, need

import shardeal
from shardeal import _core
from shardeal._adapters import devices

need("torch", "torch_geometric")

import torch  # noqa: E402
from torch_geometric.data import Batch, Data, HeteroData  # noqa: E402
from torch_geometric.io import read_tu_data  # noqa: E402

TU_SETS = ["Cuneiform", "ENZYMES", "IMDB-BINARY", "MUTAG", "NCI1", "PROTEINS"]


def contents(graph):
    return {(store._key, key): value for store in graph.stores for key, value in store.items()}


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    torch.testing.assert_close(contents(ours), contents(theirs), rtol=0, atol=0)


def check_against_pyg(ours, ids, graphs):
    theirs = Batch.from_data_list([graphs[number] for number in ids])
    assert_same(ours, theirs)
    assert ours.num_graphs == len(ours) == len(ids) and ours.num_nodes == theirs.num_nodes
    for graph, number in zip(ours.to_data_list(), ids, strict=True):
        assert_same(graph, graphs[number])


def check_round_trip(path, graphs, **options):
    shardeal.write(path, graphs)
    for batch in shardeal.open(path).sampler(batch_size=7, **options):
        check_against_pyg(batch.to_pyg(), batch.ids, graphs)


def as_data(graph):
    tensors = {name: torch.as_tensor(values) for name, values in graph.items()}
    return Data(**tensors | {"edge_index": tensors["edge_index"].T, "y": tensors["y"][None]})


def test_tensors_share_the_batchs_memory_and_keep_it(data, graphs):
    sampler = data.sampler(batch_size=1, shuffle=False)
    batch = next(sampler)
    tensors = batch.to_torch()
    assert tensors["x"].data_ptr() == batch["x"].ctypes.data == batch.to_pyg().x.data_ptr()
    assert torch.from_dlpack(batch["edge_index"]).data_ptr() == tensors["edge_index"].data_ptr()
    del batch
    gc.collect()
    for _ in range(60):
        next(sampler)
    assert tensors["x"].tolist() == graphs[0]["x"].tolist()
    assert tensors["ids"].tolist() == [0]
    assert tensors["ptr/node"].tolist() == [0, len(graphs[0]["x"])]


@pytest.mark.parametrize("options", [{}, {"index_layout": "rows"}, {"owner": "none"}])
def test_to_pyg_is_from_data_list_with_empty_graphs_too(data, graphs, options):
    expected = [as_data(graph) for graph in graphs]
    for batch in data.sampler(batch_size=9, **options):
        check_against_pyg(batch.to_pyg(), batch.ids, expected)


def test_the_result_behaves_as_any_batch(data, graphs):
    first, second = (data.fetch(ids).to_pyg() for ids in ([1, 2], [3]))
    second.extra = torch.zeros(1)
    expected = [as_data(graph) for graph in graphs]
    for copy in (first.clone(), first.to("cpu"), pickle.loads(pickle.dumps(first))):
        check_against_pyg(copy, [1, 2], expected)
    assert first.validate()
    empty = data.fetch([]).to_pyg()
    assert (empty.num_graphs, empty.num_nodes, empty.to_data_list()) == (0, 0, [])
    with pytest.raises(shardeal.ArgumentError, match="padded"):
        next(data.sampler(batch_size=2, pad="node")).to_pyg()


def test_an_attribute_can_be_added_for_to_data_list(data):
    for copied in (lambda batch: batch, deepcopy):
        batch = copied(data.fetch([1, 2]).to_pyg())
        batch.score = torch.tensor([7, 8])
        batch._slice_dict["score"], batch._inc_dict["score"] = torch.arange(3), None
        assert [graph.score.tolist() for graph in batch.to_data_list()] == [[7], [8]]


def test_a_hook_may_deliver_the_graphs(data, graphs):
    sampler = data.sampler(batch_size=4, shuffle=False, hook=shardeal.Batch.to_pyg)
    check_against_pyg(next(sampler), range(4), [as_data(graph) for graph in graphs])


def test_an_index_is_what_the_file_declares_whatever_its_name(tmp_path):
    samples = [
        {"x": [1.0] * 3, "cells": [[0, 1, 2]] * count, "image_index": [5, count]}
        for count in (2, 1)
    ]
    layout = {"levels": {"x": "node", "cells": "cell"}, "indexes": {"cells": "node"}}
    shardeal.write(tmp_path / "mesh.h5", samples, **layout)
    second = shardeal.open(tmp_path / "mesh.h5").fetch([0, 1]).to_pyg().to_data_list()[1]
    assert second.cells.tolist() == [[0], [1], [2]] and second.image_index.tolist() == [[5, 1]]


class Triplets(Data):
    def __inc__(self, key, *arguments):
        return self.num_edges if key == "triplet_index" else super().__inc__(key, *arguments)


def test_graphs_of_pyg_come_back_as_they_went_in(tmp_path):
    torch.manual_seed(0)
    graphs = [
        Data(
            z=torch.randint(9, (nodes,)),
            edge_index=torch.randint(nodes, (2, nodes + 1)),
            face=torch.randint(nodes, (3, 2)),
            root_index=torch.tensor([nodes - 1]),
            y=torch.rand(1, 4),
            spectrum=torch.rand(11),
            charge=nodes,
            num_nodes=nodes,
        )
        for nodes in [1, 2, 3, 5, 8] * 4
    ]
    shardeal.write(tmp_path / "graphs.h5", graphs, indexes={"root_index": "node"})
    batch = shardeal.open(tmp_path / "graphs.h5").fetch(range(20)).to_pyg()
    assert_same(batch, Batch.from_data_list(graphs))

    custom = Triplets(
        x=torch.rand(2, 1),
        edge_index=torch.tensor([[0, 1, 1], [1, 0, 1]]),
        triplet_index=torch.tensor([[2], [0]]),
        smiles="CO",
    )
    with pytest.warns(shardeal.Note, match="left out: smiles"):
        shardeal.write(tmp_path / "triplets.h5", [custom, custom])
    batch = shardeal.open(tmp_path / "triplets.h5").fetch([0, 1]).to_pyg()
    assert batch.triplet_index.tolist() == [[2, 5], [0, 3]]


def test_several_node_types(tmp_path):
    torch.manual_seed(0)
    graphs = []
    for number in range(20):
        graph, authors, papers = (
            HeteroData(y=torch.tensor([number])),
            1 + number % 3,
            2 + number % 5,
        )
        graph["author"].x = torch.rand(authors, 2)
        graph["paper"].num_nodes = papers
        ends = [torch.randint(count, (number % 4,)) for count in (authors, papers)]
        graph["author", "writes", "paper"].edge_index = torch.stack(ends)
        graph["author", "writes", "paper"].edge_attr = torch.rand(number % 4, 3)
        graph["paper", "cites", "paper"].edge_index = torch.randint(papers, (2, 3))
        graphs.append(graph)
    check_round_trip(tmp_path / "typed.h5", graphs)


def tu_folder(real_data, name, tmp_path):
    folder = real_data / f"tu-{name}"
    for archive in folder.glob("*.zip"):
        shutil.unpack_archive(archive, tmp_path)
        return next(tmp_path.rglob(f"{name}_A.txt")).parent
    return folder


def read_with_numpy(folder, name):
    """The graphs as the files have them, under the names that `shardeal pack` gives."""

    def load(suffix, dtype):
        path = folder / f"{name}_{suffix}.txt"
        return torch.from_numpy(np.loadtxt(path, dtype, delimiter=",", ndmin=2))

    owner = load("graph_indicator", np.int64)[:, 0] - 1
    pairs = load("A", np.int64) - 1
    nodes, edges = owner.bincount().tolist(), owner[pairs[:, 0]].bincount().tolist()
    parts = {"y": load("graph_labels", np.int64).squeeze(1).split(1)}
    for key, suffix, dtype, sizes in (
        ("x", "node_attributes", np.float32, nodes),
        ("node_label", "node_labels", np.int64, nodes),
        ("edge_attr", "edge_attributes", np.float32, edges),
        ("edge_label", "edge_labels", np.int64, edges),
    ):
        if (folder / f"{name}_{suffix}.txt").exists():
            values = load(suffix, dtype)
            parts[key] = (values.squeeze(1) if dtype is np.int64 else values).split(sizes)
    starts = np.cumsum([0, *nodes])
    parts["edge_index"] = [part.T - starts[n] for n, part in enumerate(pairs.split(edges))]
    if "x" not in parts:
        parts["num_nodes"] = nodes
    return [Data(**{key: part[n] for key, part in parts.items()}) for n in range(len(nodes))]


@pytest.mark.parametrize("name", TU_SETS)
def test_a_packed_tu_set_equals_from_data_list(program, real_data, name, tmp_path):
    folder = tu_folder(real_data, name, tmp_path)
    program("pack", folder, "-o", tmp_path / "tu.h5")
    graphs = read_with_numpy(folder, name)
    sampler = shardeal.open(tmp_path / "tu.h5").sampler(batch_size=128, cast="float32")
    for batch in sampler:
        assert_same(batch.to_pyg(), Batch.from_data_list([graphs[n] for n in batch.ids]))
    check_against_pyg(batch.to_pyg(), batch.ids, graphs)
    assert sampler.statistics.samples == len(graphs)


@pytest.mark.parametrize("name", TU_SETS)
def test_a_tu_set_of_pyg_equals_from_data_list(real_data, name, tmp_path):
    from torch_geometric.data import InMemoryDataset

    graphs = InMemoryDataset()
    graphs.data, graphs.slices, _ = read_tu_data(str(tu_folder(real_data, name, tmp_path)), name)
    shardeal.write(tmp_path / "tu.h5", graphs)
    sampler = shardeal.open(tmp_path / "tu.h5").sampler(batch_size=128)
    for batch in sampler:
        assert_same(batch.to_pyg(), Batch.from_data_list(graphs[batch.ids.tolist()]))
    check_against_pyg(batch.to_pyg(), batch.ids.tolist(), graphs)
    assert sampler.statistics.samples == len(graphs)


def test_one_copy_of_the_memory_holds_every_array(data):
    for batch in (data.fetch(range(9)), data.fetch([13]), data.fetch([])):
        block = torch.from_numpy(_core.batch_memory(batch._capsule)[0]).clone()
        for key, tensor in devices.carve(block, batch._capsule, batch.spec).items():
            np.testing.assert_array_equal(tensor.numpy(), batch._array(*key), strict=True)


def test_the_parts_of_one_copy_are_tensors_of_their_own(data, tmp_path):
    batch = data.fetch(range(9))
    block = torch.from_numpy(_core.batch_memory(batch._capsule)[0]).clone()
    first, *others = devices.carve(block, batch._capsule, batch.spec).values()
    torch.save([first, *others], tmp_path / "batch.pt")
    first += 1
    assert {tensor._version for tensor in others} == {0}
    assert block.numpy().tobytes() != _core.batch_memory(batch._capsule)[0].tobytes()


def test_a_gpu_that_is_not_there_is_an_error(data, graphs):
    with pytest.raises(shardeal.ArgumentError, match="'cuda:99' is not there"):
        data.sampler(batch_size=4, device="cuda:99")
    check_batch(next(data.sampler(batch_size=4, device=torch.device("cpu"))), graphs)
    expected = "cuda:0" if torch.cuda.is_available() else "cpu"
    assert next(data.sampler(batch_size=4, device="auto")).device == expected


def test_a_pyg_without_a_private_member_is_refused(data, monkeypatch):
    def from_data_list(graphs, real=Batch.from_data_list):
        batch = real(graphs)
        del batch._slice_dict
        return batch

    monkeypatch.setattr(Batch, "from_data_list", from_data_list)
    with pytest.raises(RuntimeError, match=r"torch_geometric, which has no .*_slice_dict"):
        next(data.sampler(batch_size=2)).to_pyg()
