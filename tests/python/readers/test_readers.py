"""`pack` for ASE's files, DeePMD's, tables and arrays, against their own libraries."""

import json
import os
import pickle
import re
import sys
import zlib

import h5py
import numpy as np
import pytest
from reader_inputs import (
    assert_same,
    contents,
    cut,
    make_frames,
    real_files,
    rows,
    write_database,
    write_megatron,
    write_system,
)

import shardeal

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
dpdata = pytest.importorskip("dpdata")
lmdb = pytest.importorskip("lmdb")
ase_io = pytest.importorskip("ase.io")
ase_db = pytest.importorskip("ase.db")
pytest.importorskip("ase_db_backends")

NAN = np.nan
equal = np.testing.assert_array_equal


def test_the_same_frames_give_the_same_fields_whichever_way_they_come(pack, program, tmp_path):
    frames, options = make_frames(), ("--cutoff", 2.5, "--category", "kind")
    ase_io.write(tmp_path / "a.xyz", frames)
    ase_io.write(tmp_path / "a.traj", frames)
    program("pack", tmp_path / "a.xyz", *options, "-o", tmp_path / "xyz.h5")
    expected = contents(tmp_path / "xyz.h5")
    assert {"move_mask", "has_stress", "has_rare", "charge", "categories/kind"} < set(expected)
    assert_same(pack(tmp_path / "a.traj", *options, chunk_bytes=600), expected)
    assert_same(pack(tmp_path / "a.xyz", "--from", "ase", *options), expected)
    for name in "a.db", "a.aselmdb", "a.json":
        assert_same(pack(write_database(tmp_path / name, frames), *options), expected)
    del expected["kind"], expected["categories/kind"]
    for samples in frames, ase_db.connect(tmp_path / "a.db").select():
        with pytest.warns(shardeal.Note):
            shardeal.write(tmp_path / "written.h5", samples, missing="fill", cutoff=2.5)
        assert_same(contents(tmp_path / "written.h5"), expected)


def test_a_rows_data_is_kept_flattened_and_wins_over_its_calculator(pack, tmp_path):
    from ase.constraints import FixBondLength, FixCartesian

    frames = make_frames(6)
    tensor = [[1.0, 6, 5], [6, 2, 4], [5, 4, 3]]
    forms = [[1.0, 2, 3, 4, 5, 6], np.ravel(tensor), tensor]
    for number, atoms in enumerate(frames):
        atoms.info = {"spins": np.arange(len(atoms)) / 2, "REF_stress": forms[number % 3]}
        atoms.info["more"] = {"steps": number, "deep": {"x": 0.5}, "none": None}
    frames[2].set_constraint([FixCartesian(1, [True, False, False]), FixBondLength(0, 1)])
    with ase_db.connect(tmp_path / "a.aselmdb") as database:
        for number, atoms in enumerate(frames):
            database.write(atoms, data=atoms.info | {"energy": float(number)})
    packed = pack(tmp_path / "a.aselmdb", "--drop", "dipole", "--label", "more_steps")
    assert [list(v) for v in rows(packed, "spins")] == [list(a.info["spins"]) for a in frames]
    assert packed["REF_stress"].tolist() == [tensor] * 6
    assert packed["y"].tolist() == packed["energy"].tolist() == list(range(6))
    assert packed["energy_2"].tolist() == [atoms.calc.results["energy"] for atoms in frames]
    assert packed["more_deep_x"].tolist() == [0.5] * 6 and "dipole" not in packed
    assert rows(packed, "move_mask")[1].tolist() == [[False] * 3, [True] * 3]
    assert rows(packed, "move_mask")[2].tolist() == [[True] * 3, [False, True, True], [True] * 3]
    assert "FixBondLengths" in pack.notes and "more_none" in pack.notes


def test_three_numbers_of_three_atoms_are_not_taken_for_per_atom(pack, tmp_path):
    frames = [atoms for atoms in make_frames() if len(atoms) == 3]
    for atoms in frames:
        atoms.info = {"field": [0.0, 0, 1], "mulliken_charges": [0.5, 0, -0.5]}
    packed = pack(write_database(tmp_path / "a.db", frames))
    assert packed["field"].shape == (8, 3) and packed["mulliken_charges@level"] == "node"
    assert re.search("stored per sample: field\n", pack.notes)


