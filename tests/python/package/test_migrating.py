"""Runs the Python column of docs/migrating.md as it is written.

Each row has a claim here, under the start of its first cell. The claim is Python too. It sees the
section's names, and the values of the row's code as `a`, `b` and `c`; keywords give a sampler.
"""

import ast
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from sample_graphs import INDEXES, LEVELS, make_graphs, need, python_with

import shardeal

PAGE = (Path(__file__).resolve().parents[3] / "docs" / "migrating.md").read_text()
SECTIONS = {re.match(r"\w+", text)[0]: text for text in PAGE.split("\n## ")[1:]}
SIZE = 10
APART = ("MACE",)  # these have environments of their own, which run this file

WHOLE = "same(next(a)['x'], x)"
FITS = "max(counts := [got.rows['node'] for got in a]) <= 12 and sum(counts) == atoms"
CLAIMS = {
    "PyG": {
        "`DataLoader(": "sorted(k for got in a for k in got.y.tolist()) == list(range(10))",
        "`Batch.": "all(same(a[key], joined(ids)[key]) for key in ('x', 'edge_index', 'batch'))",
        "`Dynamic": FITS,
    },
    "MACE": {
        "`DataLoader`": "a.num_graphs == 4 and a.edge_index.shape == (2, 24)",
        "`--energy_key": "a.roles['energy'] == 'dft_energy'",
        "`--valid": "lengths(a) == [9, 1]",
        "`--E0s": "np.allclose([a[1], a[8]], [-1, -8])",
    },
    "nfp": {
        "`GraphSequence(": "len(a) == 3 and all(map(is_nfp_item, a))",
        "`y=None`": "len(a[0]) == 1",
        "`y` as": "next(a)['y'].shape == (4, 1)",
        "`shuffle=": "order(a) == list(range(10)) != order(b)",
        "`final_batch": "(lengths(a), lengths(b)) == ([4, 4, 2], [4, 4])",
        "`len(": "a == 3",
        "`sequence[i]`": "same(a['y'], b[1]) and same(a.ids, list(sampler)[i].ids)",
        "`on_epoch_end": "(a[-1].epoch, next(iter(sampler)).epoch) == (0, 1)",
        "`connectivity`": "same((got := next(a))['connectivity'], connectivity(got.ids))",
        "`node_graph": "same(a, np.repeat(range(8), batch['n_atom']))",
        "`n_atom`": "same(a, batch['n_atom']) and same(b, batch['n_bond'])",
        "`process_data": "list(a) == [4, 4, 2]",
    },
    "DGL": {
        "`dgl.batch": "same(a['x'], stacked('x', range(8))) and same(b['x'], stacked('x', ids))",
        "`node_attrs": "set(a.keys()) == {'x', 'y'}",
        "`dgl.unbatch": "all(same(a[k]['x'], graphs[k]['x']) for k in range(8))",
        "`split(": "(lengths(a), lengths(b)) == ([2, 2, 2, 2], [1, 7])",
        "`g[i]`": "order([a, b, c]) == [i, 1, 2, i, 0]",
        "`g[i] =": "batch['y'][i] == 9 and same(batch[i]['x'], values)",
        "`g[a:b] =": "same(batch['y'][:4], [0, 9, 9, 0])",
        "`batch_size`": "a == 8",
        "`batch_num": "same(a, counted('x')) and same(b, counted('edge_attr'))",
        "`query_node": "same(a, starts('x')) and same(b, starts('edge_attr'))",
        "`query_new_node": "same(a, starts('x')[i] + u) and same(b, [[0, i], [0, 0]])",
        "`query_new_edge": "same(a, starts('x')[i] + np.array([src, dst]))",
        "`readout`": "np.allclose(sums, [graph['x'].sum(0) for graph in graphs[:8]], atol=1e-5)",
    },
    "tensorbuilder": {
        "`Data(": "len(a) == 10",
        "`data.x`": "same(a, x[:8]) and set(b) == {'x', 'y'}",
        "`copy()": "same(a.ids, data.ids)",
        "`split(": "lengths(a) == [8, 2]",
        "`raw_data": WHOLE,
        "`batches_of": "lengths(a) == [n] and sorted(order(b)) == list(range(10))",
        "`epochs(": "[next(a).epoch for _ in range(6)] == [0, 0, 0, 1, 1, 1] and b == 0",
        "`for batch": "lengths(a) == [4, 4, 2] and [number for number, _ in b] == [0, 1, 2]",
        "`placeholders": "a.dtype == np.float32 and a.shape[1:] == (4,)",
        "`run(": "same(a, x[:8] @ x[0]) and list(b.schema) == ['input']",
    },
    "FederatedScope": {
        "`batch_iter": "[len(next(a)) for _ in range(5)] == [3, 3, 3, 1, 3]",
        "its `(": "same(b, x[a]) and same(c, y[a])",
        "`use_full": WHOLE,
        "`sample_data(n)`": "len(set(a.ids)) == n",
        "`replace=": "lengths(a) == [100]",
        "`sample_data(n, ": "same(a['x'], x[ids])",
        "`feature_frac": "same((got := next(a))['x'], x[got.ids][:, got.columns['x']])",
        "`selected_": "len(a) == 2 and a[0] < a[1]",
        "a party": "order(a.sampler(batch_size=4)) == order(sampler)",
    },
    "thinc": {
        "`minibatch": "lengths(a) == [3, 3, 3, 1]",
        "with an iterator of sizes": "lengths(a) == [1, 2, 3, 3, 1]",
        "with an iterator of items": "[got['value'].tolist() for got in a] == [[0, 1, 2], [3]]",
        "`partition": "lengths(a) == [9, 1]",
        "`flatten_": "same(a, np.concatenate(words[:8])) and same(b, lengths(words[:8]))",
        "`unflatten": "all(same(a[k]['word'], words[k]) for k in range(8))",
        "`with_square": "a.shape == (n, a.sum(1).max())",
        "`mark_": "same((got := next(a)[0])['word'], [eol, eol, *words[got.ids[0]], eol, eol])",
        "`remap_ids": "same(a, [0, *dict.fromkeys(np.concatenate(words))])",
        "`to_categorical": "same((got := next(a))['y'], np.eye(5)[got.ids % 3]) "
        "and next(b)['y'].shape == (4, 3)",
        "`copy_array": "same(dst.base, [[1, 0], [2, 0]])",
        "`get_ops": "a.device == 'cpu' and b.device == (c.device if c else 'cpu')",
        "`get_array": "a == 'cpu'",
        "`ensure_path": "len(a) == len(b) == 10",
    },
}


