"""Inputs whose values mean something else than they seem to, and what is kept about them."""

import json
import shlex

import h5py
import numpy as np
import pytest


def describe(shardeal, *arguments, **where):
    return json.loads(shardeal("inspect", *arguments, "--json", **where).stdout)


def write(path, arrays, attributes=None):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values
        for name, given in (attributes or {}).items():
            file[name].attrs.update(given)
    return path


def frame(comment, *labels):
    atoms = "".join(f"{label} 0 0 {i}\n" for i, label in enumerate(labels or "H"))
    return f"{len(labels) or 1}\nProperties=species:S:1:pos:R:3 {comment}\n{atoms}"


def test_text_keys_become_codes(pack):
    kinds = ["bulk", "two words", None, "7", "bulk", "", "T"] * 3
    text = "".join(frame("z=b" if kind is None else f'kind="{kind}" z=a') for kind in kinds)
    packed = pack.shared(("a.xyz", text), "--category", "kind", "--category", "z", chunk_bytes=99)
    names = packed["categories/kind"]
    assert names == ["7", "T", "bulk", "two words"]
    assert packed["kind"].tolist() == [names.index(kind) if kind else -1 for kind in kinds]
    assert packed["has_kind"].tolist() == [bool(kind) for kind in kinds]
    assert packed["categories/z_2"] == ["a", "b"] and packed["z_2"].sum() == 3
    pack.refuses(
        ("a.xyz", text),
        "--category",
        "knid",
        saying="unknown name 'knid'; .* pbc, kind\n",
        status=2,
    )
    long = frame("kind=" + "x" * 1025)
    pack.refuses(("a.xyz", long), "--category", "kind", saying="a.xyz:3: .* limit of 1024 bytes")


def test_a_tensor_in_several_forms_is_one_tensor(pack):
    tensor = [[1, 6, 5], [6, 2, 4], [5, 4, 3]]
    forms = ["1 2 3 4 5 6", "1 6 5 6 2 4 5 4 3", f"_JSON {tensor}"]
    text = "".join(frame(f'stress="{f}" REF_Virial="{f}" other="{f}"') for f in forms)
    for form, count in (forms[0], 6), (forms[1], 9):
        text += f"2\nProperties=species:S:1:pos:R:3:stresses:R:{count}\n" + f"H 0 0 0 {form}\n" * 2
    packed = pack(("a.xyz", text))
    assert packed["stress"][:3].tolist() == packed["REF_Virial"][:3].tolist() == [tensor] * 3
    assert packed["stresses"][3:].tolist() == [tensor] * 4
    assert packed["other"].shape == (5, 9) and "other (6 to 9)" in packed.notes


def test_a_proteins_atom_names_are_not_taken_for_elements(pack):
    sure = frame("", "C12", "Ca", "hg", "Fe3+", "NA", "CL", "CA2+")
    assert pack(("a.xyz", sure))["z"].tolist() == [6, 20, 80, 26, 11, 17, 20]
    text = "a.xyz", sure + frame("", "N", "CA", "HG21", "NE2")
    pack.refuses(text, saying="a.xyz:13: 'CA' could name an atom of C .* --atom-names protein")
    assert pack(text, "--atom-names", "elements")["z"][7:].tolist() == [7, 20, 80, 10]
    text = "a.xyz", text[1] + frame("", "CB", "OXT", "SD", "ZN")
    z = pack(text, "--atom-names", "protein")["z"]
    assert z.tolist() == [6, 20, 80, 26, 11, 17, 20, 7, 6, 1, 7, 6, 8, 16, 30]


def test_lammps_types_are_not_taken_for_elements(pack):
    text = "a.xyz", "2\nAtoms. Timestep: 0\n1 0 0 0\n2 1.6 0 0\n"
    pack.refuses(text, saying="a.xyz:3: the atom type '1' has no element.* --types")
    pack.refuses(text, "--types", "Si", saying="a.xyz:4: the atom type '2'")
    pack.refuses(text, "--types", "Si,Qq", saying="--types takes", status=2)
    assert pack(text, "--types", "Si,O")["z"].tolist() == [14, 8]


