"""pack for other HDF5 layouts. Each test builds the expected samples with h5py and numpy."""

import re
import shlex

import h5py
import numpy as np
import pytest


def load(path):
    """A packed file as {field: [each sample's array]}."""
    fields = {}

    def add(name, item):
        if isinstance(item, h5py.Dataset) and not name.startswith(("offsets/", "shardeal_")):
            level = item.attrs.get("level")
            cuts = item.file["offsets"][level][1:-1] if level else None
            fields[name] = np.split(item[()], cuts) if level else list(item[()])

    with h5py.File(path) as file:
        file.visititems(add)
    return fields


def strings(path):
    with h5py.File(path) as file:
        names = []
        file["shardeal_strings"].visit(names.append)
        items = {name: file["shardeal_strings"][name] for name in names}
        return {name: list(item) for name, item in items.items() if isinstance(item, h5py.Dataset)}


@pytest.fixture
def check(shardeal, tmp_path):
    """Packs, alone and on three ranks in small chunks, and compares with the expected fields."""

    def check(inputs, options, expected, ranks=(None, 3)):
        for count in ranks:
            out = tmp_path / "out.h5"
            words = [*shlex.split(options), *(["--chunk-bytes", 3000] if count else [])]
            done = shardeal("pack", *inputs, "-o", out, "--force", *words, ranks=count)
            packed = load(out)
            assert set(packed) == set(expected)
            for name, samples in expected.items():
                assert len(packed[name]) == len(samples), name
                for got, wanted in zip(packed[name], map(np.asarray, samples), strict=True):
                    assert (got.dtype, got.shape) == (wanted.dtype.newbyteorder("="), wanted.shape)
                    assert got.tobytes() == wanted.astype(got.dtype).tobytes(), name
        return done

    return check