def pyg_names(path):
    need("torch", "torch_geometric")
    import torch
    from torch_geometric.data import Batch, Data

    graphs = [
        Data(torch.rand(3 + k % 3, 2), torch.tensor([[0, 1], [1, 2]]), y=torch.tensor([k]))
        for k in range(SIZE)
    ]
    names = {
        "path": path,
        "shardeal": shardeal,
        "graphs": graphs,
        "atoms": sum(graph.num_nodes for graph in graphs),
        "joined": lambda ids: Batch.from_data_list([graphs[k] for k in ids]),
    }
    exec(re.search(r"```python\n(.*?)```", SECTIONS["PyG"], re.S)[1], names)
    return names


def atom_names(path):
    elements = [[8, 1, 1] if k % 2 else [8, 8, 1] for k in range(SIZE)]
    frames = [
        {"z": z, "pos": np.eye(3), "energy": -1.0 * sum(z), "dft_energy": 0.5} for z in elements
    ]
    shardeal.write(path, frames, levels={"z": "node", "pos": "node"})
    return {"data": shardeal.open(path), "elements": [1, 8], "atoms": 3 * SIZE}


def nfp_names(path):
    need("keras")
    inputs = [
        {
            "n_atom": 2 + k % 3,
            "n_bond": 1 + k % 3,
            "atom": np.full(2 + k % 3, k),
            "bond": np.arange(1 + k % 3),
            "connectivity": np.array([[e, e + 1] for e in range(1 + k % 3)]),
        }
        for k in range(SIZE)
    ]

    def connectivity(ids):
        starts = np.cumsum([0] + [inputs[k]["n_atom"] for k in ids])
        return np.concatenate([inputs[k]["connectivity"] + starts[p] for p, k in enumerate(ids)])

    def is_nfp_item(item):
        given, labels = item
        ids = labels[:, 0].astype(int)
        are_owned = np.array_equal(given["atom"], ids[given["node_graph_indices"]])
        return are_owned and np.array_equal(given["connectivity"], connectivity(ids))

    names = locals() | {"y": np.arange(SIZE, dtype=float), "function": len, "shardeal": shardeal}
    exec(re.search(r"```python\n(.*?)```", SECTIONS["nfp"], re.S)[1], names)
    return names


