import os

import ase.build
import ase.db
import ase.io
import h5py
import numpy as np
import pytest
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms
from ase.neighborlist import neighbor_list
from sample_graphs import INDEXES, LEVELS, flatten, make_graphs

import shardeal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.h5"


def test_dicts_become_the_file_that_h5py_would_write(path):
    graphs = make_graphs(1100)
    words = {"words": ["ä", "b"]}
    shardeal.write(path, iter(graphs), levels=LEVELS, indexes=INDEXES, gzip=1, strings=words)
    arrays, offsets = flatten(graphs)
    with h5py.File(path) as file:
        for name, values in arrays.items():
            np.testing.assert_array_equal(file[name], values, strict=True)
        for level, starts in offsets.items():
            np.testing.assert_array_equal(file["offsets"][level], starts)
        assert file["x"].compression == "gzip"
    assert shardeal.open(path).schema["edge_index"].indexes == ("node",)
    assert shardeal.read_strings(path, "words") == ["ä", "b"]


def test_plain_lists_and_a_level_without_fields(path):
    samples = [{"node": 4, "pairs": [], "y": 0}, {"node": 2, "pairs": [[0, 1]], "y": 0.5}]
    shardeal.write(
        path, samples, levels={"pairs": "edge"}, indexes={"pairs": "node"}, cast="float32"
    )
    batch = shardeal.open(path).fetch([0, 1])
    assert batch["pairs"].tolist() == [[4], [5]]
    assert batch["y"].dtype == np.float32 and batch["y"].tolist() == [0, 0.5]


GOOD = {"a": np.zeros(2, np.float32), "b": [1, 2], "y": 1}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"a": GOOD["a"], "b": [1, 2]}, "field 'y' is missing"),
        (GOOD | {"extra": 1}, "field 'extra' is not among"),
        (GOOD | {"b": [1]}, "field 'b' has 1 rows, but the sample has 2"),
        (GOOD | {"y": [1, 2]}, "field 'y' has another shape.*levels"),
        (GOOD | {"y": "one"}, "field 'y' is no array of numbers"),
    ],
)
def test_a_bad_sample_is_named_and_no_file_is_left(path, bad, message):
    with pytest.raises(shardeal.DataError, match=f"sample 600: {message}"):
        shardeal.write(path, [GOOD] * 600 + [bad], levels={"a": "row", "b": "row"})
    assert list(path.parent.iterdir()) == []


def test_a_writer_commits_unless_its_block_raises(path):
    schema = shardeal.Schema([shardeal.Field("word", np.int16, "token")])

    def write(last):
        with shardeal.Writer(path, schema) as writer:
            writer.append_arrays({"word": [1, 2, 3]}, counts={"token": [2, 1]})
            writer.append([{"word": [last]}])

    write(4)
    with pytest.raises(shardeal.DataError, match="70000"):
        write(70000)
    assert list(path.parent.iterdir()) == [path]
    with h5py.File(path) as file:
        assert file["word"][:].tolist() == [1, 2, 3, 4]
        assert file["offsets/token"][:].tolist() == [0, 2, 3, 4]


def test_a_file_that_is_not_committed_is_noted(path):
    writer = shardeal.Writer(path, shardeal.Schema([shardeal.Field("y", np.int16)]))
    writer.append([{"y": 1}])
    with pytest.warns(shardeal.Note, match="without commit"):
        writer.close()
    assert list(path.parent.iterdir()) == []


def test_rows_larger_than_a_chunk_waste_no_room(path):
    rows = np.arange(4 * 1100 * 1024, dtype=np.float32).reshape(4, 1100, 1024)
    shardeal.write(path, ({"image": row} for row in rows))
    assert path.stat().st_size < 1.01 * rows.nbytes
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["image"], rows)


def check_atoms(path, frames, cutoff):
    samples = shardeal.open(path).fetch(range(len(frames)))
    for sample, atoms in zip(samples, frames, strict=True):
        assert sample["z"].tolist() == atoms.numbers.tolist()
        assert sample["pos"].tolist() == atoms.positions.tolist()
        assert sample["forces"].tolist() == atoms.get_forces().tolist()
        assert sample["energy"].tolist() == [atoms.get_potential_energy()]
        edges = np.column_stack([*sample["edge_index"], sample["edge_shift"]])
        expected = np.column_stack(neighbor_list("ijS", atoms, cutoff))
        assert sorted(edges.tolist()) == sorted(expected.tolist())


