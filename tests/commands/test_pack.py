"""What `pack` does for every text format: inputs, options, limits and memory."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import subprocess
import sys
import tarfile
import unicodedata

import h5py
import pytest
from packing import assert_same

FRAMES = [f"2\nenergy={i}.5 by=Zoë\nH 0 0 {i}\nO 1 0 0\n" for i in range(3000)]
TEXT = "".join(FRAMES)
STOP_AT_INPUT = """#include <unistd.h>
long archive_read_data(void *archive, void *bytes, size_t size) { for (;;) pause(); }"""


def test_ranks_whose_parts_are_equal_keep_them_all(pack):
    packed = pack(("a.xyz", FRAMES[0] * 64), "--chunk-bytes", 32 * len(FRAMES[0].encode()), ranks=2)
    assert packed["energy"].tolist() == [0.5] * 64


def test_compression_encodings_and_line_ends_across_blocks(pack):
    clean = pack(("a.xyz", TEXT))
    assert clean["energy"].tolist() == [i + 0.5 for i in range(len(FRAMES))]
    for source in [
        ("a.xyz.gz", gzip.compress(TEXT[:999].encode()) + gzip.compress(TEXT[999:].encode())),
        ("padded.xyz.gz", gzip.compress(TEXT.encode()) + bytes(99)),
        ("a.XYZ.xz", lzma.compress(TEXT.encode())),
        ("no-ending", bz2.compress(TEXT.encode())),
        ("a.txt", TEXT.replace("\n", "\r\n").replace("ë", "\U0001f600").encode("utf-16")),
        ("a.xyz", "\ufeff" + TEXT.replace("\n", "\r").rstrip()),
    ]:
        assert_same(pack(source), clean)


@pytest.mark.parametrize(
    ("name", "text", "options", "line"),
    [
        ("a.csv", "a,b\n" + "1,x\n" * 9000 + "2,été\n", [], 9002),
        ("a.txt", "a,Größe\n1,2\n", ["--label", "Größe"], 1),
        ("a.xyz", TEXT, ["--category", "by"], 2),
        ("a.conll", "a O\nété O\n", [], 2),
    ],
    ids=["csv", "detected", "xyz", "conll"],
)
def test_text_is_utf8_or_has_its_encoding_named(pack, name, text, options, line):
    saved, clean = (name, text.encode("cp1252")), pack((name, text), *options)
    pack.refuses(saved, *options, saying=f"{name}:{line}: this is not valid UTF-8; .* --encoding")
    assert_same(pack(saved, *options, "--encoding", "cp1252"), clean)


def test_a_byte_order_mark_wins_over_the_named_encoding(pack):
    text = "a,b\n1,été\n"
    files = [pack.write(f"{n}.csv", text.encode(n)) for n in ("cp1252", "utf-8-sig", "utf-16")]
    assert pack(*files, "--encoding", "cp1252")["categories/b"] == ["été"]
    unmarked = "a.csv", text.encode("utf-16-be")
    pack.refuses(unmarked, saying="a.csv:1: .* --encoding utf-16le or utf-16be")
    assert pack(unmarked, "--encoding", "utf-16be")["categories/b"] == ["été"]
    pack.refuses(("a.csv", text), "--encoding", "ascii", saying="a.csv:2: this is not valid ascii")


@pytest.mark.parametrize(
    ("name", "record", "options", "strings"),
    [
        ("a.csv", "1.5,{}\n", [], "categories/column_2"),
        ("a.xyz", "1\nby={}\nH 0 0 0\n", ["--category", "by"], "categories/by"),
        ("a.conll", "{} O\n\n", [], "vocabulary/tokens"),
    ],
)
def test_a_word_is_one_in_both_unicode_forms(pack, name, record, options, strings):
    words = ["Zoë", "ΐ", "한글"]
    forms = [unicodedata.normalize(form, word) for form in ("NFC", "NFD") for word in words]
    assert pack((name, "".join(map(record.format, forms))), *options)[strings] == words


def test_folders_and_archives_hold_many_files(pack, tmp_path):
    for number in range(12):
        pack.write(f"many/part_{number:0{1 + number % 3}}.xyz", FRAMES[number])
    for other in "README.txt", ".hidden.xyz", "picture.png":
        pack.write(f"many/{other}", "1\nnot a frame")
    pack.write("many/part_99.xyz", "")
    packed = pack.shared(tmp_path / "many", chunk_bytes=50)
    assert_same(packed, pack(("a.xyz", "".join(FRAMES[:12]))))
    assert "files left out: picture.png" in packed.notes
    for kind in "zip", "gztar":
        archive = shutil.make_archive(str(tmp_path / kind), kind, tmp_path / "many")
        assert sorted(pack(archive)["energy"]) == packed["energy"].tolist()


def tar_of(members):
    """A member is given by its bytes, or by the type of a link."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            if contents in (tarfile.SYMTYPE, tarfile.LNKTYPE):
                member.type, member.linkname = contents, next(iter(members))
            else:
                member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return "a.tar", data.getvalue()