def dgl_names(path):
    graphs = make_graphs(SIZE)
    shardeal.write(path, graphs, levels=LEVELS, indexes=INDEXES)
    data = shardeal.open(path)
    sample, samples = data.fetch([2]), data.fetch([1, 2])
    sample["y"], samples["y"] = [9], [9, 9]

    def rows(field):
        return [len(graph[field]) for graph in graphs[:8]]

    return {
        "graphs": graphs,
        "data": data,
        "sample": sample,
        "samples": samples,
        "values": graphs[2]["x"] + 1,
        "batches": [data.fetch([0]), data.fetch(range(1, 8))],
        "u": np.array([0, len(graphs[2]["x"]) - 1]),
        "src": [0, 0],
        "dst": [0, len(graphs[2]["x"]) - 1],
        "sums": np.zeros((8, 3)),
        "stacked": lambda field, ids: np.concatenate([graphs[k][field] for k in ids]),
        "starts": lambda field: np.cumsum([0, *rows(field)[:-1]]),
        "counted": rows,
        "rows": [0, sum(rows("x")[:2])],
    }


def table_names(path):
    x, y = np.arange(4.0 * SIZE).reshape(SIZE, 4), np.arange(SIZE) % 2
    data = shardeal.from_arrays({"x": x, "y": y})
    return {"x": x, "y": y, "data": data, "model": lambda **batch: batch["x"] @ x[0]}


def thinc_names(path):
    words = [np.arange(1 + k % 4) * 7 + 30 - k for k in range(SIZE)]
    samples = [{"word": sentence, "y": k % 3} for k, sentence in enumerate(words)]
    shardeal.write(path, samples, levels={"word": "token"})
    return {
        "words": words,
        "data": shardeal.open(path),
        "sizes": iter([1.0, 2.9, 3.5]),
        "items": iter(range(4)),
        "eol": 99,
        "src": [1, 2],
        "dst": np.zeros((2, 2), np.float32)[:, 0],
    }


NAMES = {"PyG": pyg_names, "nfp": nfp_names, "DGL": dgl_names, "thinc": thinc_names}
NAMES |= dict.fromkeys(APART, atom_names)


def rows_of(section):
    """Each row's first cell, and the code in its second."""
    lines = [line.split(" | ") for line in SECTIONS[section].splitlines() if line.startswith("| ")]
    rows = [(cells[0][2:], re.findall(r"`(.+?)`", cells[1])) for cells in lines[1:]]
    return [row for row in rows if row[1]]


def run(code, names):
    if not re.match(r"\w+=", code):
        is_expression = isinstance(ast.parse(code).body[0], ast.Expr)
        return (eval if is_expression else exec)(code, names)
    options = eval(f"dict({code})", names)
    if options.keys().isdisjoint({"batch_size", "global_batch", "schedule", "max_rows"}):
        options["batch_size"] = 4
    if options.get("device") == "cuda" and run('device="auto"', names).device == "cpu":
        with pytest.raises(shardeal.Error, match="cuda"):
            names["data"].sampler(**options)
        return None
    return names["data"].sampler(**options)


