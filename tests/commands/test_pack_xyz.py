"""XYZ and extended XYZ, against ASE."""

import io
import random
import re
import struct
from decimal import Decimal, localcontext

import ase.io
import ase.io.extxyz
import numpy as np
import pytest
from ase.neighborlist import neighbor_list
from numpy.testing import assert_array_equal
from packing import true_counts

WATER = "3\nenergy=-1.5\nO 0 0 0\nH 0.96 0 0\nH -0.24 0.93 0\n"
REAL = [
    "botnet/iso_atoms.xyz",
    "botnet/train_eth_meth.xyz",
    "chemfiles/extended.xyz",
    "janus/mlip_train.xyz",
    "metatrain/carbon_reduced_100.xyz",
    "metatrain/qm9_reduced_100.xyz",
    "nequip/Cu-cubic.xyz",
    "rmd17/rmd17_aspirin_train.xyz",
    "torchani/CH4-5.xyz",
]


@pytest.fixture(autouse=True)
def _keep_names(monkeypatch):
    """ASE would move some columns and keys into a calculator, under other names and shapes."""
    monkeypatch.setattr(
        ase.io.extxyz, "set_calc_and_arrays", lambda atoms, arrays: atoms.arrays.update(arrays)
    )


def numeric_values(atoms, with_keys):
    values = {"cell": atoms.cell.array, "pbc": atoms.pbc} | (atoms.info if with_keys else {})
    values |= {{"numbers": "z", "positions": "pos"}.get(k, k): v for k, v in atoms.arrays.items()}
    return {k: np.asarray(v) for k, v in values.items() if np.asarray(v).dtype.kind in "bif"}


def assert_equals_ase(packed, frames, with_keys=True):
    expected = [numeric_values(atoms, with_keys) for atoms in frames]
    names = set().union(*expected)
    partial = {name for name in names if not all(name in values for values in expected)}
    assert set(packed) == names | {f"has_{name}" for name in partial} | {"offsets/node"}
    for name in names:
        per_atom = "level" in packed.attributes[name]
        stored = packed.samples(name, "node") if per_atom else packed[name]
        for actual, values in zip(stored, expected, strict=True):
            if name not in values:
                assert np.isnan(actual).all() if actual.dtype.kind == "f" else not actual.any()
            elif actual.shape != values[name].shape:
                width = values[name].shape[-1]
                assert_array_equal(actual[..., :width], values[name])
                assert np.isnan(actual[..., width:]).all()
            else:
                assert_array_equal(actual, values[name], err_msg=name)
        if name in partial:
            assert packed[f"has_{name}"].tolist() == [name in values for values in expected]


