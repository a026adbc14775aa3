"""Which format an input has, as far as that can be told without Python."""

import zipfile

import pytest

TABLE = "a,b\n1,2\n3,4\n"
FRAME = "1\n\nH 0 0 0\n"
DUMP = "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n300\nITEM: ATOMS id x y\n" + "1 0.5 2\n" * 300


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["a.db"], ["a.db"]),
        (["d/POSCAR"], ["d"]),
        (["a.dat"], ["a.dat", "--from", "ase"]),
        (["d/0.aselmdb", "d/metadata.npz", "d/notes.txt"], ["d"]),
        (["d/water/type.raw", "d/water/set.0/box.npy"], ["d"]),
        (["t.bin", "t.idx"], ["t"]),
    ],
)
def test_a_missing_package_is_one_message(pack, files, words):
    for name in files:
        pack.write(name, b"\0\1")
    saying = r"no-python can't run .* pip install '\.\[readers\]'"
    pack.refuses(*words, saying=saying, cwd=pack.folder, ranks=2)


def test_side_files_need_no_python(pack):
    for name in "a.data", "Thumbs.db", "plot.png":
        pack.write(f"d/{name}", TABLE)
    assert len(pack(pack.folder / "d")["x"]) == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("md.txt", DUMP),
        ("a.log", '{"a": 1, "b": 2}\n' * 9),
        ("a.xvg", "0.5 1.5\n" * 9),
        ("story", "Once, long ago,\nthere was\na file, of prose.\nIt had\nno, table, in, it\n"),
    ],
)
def test_an_unknown_file_is_no_table(pack, name, text):
    pack.refuses((name, text), saying="--from csv")


@pytest.mark.parametrize("other", ["b.xyz", "b.parquet", "sub/OUTCAR", "b.npy", "b.conll"])
def test_no_format_is_dropped_in_favour_of_another(pack, other):
    table, path = pack.write("d/a.csv", TABLE), pack.write(f"d/{other}", FRAME)
    saying = "formats that don't go together"
    pack.refuses(table.parent, saying=saying)
    pack.refuses(table, path, saying=saying)
    assert len(pack(table.parent, "--from", "csv")["x"]) == 2


def test_an_archive_is_judged_by_all_its_members(pack):
    with zipfile.ZipFile(pack.folder / "a.zip", "w") as archive:
        archive.writestr("id_prop.csv", TABLE)
        archive.writestr("1.cif", "data_a")
    pack.refuses(pack.folder / "a.zip", saying="1.cif is ase.* unpack it first")


def test_the_output_may_lie_in_the_folder(pack, shardeal):
    folder = pack.write("d/a.xyz", FRAME).parent
    for _ in range(2):
        assert "1 sample" in shardeal("pack", folder, "-o", folder / "a.h5", "-f").stdout


def test_pickles_are_refused(pack):
    saying = "Loading one runs code.*shardeal.write"
    pack.refuses(("a.pkl", TABLE), saying=saying)
    pack.refuses(pack.write("d/data.0000.lmdb", b"\0").parent, saying=saying)
