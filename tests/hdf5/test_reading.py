"""The catalog and the reader, against h5py."""

import dataclasses
import shutil
import zipfile

import h5py
import numpy as np
import pytest

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
STORAGES = {
    "contiguous": {},
    "rows": {"chunks": (7, 5)},
    "tiles": {"chunks": (9, 2)},
    "gzip": {"chunks": (9, 2), "compression": "gzip", "shuffle": True},
    "lzf": {"chunks": (40, 5), "compression": "lzf", "fletcher32": True},
}


@dataclasses.dataclass
class Outcome:
    arrays: dict
    notes: str
    error: str
    collective: set


def load_outcome(stem, ranks):
    lines = [line.split("\t") for line in stem.with_suffix(".0").read_text().splitlines()]
    said = {kind: "\n".join(x[1] for x in lines if x[0] == kind) for kind in ("note", "error")}
    for rank in range(ranks):
        assert said["error"] in stem.with_suffix(f".{rank}").read_text()
    arrays = {}
    for number, (_, name, dtype, shape) in enumerate(x for x in lines if x[0] == "array"):
        if not said["error"]:
            data = b"".join(stem.with_suffix(f".{r}.{number}").read_bytes() for r in range(ranks))
            arrays[name] = np.frombuffer(data, dtype).reshape([int(n) for n in shape.split(",")])
    return Outcome(
        arrays, said["note"], said["error"], {x[1] for x in lines if x[0] == "collective"}
    )


@pytest.fixture
def read(launch, build_folder, tmp_path_factory):
    """Reads cases in one launch. Each is a path, or (path, fields, sample axis)."""

    def read(*cases, ranks=1, before=(), **options):
        out = tmp_path_factory.mktemp("out")
        words = [word for c in cases for word in (c if isinstance(c, tuple) else (c, "", ""))]
        program = build_folder / "tests/hdf5/hdf5_read_files"
        done = launch(*before, program, out, *words, ranks=ranks if ranks > 1 else None, **options)
        assert "HDF5" not in done.stderr
        return [load_outcome(out / str(number), ranks) for number in range(len(cases))]

    return read


def stored(item, name):
    """What h5py reads at a path that may go on into a compound."""
    for part in name.split("/"):
        item = item[part] if isinstance(item, h5py.Group) else item[()][part]
    return item[()]


def assert_as_stored(outcome, path, count):
    assert (outcome.error, len(outcome.arrays)) == ("", count)
    with h5py.File(path) as file:
        for name, array in outcome.arrays.items():
            expected = stored(file, name)
            if not name.startswith("offsets/"):
                assert array.dtype == expected.dtype.newbyteorder("="), name
            assert array.shape == expected.shape, name
            assert array.tobytes() == expected.astype(array.dtype).tobytes(), name


def write(path, arrays, attributes=None, **options):
    with h5py.File(path, "w", **options) as file:
        for name, array in arrays.items():
            file[name] = array
        for name, values in (attributes or {}).items():
            file[name].attrs.update(values)
    return path


def graphs(path, changes=None, attributes=None):
    arrays = {
        "x": np.arange(12.0).reshape(6, 2),
        "edge_index": [[0, 1], [2, 0]],
        "y": [1, 2, 3],
        "offsets/node": np.array([0, 2, 2, 6], ">u2"),
        "offsets/edge": np.array([0, 1, 1, 2], "i1"),
    }
    declared = {
        "x": {"level": "node"},
        "edge_index": {"level": np.bytes_("edge"), "indexes": "node"},
    }
    return write(path, arrays | (changes or {}), declared | (attributes or {}))


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_type_byte_order_and_storage_reads_as_in_h5py(read, tmp_path, ranks):
    random = np.random.default_rng(1)
    path = tmp_path / "types.h5"
    with h5py.File(path, "w", userblock_size=1024) as file:
        for storage, options in STORAGES.items():
            for dtype in [order + kind for order in "<>" for kind in TYPES]:
                values = (random.integers(-3, 200, (40, 5)) * 1.25).astype("i8").astype(dtype)
                values[20:] = values[3]  # so that it compresses
                file.create_dataset(f"{storage}/{dtype}", data=values, **options)
        inner = np.dtype([("flag", "?"), ("cell", ">f4", (3, 3))])
        records = np.zeros((40, 2), [("id", ">i2"), ("name", "S4"), ("inner", inner)])
        records["id"] = random.integers(-999, 999, (40, 2))
        records["inner"]["flag"] = random.integers(0, 2, (40, 2))
        records["inner"]["cell"] = random.normal(size=(40, 2, 3, 3))
        file["records"] = records
        file.create_dataset("vectors", (40,), np.dtype((">i4", (3,))))[:] = np.ones((40, 3)) * 258
        file.create_dataset("colour", data=np.arange(40), dtype=h5py.enum_dtype({"red": 0}, ">i2"))
        file.create_dataset("holes", (40, 5), "f4", chunks=(4, 5), fillvalue=np.nan)[8:12] = 1
        file["none"] = np.zeros((40, 0, 2))
        file["alias"] = h5py.SoftLink("/rows/>f8")
        file["outside"] = h5py.ExternalLink(
            write(tmp_path / "other.h5", {"a": range(40)}).name, "a"
        )
        file["rows/circle"] = file["/"]
        file["nowhere"] = h5py.SoftLink("/missing")
        file["version"] = 3
    (outcome,) = read(path, ranks=ranks)
    assert_as_stored(outcome, path, len(STORAGES) * len(TYPES) * 2 + 9)
    for words in ["'records/name': strings", "'rows/circle'", "'nowhere'", "'version'"]:
        assert words in outcome.notes
    plain = {name for name in outcome.arrays if name.startswith(("contiguous/", "rows/"))}
    assert outcome.collective == (plain | {"alias", "colour", "vectors"} if ranks > 1 else set())