def test_a_read_only_folder_of_databases_with_gaps_and_plain_lists(pack, tmp_path):
    frames, folder = make_frames(12), tmp_path / "train"
    folder.mkdir()
    write_database(folder / "data10.aselmdb", frames[:6])
    with ase_db.connect(write_database(folder / "data2.aselmdb", frames[6:])) as database:
        database.delete([1, 4])
    ase_db.connect(folder / "data3.aselmdb").close()
    old = {
        "numbers": [1, 8],
        "positions": [[0, 0, 0], [0, 0, 1]],
        "energy": 7,
        "data": {"q": [1, 2]},
    }
    old |= {"forces": [[0, 0, 1], [0, 0, -1]], "cell": np.eye(3).tolist(), "pbc": [True] * 3}
    with (
        lmdb.open(str(folder / "data4.aselmdb"), subdir=False) as store,
        store.begin(write=True) as put,
    ):
        for key, value in (b"1", old), (b"nextid", 2):
            put.put(key, zlib.compress(json.dumps(value).encode()))
    np.savez(folder / "metadata.npz", natoms=[1])
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    packed = pack(folder, chunk_bytes=600)
    kept = [*frames[:6], *frames[7:9], *frames[10:]]
    assert packed["energy"].tolist() == [atoms.calc.results["energy"] for atoms in kept] + [7]
    assert rows(packed, "forces")[-1].tolist() == old["forces"]
    assert "files left out: metadata.npz\n" in pack.notes
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before


def test_a_folder_of_other_formats_that_ase_knows(pack, tmp_path):
    frames = [atoms for atoms in make_frames(12) if atoms.pbc.all()]
    for number, atoms in enumerate(frames):
        ase_io.write(tmp_path / f"s{8 + number}.poscar", atoms)
    (tmp_path / "plot.bmp").touch()
    packed = pack(tmp_path, "--from", "ase")
    np.testing.assert_allclose(packed["cell"], [atoms.cell for atoms in frames])
    assert packed["z"].tolist() == [z for atoms in frames for z in atoms.numbers]


def test_damaged_structures_are_named(pack, tmp_path):
    frames = make_frames()
    ase_io.write(tmp_path / "a.traj", frames)
    pack.refuses(cut(tmp_path / "a.traj", 0.99), saying=r"a\.traj, frame 39: damaged")
    pack.refuses(cut(write_database(tmp_path / "a.db", frames), 0.5), saying=r"a\.db.*: damaged")
    pack.refuses(
        cut(write_database(tmp_path / "a.aselmdb", frames), 0.5), saying=r"a\.aselmdb.* cut off"
    )
    path = write_database(tmp_path / "b.aselmdb", frames)
    with lmdb.open(str(path), subdir=False) as store, store.begin(write=True) as put:
        put.put(b"33", put.get(b"33")[:-9])
    pack.refuses(path, saying=r"b\.aselmdb, row 33: damaged")
    data = bytearray(write_database(tmp_path / "c.aselmdb", frames).read_bytes())
    data[2 * 4096 + 16 : 2 * 4096 + 24] = b"\xf0" * 8  # where a page's first entries lie
    (tmp_path / "c.aselmdb").write_bytes(data)
    pack.refuses(tmp_path / "c.aselmdb", saying=r"c\.aselmdb: the index of its rows is damaged")
    frames[30].positions[0, 0] = NAN
    ase_io.write(tmp_path / "b.traj", frames)
    pack.refuses(tmp_path / "b.traj", "--cutoff", 2, saying=r"sample 30: .*finite")
    pack.refuses(tmp_path / "b.traj", "--cast", "energy=int32", saying="--cast, field 'energy'")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_no_pickle_is_loaded(pack, tmp_path):
    with lmdb.open(str(tmp_path / "a.lmdb"), subdir=False) as store, store.begin(write=True) as put:
        for key in b"0", b"length":
            put.put(key, pickle.dumps(Trap()))
    pack.refuses(tmp_path / "a.lmdb", saying="pickles.*shardeal.write")
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    pack.refuses(tmp_path / "a.npy", saying="pickles")
    np.savez(tmp_path / "a.npz", x=[1, 2], trap=np.array([Trap()] * 2))
    assert list(pack(tmp_path / "a.npz")) == ["x"] and "pickles" in pack.notes


