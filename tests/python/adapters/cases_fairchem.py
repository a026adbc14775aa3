"""to_fairchem against fairchem's own batches and edges. They run in fairchem's environment."""

# ruff: noqa: F811 (the fixtures are imported)

import chains
import numpy as np
import pytest
import torch
from ase import Atoms
from fairchem.core.datasets.atomic_data import AtomicData, atomicdata_list_to_batch
from fairchem.core.graph.compute import generate_graph, get_pbc_distances
from sample_atoms import CUTOFF, Case, assert_close, case, in_order, mixed, sources  # noqa: F401

import shardeal


def own(atoms, place, dtype):
    """With what its collater for several tasks puts in place of a missing label."""
    graph = AtomicData.from_ase(
        atoms, sid=str(place), r_data_keys=["charge", "spin"], target_dtype=dtype
    )
    for key, shape in {"energy": (1,), "forces": (len(atoms), 3), "stress": (1, 3, 3)}.items():
        if key not in graph:
            graph[key] = torch.full(shape, torch.inf, dtype=dtype)
    return graph


def assert_same(ours, theirs, tolerance):
    ours.validate()
    assert ours.keys() == theirs.keys() and ours.sid == theirs.sid
    for key in theirs.keys() - {"sid"}:
        assert_close(ours[key], theirs[key], key, tolerance)


def takeable(case):
    """fairchem refuses a slab without a third cell vector."""
    places = [p for p, atoms in enumerate(case.images) if atoms.cell.rank != 2]
    return places, case._replace(images=[case.images[p] for p in places], data=case.data[places])


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-5), (torch.float64, 1e-10)])
def test_a_batch_without_edges_equals_fairchems_own(case, dtype, tolerance):
    places, case = takeable(case)
    ours = case.batch(cutoff=None).to_fairchem(**case.labels, dtype=dtype)
    graphs = [own(*pair, dtype or torch.float32) for pair in zip(case.images, places, strict=True)]
    assert_same(ours, atomicdata_list_to_batch(graphs), tolerance)
    for one, other in zip(ours.batch_to_atomicdata_list(), graphs, strict=True):
        assert_same(one, other, tolerance)


@pytest.mark.parametrize("cap", [None, 5])
def test_the_edges_and_their_vectors_equal_fairchems_own(case, cap):
    _, case = takeable(case)
    batch = case.batch(max_neighbours=cap, keep_ties=bool(cap))
    ours = batch.to_fairchem(**case.labels, dtype=torch.float64)
    ours.validate()
    given = ours.pos, ours.edge_index, ours.cell, ours.cell_offsets, ours.nedges
    vectors = get_pbc_distances(*given, return_distance_vec=True)["distance_vec"]
    assert len(vectors) == batch.rows["edge"] > 0
    for place, part in enumerate(vectors.split(ours.nedges.tolist())):
        one, graph = ours[place], own(case.images[place], place, torch.float64)
        theirs = generate_graph(graph, CUTOFF, cap or 10**6, False, 1, graph.pbc)
        expected = (theirs[key] for key in ("edge_index", "cell_offsets", "edge_distance_vec"))
        assert_close(in_order(one.edge_index, one.cell_offsets, part), in_order(*expected))


def test_atoms_on_the_faces_of_a_cell_go_where_fairchem_puts_them(tmp_path):
    random = np.random.default_rng(0)
    images = [Atoms(f"C{n}", cell=random.normal(4 * np.eye(3)), pbc=True) for n in range(1, 40)]
    for atoms in images:
        atoms.set_scaled_positions(random.integers(-2, 5, (len(atoms), 3)) / 2)
    shardeal.write(tmp_path / "faces.h5", images)
    batch = Case(images, shardeal.open(tmp_path / "faces.h5"), {}).batch(cutoff=None)
    theirs = torch.cat([own(atoms, 0, torch.float64).pos for atoms in images])
    assert_close(batch.to_fairchem(dtype=torch.float64).pos, theirs)


def test_filler_has_no_labels(mixed):
    graphs = mixed.batch(batch_size=10, tail="pad").to_fairchem()
    assert graphs.sid[9] == "0"
    for key in ("energy", "forces", "stress"):
        assert graphs[0][key].isfinite().all() and graphs[9][key].isposinf().all()


def test_sources_name_the_tasks(sources):
    batch = sources.batch()
    assert batch.to_fairchem().dataset == ["bulk"] * 3 + ["molecules"] * 2
    assert batch.to_fairchem(dataset=["omat", "omol"])[4].dataset == ["omol"]
    assert batch.to_fairchem(dataset="omc").dataset == ["omc"] * 5
    with pytest.raises(shardeal.ArgumentError, match="source 1 has no name"):
        batch.to_fairchem(dataset=["omat"])


def test_a_batch_holds_what_the_frames_had_or_the_chain_is_refused(tmp_path):
    def held(batch):
        graphs = batch.to_fairchem(dtype=torch.float64)
        found = {key: graphs[key] for key in ("pos", "pbc", "charge")}
        for key in "energy", "forces", "stress":
            found[key] = graphs[key].nan_to_num(nan=0, posinf=np.nan)
        cells = graphs.cell.view(-1, 9) * graphs.pbc.any(1, keepdim=True)
        return found | {"z": graphs.atomic_numbers, "cell": cells}

    chains.try_chains(tmp_path, held, 40)
