"""Angles, cutoffs by pair and counted edges, against ASE's lists and plain loops."""

import itertools

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.neighborlist import neighbor_list
from sample_graphs import need

import shardeal

CUTOFF = 3.0
PAIRS = {("H", "H"): 1.7, ("H", "O"): 2.4, (8, "Fe"): 0.9}
BY_NUMBER = {(1, 1): 1.7, (1, 8): 2.4, (8, 26): 0.9}


@pytest.fixture(scope="module")
def frames():
    """The one of 520 atoms is for the grid, and the lattice has equal lengths."""
    rng = np.random.default_rng(5)
    made = [Atoms("H"), Atoms("HO", [[0, 0, 0], [0, 0, 1]], cell=[1.5, 1.7, 2], pbc=True)]
    for count, pbc in (3, True), (30, [True, False, True]), (40, False), (520, True):
        cell = (count / 0.1) ** (1 / 3) * (np.eye(3) + rng.uniform(-0.2, 0.2, (3, 3)))
        places = rng.uniform(-0.1, 1.1, (count, 3)) @ cell
        made.append(Atoms(rng.choice([1, 8, 26], count), places, cell=cell, pbc=pbc))
    return made


@pytest.fixture(scope="module")
def data(frames, tmp_path_factory):
    shardeal.write(path := tmp_path_factory.mktemp("forms") / "frames.h5", frames)
    return shardeal.open(path)


def edges_of(atoms, pairs, most):
    """Each atom's edges as (length, j, shift), and the number that the cap has cut."""
    found, z = [[] for _ in atoms], atoms.numbers
    for i, j, shift in zip(*neighbor_list("ijS", atoms, CUTOFF), strict=True):
        square = sum((atoms.positions[j] - atoms.positions[i] + shift @ atoms.cell.array) ** 2)
        if square**0.5 < pairs.get((z[i], z[j]), CUTOFF):
            found[i].append((square**0.5, j, *shift))
    kept = [sorted(own)[:most] for own in found]
    return kept, sum(map(len, found)) - sum(map(len, kept))


@pytest.mark.parametrize("simd", ["auto", "off"])
@pytest.mark.parametrize(("has_pairs", "most"), [(False, None), (True, None), (True, 5)])
def test_edges_angles_and_their_counts_equal_plain_loops(data, frames, has_pairs, most, simd):
    options = {"cutoff": CUTOFF, "angles": 2, "triplets": True, "max_neighbours": most}
    options["pair_cutoffs"] = PAIRS if has_pairs else {}
    sampler = data.sampler(batch_size=4, simd=simd, **options)
    plan, cut, degrees = data.plan(1, batch_size=4, **options), 0, []
    for sample in itertools.chain(*sampler):
        (number,) = sample.ids
        expected, more = edges_of(frames[number], BY_NUMBER if has_pairs else {}, most)
        lengths = {(i, *edge[1:]): edge[0] for i, own in enumerate(expected) for edge in own}
        edges = [*map(tuple, np.c_[sample["edge_index"].T, sample["edge_shift"]].tolist())]
        assert sorted(edges) == sorted(lengths)
        short = [row for row, edge in enumerate(edges) if lengths[edge] < 2]
        assert sample["angle_index"].T.tolist() == [
            list(pair)
            for _, own in itertools.groupby(short, sample["edge_index"][0].__getitem__)
            for pair in itertools.permutations(own, 2)
        ]
        for level in "edge", "triplet", "angle":
            assert plan.row_counts(level)[number] == sample.rows[level]
        cut, degrees = cut + more, [*degrees, *map(len, expected)]
    assert sampler.statistics.edges_cut == cut and (cut > 0) == bool(most)
    found = data.statistics(**options)
    assert found.mean_neighbours_of_connected == sum(degrees) / np.count_nonzero(degrees)
    assert found.rows["angle"] == plan.row_counts("angle").sum() > 0