def test_a_tree_of_deepmd_systems(pack, tmp_path):
    random = np.random.default_rng(1)

    def arrays(frames, atoms, **widths):
        return {
            name: random.random((frames, width))
            for name, width in (widths | {"coord": 3 * atoms}).items()
        }

    first = [
        arrays(5, 3, box=9, force=9, energy=1, virial=9),
        arrays(2, 3, box=9, atom_ener=3, fparam=2),
    ]
    mixed = arrays(3, 3, force=9) | {"real_atom_types": [[1, 0, -1], [0, 0, 0], [1, 0, -1]]}
    write_system(tmp_path / "a/1", [1, 0, 0], ["H", "O"], first)
    write_system(tmp_path / "a/2", [0, 0, 0], ["C", "N"], [mixed], periodic=False)
    write_system(tmp_path / "b", [1, 0], ["bead", "A"], [arrays(1, 2, box=9)])
    text = dpdata.System(tmp_path / "a/1", "deepmd/npy")
    text.to("deepmd/raw", tmp_path / "c")
    packed = pack(tmp_path, chunk_bytes=200)
    elements = [list(z) for z in rows(packed, "z")]
    assert elements[6:11] == [[8, 1, 1], [7, 6], [6, 6, 6], [7, 6], [0, 0]]
    assert rows(packed, "type")[10].tolist() == [0, 1] and packed["categories/type"] == [
        "A",
        "bead",
    ]
    for start in 0, 11:
        equal(rows(packed, "pos")[start : start + 7], text["coords"])
        equal(packed["cell"][start : start + 7], text["cells"])
    equal(rows(packed, "forces")[9], mixed["force"][2].reshape(3, 3)[:2])
    equal(packed["virial"][:5], first[0]["virial"].reshape(5, 3, 3))
    equal(rows(packed, "atom_ener")[5:7], first[1]["atom_ener"])
    equal(packed["fparam"][4:7], [[NAN, NAN], *first[1]["fparam"]])
    assert packed["has_energy"].tolist() == [True] * 5 + [False] * 13
    assert packed["pbc"].all(axis=1).tolist() == [True] * 7 + [False] * 3 + [True] * 8
    short = arrays(4, 1, box=9) | {"force": np.zeros((3, 3))}
    broken = tmp_path / ".broken"
    pack.refuses(write_system(broken / "1", [0], ["H"], [short]), saying=r"force\.npy, frame 3")
    cut(write_system(broken / "2", [0], ["H"], [arrays(100, 1, box=9)]) / "set.000/box.npy", 0.5)
    pack.refuses(broken / "2", saying=r"box\.npy, row 49: .*cut off")


def table_of_lists(size=60):
    lengths = [number % 4 for number in range(size)]
    return {
        "id": np.arange(size, dtype=np.int16),
        "count": [None if number == 57 else number for number in range(size)],
        "positions": [[[n, i, 0.5] for i in range(length)] for n, length in enumerate(lengths)],
        "z": [[1] * length for length in lengths],
        "q": [None if n % 5 else [0.25] * length for n, length in enumerate(lengths)],
        "other": [[7] * (length + (n == 58)) for n, length in enumerate(lengths)],
        "cell": [np.eye(3).tolist()] * size,
        "kind": ["b", "a", None] * (size // 3),
    }


def test_lists_share_a_level_where_their_lengths_agree(pack, tmp_path):
    columns = table_of_lists()
    table = pa.table(columns)
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=25)
    packed = pack(tmp_path / "a.parquet", "--category", "kind", chunk_bytes=600)
    assert [packed[f"{n}@level"] for n in ("z", "q", "other")] == ["positions"] * 2 + ["other"]
    for name in "positions", "z", "other":
        assert [own.tolist() for own in rows(packed, name)] == columns[name]
    equal(rows(packed, "q")[5:7][1], [NAN, NAN])
    assert packed["has_q"].tolist() == [q is not None for q in columns["q"]]
    assert packed["id"].dtype == np.int16 and packed["cell"].shape == (60, 3, 3)
    assert packed["count"][56:59].tolist() == [56, 0, 58] and not packed["has_count"][57]
    assert packed["kind"][:3].tolist() == [1, 0, -1] and packed["categories/kind"] == ["a", "b"]
    for name, make in ("a.arrow", pa.ipc.new_file), ("b.arrow", pa.ipc.new_stream):
        with make(tmp_path / name, table.schema) as writer:
            writer.write_table(table, 7)
        assert_same(pack(tmp_path / name, "--category", "kind"), packed)
    fields = "--field", "pos=positions", "--field", "z=z", "--label", "id", "--label", "count"
    packed = pack(tmp_path / "a.parquet", *fields, "--cutoff", 1.5)
    assert packed["z@level"] == "node" and "other" not in packed
    assert np.diff(packed["offsets/edge"])[:4].tolist() == [0, 0, 2, 4]
    assert packed["y"][3].tolist() == [3, 3] and packed["columns/y"] == ["id", "count"]


