"""Neighbour lists equal ASE's, as sets of (i, j, shift). Capped, they equal fairchem's."""

import itertools
import os

import ase.build
import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.neighborlist import neighbor_list

PERIODICITIES = list(itertools.product([False, True], repeat=3))


def in_order(edges):
    return edges[np.lexsort(edges.T[::-1])]


def by_ase(atoms, cutoff):
    return in_order(np.column_stack(neighbor_list("ijS", atoms, cutoff)))


@pytest.fixture
def find(launch, build_folder, tmp_path):
    """Maps a list of (atoms, cutoff) to sorted [E, 5] arrays. Checks what holds for every list."""

    def find(cases, cap=0):
        with open(tmp_path / "in", "w+b") as frames, open(tmp_path / "out", "w+b") as lists:
            for atoms, cutoff in cases:
                head = [len(atoms), cutoff, *atoms.pbc, *atoms.cell.array.flat, cap]
                frames.write(np.r_[head, atoms.positions.ravel()].tobytes())
            frames.seek(0)
            launch(build_folder / "tests/geometry/list_edges", stdin=frames, stdout=lists)
            lists.seek(0)
            return [read_edges(lists, symmetric=not cap) for _ in cases]

    return find


def read_edges(file, symmetric):
    count = int(np.fromfile(file, np.int64, 1)[0])
    pairs = np.fromfile(file, np.int32, 2 * count).reshape(-1, 2)
    shifts = np.fromfile(file, np.int32, 3 * count).reshape(-1, 3)
    assert np.all(np.diff(pairs[:, 0]) >= 0)
    edges = in_order(np.c_[pairs, shifts])
    assert not symmetric or np.array_equal(edges, in_order(np.c_[pairs[:, ::-1], -shifts]))
    return edges


def compare(find, cases):
    found = find(cases)
    for number, (edges, case) in enumerate(zip(found, cases, strict=True)):
        assert np.array_equal(edges, by_ase(*case)), f"case {number}: {case}"
    total = sum(map(len, found))
    print(f"{len(cases)} frames, {total} edges")
    assert total > 0


def random_frame(rng, count, size, pbc):
    """A triclinic cell of either handedness, with atoms up to two cells outside it."""
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.choice([-1, 1])
    shape = np.eye(3) + np.tril(rng.uniform(-0.8, 0.8, (3, 3)), -1)
    cell = size * rng.uniform(0.6, 1.6, (3, 1)) * shape @ rotation
    fractions = rng.random((count, 3)) + rng.integers(-2, 3, (count, 3)) * pbc
    return Atoms(positions=fractions @ cell, cell=cell, pbc=pbc)


@pytest.mark.parametrize(
    "name",
    [
        "xyz-metatrain/carbon_reduced_100.xyz",
        "xyz-janus/mlip_train.xyz",
        "xyz-chemfiles/extended.xyz@:2",  # the third frame repeats its atoms
        "xyz-nequip/Cu-cubic.xyz",
        "xyz-metatrain/qm9_reduced_100.xyz",
    ],
)
def test_real_files(find, real_data, name):
    compare(find, [(atoms, 5.0) for atoms in ase.io.iread(str(real_data / name))])


@pytest.mark.parametrize(
    ("counts", "size", "repeats"),
    [
        ((1, 4), 0.5, 3),
        ((1, 30), 1.5, 8),
        ((50, 140), 3, 3),
        ((600, 900), 7, 1),
        ((70, 400), 12, 1),
    ],
    ids=["tiny", "small", "around one group", "many bins", "thin"],
)
def test_random_cells(find, counts, size, repeats):
    rng = np.random.default_rng(counts)
    frames = [random_frame(rng, rng.integers(*counts), size, p) for p in PERIODICITIES * repeats]
    compare(find, [(atoms, rng.uniform(0.8, 1.5)) for atoms in frames])


def test_vectors_that_are_not_periodic_may_be_zero(find):
    rng = np.random.default_rng(1)
    frames = [random_frame(rng, n, 2, pbc) for pbc in PERIODICITIES for n in (9, 90)]
    for atoms in frames:
        atoms.cell[~atoms.pbc] = 0
    compare(find, [(atoms, 1.3) for atoms in frames])


def test_a_pair_at_exactly_the_cutoff_is_no_edge(find):
    crystals = [ase.build.bulk("Po", "sc", a=2.5).repeat(n) for n in (1, 2, 5, 9)]
    cutoffs = [2.5, np.nextafter(2.5, 3), 5.0, np.nextafter(5, 6)]
    found = find([(atoms, cutoff) for atoms in crystals for cutoff in cutoffs])
    assert [len(e) for e in found] == [len(a) * k for a in crystals for k in (0, 6, 26, 32)]