def test_members_that_are_left_out_are_named(pack):
    table = b"a,b\n1,2\n"
    hidden = {"d/.ipynb_checkpoints/copy.csv": table}
    links = {"soft.csv": tarfile.SYMTYPE, "hard.csv": tarfile.LNKTYPE}
    packed = pack(tar_of({"./d/a.csv": table, "../licenses_2020.csv": table} | hidden | links))
    assert len(packed["x"]) == 2
    assert "copy.csv (in a hidden folder), soft.csv (a link), hard.csv (a link)" in packed.notes
    pack.refuses(tar_of(hidden), saying="holds only files that are left out: copy.csv")


@pytest.mark.parametrize(
    ("ending", "text"), [("extxyz", FRAMES[0]), ("csv", "a,b\n1,2\n"), ("conllu", "a\tO\n")]
)
def test_plain_files_are_side_files_beside_the_formats_own(pack, ending, text):
    prose = b"Notes\non the data\n\nwhich are new\n\nand good\n"
    members = {"0.txt": prose, f"0.{ending}": text.encode(), "CHANGES": b"none\n"}
    packed = pack(tar_of(members))
    assert ": 1 sample" in packed.stdout and "files left out: 0.txt, CHANGES" in packed.notes
    own, plain = pack.write(f"own/a.{ending}", text), pack.write("plain/a.txt", text)
    assert ": 2 samples" in pack(own.parent, plain.parent).stdout


def test_compressed_members_are_inflated(pack):
    text = TEXT.encode()
    stored = gzip.compress(text, compresslevel=0)
    members = {"0.xyz.xz": lzma.compress(text), "1.xyz.gz": gzip.compress(b""), "2.xyz.gz": stored}
    assert_same(pack(tar_of(members)), pack(("a.xyz", TEXT * 2)))
    for damaged, cause in (stored.replace(b"=7.5", b"=8.5"), "damaged"), (stored[:-4], "cut off"):
        pack.refuses(tar_of({"0.xyz.gz": damaged}), saying=f"a.tar/0.xyz.gz: it is {cause}")


def test_the_output_is_replaced_only_with_force_and_only_whole(pack, shardeal):
    good, bad = pack.write("a.xyz", TEXT), pack.write("b.xyz", TEXT + "1\n\nH 0 0 x\n")
    output = pack.write("out.h5", "precious")
    assert "--force" in shardeal("pack", good, "-o", output, status=1).stderr
    shardeal("pack", bad, "-o", output, "--force", "--chunk-bytes", 999, status=1)
    assert output.read_text() == "precious"
    assert "both an input" in shardeal("pack", good, "-o", good, "--force", status=2).stderr
    shardeal("pack", good, "-o", output, "--force", "--gzip")
    with h5py.File(output) as file:
        assert file["pos"].compression == "gzip" and file["pos"][-2, 2] == len(FRAMES) - 1


def test_each_rank_parses_only_its_own_chunks(pack):
    """Only the rank that parses a frame can see its fault, and every rank then fails."""
    for rank in range(3):
        frames = FRAMES[:6]
        frames[3 + rank] = frames[3 + rank].replace("O 1", "O x")
        options = "--chunk-bytes", len(FRAMES[0].encode())
        saying = f"rank {rank}: .*a.xyz:{16 + 4 * rank}: 'x' is not a number"
        pack.refuses(("a.xyz", "".join(frames)), *options, saying=saying, ranks=3)