def test_arrows_other_types(pack, tmp_path):
    import decimal

    images = np.arange(24, dtype=np.float32).reshape(3, 2, 4)
    table = {
        "fixed": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.uint8(), 2)),
        "image": pa.FixedShapeTensorArray.from_numpy_ndarray(images),
        "meta": [{"a": 1.5, "b": {"c": True}}, None, {"a": 2.5, "b": {"c": False}}],
        "jets": [[{"pt": 1.0, "n": 2}], [], [{"pt": 3.0, "n": None}, {"pt": 4.0, "n": 5}]],
        "uneven": [[[1], [2, 3]], [[4, 5]], []],
        "map": pa.array([[(1, 2)], [], [(3, 4)]], pa.map_(pa.int8(), pa.int8())),
        "time": pa.array([1, 2, 3], pa.timestamp("ms")),
        "price": [decimal.Decimal("0.1")] * 3,
        "class": pa.array(["z", "y", "z"]).dictionary_encode(),
        "a/b": np.ones(3, np.float16),
        "offsets": [1, 2, 3],
        "blob": [b"x"] * 3,
        "nothing": [None] * 3,
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    packed = pack(tmp_path / "a.parquet", chunk_bytes=1)
    equal(packed["image"], images, strict=True)
    expected = {"fixed": [[1, 2], [3, 4], [5, 6]], "meta_a": [1.5, NAN, 2.5], "meta_b_c": [1, 0, 0]}
    expected |= {"jets_pt": [1, 3, 4], "jets_n": [2, NAN, 5], "uneven": [1, 2, 3, 4, 5]}
    expected |= {"offsets/uneven": [0, 3, 5, 5], "map_value": [2, 4], "time": [1e6, 2e6, 3e6]}
    expected |= {"price": [0.1] * 3, "class": [1, 0, 1], "a_b": [1] * 3, "offsets_2": [1, 2, 3]}
    for name, values in expected.items():
        equal(packed[name], values, err_msg=name)
    assert packed["jets_pt@level"] == packed["jets_n@level"]
    assert all(name in pack.notes for name in ("blob", "nothing", "uneven", "time", "price"))


@pytest.mark.parametrize("chunk_bytes", [100, 2000])  # ranks prepare some of a group, or all
def test_row_groups_of_many_chunks_keep_their_order(pack, tmp_path, chunk_bytes):
    columns = {"n": np.arange(1400), "list": [[n] * (n % 4) for n in range(1400)]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=300)
    packed = pack(tmp_path / "a.parquet", chunk_bytes=chunk_bytes)
    equal(packed["n"], columns["n"])
    assert [own.tolist() for own in rows(packed, "list")] == columns["list"]


def test_a_folder_of_tables_that_differ(pack, tmp_path):
    shards = {
        "year=2020/part-2": {"a": np.arange(300, dtype=np.int32), "b": [None] * 299 + [True]},
        "year=2020/part-10": {"a": [0.5], "c": pa.array([None], pa.int8())},
        "year=2021/empty": {"a": pa.array([], pa.int32())},
        "year=2021/part-0": {"a": [None, 7]},
    }
    for name, columns in shards.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        options = {"row_group_size": 70, "write_statistics": "2020" in name}
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet", **options)
    (tmp_path / "_SUCCESS").touch()
    packed = pack(tmp_path, chunk_bytes=600)
    equal(packed["a"], [*range(300), 0.5, NAN, 7])
    assert np.flatnonzero(packed["has_b"]).tolist() == [299] and "c" not in packed
    assert packed["year"].tolist() == [2020] * 301 + [2021] * 2


@pytest.mark.skipif(not os.environ.get("SHARDEAL_TEST_ALL"), reason="slow: use scripts/test --all")
def test_a_table_so_wide_that_hdf5_would_have_the_ranks_meet_out_of_turn(pack, tmp_path):
    columns = {f"c{n}": np.arange(600) + n for n in range(1990)}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", use_dictionary=False)
    assert_same(pack(tmp_path / "a.parquet", chunk_bytes=2**21), columns)


def test_damaged_tables_are_named(pack, tmp_path):
    table, path = pa.table({"a": np.arange(4000.0)}), tmp_path / "a.parquet"
    pq.write_table(table, path, row_group_size=1000, write_page_checksum=True)
    data = bytearray(path.read_bytes())
    data[pq.read_metadata(path).row_group(2).column(0).data_page_offset + 200] ^= 1
    path.write_bytes(data)
    pack.refuses(path, saying=r"a\.parquet, row 2000 or after: damaged")
    (tmp_path / "b.parquet").write_bytes(data[:-9])
    pack.refuses(tmp_path / "b.parquet", saying=r"b\.parquet: damaged, cut off")
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table, 1000)
    pack.refuses(cut(tmp_path / "a.arrow", 0.9), saying=r"a\.arrow, row 3000 or after")
    pq.write_table(pa.table({"a": [[2**60 + 1, None]]}), tmp_path / "c.parquet")
    pack.refuses(tmp_path / "c.parquet", saying="'a'")


def test_arrays_in_every_storage(pack, tmp_path):
    x = np.arange(600, dtype=np.float32).reshape(100, 2, 3)
    records = np.array([(n, "ab"[n % 2]) for n in range(100)], [("n", ">i2"), ("kind", "U1")])
    arrays = {"x": x, "f": np.asfortranarray(x), "r": records, "mean": [1.0, 2], "version": 3}
    for name, save in ("a.npz", np.savez), ("b.npz", np.savez_compressed):
        save(tmp_path / name, **arrays)
        packed = pack(tmp_path / name, "--category", "r_kind")
        expected = {
            "x": x,
            "f": x,
            "r_n": np.arange(100, dtype=np.int16),
            "r_kind": np.arange(100) % 2,
        }
        assert_same(packed, expected | {"categories/r_kind": ["a", "b"]})
        assert "mean, version" in pack.notes
        data = bytearray((tmp_path / name).read_bytes())
        data[500] ^= 1
        (tmp_path / f"bad-{name}").write_bytes(data)
        pack.refuses(tmp_path / f"bad-{name}", saying="npz, array 'x'.*damaged")