def test_atoms_get_the_edges_that_ase_finds(path):
    frames = [ase.build.bulk("Cu"), ase.build.molecule("H2O"), ase.build.molecule("H")]
    for number, atoms in enumerate(frames):
        atoms.arrays.pop("initial_magmoms", None)
        atoms.info["source"] = "made up"
        atoms.calc = SinglePointCalculator(atoms, energy=number / 3, forces=-atoms.positions)
    with pytest.warns(shardeal.Note, match="text is left out: source"):
        shardeal.write(path, frames, cutoff=4.0)
    check_atoms(path, frames, 4.0)


@pytest.mark.filterwarnings("ignore::shardeal.Note")
def test_real_frames_keep_their_values(path, real_data):
    frames = ase.io.read(max((real_data / "xyz-botnet").glob("*.xyz"), key=os.path.getsize), ":20")
    shardeal.write(path, frames, cutoff=3.0)
    check_atoms(path, frames, 3.0)


def test_without_pbc_the_vectors_that_are_not_zero_are_periodic(path):
    slab = ase.Atoms("H2", [[0, 0, 0], [1, 0.5, 0.7]], cell=[2.5, 3, 0], pbc=[True, True, False])
    samples = [{"pos": slab.positions, "cell": slab.cell.array}] * 2
    with pytest.warns(shardeal.Note, match="no field 'pbc'"):
        shardeal.write(path, samples, cutoff=3.2, cast={"edge_shift": "int8", "pos": "float16"})
    sample = shardeal.open(path).fetch([1])
    edges = np.column_stack([*sample["edge_index"], sample["edge_shift"]])
    assert sample["edge_shift"].dtype == np.int8
    assert sorted(edges.tolist()) == sorted(
        np.column_stack(neighbor_list("ijS", slab, 3.2)).tolist()
    )


def test_a_cutoff_names_the_sample_that_it_fails_on(path):
    samples = [{"pos": [[0, 0, 0.0]], "pbc": n == 600} for n in range(700)]
    with pytest.raises(shardeal.DataError, match="sample 600: it is periodic, but has no cell"):
        shardeal.write(path, samples, cutoff=1)


def test_masked_values_become_nan_or_are_refused(path):
    values = np.ma.array([[-32767.0, 305.5], [1, 2]], mask=[[1, 0], [0, 0]])
    with pytest.warns(shardeal.Note, match="has masked values"):
        shardeal.write(path, ({"x": row, "list": list(row)} for row in values))
    with pytest.warns(shardeal.Note, match="has masked values"):
        flat = shardeal.from_arrays({"x": values})
    written = shardeal.open(path).fetch([0, 1])
    for found in written["x"], written["list"], flat.fetch([0, 1])["x"]:
        np.testing.assert_array_equal(found, [[np.nan, 305.5], [1, 2]])
    with pytest.raises(shardeal.DataError, match=r"sample 0: field 'x' has masked.*int16"):
        shardeal.write(path, [{"x": values[0].astype(np.int16)}])


@pytest.mark.parametrize("missing", ["error", "fill"])
def test_frames_that_share_a_calculator_are_refused(path, missing):
    frames, calculator = [ase.build.bulk("Cu", a=a) for a in (3.6, 3.9)], EMT()
    for atoms in frames:
        atoms.calc = calculator
        atoms.get_potential_energy()
    with pytest.raises(shardeal.DataError, match=r"sample 0.*made for other cell"):
        shardeal.write(path, frames, missing=missing)


def test_results_that_old_ase_also_leaves_in_the_atoms_are_one_field(path):
    atoms = ase.build.bulk("Cu")
    atoms.calc = SinglePointCalculator(atoms, energy=1.5, forces=[[1, 2, 3]], stress=range(6))
    atoms.info |= {"energy": 1.5, "stress": atoms.get_stress(voigt=False)}
    atoms.arrays["forces"] = atoms.get_forces()
    shardeal.write(path, [atoms])
    assert sorted(shardeal.open(path).schema) == [
        "cell",
        "energy",
        "forces",
        "pbc",
        "pos",
        "stress",
        "z",
    ]
    atoms.arrays["forces"] += 1
    with pytest.raises(shardeal.DataError, match=r"sample 0: .*different forces"):
        shardeal.write(path, [atoms])