def test_close_calls_are_decided_alike_in_both_directions(find):
    """Rounding puts some of these pairs inside and some outside. `find` checks the symmetry."""
    atoms = ase.build.bulk("Cu", a=3.61).repeat(4)
    atoms.rotate(31, (1, 2, 3), rotate_cell=True)
    (edges,) = find([(atoms, 3.61)])
    assert 12 * len(atoms) < len(edges) < 18 * len(atoms)


def test_atoms_close_together_and_on_the_faces_of_the_cell(find):
    positions = [(0, 0, 0), (0, 1e-4, 0), (4, 4, 4.0001), (-1e-17, 2, 4), (2, -0.0, -4)]
    compare(find, [(Atoms(positions=positions, cell=[4, 4, 4], pbc=p), 3) for p in PERIODICITIES])


@pytest.mark.parametrize(
    "recombination",
    [
        [[1, 0, 0], [1000, 1, 0], [0, 0, 1]],
        [[1, 0, 0], [37, 1, 0], [-55, 21, 1]],
        [[13, 8, 0], [21, 13, 0], [5, 5, 1]],
    ],
)
def test_a_skewed_cell_has_the_edges_of_its_square_twin(find, recombination):
    """ASE would try millions of images here, so it gets the twin."""
    square = random_frame(np.random.default_rng(2), 20, 2, (True,) * 3)
    skewed = Atoms(positions=square.positions, cell=recombination @ square.cell.array, pbc=True)
    (edges,) = find([(skewed, 2.5)])
    edges[:, 2:] = edges[:, 2:] @ recombination
    assert np.array_equal(in_order(edges), by_ase(square, 2.5))


def test_three_vectors_almost_in_a_plane(find):
    cell = [(2, 0, 0.1), (-1, 3**0.5, 0.1), (-1, -(3**0.5), 0.1)]
    compare(find, [(Atoms(positions=[(0, 0, 0), (0.3, 0.9, 5)], cell=cell, pbc=True), 1.4)])


@pytest.mark.parametrize("side", [1e4, 1e9, 1e30])
def test_clusters_in_a_huge_box(find, side):
    cluster = Atoms(positions=np.random.default_rng(3).integers(-3000, 3000, (200, 3)) / 1024)
    both = cluster + Atoms(positions=cluster.positions + min(side, 1e9) / 2)
    boxed = [Atoms(positions=both.positions, cell=[side] * 3, pbc=p) for p in PERIODICITIES]
    one = by_ase(cluster, 1.5)
    for edges in find([(atoms, 1.5) for atoms in boxed]):
        assert np.array_equal(edges, np.r_[one, one + np.array([200, 200, 0, 0, 0])])


# The file needs only torch and numpy, whereas importing its package needs a gigabyte of others.
FAIRCHEM_MASKS = """
import importlib.metadata, runpy, sys
import numpy as np, torch

file = importlib.metadata.distribution("fairchem-core").locate_file(
    "fairchem/core/graph/radius_graph_pbc.py"
)
mask = runpy.run_path(str(file))["get_max_neighbors_mask"]
given = np.load(sys.argv[1])
tensors = [torch.from_numpy(given[name]) for name in ("atoms", "centres", "squares")]
np.save(sys.argv[2], [mask(*tensors, int(cap))[0].numpy() for cap in given["caps"]])
"""


def test_a_cap_that_keeps_ties_equals_fairchems_mask(find, launch, tmp_path):
    python = os.environ.get("SHARDEAL_FAIRCHEM_PYTHON")
    if not python:
        pytest.skip("SHARDEAL_FAIRCHEM_PYTHON names no interpreter with fairchem-core")
    rng = np.random.default_rng(4)
    frames = [
        random_frame(rng, n, (n / 0.07) ** (1 / 3), p) for p in PERIODICITIES for n in (3, 40)
    ]
    for repeats, noise in [(1, 0), (3, 0), (3, 0.001), (9, 0.002)]:
        frames.append(ase.build.bulk("Cu", a=3.61).repeat(repeats))
        frames[-1].rattle(noise, rng=rng)
    sizes, caps = [len(atoms) for atoms in frames], [1, 12, 30, 300]
    whole = [by_ase(atoms, 6) for atoms in frames]
    centres, squares = [], []
    for atoms, edges, first in zip(frames, whole, np.cumsum(sizes) - sizes, strict=True):
        i, j, shifts = edges[:, 0], edges[:, 1], edges[:, 2:]
        vectors = atoms.positions[j] - atoms.positions[i] + shifts @ atoms.cell.array
        centres.extend(first + i)
        squares.extend((vectors**2).sum(axis=1))
    np.savez(tmp_path / "given.npz", atoms=sizes, centres=centres, squares=squares, caps=caps)
    launch(python, "-c", FAIRCHEM_MASKS, tmp_path / "given.npz", tmp_path / "masks.npy")
    for cap, mask in zip(caps, np.load(tmp_path / "masks.npy"), strict=True):
        found = find([(atoms, 6) for atoms in frames], cap)
        assert np.array_equal(np.concatenate(found), np.concatenate(whole)[mask]), cap
        assert mask.all() == (cap == 300)