def test_cp2ks_forces_are_not_taken_for_positions(pack):
    pack.write("md/w-pos-1.xyz", frame(""))
    folder = pack.write("md/w-frc-1.xyz", frame("")).parent
    pack.refuses(folder, saying="w-frc-1.xyz:1: .* CP2K's forces")


@pytest.mark.parametrize(
    ("key", "field", "first", "last"),
    [("e", "e", "1.5", "2.5"), ("Lattice", "cell", "1 0 0 7 1 0 0 0 1", "2 2 2")],
)
def test_a_key_with_two_values_needs_a_choice(pack, key, field, first, last):
    def read(*values, options=()):
        return pack(("a.xyz", frame(" ".join(f'{key}="{v}"' for v in values))), *options)[field]

    text = "a.xyz", frame(f'{key}="{first}" {key}="{last}"')
    pack.refuses(text, saying=f"a.xyz:2: the key '{key}' is both .* --repeated")
    assert read(first, first).tolist() == read(first).tolist()
    assert read(first, last, options=["--repeated", "first"]).tolist() == read(first).tolist()
    assert read(first, last, options=["--repeated", "last"]).tolist() == read(last).tolist()


def test_long_integers_of_a_frame_are_never_rounded(pack):
    long = 2**53 + 1
    packed = pack(("a.xyz", f"1\nid={long} hash={2**64 + 1} {long}\nH 0 0 0\n"))
    assert packed["id"].tolist() == [long] and "text is left out: comment, hash" in packed.notes
    pack.refuses(("a.xyz", frame(f"id={long}") + frame("id=0.5")), saying="'id' has more digits")


def test_truth_values_are_one_and_zero(pack):
    text = "a,b,c,d\nTrue,TRUE,yes,True\nTrue,false,yes,True\nTrue,True,,True\n"
    packed = pack(("a.csv", text), "--label", "a", "--category", "d")
    assert packed["y"].tolist() == [1, 1, 1] and packed["categories/a"] == ["False", "True"]
    np.testing.assert_array_equal(packed["x"], [[1, 1, 0], [0, 1, 0], [1, np.nan, 0]])


def test_the_user_settles_which_row_is_the_header(pack):
    rows = "r,low\n" + "".join(f"r,{i}.5\n" for i in range(9))
    pack.refuses(("a.csv", "name,y\n" + rows), saying="both look like the header.*--header yes")
    for header, options in ("name,y", "--header yes --drop 2"), (",y", "--category y"):
        assert len(pack(("a.csv", f"{header}\n{rows}"), *options.split())["x"]) == 10


def test_each_field_that_is_not_decoded_is_named(shardeal, tmp_path):
    attributes = {
        "a": {"_FillValue": np.float32(1e20)},
        "b": {"missing_value": [-1, -2], "valid_max": 5},
        "c": {"_FillValue": np.nan, "_Unsigned": "true"},
    }
    path = write(tmp_path / "a.nc", dict.fromkeys("abc", np.zeros(2, "f4")), attributes)
    (note,) = describe(shardeal, path, "--decode=off")["notes"]
    assert ": 'a', 'b', 'c': values come as stored" in note


