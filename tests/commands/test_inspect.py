"""inspect: data sets, and other people's files."""

import json
import shlex

import h5py
import numpy as np
import pytest


def describe(shardeal, *arguments, **options):
    return json.loads(shardeal("inspect", *arguments, "--json", **options).stdout)


@pytest.fixture
def sizes():
    return np.random.default_rng(2).integers(0, 57, 300)


@pytest.fixture
def graphs(tmp_path, sizes):
    path = tmp_path / "graphs.h5"
    with h5py.File(path, "w") as file:
        file["offsets/node"] = np.cumsum([0, *sizes])
        file["x"] = np.ones((sizes.sum(), 3), "f2")
        file["x"].attrs["level"] = "node"
        file["root\x1b[2J"] = np.full(300, -1, "i1")
        file["root\x1b[2J"].attrs["indexes"] = "node"
    return path


@pytest.mark.parametrize("ranks", [None, 3])
def test_fields_levels_and_histogram(shardeal, graphs, sizes, ranks):
    report, rows = describe(shardeal, graphs, graphs, ranks=ranks), 2 * sizes.sum()
    assert report["samples"] == 600
    assert report["fields"]["x"] == {
        "type": "float16",
        "shape": [rows, 3],
        "level": "node",
        "indexes": [],
        "bytes": 6 * rows,
    }
    assert [field["indexes"] for field in report["fields"].values()] == [["node"], []]
    node = report["levels"]["node"]
    assert (node["rows"], node["min"], node["max"]) == (rows, sizes.min(), sizes.max())
    assert sum(part["samples"] for part in node["histogram"]) == 600
    for part in node["histogram"]:
        assert part["samples"] == 2 * ((part["from"] <= sizes) & (sizes <= part["to"])).sum()


def test_text_shows_names_as_plain_text(shardeal, graphs, sizes):
    shown = shardeal("inspect", graphs).stdout
    for words in ["300 samples", "float16", "root?[2J", "indexes node", f"{sizes.sum():,} rows"]:
        assert words in shown


def test_a_broken_data_set_is_an_error(shardeal, graphs):
    with h5py.File(graphs, "a") as file:
        file["offsets/node"][7] = 0
    assert "fall" in shardeal("inspect", graphs, status=1).stderr
    with h5py.File(graphs, "a") as file:
        file["y"] = [1, 2]
    assert "unequal length" in shardeal("inspect", graphs, status=1).stderr


def pack_as_suggested(shardeal, path, folder):
    program, *words = shlex.split(shardeal("inspect", path).stdout.splitlines()[-1])
    assert program == "shardeal"
    shardeal(*words, cwd=folder)
    return describe(shardeal, folder / "packed.h5")


@pytest.mark.parametrize(
    ("name", "samples", "rows"),
    [
        ("h5-ani/ani1_n5.hdf5", 8, {"node": 120}),
        ("h5-anndata/adata.h5ad", 30, {"row1": 239}),
        ("h5-deeprank/variants.hdf5", 5, {"node": 162, "edge": 606}),
        ("h5-equitrain/train_flat_offsets.h5", 63, {"row": 858}),
        ("h5-mace/train.h5", 64, {"node": 882}),
        ("h5-puma/file1.h5", 1000, {"row": 20146}),
        ("h5-spanet/example.h5", 10000, {"row": 71958}),
        ("h5-spice/SPICE-1.1.4_n2.hdf5", 55, {"node": 1375}),
    ],
)
def test_the_suggested_command_packs_real_files(shardeal, real_data, tmp_path, name, samples, rows):
    report = pack_as_suggested(shardeal, real_data / name, tmp_path)
    assert report["samples"] == samples
    assert {level: report["levels"][level]["rows"] for level in rows} == rows


def test_the_suggested_command_survives_odd_names_and_links(shardeal, tmp_path):
    path = tmp_path / "it's here.h5"
    with h5py.File(path, "w") as file:
        for size in range(1, 5):
            group = file.create_group(f"sample {size}")
            group["a 'b' $c:d"] = np.ones((size, 3))
            group["pairs"] = np.full((2, 3 * size), size - 1)
            group["offsets"] = size
            group["up"] = h5py.SoftLink("/")
            group.attrs["label"] = size
    report = pack_as_suggested(shardeal, path, tmp_path)
    assert (report["samples"], report["levels"]["node"]["rows"]) == (4, 10)
    assert len(report["fields"]) == 4
    assert report["fields"]["edge_index"]["shape"] == [30, 2]
    listed = describe(shardeal, path)
    assert listed["samples"] is None
    assert {"path": "sample 2@label", "type": "int64", "shape": []} in listed["arrays"]


def test_the_suggested_command_passes_over_other_groups(shardeal, tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        for size in range(1, 13):
            file[f"mol_{size}/pos"] = np.ones((size, 3))
        file["metadata/mean"] = [0.0, 1.0]
        file.create_group("empty")
    report = pack_as_suggested(shardeal, tmp_path / "in.h5", tmp_path)
    assert (report["samples"], report["levels"]["node"]["rows"]) == (12, 78)


def test_each_sparse_matrix_keeps_its_own_offsets(shardeal, tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        for name, offsets in {"a": [0, 1, 7], "b": [0, 3, 7], "c": [0, 2, 2]}.items():
            file[f"{name}/{name}_starts"] = offsets
            file[f"{name}/{name}_values"] = np.ones(offsets[-1])
    report = pack_as_suggested(shardeal, tmp_path / "in.h5", tmp_path)
    assert [report["levels"][f["level"]]["max"] for f in report["fields"].values()] == [6, 4, 2]


def test_a_file_without_numbers_is_described(shardeal, tmp_path):
    with h5py.File(tmp_path / "words.h5", "w") as file:
        file["words"] = ["a", "b"]
    report = describe(shardeal, tmp_path / "words.h5")
    assert report["arrays"] == [{"path": "words", "type": "string", "shape": [2]}]
    assert "pack" not in report


def test_files_with_other_fields_are_joined_as_the_refusal_advises(shardeal, tmp_path):
    paths = [tmp_path / "a.h5", tmp_path / "b.h5"]
    for path, names in zip(paths, ["xy", "x"], strict=True):
        with h5py.File(path, "w") as file:
            file.update({name: np.arange(3.0) for name in names})
    assert "option missing=fill" in shardeal("inspect", *paths, status=1).stderr
    report = describe(shardeal, *paths, "--missing", "fill", ranks=2)
    assert report["samples"] == 6 and list(report["fields"]) == ["x", "y", "has_y", "source"]
    assert "'all'" in shardeal("inspect", *paths, "--missing", "all", status=2).stderr


def test_no_suggestion_leaves_most_of_a_file_behind(shardeal, tmp_path):
    def suggestion(**shapes):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            for name, shape in shapes.items():
                file[name] = np.ones(shape)
        return json.loads(shardeal("inspect", tmp_path / "a.h5", "--json").stdout).get("pack", "")

    assert "rho=rho:sample" in suggestion(x=4, y=4, mask=4, rho=(2, 5, 4, 4))
    assert suggestion(a=(2, 30), b=(3, 20), c=(5, 12)) == ""