def test_npy_files_are_fields_or_pieces_of_one(pack, tmp_path):
    x, y = np.arange(60.0).reshape(30, 2), np.arange(30)
    files = {"a/x": x, "a/y": y, "c/train": x[:20], "c/valid": x[20:], "d/x": x, "d/y": y[1:]}
    files |= {"b/x_2": x[:9], "b/y_2": y[:9], "b/x_10": x[9:], "b/y_10": y[9:]}
    for name, values in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, values)
    assert_same(pack(tmp_path / "a", chunk_bytes=99), {"x": x, "y": y})
    assert_same(pack(tmp_path / "b", chunk_bytes=99), {"x": x, "y": y})
    assert_same(pack(tmp_path / "c"), {"x": x})
    assert_same(pack(tmp_path / "a/y.npy", "--cast", "y=int8"), {"y": y.astype(np.int8)})
    pack.refuses(tmp_path / "d", saying=r"y\.npy has the shape \(29,\)")
    np.save(tmp_path / "cut.npy", x)
    os.truncate(tmp_path / "cut.npy", 128 + 16 * 7 + 3)
    pack.refuses(tmp_path / "cut.npy", saying=r"cut\.npy, row 7: ")


@pytest.mark.parametrize(
    ("names", "options", "fields"),
    [
        ("train valid", [], {"x": [0, 0, 1, 1]}),
        ("2020-12 2021-01", [], {"x": [0, 0, 1, 1]}),
        ("X_test X_train y_test y_train", [], {"X": [0, 0, 1, 1], "y": [2, 2, 3, 3]}),
        ("test_a train_a", [], {"a": [0, 0, 1, 1]}),
        ("north south", ["--field", "t=*"], {"t": [0, 0, 1, 1]}),
        ("x1 x2", ["--field", "a=x1", "--field", "b=x2"], {"a": [0, 0], "b": [1, 1]}),
    ],
)
def test_names_or_the_user_say_which_npy_files_are_pieces(pack, tmp_path, names, options, fields):
    for number, name in enumerate(names.split()):
        np.save(tmp_path / name, [number] * 2)
    assert_same(pack(tmp_path, *options), {name: np.array(v) for name, v in fields.items()})


def test_arrays_of_other_lengths_are_not_joined_or_lost(pack, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(5))
    np.save(tmp_path / "y.npy", np.ones(4))
    pack.refuses(tmp_path / "x.npy", tmp_path / "y.npy", saying=r"unfit .* --field 'x=\*'")
    np.save(tmp_path / "hollow.npy", np.empty((10**15, 0)))
    pack.refuses(tmp_path / "hollow.npy", saying="no array of samples")
    for option, cuts in ("counts", [4, 5]), ("offsets", [0, 4, 9]):
        np.savez(tmp_path / f"{option}.npz", pos=np.ones((9, 3)), N=cuts, gap=[0.5, 1.5])
        pack.refuses(tmp_path / f"{option}.npz", saying=f"give --{option} node=N, or --drop N")


def test_an_instant_is_one_number_in_any_unit(pack, tmp_path):
    for unit in "D", "ms", "ns":
        times = np.array(["2020-01-01"], f"datetime64[{unit}]")
        pq.write_table(pa.table({"t": times}), tmp_path / f"{unit}.parquet")
        np.savez(tmp_path / f"{unit}.npz", t=times)
    for ending in "parquet", "npz":
        assert pack(*tmp_path.glob(f"*.{ending}"))["t"].tolist() == [1577836800 * 10**9] * 3
    np.savez(tmp_path / "far.npz", t=np.array(["9999-12-31"], "datetime64[D]"))
    pack.refuses(tmp_path / "far.npz", saying="'t' has a time .* --category")
    assert pack(tmp_path / "far.npz", "--category", "t")["categories/t"] == ["9999-12-31"]


def test_arrows_values_keep_their_meaning(pack, tmp_path):
    turned = np.arange(48.0).reshape(2, 2, 3, 4).transpose(0, 2, 3, 1)
    tensors = pa.ExtensionArray.from_storage(
        pa.fixed_shape_tensor(pa.float64(), (2, 3, 4), permutation=(1, 2, 0)),
        pa.FixedSizeListArray.from_arrays(np.arange(48.0), 24),
    )
    table = pa.table({"t": tensors, "id": pa.array([2**53 + 1, 1], pa.decimal128(38, 0))})
    folder = tmp_path / "charge=-1" / "heat=0.5"
    folder.mkdir(parents=True)
    for name in "data-0", "cache-0a1b2c3d4e5f6a7b":
        with pa.ipc.new_stream(folder / f"{name}.arrow", table.schema) as writer:
            writer.write_table(table)
    expected = {"t": turned, "id": [2**53 + 1, 1], "charge": [-1, -1], "heat": [0.5, 0.5]}
    assert_same(pack(tmp_path), {name: np.array(values) for name, values in expected.items()})