def natural(names):
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def write(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array
    return path


def ragged(rows, dtype):
    array = np.empty(len(rows), h5py.vlen_dtype(np.dtype(dtype)))
    for place, row in enumerate(rows):
        array[place] = np.array(row, dtype)
    return array


@pytest.mark.parametrize(
    ("name", "pos", "energy", "counts"),
    [
        ("h5-ani/ani1_n5.hdf5", "coordinates", "wb97x_dz.energy", (8, 120)),
        ("h5-spice/SPICE-1.1.4_n2.hdf5", "conformations", "dft_total_energy", (55, 1375)),
    ],
)
def test_conformers_share_their_molecules_elements(check, real_data, name, pos, energy, counts):
    with h5py.File(real_data / name) as file:
        groups = [file[key] for key in natural(file)]
        expected = {
            "pos": [p for g in groups for p in g[pos][()]],
            "z": [g["atomic_numbers"][()] for g in groups for _ in g[pos]],
            "energy": [e for g in groups for e in g[energy][()]],
        }
    assert (len(expected["z"]), sum(map(len, expected["z"]))) == counts
    options = f"--groups '/*' --field pos={pos}:sample,node --field z=atomic_numbers:node"
    check([real_data / name], f"{options} --field energy={energy}:sample", expected)


def test_mace_configurations_come_in_natural_order(check, real_data):
    path = real_data / "h5-mace/train.h5"
    with h5py.File(path) as file:
        groups = [file[f"config_batch_{n // 4}/config_{n % 4}"] for n in range(64)]
        expected = {k: [g[k][()] for g in groups] for k in ["positions", "cell", "pbc", "energy"]}
    assert sum(map(len, expected["positions"])) == 882
    expected["flag"] = [np.True_] * 64
    options = "--groups '/config_batch_*/*' --field positions=positions:node --field cell=cell"
    options += " --field pbc=pbc --field energy=energy --field flag=/@drop_last"
    check([path], options, expected)


def test_deeprank_graphs_keep_their_edges(check, real_data, tmp_path):
    path = real_data / "h5-deeprank/variants.hdf5"
    paths = {
        "x": "node_features/_position",
        "e": "edge_features/_index",
        "y": "target_values/binary",
    }
    with h5py.File(path) as file:
        expected = {k: [file[g][p][()] for g in natural(file)] for k, p in paths.items()}
    assert [sum(map(len, expected[k])) for k in "xe"] == [162, 606]
    options = "--groups '/*' --field x={x}:node --field e={e}:edge --field y={y} --indexes e=node"
    check([path], options.format(**paths), expected)
    with h5py.File(tmp_path / "out.h5") as file:
        assert dict(file["e"].attrs) == {"level": "edge", "indexes": "node"}


@pytest.mark.parametrize(
    "cut",
    [
        "--counts node=structures/length",
        "--offsets node=structures/offset",
        "--offsets node=structures/offset --counts node=structures/length",
    ],
)
def test_flat_arrays_are_cut_by_a_compounds_members(check, real_data, cut):
    path = real_data / "h5-equitrain/train_flat_offsets.h5"
    with h5py.File(path) as file:
        table = file["structures"][()]
        pos = [file["positions"][s["offset"] : s["offset"] + s["length"]] for s in table]
    assert (len(pos), sum(map(len, pos))) == (63, 858)
    options = f"{cut} --field pos=positions:node --field cell=structures/cell:sample"
    options += " --field pbc=structures/pbc:sample"
    check([path], options, {"pos": pos, "cell": table["cell"], "pbc": table["pbc"]})


def test_a_csr_matrix_gives_its_rows(check, real_data):
    path = real_data / "h5-anndata/adata.h5ad"
    with h5py.File(path) as file:
        cuts = file["X/indptr"][1:-1]
        expected = {k: np.split(file["X"][k][()], cuts) for k in ["data", "indices"]}
    assert (len(expected["data"]), sum(map(len, expected["data"]))) == (30, 239)
    options = "--offsets gene=X/indptr --field data=X/data:gene --field indices=X/indices:gene"
    check([path], options, expected)


@pytest.mark.parametrize(
    ("name", "parent", "mask", "values", "valid"),
    [
        ("h5-spanet/example.h5", "INPUTS/Source", "MASK", "pt", 71958),
        ("h5-puma/file1.h5", "tracks", "valid", "d0", 20146),
    ],
)
def test_padding_is_left_out(check, real_data, name, parent, mask, values, valid):
    with h5py.File(real_data / name) as file:
        keep, padded = file[parent][mask][()], file[parent][values][()]
    assert keep.sum() == valid
    expected = {"x": [row[slots] for row, slots in zip(padded, keep, strict=True)]}
    options = f"--mask slot={parent}/{mask} --field x={parent}/{values}:sample,slot"
    check([real_data / name], options, expected)


def test_variable_length_data_of_every_type(check, real_data):
    path = real_data / "h5-types/test_vlen_datasets_latest.hdf5"
    with h5py.File(path) as file:
        expected = {name: list(file[name][()]) for name in file}
    assert len(expected) == 22
    check([path], " ".join(f"--field {n}={n}:sample,{n}" for n in expected), expected)


def test_indices_follow_their_slots_through_a_mask(check, tmp_path):
    random = np.random.default_rng(3)
    mask = random.random((200, 6)) < 0.5
    x = random.normal(size=(200, 6, 2)).astype(">f2")
    slot = np.array([random.choice([-1, *np.flatnonzero(row)]) for row in mask], "i2")
    path = write(tmp_path / "in.h5", {"x": x, "mask": mask.astype("f4"), "best": slot})
    expected = {
        "x": [row[keep] for row, keep in zip(x, mask, strict=True)],
        "best": np.where(slot < 0, -1, mask.cumsum(1)[range(200), slot] - 1).astype("i2"),
    }
    options = "--mask jet=mask --field x=x:sample,jet --field best=best:sample --indexes best=jet"
    check([path], options, expected)


def test_counts_cut_arrays_of_every_form_in_several_files(check, tmp_path):
    random = np.random.default_rng(4)
    paths, expected = [], {"flat": [], "padded": [], "listed": [], "wide": []}
    for number, samples in enumerate([300, 0, 41]):
        counts = random.integers(0, 5, samples).astype("u1")
        padded = random.integers(0, 99, (samples, 4)).astype("i4")
        rows = [row[:count] for row, count in zip(padded, counts, strict=True)]
        flat = padded[np.arange(4) < counts[:, None]]
        arrays = {"n": counts, "padded": padded, "flat": flat, "wide": np.stack([flat, -flat])}
        paths.append(write(tmp_path / f"{number}.h5", arrays | {"listed": ragged(rows, "i4")}))
        for name, field in expected.items():
            field += [np.stack([row, -row], 1) if name == "wide" else row for row in rows]
    options = "--counts item=n --field flat=flat:item --field padded=padded:sample,item"
    check(paths, f"{options} --field listed=listed:sample,item --field wide=wide:_,item", expected)


def test_attributes_odd_names_empty_groups_and_mixed_types(check, tmp_path):
    path = tmp_path / "in.h5"
    with h5py.File(path, "w") as file:
        for name, edges, energy in [
            ("g10", [2, 3], 1.5),
            ("g2", [0, 1, 4, 5], 7),
            ("g01", [], 0.25),
        ]:
            file[f"{name}/C[C@H]:1"] = np.array(edges, "i2").reshape(-1, 2) if edges else []
            file[name].attrs["energy"] = energy
            file[name]["C[C@H]:1"].attrs["range"] = [energy, 9.0]
        file["grand total"] = 3
    expected = {
        "e": [np.array(edges, "i2").reshape(-1, 2) for edges in ([], [0, 1, 4, 5], [2, 3])],
        "y": [0.25, 7.0, 1.5],
        "r": [[0.25, 9.0], [7.0, 9.0], [1.5, 9.0]],
    }
    options = "--groups 'g*' --field e=C[C@H]:1:edge --field y=@energy --field r=C[C@H]:1@range:"
    done = check([path], options, expected)
    assert "'@energy' is stored in several types, and becomes float64" in done.stderr


def test_each_array_may_be_a_sample(check, tmp_path):
    clouds = [np.full((n, 3), n, "f4") for n in range(12)]
    path = write(tmp_path / "in.h5", {f"clouds/{len(c)}": c for c in clouds})
    check([path], "--groups '/clouds/*' --field pos=.:point", {"pos": clouds}, ranks=[None])


def test_data_sets_are_joined_with_their_strings(check, shardeal, tmp_path):
    (tmp_path / "a.conll").write_text("the D\ncat N\n\nsat V\n")
    (tmp_path / "b.conll").write_text("a D\ndog N\n")
    for name in "ab":
        shardeal("pack", tmp_path / f"{name}.conll", "-o", tmp_path / f"{name}.h5")
    first = tmp_path / "a.h5"
    check([first, first], "--gzip", {name: samples * 2 for name, samples in load(first).items()})
    assert len(strings(first)) == 2
    assert strings(tmp_path / "out.h5") == strings(first)
    shardeal("pack", first, tmp_path / "b.h5", "-o", tmp_path / "c.h5")
    with h5py.File(tmp_path / "c.h5") as file:
        words = file["shardeal_strings/vocabulary/tokens"].asstr()[:][file["tokens"][:]]
    assert " ".join(words) == "the cat sat a dog"


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--field x", 2, "NAME=PATH:AXES"),
        ("--field x=x:a,b", 2, "'sample,LEVEL'"),
        ("--field x=x:node --counts nod=n", 2, "level 'nod'"),
        ("--field x=x:node --indexes z=node", 2, "no --field has that name"),
        ("--groups '/*'", 2, "name the arrays"),
        ("", 1, "Instead, name the arrays to pack with --field NAME"),
        ("--field x=z", 1, "'z': there is no such array"),
        ("--field x=text", 1, "no numbers"),
        ("--field x=n:sample,node", 1, "has 1 axes"),
        ("--field x=n:_,node", 1, "2 axes or more"),
        ("--field x=lists:sample", 1, "variable length"),
        ("--field x=x:sample --field n=n:sample", 1, "unequal length"),
        ("--field x=x:node --offsets node=falls", 1, "fall from 4 to 3 at sample 1"),
        ("--field x=x:node --offsets node=n", 1, "start at 1, not at 0"),
        ("--field x=x:node --counts node=n", 1, "but the arrays have 6 rows"),
        ("--field x=lists:sample,node --counts node=n", 1, "in sample 1, 'lists' has 3 rows"),
        ("--field n=n:sample --mask s=mask --indexes n=s", 1, "index 1, which is no valid slot"),
        ("--groups '/none*' --field x=a", 1, "no group matches"),
        ("--groups '/*' --field x=a", 1, "group '/g2': a row of 'a' has the shape [3]"),
        ("--groups '/*' --field x=b", 1, "group '/g2': 'b': there is no such array"),
    ],
)
def test_a_wrong_mapping_is_named(shardeal, tmp_path, options, status, words):
    arrays = {"x": np.ones((6, 2)), "n": [1, 2], "falls": [0, 4, 3, 6], "text": "words"}
    arrays |= {"lists": ragged([[1], [1, 2, 3]], "i4"), "mask": [[True, False, True]] * 2}
    path = write(tmp_path / "in.h5", arrays | {"g1/a": [1, 2], "g1/b": 1, "g2/a": [1, 2, 3]})
    command = ["pack", path, "-o", tmp_path / "out.h5", *shlex.split(options)]
    done = shardeal(*command, status=status, ranks=2 if "g2" in words else None)
    assert done.stderr.count(words) == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_values_that_were_never_written_are_refused(shardeal, tmp_path, compression):
    path, warning = tmp_path / "in.h5", "were never written"
    with h5py.File(path, "w") as file:
        for name, written in ("a/y", 100), ("b/y", 50):
            array = file.create_dataset(name, (100,), "f4", chunks=(10,), compression=compression)
            array[:written] = 1
    mapping = ("--groups", "/*", "--field", "y=y:sample")
    command = "pack", path, "-o", tmp_path / "out.h5"
    assert warning in shardeal(*command, *mapping, ranks=2, status=1).stderr
    shardeal("run", path, "--fields", "a/y", "--batch-size", 8)
    assert warning in shardeal("run", path, "--fields", "b/y", "--batch-size", 8, status=1).stderr
    shardeal("run", path, "--fields", "b/y", "--batch-size", 8, "--unwritten", "fill")
    shardeal(*command, *mapping, "--unwritten", "fill")
    with h5py.File(tmp_path / "out.h5") as file:
        assert file["y"][:].tolist() == [1] * 150 + [0] * 50


@pytest.mark.parametrize(("cut", "shape"), [("mask", (4, 3)), ("counts", (4,))])
def test_a_level_is_not_cut_by_values_that_were_never_written(shardeal, tmp_path, cut, shape):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["x"] = np.ones((4, 3))
        file.create_dataset("n", shape, "u1", chunks=(2, *shape[1:]))[:2] = 1
    words = "--field", "x=x:sample,node", f"--{cut}", "node=n", "-o", tmp_path / "out.h5"
    assert "'n': some of its" in shardeal("pack", tmp_path / "in.h5", *words, status=1).stderr
    assert "4 samples" in shardeal("pack", tmp_path / "in.h5", *words, "--unwritten=fill").stdout