def test_angles_point_at_their_own_samples_edges_in_any_layout(data):
    options = {"cutoff": CUTOFF, "angles": 2, "shuffle": False, "rotate": True}
    plain = next(data[:5].sampler(batch_size=5, **options))
    first, second = plain["edge_index"][0][plain["angle_index"]]
    assert (first == second).all() and first.max() >= plain.ptr["node"][4]
    budget = {"sample": 5, "node": 99, "edge": 2000, "angle": plain.rows["angle"]}
    options |= {"max_rows": budget, "static_shapes": True, "index_layout": "rows"}
    fixed = next(data[:5].sampler(index_type="int32", **options))
    assert np.array_equal(fixed["angle_index"][fixed.mask["angle"] == 1].T, plain["angle_index"])


@pytest.mark.parametrize("sizes", [{"batch_size": 2}, {"max_rows": {"angle": 999}, "cost": "edge"}])
def test_counted_edges_make_the_same_steps_and_are_not_delivered(data, sizes):
    options = {"cutoff": CUTOFF, "angles": 2, "triplets": True, "pair_cutoffs": PAIRS, **sizes}
    samplers = [data[[0, 1, 2, 3, 4] * 9].sampler(count_only=on, **options) for on in (True, False)]
    for counted, whole in zip(*samplers, strict=True):
        assert counted.ids.tolist() == whole.ids.tolist() and counted.rows == whole.rows
        assert set(counted.keys()) == set(data.schema) and not counted.owner.get("edge")
    plans = [data.plan(1, cutoff=6, batch_size=6, count_only=on) for on in (True, False)]
    assert plans[0].memory() < plans[1].memory()


def test_mistakes_are_named(data):
    for options, message in [
        ({"angles": 3.5}, "option angles: 3.5 is beyond the cutoff 3"),
        ({"pair_cutoffs": {("H", "Xx"): 2}}, "unknown element 'Xx'"),
        ({"pair_cutoffs": {("H", "O"): 3.25}}, "H:O has 3.25, but .* at most the cutoff 3"),
        ({"pair_cutoffs": "H:O=2,1:8=1"}, "1:8 is given twice"),
        ({"pair_cutoffs": "HO=2"}, "'HO' is no pair"),
        ({"pair_cutoffs": PAIRS, "fields": ["pos", "cell", "pbc"]}, "role elements"),
        ({"count_only": True, "edge_fields": "length"}, "takes no edge-fields"),
        ({"angles": 2, "cutoff": None}, "need cutoff"),
    ]:
        with pytest.raises(shardeal.Error, match=message):
            data.sampler(**{"batch_size": 1, "cutoff": CUTOFF} | options)


def test_pytorch_geometric_takes_them(data):
    need("torch_geometric")
    batch = next(data[:5].sampler(batch_size=5, cutoff=CUTOFF, angles=2))
    assert np.array_equal(batch.to_pyg().angle_index, batch["angle_index"])
    graphs = next(data[:5].sampler(batch_size=5, cutoff=CUTOFF, count_only=True)).to_pyg()
    assert graphs.edge_index is None and graphs.num_nodes == len(graphs.pos) == len(graphs.batch)


def test_angles_equal_chgnets(real_data):
    need("chgnet")
    from chgnet.graph import CrystalGraphConverter
    from pymatgen.io.ase import AseAtomsAdaptor

    def named(ends, shifts, angles):
        edges = [*map(tuple, np.c_[ends, shifts].astype(int).tolist())]
        return sorted(edges), sorted((edges[a], edges[b]) for a, b in angles.tolist())

    path = real_data / "ase-db/10_mptraj_systems.db"
    convert = CrystalGraphConverter(atom_graph_cutoff=6, bond_graph_cutoff=3)
    batch = next(shardeal.open(path).sampler(batch_size=10, shuffle=False, cutoff=6, angles=3))
    for ours, atoms in zip(batch, ase.io.read(path, ":"), strict=True):
        theirs = convert(AseAtomsAdaptor.get_structure(atoms))
        pairs = theirs.bond_graph.reshape(-1, 5)[:, [2, 4]]
        assert named(ours["edge_index"].T, ours["edge_shift"], ours["angle_index"].T) == named(
            theirs.atom_graph, theirs.neighbor_image, pairs
        )
    assert batch.rows["angle"] > 1000