def test_columns_that_flatten_to_one_name_are_both_kept(pack, tmp_path):
    pq.write_table(pa.table({"jet": [{"pt": 1}], "jet_pt": [3]}), tmp_path / "a.parquet")
    assert_same(pack(tmp_path / "a.parquet"), {"jet_pt": np.array([1]), "jet_pt_2": np.array([3])})


def test_every_array_of_a_deepmd_system_is_read_or_refused(pack, tmp_path):
    arrays = {"coord": np.ones((2, 9)), "atomic_dipole": np.ones((2, 3))}
    write_system(tmp_path / "a", [0, 1, 1], ["O", "H"], [arrays], periodic=False)
    equal(rows(pack(tmp_path / "a"), "atomic_dipole")[1], [[1] * 3, [NAN] * 3, [NAN] * 3])
    write_system(tmp_path / "c", [0, 1, 2], ["O", "H", "F"], [arrays], periodic=False)
    pack.refuses(tmp_path / "c", saying="atomic_dipole.npy.* --drop atomic_dipole")
    assert "atomic_dipole" not in pack(tmp_path / "c", "--drop", "atomic_dipole")
    assert pack(tmp_path / "a", "--types", "S,Li")["z"][:3].tolist() == [16, 3, 3]
    write_system(tmp_path / "b", [0, 1, 1], ["O", "H"], [], periodic=False)
    np.savetxt(tmp_path / "b/coord.raw", arrays["coord"])
    np.savetxt(tmp_path / "b/fparam.raw", [300, 400])
    assert pack(tmp_path / "b")["fparam"].tolist() == [300, 400]


def test_arrays_of_structures(pack, tmp_path):
    pos = np.arange(36, dtype=np.float32).reshape(4, 3, 3)
    z = np.array([[8, 1, 1], [1, 1, 0], [6, 0, 0], [8, 1, 1]])
    np.savez(tmp_path / "a.npz", R=pos, z=z, E=np.ones((4, 1)), dipole=pos[:, 0], cell=np.eye(3))
    packed = pack(tmp_path / "a.npz", chunk_bytes=1)
    equal(packed["pos"], pos[z > 0].astype(float), strict=True)
    assert [packed[name].shape for name in ("energy", "dipole", "cell")] == [
        (4,),
        (4, 3),
        (4, 3, 3),
    ]
    assert packed["pbc"].all() and packed["offsets/node"].tolist() == [0, 3, 5, 6, 9]
    np.savez(tmp_path / "b.npz", pos=pos[z > 0], z=z[z > 0], N=(z > 0).sum(1), gap=np.arange(4.0))
    flat = pack(tmp_path / "b.npz", "--counts", "node=N", chunk_bytes=1)
    equal(flat["offsets/node"], packed["offsets/node"])
    equal(flat["z"], packed["z"])
    np.savez(tmp_path / "c.npz", a=pos, b=z[0], c=z[:, :2] % 3)
    fields = "--field", "pos=a:sample,node", "--field", "z=b:node", "--field", "ends=c"
    packed = pack(tmp_path / "c.npz", *fields, "--indexes", "ends=node")
    assert packed["z"].tolist() == [8, 1, 1] * 4
    assert shardeal.open(pack.output).schema["ends"].indexes == ("node",)


def test_megatrons_pairs(pack, tmp_path):
    sequences = [np.arange(n % 9) + 60000 for n in range(50)]
    path = write_megatron(tmp_path / "a", sequences)
    for names in [path], [tmp_path / "a"], [path, tmp_path / "a.idx"]:
        packed = pack(*names, chunk_bytes=40)
        assert [list(own) for own in rows(packed, "tokens")] == [list(own) for own in sequences]
        assert packed["tokens"].dtype == np.uint16 and "document" not in packed
    write_megatron(tmp_path / "b", [[70000], [1, 2], [3]], [0, 2, 3], 4, "<i4", b"\0\1\0")
    packed = pack(tmp_path, chunk_bytes=4)
    assert packed["tokens"][-5:].tolist() == [60003, 70000, 1, 2, 3]
    assert packed["document"].tolist() == [*range(50), 50, 50, 51]
    assert packed["mode"][-3:].tolist() == [0, 1, 0]
    (tmp_path / ".bad").mkdir()
    pack.refuses(
        cut(write_megatron(tmp_path / ".bad/a", sequences), 0.98), saying=r"a\.bin, sequence 49"
    )
    index = cut(write_megatron(tmp_path / ".bad/b", sequences).with_suffix(".idx"), 0.5)
    pack.refuses(index, saying=r"b\.idx, sequence 3.*cut off")