def test_a_silent_rank_ends_the_job(pack, launch, build_folder, tmp_path):
    """Rank 1 hangs in its first read of the input, as on a dead file server."""
    library = tmp_path / "stop.so"
    compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", library, "-x", "c", "-"]
    subprocess.run(compiler, input=STOP_AT_INPUT, text=True, check=True)
    path = pack.write("a.xyz", TEXT)
    command = [build_folder / "shardeal", "pack", path, "-o", pack.output, "--timeout", 1]
    order = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    silent = ["env", f"LD_PRELOAD={library}", f"ASAN_OPTIONS={order}", *command]
    result = launch(*command, ":", "-n", 1, *silent, ranks=1, status=1, timeout=30)
    assert "rank 0: timed out after 1 s" in result.stderr and not pack.output.exists()


@pytest.mark.parametrize(
    ("options", "saying", "status"),
    [
        (["--from", "json"], "unknown format 'json'; the formats are: .*xyz", 2),
        (["--label", "energy"], "--label is for the formats csv", 2),
        (["--cast", "forces=float32"], "unknown field 'forces'; the fields are: z, pos", 2),
        (["--cast", "energy=int32"], r"field 'energy': .*0\.5", 1),
        (["--cutoff", "0"], "--cutoff", 2),
        (["--from", "conll"], "a.xyz:2: the line has 2 columns", 1),
        (["missing.xyz"], "can't read missing.xyz: No such file", 1),
    ],
)
def test_bad_requests(pack, options, saying, status):
    pack.refuses(("a.xyz", TEXT), *options, saying=saying, status=status)


def test_inputs_that_cannot_be_packed(pack, tmp_path):
    pack.refuses(("a.txt", ""), saying="a.txt is empty")
    pack.refuses(("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), saying="none of the formats")
    pack.refuses(("a.xyz", TEXT + "\0\0\0"), saying="a.xyz:12001: this is not text")
    pack.refuses(("a.xyz.gz", gzip.compress(TEXT.encode())[:-99]), saying="can't read .*a.xyz.gz")
    changed = gzip.compress(TEXT.encode(), compresslevel=0).replace(b"=7.5", b"=8.5")
    pack.refuses(("a.xyz.gz", changed), saying="can't read .*a.xyz.gz: it is damaged")
    pack.refuses(("a.csv", "a,b\n1,2\n"), "--cutoff", 3, saying="--cutoff: .* role positions")
    os.mkfifo(tmp_path / "pipe.xyz")
    pack.refuses(tmp_path / "pipe.xyz", saying="no regular file")


def test_names_from_files_stay_plain_text(pack):
    packed = pack(("a.csv", "../\x1b[2J,.,.\nx,y,z\nx,y,z\n"), "--header", "yes")
    assert {"categories/..__[2J", "categories/_", "categories/__3"} <= set(packed)
    assert packed["columns/x"][0] == "../\x1b[2J" and "\x1b" not in packed.notes + packed.stdout


PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"""


@pytest.fixture
def peak_mebibytes(launch, build_folder, tmp_path):
    if os.environ.get("SHARDEAL_SANITIZE"):
        pytest.skip("sanitizers take memory of their own")

    def measure(path):
        command = build_folder / "shardeal", "pack", path, "-o", tmp_path / "out.h5", "--force"
        done = launch(sys.executable, "-c", PEAK, *command)
        return int(done.stdout), done.stderr

    return measure


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.xyz", TEXT), ("a.csv", "1.5,22.25,333.125,4\n" * 5000)],
    ids=["xyz", "csv"],
)
def test_memory_stays_flat(pack, peak_mebibytes, name, text):
    small, _ = peak_mebibytes(pack.write(name, text * 100))
    large, notes = peak_mebibytes(pack.write(name, text * 500))
    assert large <= small + 8, notes
    with h5py.File(pack.folder / "out.h5") as file:
        assert len(file["energy" if "xyz" in name else "x"]) == 500 * (
            3000 if "xyz" in name else 5000
        )


@pytest.mark.parametrize(
    ("line", "saying"),
    [(b"1", "longer than the limit of 16 MiB"), (b"x" * 2**16 + b"\n", "limit of 500 times")],
    ids=["line", "inflation"],
)
def test_a_small_file_that_inflates_is_refused_in_little_memory(pack, peak_mebibytes, line, saying):
    piece = lzma.compress(line * (2**24 // len(line)), preset=0)
    peak, message = peak_mebibytes(pack.write("a.xyz.xz", piece * 1000))
    assert saying in message and peak < 100