@pytest.mark.parametrize(
    ("section", "cell", "codes"),
    [(name, *row) for name in SECTIONS if name not in APART for row in rows_of(name)],
)
def test_a_row_runs_as_written(section, cell, codes, tmp_path):
    (claim,) = (claim for start, claim in CLAIMS[section].items() if cell.startswith(start))
    path = tmp_path / "data.h5"
    names = NAMES.get(section, table_names)(path)
    names |= {
        "np": np,
        "shardeal": shardeal,
        "path": path,
        "sampler": names["data"].sampler(batch_size=4),
        "batch": next(names["data"].sampler(batch_size=8, shuffle=False, tail="keep")),
        "same": np.array_equal,
        "lengths": lambda parts: [len(part) for part in parts],
        "order": lambda batches: [id for batch in batches for id in batch.ids.tolist()],
        "ids": [7, 1, 7],
        "i": 2,
        "k": 2,
        "n": 3,
    }
    values = [run(code, names) for code in codes]
    assert eval(claim, names | dict(zip("abc", values, strict=False))), cell


@pytest.mark.parametrize("section", APART)
def test_a_frameworks_rows_run_in_its_environment(section, launch, tmp_path):
    launch(python_with(section.lower()), __file__, section, tmp_path, timeout=200)


def test_every_claim_has_its_row():
    assert {name: len(rows_of(name)) for name in SECTIONS} == {
        name: len(claims) for name, claims in CLAIMS.items()
    }


@pytest.mark.parametrize("options", [{}, {"markers": {"node": 2}}, {"pad": "node"}], ids=str)
def test_assigning_to_several_samples_is_whole_or_not_at_all(data, graphs, options):
    batch = data.sampler(prefetch=0, **options).fetch([1, 13, 2, 3])
    before = batch["x"].copy()
    with pytest.raises(shardeal.ArgumentError, match="by a batch of 3 samples"):
        batch[:3] = batch[:2]
    new = batch[:3]
    for place in 0, 2:
        new[place, "x"] = graphs[new.ids[place]]["x"] + 1
    with pytest.raises(shardeal.ArgumentError, match="size and structure"):
        batch[:2] = [new[0], new[2]]
    assert np.array_equal(batch["x"], before)
    batch[[2, 1, 0]] = new[::-1]
    assert np.array_equal(batch[:3]["x"], new["x"])
    assert np.array_equal(batch[3]["x"], data.sampler(prefetch=0, **options).fetch([3])["x"])
    batch[::2, "y"] = [7, 8]
    assert batch["y"].tolist() == [7, 1, 8, 0]


def test_lists_of_rows_may_be_empty_and_are_checked(data):
    batch = data.fetch([1, 2])
    assert batch.row_from_local("node", 0, []).tolist() == []
    assert batch.row_from_local("node", [0, 1], 0).tolist() == batch.ptr["node"][:2].tolist()
    with pytest.raises(shardeal.ArgumentError, match="the row 99 is out of range"):
        batch.row_to_local("node", [0, 99])
    with pytest.raises(TypeError):
        batch.row_to_local("node", [0.5])


@pytest.mark.parametrize("schedule", [[2.9, 51], np.float32([2.9, 51]), lambda k: 2.9 + 49 * k])
def test_float_sizes_are_rounded_down(data, schedule):
    assert [len(batch) for batch in data.sampler(schedule=schedule, tail="keep")] == [2, 51]


def test_a_failed_conversion_leaves_a_strided_array_alone():
    out = np.zeros((3, 2), ">i2").T
    with pytest.raises(shardeal.DataError, match=r"0\.5"):
        shardeal.convert([[1, 2, 3], [4, 5, 0.5]], out=out)
    assert not out.any()
    assert shardeal.convert([[1, 2, 3], [4, 5, 6]], out=out).tolist() == [[1, 2, 3], [4, 5, 6]]


if __name__ == "__main__":
    for row in rows_of(sys.argv[1]):
        test_a_row_runs_as_written(sys.argv[1], *row, Path(sys.argv[2]))
