"""A file remembers its cutoff, and `pack` changes the edges of our own files."""

import json
import shutil

import h5py
import pytest
from packing import Packed, assert_same

TEXT = "".join(f"3\nkind={'ab'[i % 2]}\nH 0 0 0\nO 0 0 1.{i}\nH 0 2 0\n" for i in range(8))


def describe(shardeal, *arguments, **where):
    return json.loads(shardeal("inspect", *arguments, "--json", **where).stdout)


@pytest.fixture(scope="module")
def files(shardeal, tmp_path_factory):
    """By cutoff: a path, and what it holds."""
    source = tmp_path_factory.mktemp("cutoffs") / "a.xyz"
    source.write_text(TEXT)

    def pack(cutoff):
        path = source.with_name(f"{cutoff}.h5")
        done = shardeal("pack", source, "-o", path, "--category", "kind", "--cutoff", cutoff)
        return path, Packed(path, done)

    return {cutoff: pack(cutoff) for cutoff in ("none", 1.45, 2.1)}


def recorded(path):
    with h5py.File(path) as file:
        return file.attrs.get("shardeal_cutoff")


@pytest.mark.parametrize(("old", "new"), [("none", 2.1), (1.45, 2.1), (2.1, "none"), (1.45, None)])
def test_packing_again_equals_packing_the_source(pack, files, old, new):
    packed = pack(files[old][0], *(["--cutoff", new] if new else []))
    path, expected = files[new or old]
    assert_same(packed, expected)
    assert packed.attributes == expected.attributes
    assert recorded(pack.output) == recorded(path) == (None if new == "none" else new or old)


def test_different_cutoffs_open_together_only_without_their_edges(shardeal, pack, files):
    narrow, wide = files[1.45][0], files[2.1][0]
    assert "cutoff 1.45" in shardeal("inspect", narrow, narrow).stdout
    refusal = shardeal("inspect", narrow, narrow, wide, status=1, ranks=3).stderr
    assert f"{narrow} has edges for the cutoff 1.45, but {wide} for 2.1" in refusal
    report = describe(shardeal, narrow, wide, "--fields", "z,pos")
    assert (report["samples"], report["cutoff"]) == (16, None)
    joined = pack(files["none"][0], narrow, wide, "--cutoff", 1.45, ranks=3)
    assert_same(joined, pack(("a.xyz", TEXT * 3), "--category", "kind", "--cutoff", 1.45))


def test_the_cutoff_is_no_part_of_the_fingerprint(shardeal, files, tmp_path):
    path, older = files[2.1][0], shutil.copy(files[2.1][0], tmp_path / "older.h5")
    with h5py.File(older, "a") as file:
        del file.attrs["shardeal_cutoff"]
    for source in path, older:
        shardeal("run", source, "--batch-size", 1, "--steps", 3, "--state", tmp_path / "state")
    assert "older.h5 records none" in shardeal("inspect", path, older, status=1).stderr


def test_new_edges_replace_no_other_data(pack, files, tmp_path):
    path = shutil.copy(files[2.1][0], tmp_path / "labelled.h5")
    with h5py.File(path, "a") as file:
        file["order"] = file["edge_index"][:, 0]
        file["order"].attrs["level"] = "edge"
    pack.refuses(path, "--cutoff", 3, saying="can't replace its field 'order'")
    packed = pack(path, "--cutoff", "none")
    assert_same(packed, files["none"][1])
    assert "left out: edge_index, edge_shift, order" in packed.notes
