"""PyTorch Geometric's less usual graphs come back as it batches them, or are refused."""

import pytest

import shardeal

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric.data")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch")


class Pair(pyg.Data):
    def __inc__(self, key, value, *args, **kwargs):
        left, right = len(self.left_x), len(self.right_x)
        both = torch.tensor([[left], [right]])
        return {"left_index": left, "right_index": right, "across_index": both}.get(key, 0)


class Wide(pyg.Data):
    def __cat_dim__(self, key, value, *args, **kwargs):
        return 1 if key == "signal" else super().__cat_dim__(key, value, *args, **kwargs)


def pair(n):
    ends = torch.tensor([[0, 1, 1], [1, 0, 1]])
    indexes = {"left_index": ends, "right_index": ends + 1, "across_index": ends}
    return Pair(left_x=torch.rand(n, 1), right_x=torch.rand(n + 1, 1), **indexes)


def typed(n, first="a", relation="to", labelled=False):
    graph = pyg.HeteroData()
    graph[first].x, graph["b"].x = torch.rand(n, 3), torch.rand(n + 2, 2)
    store = graph[first, relation, "b"]
    store.edge_index = torch.randint(0, n, (2, 5 + n))
    if labelled:
        store.edge_label_index, store.edge_label = store.edge_index[:, :3], torch.rand(3)
    return graph


def tensors(batch):
    return {(s._key, key): v for s in batch.stores for key, v in s.items() if torch.is_tensor(v)}


def written(path, graphs, **options):
    shardeal.write(path / "out.h5", graphs, **options)
    return shardeal.open(path / "out.h5")


def first_batch(data):
    with data.sampler(batch_size=len(data), shuffle=False) as sampler:
        return next(sampler)


@pytest.mark.parametrize("missing", ["error", "fill"])
@pytest.mark.parametrize(
    "make",
    [
        pair,
        lambda n: typed(n, first="node"),
        lambda n: typed(n, relation="rev__to"),
        lambda n: typed(n, labelled=True),
        lambda n: pyg.Data(pos=torch.rand(3, 3), cell=torch.rand(3, 3), energy=n / 7),
    ],
)
def test_graphs_come_back_as_pyg_batches_them(tmp_path, make, missing):
    graphs = [make(n) for n in (2, 4, 3)]
    ours = tensors(first_batch(written(tmp_path, graphs, missing=missing)).to_pyg())
    for key, expected in tensors(pyg.Batch.from_data_list(graphs)).items():
        torch.testing.assert_close(ours[key], expected, rtol=0, atol=0)


def test_the_cell_of_three_atoms_is_not_theirs(tmp_path):
    sizes = [3] * 512 + [4]
    graphs = [pyg.Data(pos=torch.rand(n, 3), cell=4 * torch.eye(3)) for n in sizes]
    with pytest.warns(shardeal.Note, match="pbc"):
        cell = written(tmp_path, graphs, cutoff=2).schema["cell"]
    assert (cell.level, cell.shape) == (None, (3, 3))


@pytest.mark.parametrize("missing", ["error", "fill"])
def test_a_python_float_reaches_float64_whole(tmp_path, missing):
    graphs = [pyg.Data(x=torch.ones(2, 1), energy=-145879.56)]
    data = written(tmp_path, graphs, cast={"energy": "float64"}, missing=missing)
    assert data[0]["energy"].tolist() == [-145879.56]


def test_a_label_is_not_taken_for_an_index(tmp_path):
    graphs = [pyg.Data(x=torch.ones(3, 2), class_index=torch.tensor([1]))] * 3
    with pytest.raises(shardeal.DataError, match=r"'class_index' .* row number"):
        written(tmp_path, graphs)
    data = written(tmp_path, graphs, indexes={"class_index": ()})
    assert first_batch(data)["class_index"].tolist() == [1, 1, 1]


def test_what_a_file_cannot_hold_is_refused_with_its_cause(tmp_path):
    x = torch.rand(3, 2)
    for graph, cause, cure in [
        (Wide(x=x, signal=x.T), "'signal' along its axis 1", {"levels": {"signal": "node"}}),
        (pyg.Data(x=x.bfloat16()), "'x' is bfloat16", {"cast": "float32"}),
        (pyg.Data(x=x.to_sparse()), "'x' is sparse", None),
    ]:
        with pytest.raises(shardeal.DataError, match=cause):
            written(tmp_path, [graph])
        if cure:
            assert written(tmp_path, [graph], **cure)[0]["x"].tolist() == graph.x.tolist()
