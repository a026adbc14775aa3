"""to_fairchem against fairchem's own batches and edges. They run in fairchem's environment."""

# ruff: noqa: F811 (the fixtures are imported)

from types import SimpleNamespace

import chains
import numpy as np
import pytest
import torch
from ase import Atoms
from ase.neighborlist import neighbor_list
from fairchem.core.datasets.atomic_data import AtomicData, atomicdata_list_to_batch
from fairchem.core.graph.compute import generate_graph, get_pbc_distances
from fairchem.core.modules.transforms import stress_reshape_transform
from fairchem.core.units.mlip_unit.mlip_unit import get_output_mask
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
    return stress_reshape_transform(graph, None)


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
    masks = get_output_mask(batch.to_fairchem(), task("stress"))
    assert masks["molecules.stress"].shape == (5, 9) and not masks["molecules.stress"].any()


def task(label, datasets=("a",), level="system", dim=(1,)):
    out_spec = SimpleNamespace(dim=dim, dtype="float64")
    parts = {"datasets": datasets, "level": level, "out_spec": out_spec, "inference_only": False}
    return SimpleNamespace(name=label, property=label, **parts)


def test_the_loader_gives_any_field_to_the_tasks_that_list_its_data_set(mixed):
    data = mixed.data[:2].assign(gap=[1e5 + 1e-6, 2])
    tasks = [task("gap"), task("energy", ["b"])]
    options = {"batch_size": 4, "shuffle": False}
    (graphs,) = shardeal.fairchem.get_dataloader({"a.x": data, "b": data[:1]}, tasks, **options)
    assert (graphs.dataset, graphs.dataset_name) == (["a", "a", "b"], ["a.x", "a.x", "b"])
    assert graphs.gap.tolist() == [1e5 + 1e-6, 2, np.inf]
    assert graphs.energy.tolist() == [np.inf, np.inf, mixed.images[0].get_potential_energy()]


def test_a_model_that_takes_all_axes_as_periodic_finds_the_true_edges(mixed):
    images = [atoms for atoms in mixed.images if not atoms.pbc.all()]
    assert {atoms.cell.rank for atoms in images} >= {0, 2}
    data = mixed.data[[not atoms.pbc.all() for atoms in mixed.images]]
    (graphs,) = shardeal.fairchem.get_dataloader(
        {"a": data}, [task("energy")], batch_size=9, shuffle=False
    )
    found = generate_graph(graphs, CUTOFF, 10**6, False, 2, torch.ones_like(graphs.pbc))
    lengths = np.concatenate([neighbor_list("d", atoms, CUTOFF) for atoms in images])
    assert found["edge_distance"].sort()[0].tolist() == pytest.approx(sorted(lengths), abs=1e-4)


def test_the_loader_starts_where_fairchem_says(mixed):
    loader = shardeal.fairchem.get_dataloader({"a": mixed.data}, [task("energy")], batch_size=2)
    sampler = mixed.data.sampler(batch_size=2)
    epochs = [[list(map(str, batch.ids)) for batch in sampler] for _ in range(2)]
    assert [[graphs.sid for graphs in loader] for _ in range(2)] == [epochs[0]] * 2
    for step in (0, 3, len(loader)):
        loader.batch_sampler.set_epoch_and_start_iteration(1, step)
        assert [graphs.sid for graphs in loader] == epochs[1][step:]


@pytest.mark.parametrize(
    ("name", "label", "options", "message"),
    [
        ("c", "energy", {}, r"no task takes the data set 'c'; the tasks list \['a'\]"),
        ("a", "gap", {}, "the data set 'a' has no gap"),
        ("a", "energy", {"roles": {"energy": None}}, "the data set 'a' has no energy"),
        ("a", "energy", {"epochs": 2}, "leave out epochs"),
        ("a", "energy", {"seed": "random"}, "can't keep a random seed"),
        ("a", "energy", {"repeat": [2], "sampling": {"type": "balanced"}}, "both sampling and"),
    ],
)
def test_the_loader_names_what_does_not_fit(mixed, tmp_path, name, label, options, message):
    mixed.data.save(path := tmp_path / "data.h5")
    with pytest.raises(shardeal.Error, match=message):
        shardeal.fairchem.get_dataloader({name: path}, [task(label)], batch_size=1, **options)


def test_a_batch_holds_what_the_frames_had_or_the_chain_is_refused(tmp_path):
    def held(batch):
        graphs = batch.to_fairchem(dtype=torch.float64)
        found = {key: graphs[key] for key in ("pos", "pbc", "charge")}
        for key in "energy", "forces", "stress":
            found[key] = graphs[key].nan_to_num(nan=0, posinf=np.nan)
        cells = graphs.cell.view(-1, 9) * graphs.pbc.any(1, keepdim=True)
        return found | {"z": graphs.atomic_numbers, "cell": cells}

    chains.try_chains(tmp_path, held, 40)