@pytest.mark.parametrize("name", REAL)
def test_real_files(pack, real_data, name):
    path = real_data / f"xyz-{name}"
    packed = pack.shared(path, chunk_bytes=1 + path.stat().st_size // 10)
    frames = ase.io.read(path, ":")
    if "chemfiles" in name:  # ASE takes "t" and "true" for false
        lines = path.read_text().splitlines()[-len(frames[2]) :]
        frames[2].arrays["bool"] = np.array([line.split()[4][0] in "tT" for line in lines])
    assert_equals_ase(packed, frames, with_keys="torchani" not in name)
    true = true_counts(real_data, path.parent.name, path.name)
    assert (len(packed["cell"]), len(packed["z"])) == (true["frames"], true["atoms"])


def test_real_files_that_ase_does_not_read(pack, real_data):
    folder = real_data / "xyz-qm9-raw"
    packed = pack.shared(folder, chunk_bytes=500)
    lines = [line for path in sorted(folder.iterdir()) for line in path.read_text().splitlines()]
    atoms = [line.split() for line in lines if re.match(r"[A-Z][a-z]?\s+-?\d", line)]
    assert np.diff(packed["offsets/node"]).tolist() == [5, 88, 85]
    assert packed["z"].tolist() == [ase.data.atomic_numbers[words[0]] for words in atoms]
    assert packed["pos"].tolist() == [[float(word) for word in words[1:4]] for words in atoms]
    assert packed["extra"][:5].tolist() == [float(words[4]) for words in atoms[:5]]
    assert packed["comment"][0].tolist() == [float(word) for word in lines[1].split()[1:]]
    assert packed["q"][1:].tolist() == [0, 1] and packed["has_q"].tolist() == [False, True, True]
    assert "lines outside the frames, left out: 3" in packed.notes


def test_quotes_escapes_lists_and_columns_in_any_order(pack):
    text = r"""2
Properties=tag:I:1:pos:R:3:name:S:1:species:S:1:fixed:L:2 note="a \"b\" c=5" "odd key" = 2 flag
7 0 0 0 first h T F
-8 1 2 3 second CL False True
1
pbc="T F T" Lattice="1 2 3 4 5 6 7 8 9.5" virial="1 2 3 4 5 6 7 8 9" a={1 2.5} b=[1, 2] c='T F'
Og 1e-3 .5 -5.
1
Properties=Z:I:1:pos:R:3 m="_JSON [[1, 2, 3], [4, 5, 6.5]]" text=a\ b id=1d23 Lattice="2 0 0 0 2 0 0 0 2"
92 0 0 1
"""  # noqa: E501
    packed = pack.shared(("a.xyz", text), chunk_bytes=1)
    assert_equals_ase(packed, ase.io.read(io.StringIO(text), ":", format="extxyz"))
    assert "text is left out: id, name, note, text" in packed.notes
    assert [packed[name].dtype.name for name in ("tag", "fixed", "a")] == [
        "int64",
        "bool",
        "float64",
    ]


def test_forms_beyond_ase(pack):
    text = (
        "made by a script\n\n2\nit's QM9: 1 2\nC1 1.5*^-6 2.5D+1 \u22121\n8 0 0 0\n1.0 2.0 3.0\n"
        "C=O\tC=O\n\n\n0\n\n1\nname= z=3 a/b=4 m=[[1,2],[3,4]]\nH 0 0 0\nVEC1 4 0 0\nVEC2 0 5 0"
    )
    packed = pack.shared(("a.xyz", text), chunk_bytes=1)
    assert packed["z"].tolist() == [6, 8, 1] and packed["offsets/node"].tolist() == [0, 2, 2, 3]
    assert packed["pos"][0].tolist() == [1.5e-6, 25, -1]
    assert packed["comment"][0].tolist() == [1, 2] and packed["m"][2].tolist() == [[1, 2], [3, 4]]
    assert (packed["z_2"][2], packed["a_b"][2]) == (3, 4) and "z as z_2" in packed.notes
    assert_array_equal(packed["cell"][2], np.diag([4, 5, 0]))
    assert packed["pbc"][2].tolist() == [True, True, False]


def test_lists_of_lists_that_are_no_matrix_are_stored_flat(pack):
    keys = 'a="_JSON [[1,2,3],[4]]" b=[[[1],[2]],[[3],[4]]] c=[1,[2],3,[4]]'
    packed = pack(("a.xyz", f"1\n{keys}\nH 0 0 0\n"))
    assert [packed[name].tolist() for name in "abc"] == [[[1, 2, 3, 4]]] * 3
    assert "stored flat: a, b, c" in packed.notes


def test_numbers_round_as_python_rounds_them(pack):
    draw = random.Random(1)
    words = ["-0.0", "5e-324", "2.4e-324", "1.7976931348623157e308", "9007199254740993", "1e23"]
    for _ in range(5000):
        (anything,) = struct.unpack("d", struct.pack("Q", draw.randrange(0x7FE << 52)))
        value = draw.gauss(0, 10 ** draw.randint(-6, 17))
        with localcontext(prec=1200):
            tie = (Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2
        words += [repr(anything), repr(value), f"{value:.8f}", f"{tie:.18e}", f"{tie:f}"]
        words.append(f"{tie:f}" + ("." if "." not in f"{tie:f}" else "") + "0" * 900 + "1")
    rows = ["H " + " ".join(words[i : i + 3]) for i in range(0, len(words), 3)]
    packed = pack(("a.xyz", f"{len(rows)}\n\n" + "\n".join(rows)))
    assert packed["pos"].tobytes() == np.array([float(word) for word in words]).tobytes()


def assert_edges_equal_ase(packed, frames, cutoff):
    edges = zip(
        packed.samples("edge_index", "edge"), packed.samples("edge_shift", "edge"), strict=True
    )
    for atoms, (pairs, shifts) in zip(frames, edges, strict=True):
        expected = np.column_stack(neighbor_list("ijS", atoms, cutoff))
        assert sorted(np.hstack([pairs, shifts]).tolist()) == sorted(expected.tolist())


@pytest.mark.parametrize("name", REAL[3:5] + REAL[6:7])
def test_cutoff_on_real_periodic_files(pack, real_data, name):
    path = real_data / f"xyz-{name}"
    assert_edges_equal_ase(pack.shared(path, "--cutoff", 3.7), ase.io.read(path, ":"), 3.7)


def test_a_real_frame_that_repeats_its_atoms_gets_no_edges(shardeal, real_data, tmp_path):
    path = real_data / "xyz-chemfiles/extended.xyz"
    said = shardeal("pack", path, "--cutoff", 3.7, "-o", tmp_path / "a.h5", status=1).stderr
    assert "sample 2: atoms 0 and 4 are at the same place" in said


def test_cutoff_with_cast_and_gzip(pack):
    text = WATER + '0\n\n1\nLattice="1 0 0 0.3 1.1 0 0 0 9" pbc="T T F"\nH 7 -3 20\n'
    options = "--cutoff", 1.3, "--cast", "float32,z=uint8,edge_shift=int8,energy=float64", "--gzip"
    packed = pack.shared(("a.xyz", text), *options, chunk_bytes=1)
    assert_edges_equal_ase(packed, ase.io.read(io.StringIO(text), ":", format="extxyz"), 1.3)
    types = [packed[name].dtype.name for name in ("pos", "z", "edge_shift", "energy")]
    assert types == ["float32", "uint8", "int8", "float64"]
    assert packed["pos"][1, 0] == np.float32(0.96)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        (WATER.replace("3", "2", 1), "a.xyz:5: an atom outside any frame"),
        (WATER.replace("3", "4", 1) + WATER, "a.xyz:6: the frame of line 1 ends after 3 of its 4"),
        ("9" * 18 + "\n\nH 0 0 0\n", "a.xyz:3: the frame of line 1 ends after 1 of its 9+ atoms"),
        (WATER.replace("0.96", "0,96"), "a.xyz:4: '0,96' is not a number"),
        (WATER.replace("0.96 0 0", "0.96 0"), "a.xyz:4: the line ends before the column 'pos'"),
        (WATER.replace("0.96 0 0", "0 96 0 0"), "a.xyz:4: the line has more than the 4 columns"),
        ("a,b\n1,2\n", "a.xyz:2: the file ends without a frame"),
        (WATER.replace("O", "Qq"), "a.xyz:3: 'Qq' is not an element"),
        ('1\nLattice="1 2"\nH 0 0 0\n', "a.xyz:2: Lattice needs 9 numbers"),
        ('1\nProperties=species:S:1:pos:R:3 a="b e=1\nH 0 0 0\n', "a.xyz:2: a quote .* not closed"),
        ("1\nProperties=species:S:1:pos:Q:3\nH 0 0 0\n", "a.xyz:2: Properties needs NAME:TYPE"),
        ("".join(f"1\nk{k}=1\nH 0 0 0\n" for k in range(2001)), "limit of 2000 distinct keys"),
        ("1\nProperties=species:S:1:pos:R:3:a:R:9000000\nH 0 0 0\n" * 9, "limit of 500 times"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_file_and_line(pack, text, saying):
    pack.refuses(("a.xyz", text), saying=saying)