def test_real_files_open_in_place(read, real_data):
    cases = [  # path, sample axis, samples, fields
        ("h5-ani/ani2x_minimal.hdf5", "", 5706, 4),
        ("h5-anndata/adata.h5ad", "layers/array", 30, None),
        ("h5-equitrain/train_flat_offsets.h5", "structures/energy", 63, 13),
        ("h5-matlab73/partial.mat", "var1", 128, 2),
        ("h5-netcdf4/iris.nc", "", 150, 1),
        ("h5-puma/file1.h5", "", 1000, None),
        ("h5-spanet/example.h5", "", 10000, 12),
        ("h5-types/smpl_compound_chunked.h5", "", 6, 5),
        ("h5-types/smpl_f64be.h5", "", 6, 1),
        ("h5-types/test_compressed_chunked_datasets_latest.hdf5", "", 7, 10),
        ("h5-xy/diabetes.h5", "", 442, 2),
        ("h5-xy/sample_data_2_gzip.h5", "", 10, 3),
    ]
    outcomes = read(*[(real_data / path, "", axis) for path, axis, _, _ in cases], ranks=3)
    for (path, _, samples, fields), outcome in zip(cases, outcomes, strict=True):
        assert_as_stored(outcome, real_data / path, fields or len(outcome.arrays))
        assert {len(array) for array in outcome.arrays.values()} == {samples}, path
    assert "MATLAB stores axes reversed" in read(real_data / cases[3][0])[0].error


def test_a_choice_settles_the_sample_axis_and_not_the_fields(read, tmp_path):
    arrays = {"x": np.ones((5, 2)), "y": np.arange(5), "mean": [1.0, 2.0]}
    path = write(tmp_path / "a.h5", arrays, {"y": {"scale_factor": 0.1}})
    beside = graphs(tmp_path / "b.h5", {"statistics/mean": [1.0, 2.0]})
    many = write(tmp_path / "many.h5", {f"g{n}/a": [n] for n in range(4200)})
    ambiguous, by_field, by_axis, other, nested, crowded, picked = read(
        path,
        (path, "/x", ""),
        (path, "", "x"),
        (path, "", "mean"),
        beside,
        many,
        (many, "g7/a", ""),
    )
    options = "option fields", "option sample-axis"
    for words in ["5 in 'x', 'y'", "2 in 'mean'", *options, "shardeal pack"]:
        assert words in ambiguous.error
    assert (list(by_field.arrays), by_field.notes) == (["x", "y"], "")
    assert list(by_axis.arrays) == ["x", "y"]
    assert "left out 'mean'" in by_axis.notes
    assert "'y': values come as stored" in by_axis.notes
    assert list(other.arrays) == ["mean"]
    assert_as_stored(nested, beside, 5)
    assert "left out 'statistics/mean'" in nested.notes
    assert "limit of 4096 fields" in crowded.error
    assert picked.arrays["g7/a"].tolist() == [7]


def test_a_broken_layout_is_named(read, tmp_path):
    cases = [  # arrays, attributes, words
        ({"y": [1, 2]}, {}, "2 in 'y'"),
        ({"x": np.ones((5, 2))}, {}, "field 'x' has 5 rows, but the offsets of its level 'node'"),
        ({"offsets/node": [1, 2, 2, 6]}, {}, "must start at 0, not at 1"),
        ({"offsets/node": [0.0, 2, 2, 6]}, {}, "must be integers"),
        ({"offsets/node": [0, 2, 6]}, {}, "unequal length"),
        ({"offsets/node": np.array([0, 2, 2, 2**64 - 1], "u8")}, {}, f"end at {2**63 - 1}"),
        ({"offsets/sample": [0, 1, 2, 3]}, {}, "'sample' can't name a level"),
        ({}, {"x": {"level": "atom"}}, "there is no 'offsets/atom'"),
        ({}, {"x": {"level": "node", "indexes": "node"}}, "holds integers, not float64"),
        ({}, {"y": {"indexes": 3}}, "'indexes' must be one string"),
        ({}, {"/": {"shardeal_format": 2}}, "shardeal_format 2"),
    ]
    paths = [graphs(tmp_path / f"{n}.h5", *case[:2]) for n, case in enumerate(cases)]
    *outcomes, avoided, unknown = read(*paths, (paths[1], "y", ""), (paths[0], "z", ""))
    for path, case, outcome in zip(paths, cases, outcomes, strict=True):
        assert outcome.error.startswith(f"{path}: ")
        assert case[2] in outcome.error
    assert_as_stored(avoided, paths[1], 4)
    assert "unknown field 'z'; the fields are: 'edge_index', 'x', 'y'" in unknown.error


