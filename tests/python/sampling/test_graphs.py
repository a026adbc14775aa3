"""Graphs made in the batch, through the package. tests/commands has the edges against ASE's."""

import pickle

import ase.build
import numpy as np
import pytest
from ase.neighborlist import neighbor_list
from sample_graphs import need

import shardeal
from shardeal._base import keywords

CUTOFF = 3.1
LEVELS = {"pos": "node", "forces": "node"}
TURNS = {"forces": "vector", "stress": "tensor", "virial": "tensor", "flat": "tensor"}
VOIGT = ([0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1])


@pytest.fixture(scope="module")
def frames():
    made = [ase.build.bulk(name) * size for name in ("Cu", "Si", "Mg") for size in (1, (2, 1, 1))]
    made += [ase.build.molecule("CH3OH"), ase.build.fcc111("Al", (1, 2, 2), vacuum=5)]
    for seed, atoms in enumerate(made):
        atoms.rattle(0.05, seed=seed)
    return made


@pytest.fixture(scope="module")
def samples(frames):
    def sample(atoms):
        virial, forces = rng.normal(size=(3, 3)), rng.normal(size=(len(atoms), 3))
        tensors = {"virial": virial, "flat": virial.ravel(), "stress": (virial + virial.T)[VOIGT]}
        geometry = {"pos": atoms.positions, "cell": atoms.cell.array, "pbc": atoms.pbc}
        return geometry | tensors | {"forces": forces}

    rng = np.random.default_rng(0)
    return [sample(atoms) for atoms in frames]


@pytest.fixture(scope="module")
def crystals(samples, tmp_path_factory):
    path = tmp_path_factory.mktemp("graphs") / "crystals.h5"
    shardeal.write(path, samples, levels=LEVELS)
    with shardeal.open(path) as data:
        yield data


def lengths_of(atoms):
    return np.sort(neighbor_list("d", atoms, CUTOFF))


def rows(batch, name, level, place):
    return batch[name][slice(*batch.ptr[level][place : place + 2])]


@pytest.mark.parametrize("streams", [False, True])
def test_the_options_take_natural_forms(crystals, samples, frames, streams):
    options = {"batch_size": 3, "cutoff": CUTOFF, "edge_fields": ["length"], "rotate": TURNS}
    options |= {"triplets": True, "keep_ties": False}
    if streams:
        sampler = shardeal.stream(samples, levels={"forces": "node"}, **options)
    else:
        sampler = crystals.sampler(**options)
    for batch in sampler:
        for place, number in enumerate(batch.ids):
            lengths = rows(batch, "edge_length", "edge", place)
            np.testing.assert_allclose(np.sort(lengths), lengths_of(frames[number]))
        degrees = np.bincount(batch["edge_index"][0])
        assert batch["triplet_index"].shape == (2, np.sum(degrees * (degrees - 1)))
    assert sampler.statistics.samples == len(frames)


def test_made_fields_go_through_the_transforms(crystals):
    options = {"batch_size": 8, "cutoff": CUTOFF, "edge_fields": ["vector", "length"]}
    plain = next(crystals.sampler(**options))
    shifts = list(range(-3, 4))
    options |= {"normalize": {"edge_length": (1, 2)}, "columns": {"edge_vector": 0.7}}
    options |= {"lookup": {"edge_shift": shifts}, "one_hot": "edge_shift"}
    batch = next(crystals.sampler(**options, cast={"edge_shift": "float16"}))
    assert np.array_equal(batch["edge_length"], (plain["edge_length"] - 1) / 2)
    drawn = batch.columns["edge_vector"]
    assert len(drawn) == 2 and np.array_equal(batch["edge_vector"], plain["edge_vector"][:, drawn])
    assert np.array_equal(batch["edge_shift"], plain["edge_shift"][..., None] == shifts)


def test_options_that_are_off_change_nothing(crystals, samples):
    for off in ({"rotate": False, "triplets": False}, {"rotate": None, "cutoff": None}):
        batch = next(crystals.sampler(batch_size=1, shuffle=False, **off))
        assert np.array_equal(batch["pos"], samples[0]["pos"])
        assert set(batch.spec.schema) == set(samples[0])


def test_vectors_and_tensors_turn_with_the_atoms(crystals, samples):
    def turns_of(batch):
        for place, number in enumerate(batch.ids):
            own = samples[number]
            before = np.r_[own["pos"], own["cell"], own["forces"]]
            pos, forces = (rows(batch, name, "node", place) for name in ("pos", "forces"))
            after = np.r_[pos, batch["cell"][place], forces]
            turn = np.linalg.lstsq(before, after, rcond=None)[0]
            virial = turn.T @ own["virial"] @ turn
            assert np.allclose(before @ turn, after) and np.allclose(turn @ turn.T, np.eye(3))
            assert np.linalg.det(turn) > 0
            assert np.allclose(batch["virial"][place], virial)
            assert np.allclose(batch["flat"][place], virial.ravel())
            assert np.allclose(batch["stress"][place], (virial + virial.T)[VOIGT])
            yield round(turn[0, 0], 9)

    samplers = [crystals.sampler(global_batch="all", rotate=TURNS, seed=seed) for seed in (0, 1)]
    turns = [turn for sampler in samplers for _ in range(2) for turn in turns_of(next(sampler))]
    assert len(set(turns)) == 4 * len(samples)