def test_a_field_keeps_what_holds_for_all_its_files(pack, shardeal, tmp_path):
    def year(name, **changed):
        packing = {"scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -9, "units": "K"}
        attributes = {"t": packing | changed, "gap": {"missing_value": 1e20}}
        return write(tmp_path / name, {"t": np.int16([500]), "gap": [1e20]}, attributes)

    packed = pack(year("a.nc"), year("b.nc"), "--decode=off", "--cast", "float32", ranks=2)
    with h5py.File(tmp_path / "a.nc") as file:
        assert packed.attributes["t"] == dict(file["t"].attrs)
    assert packed.attributes["gap"] == {"missing_value": float(packed["gap"][0])}
    assert describe(shardeal, pack.output)["fields"]["t"]["units"] == "K"

    first = "--decode=off", tmp_path / "a.nc"
    pack.refuses(*first, year("c.nc", units="degC"), saying="'degC' in .* but 'K'", ranks=2)
    saying = r"d.nc: 't' has another scale_factor, add_offset or missing value here than in .*a.nc"
    pack.refuses(*first, year("d.nc", _FillValue=-8), saying=saying)
    other = year("d.nc", add_offset=290.0)
    pack.refuses(*first, other, saying=saying, ranks=2)
    pack.refuses(*first, other, "--field", "t=t:sample", saying=saying)
    assert pack(tmp_path / "a.nc", other)["t"].tolist() == [285, 295]


def test_units_are_named_beside_the_cutoff(pack, shardeal, tmp_path):
    path = write(tmp_path / "a.h5", {"m/r": np.eye(3)}, {"m/r": {"units": np.bytes_("bohr")}})
    packed = pack(path, "--groups", "/*", "--field", "pos=r:node", "--cutoff", 2)
    assert "so the cutoff is 2 bohr" in packed.notes
    options = "--fields", "pos", "--cutoff", 3, "--batch-size", 1
    assert "so the cutoff is 3 bohr" in shardeal("run", pack.output, *options).stderr
    assert "node; in bohr" in shardeal("inspect", pack.output).stdout


def test_a_folder_of_shards_with_their_groups(pack, tmp_path):
    shards = {"s_10.h5": {"b": 4, "a": 1}, "s_2.h5": {"c": 2, "b": 3}, "s_3.h5": {}}
    for name, groups in shards.items():
        write(tmp_path / "set" / name, {f"{g}/e": np.full(n, n) for g, n in groups.items()})
    pack.write("set/statistics.json", "{}")
    options = "--groups", "/*", "--field", "e=e:sample", "--group-field", "molecule"
    pack.output = tmp_path / "set" / "packed.h5"
    packed = pack.shared(tmp_path / "set", *options, chunk_bytes=16)
    assert packed["e"].tolist() == [3, 3, 3, 2, 2, 1, 4, 4, 4, 4]
    names = [packed["categories/molecule"][code] for code in packed["molecule"]]
    assert "".join(names) == "bbbccabbbb"
    assert "left out: statistics.json" in packed.notes and "s_3.h5" in packed.notes
    again = pack.shardeal("pack", tmp_path / "set", "-o", pack.output, "--force", *options)
    assert "10 samples" in again.stdout and "packed.h5 (the output)" in again.stderr
    pack.refuses(tmp_path / "set", *options, "--groups", "/z*", saying="no group matches")


def test_a_folder_of_data_sets_may_have_an_empty_file(pack, tmp_path):
    for number, arrays in enumerate([{}, {"x": [1, 2]}, {"x": [3]}]):
        write(tmp_path / "set" / f"{number}.hdf5", arrays)
    packed = pack(tmp_path / "set")
    assert packed["x"].tolist() == [1, 2, 3] and "without arrays" in packed.notes


def test_bookkeeping_is_no_data(pack, shardeal, tmp_path):
    table = np.array([(i, i / 2) for i in range(6)], [("index", "i8"), ("value", "f8")])
    arrays = {
        "df/table": table,
        "df/_i_table/sorted": np.zeros(99, int),
        "df/meta/table": table[:2],
    }
    path = write(tmp_path / "a.h5", arrays, {"df": {"CLASS": "GROUP", "pandas_type": "frame"}})
    report = describe(shardeal, path)
    assert report["samples"] == 6 and "PyTables' indexes" in report["notes"][0]
    assert pack(path, *shlex.split(report["pack"])[5:])["value"].tolist() == table["value"].tolist()


def test_a_virtual_array_needs_its_sources(pack, shardeal, tmp_path):
    def join(name, *sources):
        layout = h5py.VirtualLayout((2 * len(sources),), int)
        for i, (file, array) in enumerate(sources):
            layout[2 * i : 2 * i + 2] = h5py.VirtualSource(file, array, (2,))
        with h5py.File(write(tmp_path / "v" / name, {"y": [7, 8] * len(sources)}), "a") as file:
            file.create_virtual_dataset("x", layout)
        return tmp_path / "v" / name

    write(tmp_path / "v" / "100%.h5", {"x": [1, 2]})
    write(tmp_path / "far" / "b.h5", {"x": [3, 4]})
    path = join("all.h5", ("100%%.h5", "x"), ("/moved/100%%.h5", "x"), ("b.h5", "x"))
    assert "source 'b.h5': there is no such file" in shardeal("inspect", path, status=1).stderr
    pack.refuses(path, "--field", "x=x:sample", saying="source 'b.h5'")
    assert describe(shardeal, path, "--fields", "y")["samples"] == 6
    found = pack(path, env={"HDF5_VDS_PREFIX": tmp_path / "far"})
    assert found["x"].tolist() == [1, 2, 1, 2, 3, 4]
    join("inner.h5", ("100%%.h5", "z"))
    pack.refuses(join("outer.h5", ("inner.h5", "x")), saying="'inner.h5': .* no array 'z'")


@pytest.mark.parametrize("part", ["layout", "superblock"])
def test_a_version_from_the_future_is_explained(pack, tmp_path, part):
    path = write(tmp_path / "a.h5", {"x": np.arange(6)})
    data = bytearray(path.read_bytes())
    with h5py.File(path) as file:
        layout = b"\3\1" + file["x"].id.get_offset().to_bytes(8, "little")
    data[data.index(layout) if part == "layout" else 8] = 99
    for options in [], ["--field", "x=x:sample"]:
        pack.refuses(("a.h5", bytes(data)), *options, saying="A newer HDF5 .* wrote it.*h5repack")


def test_only_arrays_along_the_same_netcdf_dimension_are_chosen(shardeal, tmp_path):
    axes = {"t2m": ("time", "lat"), "orog": ("lat", "lat")}
    arrays = {"time": np.arange(4), "lat": np.arange(4)} | dict.fromkeys(axes, np.ones((4, 4)))
    plain, path = write(tmp_path / "plain.h5", arrays), write(tmp_path / "a.nc", arrays)
    with h5py.File(path, "a") as file:
        file.attrs["_NCProperties"] = "version=2"
        for name, dimensions in axes.items():
            for axis, dimension in enumerate(dimensions):
                file[dimension].make_scale(dimension)
                file[name].dims[axis].attach_scale(file[dimension])
    report = describe(shardeal, path, "--sample-axis", "t2m", ranks=2)
    assert list(report["fields"]) == ["t2m", "time"]
    assert "'lat', 'orog': arrays along another netCDF dimension" in report["notes"][0]
    assert list(describe(shardeal, path)["fields"]) == ["t2m", "time"]
    options = "--batch-size", 1, "--steps", 2, "--sample-axis", "t2m", "--state", tmp_path / "state"
    for source in plain, path:  # a state fits both, so their fingerprints are equal
        shardeal("run", source, *options)
    shardeal("run", path, *options[:4], *options[6:])
    with h5py.File(path, "a") as file:
        file.move("time", "member")
    assert "different netCDF dimensions" in shardeal("run", path, *options[:4], status=1).stderr


def test_files_in_other_units_do_not_open_as_one(shardeal, tmp_path):
    paths = [write(tmp_path / f"{u}.h5", {"t": [1]}, {"t": {"units": u}}) for u in ("K", "degC")]
    assert "it has the units 'degC'" in shardeal("inspect", *paths, status=1).stderr
    assert describe(shardeal, *paths, "--units", "t=K")["samples"] == 2