def test_bad_arguments(pack, program, tmp_path):
    path = tmp_path / "a.npz"
    np.savez(path, x=[1.5])
    for words, saying in [
        (["--separator", ";"], "--separator is for the format csv"),
        (["--cutoff", "0"], "--cutoff"),
        (["--drop", "y"], "unknown name 'y'; the names are: x"),
        (["--cast", "y=int8"], "unknown field 'y'"),
        (["--from", "parquet", "--counts", "a=b"], "--counts is for"),
    ]:
        pack.refuses(path, *words, saying=saying, status=2)
    pack.refuses(path, "--cutoff", 3, saying="role positions")
    pack.refuses(tmp_path / "absent.npy", saying="absent.npy: No such file")
    np.save(tmp_path / "empty.npy", np.zeros((0, 3)))
    pack.refuses(tmp_path / "empty.npy", saying="holds no samples")
    program("pack", path, "-o", path, "-f", status=2)
    words = "pack", path, "-o", tmp_path / "out.h5"
    progress = program(*words, env={"SHARDEAL_PYTHON": sys.executable}).stderr
    assert "pack [####################] 100% in " in progress
    assert "--force" in program(*words, status=1).stderr


def test_a_missing_library_is_named_with_the_command_that_installs_it(pack, tmp_path):
    (tmp_path / "a.parquet").touch()
    (tmp_path / "pyarrow.py").write_text("raise ImportError(name='pyarrow')")
    hidden = {"PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    saying = f"{sys.executable} -m pip install --upgrade pyarrow"
    pack.refuses(tmp_path / "a.parquet", saying=saying, env=hidden)


def test_the_module_pack_is_the_command(launch, build_folder, tmp_path):
    np.save(tmp_path / "x.npy", [1, 2])
    (tmp_path / "json.py").write_text("raise SystemExit('a module from the folder of data')")
    where = {"env": {"PATH": f"{build_folder}:{os.environ['PATH']}"}, "cwd": tmp_path}
    launch(sys.executable, "-P", "-m", "shardeal.pack", "x.npy", "-o", "x.h5", **where)
    assert contents(tmp_path / "x.h5")["x"].tolist() == [1, 2]


def test_real_structures(pack, real_data):
    for path, counts in real_files(real_data, "aselmdb", "ase-db", "ase-traj"):
        packed = pack(path, "--cutoff", 2, chunk_bytes=30000)
        assert (len(packed["cell"]), len(packed["z"])) == (counts["frames"], counts["atoms"])
        assert packed["pbc"].any(axis=1).sum() == counts["periodic_frames"]
        if path.suffix == ".traj":
            frames = [(atoms, {}) for atoms in ase_io.read(path, ":")]
        else:
            options = {"readonly": True} if path.suffix == ".aselmdb" else {}
            database = ase_db.connect(path, use_lock_file=False, **options)
            frames = [(row.toatoms(), row.data) for row in database.select()]
            del database
        for number, (atoms, data) in enumerate(frames):
            values = {"z": atoms.numbers, "pos": atoms.positions, "cell": atoms.cell.array}
            values |= getattr(atoms.calc, "results", {}) | data
            if "stress" in values:
                values["stress"] = atoms.get_stress(voigt=False)
            for name, value in values.items():
                if np.asarray(value).dtype.kind in "bif" and np.size(value):
                    own = (rows(packed, name) if f"{name}@level" in packed else packed[name])[
                        number
                    ]
                    equal(np.ravel(own)[: np.size(value)], np.ravel(value), err_msg=name)


def test_real_arrays(pack, real_data):
    water = dpdata.LabeledSystem(real_data / "deepmd-water", "deepmd/npy")
    (mixed,) = dpdata.MultiSystems().load_systems_from_file(
        str(real_data / "deepmd-mixed"), fmt="deepmd/npy/mixed"
    )
    for name, system in ("deepmd-water", water), ("deepmd-mixed", mixed):
        packed = pack(real_data / name, "--cutoff", 2, chunk_bytes=30000)
        elements = np.array([{"H": 1, "O": 8}[name] for name in system["atom_names"]])
        equal(rows(packed, "z")[-1], elements[system["atom_types"]])
        equal(rows(packed, "pos"), system["coords"])
        equal(rows(packed, "forces"), system["forces"])
        equal(packed["energy"], system["energies"])
    path = real_data / "npz-mlff/ethanol.npz"
    packed, arrays = pack(path, "--cutoff", 2, chunk_bytes=10**5), np.load(path)
    equal(rows(packed, "forces"), arrays["F"])
    equal(rows(packed, "z")[-1], arrays["z"])
    equal(packed["energy"], arrays["E"][:, 0])
    tokens, (_, counts) = real_files(real_data, "megatron")
    packed = pack(tokens[0])
    equal(packed["tokens"], np.fromfile(tokens[0], np.int32), strict=True)
    assert len(rows(packed, "tokens")) == counts["sequences"]


def test_real_tables(pack, real_data):
    for path, counts in real_files(real_data, "parquet"):
        packed, table = pack(path, chunk_bytes=2**30), pq.read_table(path)
        assert len(table) == counts["rows"]
        for name, column in zip(table.column_names, table.columns, strict=True):
            if name not in packed:
                assert name in pack.notes
            elif f"{name}@level" in packed:
                for own, given in zip(rows(packed, name), column.to_pylist(), strict=True):
                    equal(own, np.array(given, float))
            else:
                has = packed.get(f"has_{name}", slice(None))
                equal(packed[name][has], column.drop_null().to_numpy(), strict=True)


def test_deepmds_hdf5_holds_what_its_folders_do(pack, tmp_path):
    random = np.random.default_rng(2)
    systems = dpdata.MultiSystems()
    for types in [0, 1, 1], [1, 1]:
        widths = {"coord": 3 * len(types), "force": 3 * len(types), "box": 9, "energy": 1}
        arrays = {name: random.random((5, width)) for name, width in widths.items()}
        folder = write_system(tmp_path / f"in/{len(types)}", types, ["O", "H"], [arrays])
        systems.append(dpdata.LabeledSystem(folder, "deepmd/npy"))
    systems.to("deepmd/npy", tmp_path / "folders", set_size=3)
    systems.to("deepmd/hdf5", str(tmp_path / "all.hdf5"), set_size=3)
    assert_same(pack(tmp_path / "all.hdf5"), pack(tmp_path / "folders"))
    assert len(shardeal.open(tmp_path / "all.hdf5")) == 10
    h5py.File(tmp_path / "other.h5", "w").close()
    pack.refuses(tmp_path / "all.hdf5", tmp_path / "other.h5", saying="other.h5 has no system")


def write_tables(folder, **values):
    for name, value in values.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table = pa.table({"x": [value]})
        if name.endswith(".parquet"):
            pq.write_table(table, folder / name)
        else:
            with pa.ipc.new_stream(folder / name, table.schema) as writer:
                writer.write_table(table)
    return folder


def test_a_folder_of_parquet_holds_what_pyarrow_reads(pack, tmp_path):
    names = "a=1/b/0.parquet", "a=2/b/0.parquet", "_temporary/0.parquet", "a=1/_old.parquet"
    folder = write_tables(tmp_path / "lr=3/set", **dict(zip(names, range(4), strict=True)))
    expected = pq.read_table(folder).to_pydict()
    assert {name: list(values) for name, values in pack(folder).items()} == expected
    (folder / "_delta_log").mkdir()
    (folder / "_delta_log/0.json").write_text("{}")
    pack.refuses(folder, saying="_delta_log says which")


def test_a_set_of_hugging_face_holds_what_it_lists_and_splits_stay_apart(pack, tmp_path):
    for split, first in ("train", 0), ("test", 5):
        folder = tmp_path / "saved" / split
        write_tables(folder, **{f"{name}.arrow": first + n for n, name in enumerate("abc")})
        listed = [{"filename": "c.arrow"}, {"filename": "a.arrow"}]
        (folder / "state.json").write_text(json.dumps({"_data_files": listed}))
    (tmp_path / "saved/dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    assert pack(tmp_path / "saved/test")["x"].tolist() == [7, 5]
    pack.refuses(tmp_path / "saved", saying="the splits train, test; give the folder of one")
    shards = {f"{split}-00000-of-00001.parquet": 1 for split in ("train", "test")}
    pack.refuses(write_tables(tmp_path / "hub", **shards), saying="several splits")
    assert len(pack(*(tmp_path / "hub").iterdir())["x"]) == 2
    card = write_tables(tmp_path / "card", **{"train/0.parquet": 1, "valid/0.parquet": 2})
    (card / "README.md").write_text("---\nlicense: mit\n---\n")
    pack.refuses(card, saying="several splits")


def test_the_row_numbers_of_pandas_are_no_column(pack, tmp_path):
    import pandas

    columns = {"Unnamed: 0": [0, 1, 2], "x": [1.5, 2.5, 3.5]}
    pandas.DataFrame(columns, index=[7, 2, 4]).to_parquet(tmp_path / "a.parquet")
    assert_same(pack(tmp_path / "a.parquet"), {"x": np.array([1.5, 2.5, 3.5])})
    kept = pack(tmp_path / "a.parquet", "--field", "row=__index_level_0__")
    assert kept["row"].tolist() == [7, 2, 4]