def test_a_field_that_may_have_a_direction_must_be_named(samples, tmp_path):
    shardeal.write(tmp_path / "a.h5", samples, levels=LEVELS)
    for start in (
        lambda **options: shardeal.stream(samples, levels=LEVELS, **options),
        lambda **options: shardeal.open(tmp_path / "a.h5").sampler(**options),
        lambda **options: shardeal.open(tmp_path / "a.h5").plan(2, **options),
    ):
        with pytest.raises(shardeal.ArgumentError, match="'flat' may have a direction"):
            start(batch_size=2, rotate=True)
        start(batch_size=2, rotate={"flat": "scalar"})


def test_statistics_count_the_cut_edges(crystals, frames):
    sampler = crystals.sampler(global_batch="all", cutoff=CUTOFF, max_neighbours=3)
    kept = len(next(sampler)["edge_shift"])
    statistics = pickle.loads(pickle.dumps(sampler.statistics))
    assert statistics[:2] == (1, len(frames))
    assert statistics.edges_cut == sum(len(lengths_of(atoms)) for atoms in frames) - kept > 0


def test_a_plan_knows_the_made_levels(crystals, frames):
    edges = np.array([len(lengths_of(atoms)) for atoms in frames])
    plan = crystals[2:].plan(2, cutoff=CUTOFF, max_rows={"edge": 70}, cost="edge")
    assert plan.budget == {"edge": 70} and "edge_shift" in plan.schema
    assert np.array_equal(plan.row_counts("edge"), edges)
    shares = [share for step in plan for share in step]
    assert shares and all(share.cost == edges[share.ids].sum() <= 70 for share in shares)


def test_only_a_slow_counting_pass_shows_a_bar(crystals, monkeypatch, capfd):
    crystals.sampler(batch_size=2, cutoff=2.1, cost="edge")
    assert capfd.readouterr().err == ""
    monkeypatch.setattr(keywords, "_SLOW_SECONDS", 0)
    crystals.sampler(batch_size=2, cutoff=2.2, cost="edge")
    assert "counting edges [####################] 100%" in capfd.readouterr().err


@pytest.mark.parametrize("cap", [None, 2])
@pytest.mark.parametrize("layout", ["columns", "rows"])
def test_to_pyg_is_pygs_batching_of_the_single_graphs(crystals, layout, cap):
    need("torch_geometric")
    options = {"cutoff": CUTOFF, "triplets": True, "edge_fields": "vector", "index_layout": layout}
    sampler = crystals.sampler(batch_size=5, max_neighbours=cap, **options)
    batch = next(sampler)
    graphs = batch.to_pyg()
    i, j = graphs.edge_index
    offsets = (graphs.edge_shift[:, None].double() @ graphs.cell[graphs.batch[i]])[:, 0]
    assert np.allclose(graphs.edge_vector, graphs.pos[j] - graphs.pos[i] + offsets)
    assert graphs.validate() and (j[graphs.triplet_index[0]] == i[graphs.triplet_index[1]]).all()
    for graph, number in zip(graphs.to_data_list(), batch.ids, strict=True):
        alone = sampler.fetch([number]).to_pyg()
        for name in ("pos", "edge_index", "edge_shift", "edge_vector", "triplet_index"):
            assert np.array_equal(graph[name], alone[name])


def test_under_a_cap_pyg_and_jraph_sum_the_nearest_into_each_atom(crystals, frames):
    need("torch_geometric", "jax", "jraph")
    import jraph
    from torch_geometric.nn import SimpleConv

    expected = []
    for atoms in frames:
        centres, lengths = neighbor_list("id", atoms, CUTOFF)
        expected += [np.sort(lengths[centres == atom])[:2].sum() for atom in range(len(atoms))]
    options = {"cutoff": CUTOFF, "max_neighbours": 2, "edge_fields": ["length", "vector"]}
    whole = next(crystals.sampler(global_batch="all", shuffle=False, **options))
    for batch in (whole, shardeal.join(whole.unbatch())):
        graphs = batch.to_pyg()
        sums = SimpleConv()(graphs.pos[:, :1] * 0 + 1, graphs.edge_index, graphs.edge_length)
        assert np.allclose(sums[:, 0], expected)
        graphs = batch.to_jraph(edges="edge_vector")
        network = jraph.GraphNetwork(
            lambda edges, *_: np.linalg.norm(edges, axis=1), lambda _, __, received, ___: received
        )
        assert np.allclose(network(graphs).nodes, expected)
        assert np.array_equal(graphs.edges, batch.to_pyg().edge_vector)


def test_capped_edges_join_no_others(crystals):
    options = {"batch_size": 2, "cutoff": CUTOFF}
    batches = [next(crystals.sampler(max_neighbours=cap, **options)) for cap in (None, 2)]
    assert [batch.spec.capped_level for batch in batches] == [None, "edge"]
    with pytest.raises(shardeal.ArgumentError, match="its level 'edge' under max-neighbours"):
        shardeal.join(batches)


def test_to_jraph_takes_the_made_edges(crystals, frames):
    need("jax", "jraph")
    options = {"cutoff": CUTOFF, "triplets": True, "edge_fields": ["length"]}
    batch = next(crystals.sampler(batch_size=5, **options))
    graphs = batch.to_jraph()
    assert graphs.n_edge.tolist() == [len(lengths_of(frames[number])) for number in batch.ids]
    assert set(graphs.edges) == {"edge_shift", "edge_length"}
    cells = np.repeat(graphs.globals["cell"], graphs.n_edge, axis=0)
    vectors = graphs.nodes["pos"][graphs.receivers] - graphs.nodes["pos"][graphs.senders]
    vectors += np.einsum("ea,eac->ec", graphs.edges["edge_shift"], cells)
    assert np.allclose(np.linalg.norm(vectors, axis=1), graphs.edges["edge_length"])
