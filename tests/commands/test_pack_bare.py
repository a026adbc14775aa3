"""A build without libarchive, zlib and utf8proc reads plain text, and names what the rest needs."""

import bz2
import gzip
import lzma
import shutil

import pytest
from packing import Packer

TABLE = '\ufeffa,kind\n1,"x, y"\n3,z\n5,z\n'


@pytest.fixture
def bare(shardeal, build_folder, tmp_path):
    return Packer(type(shardeal)(build_folder / "tests" / "shardeal_bare"), tmp_path)


def test_plain_files_give_the_same_data(pack, bare):
    for name, text in ("a", TABLE), ("b", ""), ("c", TABLE + "7,z\n" * 100):
        pack.write(f"d/{name}.csv", text)
    theirs, ours = pack(pack.folder / "d"), bare(pack.folder / "d", ranks=2)
    assert len(ours["x"]) == 106 and ours["x"].tolist() == theirs["x"].tolist()


def test_what_is_packed_needs_libarchive(bare):
    packers = {"gz": gzip, "bz2": bz2, "xz": lzma}
    paths = [bare.write(f"a.csv.{end}", by.compress(TABLE.encode())) for end, by in packers.items()]
    folder = bare.write("d/a.csv", TABLE).parent
    paths += [shutil.make_archive(folder, kind, folder) for kind in ("zip", "tar")]
    for path in paths:
        bare.refuses(path, saying="built without libarchive")


def test_text_beyond_ascii_needs_utf8proc(bare):
    bare.refuses(bare.write("a.csv", TABLE + "7,é\n"), saying="5: .* built without utf8proc")
    bare.refuses(bare.write("b.csv", TABLE + "7,Z.\n"), saying="'Z.'")