def test_a_file_that_cannot_be_read_says_why(read, tmp_path):
    good = write(tmp_path / "good.h5", {"x": np.arange(9000)}).read_bytes()
    for name, content in {
        "cut": good[:9000],
        "empty": b"",
        "csv": b"a,b\n",
        "bin": bytes(99),
    }.items():
        (tmp_path / name).write_bytes(content)
    with zipfile.ZipFile(tmp_path / "zip", "w") as archive:
        archive.writestr("a", "b")
    with h5py.File(tmp_path / "claim", "w") as file:
        file.create_dataset("x", (2**40, 4), "f4", chunks=(8, 4))[0] = 1
    with h5py.File(tmp_path / "hollow", "w") as file:
        file.create_dataset("x", (2**50, 0), "f4")
    with h5py.File(tmp_path / "filter", "w") as file:
        array = file.create_dataset("x", (4,), "u1", compression=32999, allow_unknown_filter=True)
        array.id.write_direct_chunk((0,), b"abc")
    words = {
        "missing": "No such file",
        "cut": "cut off",
        "empty": "it is empty",
        "csv": f"shardeal pack '{tmp_path}/csv' -o",
        "bin": "not an HDF5 file",
        "zip": "zip archive; convert it first: shardeal pack",
        ".": "TU format",
        "claim": "claims 16.0 TiB",
        "hollow": "claims 1.0 PiB",
        "filter": "(number 32999)",
        "good.h5": "open for writing",
    }
    with h5py.File(tmp_path / "good.h5", "a"):
        outcomes = read(*[tmp_path / name for name in words])
    for expected, outcome in zip(words.values(), outcomes, strict=True):
        assert expected in outcome.error


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_a_chunk_that_one_rank_cannot_inflate_fails_all(read, tmp_path, compression):
    path = tmp_path / "damaged.h5"
    with h5py.File(path, "w") as file:
        array = file.create_dataset(
            "x", data=np.arange(900), chunks=(100,), compression=compression
        )
        array.id.write_direct_chunk((800,), b"not compressed")
    (outcome,) = read(path, ranks=3)
    assert "rank 2: " in outcome.error
    assert "field 'x': can't read the rows" in outcome.error


def test_long_and_odd_paths_read(read, tmp_path):
    deep = tmp_path.joinpath(*["é " * 80] * 4)
    deep.mkdir(parents=True)
    path = graphs(deep / "data.h5")
    shutil.copy(path, deep / "nfs:data.h5")
    for outcome in read(path, "data.h5", "nfs:data.h5", ranks=3, cwd=deep):
        assert_as_stored(outcome, path, 5)
    assert len(list(deep.iterdir())) == 2


def test_a_file_system_without_locks_reads(read, tmp_path):
    path = graphs(tmp_path / "data.h5")
    assert_as_stored(*read(path, ranks=2, env={"WITHOUT_LOCKS": 1}), path, 5)


SETUPS = {  # each host has its own /dev/shm
    "shared": "true",
    "copied": "cp data.h5 /dev/shm; cd /dev/shm; export FILES_ALIKE=1",
    "linked": 'ln -s "$PWD/data.h5" /dev/shm; cd /dev/shm',
    "two machines": "hostname >/dev/shm/a; mount --bind /dev/shm/a /proc/sys/kernel/random/boot_id",
}


@pytest.mark.parametrize("setup", SETUPS)
def test_hosts_read_together_only_what_they_share(read, tmp_path, setup):
    path = graphs(tmp_path / "data.h5")
    script = f'set -e; cd "{tmp_path}"; {SETUPS[setup]}; exec "$@"'
    (outcome,) = read("data.h5", ranks=2, hosts=2, before=["sh", "-c", script, "sh"])
    assert_as_stored(outcome, path, 5)
    assert bool(outcome.collective) == (setup == "shared")


def test_filtered_chunks_are_read_once(launch, build_folder, tmp_path):
    """Reads in sequence begin inside a chunk, which is larger than HDF5's default cache."""
    path = tmp_path / "data.h5"
    with h5py.File(path, "w") as file:
        values = np.random.default_rng(6).random((200_000, 4))
        file.create_dataset("x", data=values, chunks=(200_000, 2), compression="lzf")
    count = '"$@" && grep rchar /proc/$$/io'  # a shell's count includes its children's
    program = build_folder / "tests/hdf5/hdf5_read_files"
    once, never = (
        int(launch("sh", "-c", count, "sh", program, tmp_path, *case).stdout.split()[-1])
        for case in ([path, "", ""], [])
    )
    assert 0.9 < (once - never) / path.stat().st_size < 1.3