def test_atoms_keep_their_constraints_and_their_dicts(path):
    shardeal.write(path, [ase.Atoms("H", constraint=FixAtoms([0]), info={"data": {"spin": 2}})])
    sample = shardeal.open(path).fetch([0])
    assert sample["spin"].tolist() == [2] and sample["move_mask"].tolist() == [False]


def test_rows_may_differ_unless_that_is_an_error(path, tmp_path):
    database = ase.db.connect(tmp_path / "a.db")
    database.write(ase.Atoms("H"), spin=2)
    database.write(ase.Atoms("He"))
    with pytest.warns(shardeal.Note, match="only some of the 2 samples"):
        shardeal.write(path, database.select())
    assert shardeal.open(path).fetch([0, 1])["has_spin"].tolist() == [True, False]
    with pytest.raises(shardeal.DataError, match=r"sample 1: field 'spin' is missing.*fill"):
        shardeal.write(path, database.select(), missing="error")


def test_a_fields_type_holds_the_values_of_all_samples(path):
    shardeal.write(path, [GOOD] * 600 + [GOOD | {"y": 1.5, "a": [0.1, 0.2]}])
    last = shardeal.open(path).fetch([600])
    assert last["y"].tolist() == [1.5] and last["a"].tolist() == [[0.1, 0.2]]


def test_fill_takes_dicts_that_differ(path):
    samples = [{"x": np.ones(2, np.float32), "y": 1}] * 600
    samples.append({"x": np.ones(1, np.float32), "q": [0.5], "pairs": [[0, 0]]})
    levels = {"x": "node", "q": "node", "pairs": "edge"}
    with pytest.warns(shardeal.Note, match="only some of the 601 samples"):
        shardeal.write(
            path, iter(samples), levels=levels, indexes={"pairs": "node"}, missing="fill"
        )
    batch = shardeal.open(path).fetch([0, 600])
    np.testing.assert_array_equal(batch["q"], [np.nan, np.nan, 0.5])
    assert batch["x"].dtype == np.float32 and batch["pairs"].tolist() == [[2], [2]]
    assert batch["y"].tolist() == [1, 0] and batch["has_y"].tolist() == [True, False]
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(
        shardeal.DataError, match="sample 1: field 'x' has 2 rows, but the sample has 1"
    ):
        shardeal.write(
            path,
            [{"x": [1], "q": [1]}, {"x": [1, 2], "q": [1]}],
            levels={"x": "n", "q": "n"},
            missing="fill",
        )


def test_fill_joins_the_fields_of_all_ranks(path, launch, script):
    text = """import sys, shardeal
samples = [[{"a": 1}] * 513, [], [{"a": 0.5, "b": [7, 8]}]][shardeal.rank()]
shardeal.write(sys.argv[1], samples, levels={"b": "row"}, missing="fill")"""
    assert launch(*script(text), path, ranks=3).stderr.count("script.py:3: Note") == 1
    with h5py.File(path) as file:
        assert file["a"][511:].tolist() == [1, 0.5, 1] and file["b"][:].tolist() == [7, 8]
        assert np.flatnonzero(file["has_b"]).tolist() == [512]


def test_the_file_records_its_cutoff(path):
    shardeal.write(path, [ase.build.bulk("Cu")], cutoff=2.75)
    with h5py.File(path) as file:
        assert file.attrs["shardeal_cutoff"] == 2.75


def test_hdf5plugins_filters_are_found(path, launch, script):
    hdf5plugin = pytest.importorskip("hdf5plugin")
    with h5py.File(path, "w") as file:
        file.create_dataset("a", data=np.arange(4000), **hdf5plugin.Zstd())
        file.create_dataset("b", data=np.arange(4000), **hdf5plugin.Blosc())
    text = f"import shardeal\nb = shardeal.open({str(path)!r})[3999]\nprint(b['a'], b['b'])"
    assert launch(*script(text)).stdout == "[3999] [3999]\n"
    assert shardeal.open(path)[7]["b"].tolist() == [7]  # beside h5py, which has loaded them too
