"""The TU graph format, against a plain reading of its files."""

import shutil
import zipfile

import numpy as np
import pytest
from packing import assert_same, true_counts

PARTS = {
    "x": "node_attributes",
    "node_label": "node_labels",
    "edge_attr": "edge_attributes",
    "edge_label": "edge_labels",
    "y": "graph_labels",
    "graph_attr": "graph_attributes",
}
SMALL = {"A": "1, 2\n2, 1\n", "graph_indicator": "1\n1\n2\n", "graph_labels": "0\n1\n"}


def read_plainly(folder):
    def load(part, dtype):
        paths = list(folder.rglob(f"*_{part}.txt"))
        return np.loadtxt(paths[0], dtype, delimiter=",", ndmin=2) if paths else None

    node_graph, edges = load("graph_indicator", int)[:, 0] - 1, load("A", int) - 1
    count = len(load("graph_labels", int))
    graphs = {"node": node_graph, "edge": node_graph[edges[:, 0]], "graph": np.arange(count)}
    order = {level: np.argsort(graph, kind="stable") for level, graph in graphs.items()}
    fields = {
        f"offsets/{level}": np.r_[0, np.bincount(graphs[level], minlength=count).cumsum()]
        for level in ("node", "edge")
    }
    local = np.argsort(order["node"]) - fields["offsets/node"][node_graph]
    fields["edge_index"] = local[edges][order["edge"]].astype(np.int32)
    for field, part in PARTS.items():
        is_label = part.endswith("labels")
        values = load(part, np.int64 if is_label else np.float64)
        if values is not None:
            values = values[order[part.split("_")[0]]]
            fields[field] = values[:, 0] if is_label and values.shape[1] == 1 else values
    return fields


def write_set(pack, parts):
    for part, text in parts.items():
        path = pack.write(f"set/S_{part}.txt", text)
    return path.parent


@pytest.mark.parametrize(
    "name", ["Cuneiform", "ENZYMES", "IMDB-BINARY", "MUTAG", "NCI1", "PROTEINS"]
)
def test_real_sets(pack, real_data, tmp_path, name):
    source = folder = real_data / f"tu-{name}"
    for archive in folder.glob("*.zip"):
        source, folder = archive, tmp_path / "unpacked"
        shutil.unpack_archive(archive, folder)
    packed = pack.shared(source, chunk_bytes=50_000)
    assert_same(packed, read_plainly(folder))
    true = true_counts(real_data, f"tu-{name}", (".zip", "_A.txt"))
    counts = f"{true['graphs']} samples, {true['nodes']} node rows, {true['edge_rows']} edge rows"
    assert counts in packed.stdout
    assert packed.attributes["edge_index"] == {"level": "edge", "indexes": "node"}


@pytest.mark.parametrize("scattered", ["", "nodes", "edges", "nodes edges"])
def test_graphs_without_nodes_or_edges_stay_in_place(pack, scattered):
    random = np.random.default_rng(1)
    sizes = np.r_[0, random.integers(0, 6, 60), 1, 0, 0]
    node_graph = np.repeat(np.arange(len(sizes)), sizes)
    if "nodes" in scattered:
        random.shuffle(node_graph)
    members = [np.flatnonzero(node_graph == graph) for graph in range(len(sizes) - 3)]
    edges = np.vstack([random.choice(m, (random.integers(0, 5), 2)) for m in members if len(m)])
    if "edges" in scattered:
        random.shuffle(edges)
    tables = {
        "A": edges + 1,
        "graph_indicator": node_graph[:, None] + 1,
        "node_attributes": random.normal(size=(len(node_graph), 1)),
        "node_labels": random.integers(-(2**62), 2**62, (len(node_graph), 2)),
        "edge_attributes": random.normal(size=(len(edges), 3)),
        "edge_labels": random.integers(0, 9, (len(edges), 1)),
        "graph_labels": random.integers(-1, 2, (len(sizes), 1)),
        "graph_attributes": random.normal(size=(len(sizes), 2)),
    }
    texts = {
        k: "\n".join(", ".join(map(str, row)) for row in v.tolist()) for k, v in tables.items()
    }
    folder = write_set(pack, texts)
    assert_same(pack.shared(folder, chunk_bytes=200), read_plainly(folder))


def test_edges_that_fall_back_only_between_two_ranks_blocks(pack):
    folder = write_set(pack, SMALL | {"A": "3, 3\n3, 3\n1, 2\n2, 1\n"})
    assert_same(pack.shared(folder, ranks=2, chunk_bytes=1), read_plainly(folder))


def test_a_set_without_any_edge(pack):
    packed = pack(write_set(pack, SMALL | {"A": ""}))
    assert packed["edge_index"].shape == (0, 2) and packed["offsets/node"].tolist() == [0, 2, 3]


def test_a_set_is_recognised_with_its_names_in_capitals(pack):
    folder = write_set(pack, SMALL)
    expected = read_plainly(folder)
    for path in list(folder.glob("S_*")):
        path.rename(path.with_name(path.name.upper()))
    assert_same(pack(folder), expected)


def test_other_files_of_a_set_are_noted(pack):
    assert "files left out: S_edge_gt.txt\n" in pack(write_set(pack, SMALL | {"edge_gt": ""})).notes


def test_a_zip_from_a_mac_with_windows_line_ends(pack, tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part, text in SMALL.items():
            archive.writestr(f"größe/S_{part}.txt", "\ufeff" + text.replace("\n", "\r\n") + "\r\n")
            archive.writestr(f"__MACOSX/größe/._S_{part}.txt", b"\0\5\x16\7")
    assert_same(pack(tmp_path), read_plainly(write_set(pack, SMALL)))


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ({"A": "1, 2\n2, 3\n"}, "S_A.txt:2: the edge joins node 2 of graph 1 and node 3"),
        ({"A": "1, 2\n0, 1\n"}, "S_A.txt:2: there is no node 0"),
        ({"node_labels": "1\n2\n"}, "S_node_labels.txt has 2 rows, but .* has 3"),
        ({"node_labels": "1\n2.5\n3\n"}, "S_node_labels.txt:2: 2.5 is not a whole number"),
        ({"node_attributes": "1, 2\n3, 4\n5\n"}, "attributes.txt:3: expected 2 numbers, not 1"),
        ({"graph_indicator": "1\n1\n2000000000\n"}, "indicator.txt:3: there is no graph 2000"),
        ({"graph_indicator": "", "graph_labels": ""}, "S_A.txt:1: there is no node 1"),
        ({"other_A": "1, 1\n"}, "belong to two data sets"),
    ],
)
def test_faults_name_file_and_line(pack, change, saying):
    pack.refuses(write_set(pack, SMALL | change), saying=saying)
