"""to_nequip against NequIP's own batches. They run in NequIP's environment."""

# ruff: noqa: F811 (the fixtures are imported)

from types import SimpleNamespace

import chains
import nequip
import numpy as np
import pytest
import torch
from ase.data import chemical_symbols
from nequip import train
from nequip.data import (
    AtomicDataDict,
    CommonDataStatisticsManager,
    EnergyOnlyDataStatisticsManager,
    from_ase,
    transforms,
)
from nequip.model import NequIPGNNModel
from nequip.utils.global_state import set_global_state
from sample_atoms import CUTOFF, assert_close, case, in_order, mixed, sources  # noqa: F401

import shardeal

set_global_state()
SYMBOLS = chemical_symbols[100:0:-1]
EDGES = "edge_index", "edge_cell_shift"
LABELS = "total_energy", "forces", "stress"


def own(images):
    graphs = []
    for atoms in images:
        graph = transforms.ChemicalSpeciesToAtomTypeMapper(SYMBOLS)(
            from_ase(atoms, exclude_keys=["dipole"])
        )
        graph = transforms.NeighborListTransform(r_max=CUTOFF)(graph)
        for key, shape in zip(LABELS, [(1, 1), (len(atoms), 3), (1, 3, 3)], strict=True):
            graph.setdefault(key, torch.full(shape, torch.nan))
        kept = "pos", "cell", "pbc", "atomic_numbers", "atom_types", *EDGES, *LABELS
        graphs.append(transforms.DatasetIndexTransform(0)({key: graph[key] for key in kept}))
    return AtomicDataDict.batched_from_list(graphs)


@pytest.fixture(scope="module")
def model():
    sizes = {"num_layers": 2, "num_features": 4, "radial_mlp_width": 8, "avg_num_neighbors": 10.0}
    return NequIPGNNModel(seed=0, model_dtype="float64", type_names=SYMBOLS, r_max=CUTOFF, **sizes)


def test_a_batch_equals_nequips_own_and_a_model_gives_the_same(case, model):
    ours, theirs = case.batch().to_nequip(SYMBOLS, **case.labels), own(case.images)
    assert ours.keys() - {"charge", "spin"} == theirs.keys()
    assert_close(*(in_order(*(graphs[key] for key in EDGES)) for graphs in (ours, theirs)))
    for key in theirs:
        assert ours[key].dtype == theirs[key].dtype, key
        if key not in EDGES:
            assert_close(ours[key], theirs[key], key)
    outputs = model(ours), model(theirs)
    assert outputs[1]["forces"].abs().max() > 1e-6
    for key in LABELS:
        assert_close(outputs[0][key], outputs[1][key], key)


def test_cutoffs_by_pair_equal_nequips_own(case):
    present = sorted({symbol for atoms in case.images for symbol in atoms.symbols})
    lengths = np.random.default_rng(0).uniform(0.3, 1, (len(present), len(present))) * CUTOFF
    table = {
        i: dict(zip(present[:9], row.tolist(), strict=False))
        for i, row in zip(present, lengths, strict=True)
    }
    ours = case.batch(pair_cutoffs=table).to_nequip(SYMBOLS, **case.labels)
    everything = own(case.images)
    theirs = transforms.NeighborListPruneTransform(CUTOFF, table, SYMBOLS)(everything.copy())
    assert 0 < len(theirs["edge_cell_shift"]) < len(everything["edge_cell_shift"])
    assert_close(*(in_order(*(graphs[key] for key in EDGES)) for graphs in (ours, theirs)))


def test_filler_has_no_labels(mixed):
    graphs = mixed.batch(batch_size=10, tail="pad").to_nequip(SYMBOLS)
    for key in LABELS:
        assert graphs[key][0].isfinite().all() and graphs[key][-1].isnan().all()


def single(metric, **entry):
    entry |= {"field": "forces", "metric": metric, "coeff": 1.0}
    return train.MetricsManager([entry], type_names=SYMBOLS)


LOSSES = {
    **{name: kind for name, kind in vars(train).items() if name.startswith("Energy")},
    "huber": lambda: single(train.HuberLoss(delta=0.5)),
    "sum": lambda: single(train.HuberLoss(reduction="sum")),
    "stratified": lambda: single(train.StratifiedHuberForceLoss({0: 1.0, 1.5: 0.1})),
    "per type": lambda: single(train.MeanAbsoluteError(), per_type=True),
    "ignore_nan": lambda: single(train.MeanSquaredError(), ignore_nan=True),
}
each_loss = pytest.mark.parametrize("name", LOSSES)


def judged(loss, model, graphs):
    """The terms of the loss, and the gradient of their sum."""
    terms = loss(model(graphs), graphs)
    parameters = list(model.parameters())
    gradients = torch.autograd.grad(terms["weighted_sum"], parameters, materialize_grads=True)
    return torch.stack(list(terms.values())).double(), torch.cat([g.ravel() for g in gradients])


def assert_same(ours, theirs):
    assert theirs[1].abs().max() > 1e-6 and theirs[1].isfinite().all()
    for one, other in zip(ours, theirs, strict=True):
        assert_close(one, other, tolerance=1e-8)


def part(case, places):
    return case._replace(images=[case.images[place] for place in places], data=case.data[places])


@each_loss
def test_filler_changes_no_loss_and_no_gradient(mixed, model, name):
    complete = part(mixed, [0, 2, 3])
    assert {type(value) for value in complete.batch().to_nequip(SYMBOLS).values()} == {torch.Tensor}
    ours = complete.batch(batch_size=5, tail="pad").to_nequip(SYMBOLS)
    assert_same(*(judged(LOSSES[name](), model, g) for g in (ours, own(complete.images))))


@each_loss
def test_missing_labels_need_no_ignore_nan(mixed, model, name):
    ours = judged(LOSSES[name](), model, mixed.batch().to_nequip(SYMBOLS))
    loss, images = LOSSES[name](), mixed.images
    if name == "stratified":  # ignore_nan would flatten the vectors that it goes by
        images = [atoms for atoms in images if "forces" in atoms.calc.results]
    for entry in loss.entries.values():
        entry.ignore_nan = name != "stratified"
    assert_same(ours, judged(loss, model, own(images)))


@each_loss
def test_filler_alone_has_a_gradient_of_0_and_leaves_the_epochs_means(mixed, model, name):
    filler = mixed.batch(batch_size=None, global_batch=1, as_rank="1/2", fill_empty=True)
    loss, expected = LOSSES[name](), LOSSES[name]()
    for _ in range(2):
        terms, gradient = judged(loss, model, filler.to_nequip(SYMBOLS))
        assert terms[-1] == 0 and not gradient.any()
        for each in (loss, expected):
            judged(each, model, mixed.batch().to_nequip(SYMBOLS))
    torch.testing.assert_close(loss.compute(), expected.compute(), equal_nan=True)


def test_a_label_that_no_sample_has_adds_nothing(mixed, model):
    molecules = part(mixed, [5, 6])
    ours = judged(train.EnergyForceStressLoss(), model, molecules.batch().to_nequip(SYMBOLS))
    theirs = judged(train.EnergyForceLoss(), model, own(molecules.images))
    assert_same([3 * ours[0][-1], 3 * ours[1]], [2 * theirs[0][-1], 2 * theirs[1]])


def test_under_a_cap_an_atom_hears_from_its_nearest(model):
    """The last atom's nearest is the first, but it is no atom's nearest."""

    def energies(far):
        arrays = {"z": [6, 1, 1], "pos": [[0, 0, 0], [1.0, 0, 0], [0, far, 0]]}
        levels = {"z": "node", "pos": "node"}
        data = shardeal.from_arrays(arrays, levels=levels, counts={"node": [3]})
        batch = next(data.sampler(batch_size=1, cutoff=CUTOFF, max_neighbours=1))
        return model(batch.to_nequip(SYMBOLS))["atomic_energy"].ravel()

    assert (energies(1.2) == energies(1.4)).tolist() == [True, True, False]


def test_a_version_with_wrong_gradients_is_refused(mixed, monkeypatch):
    monkeypatch.setattr(nequip, "__version__", "0.19.0")
    with pytest.raises(shardeal.ArgumentError, match=r"nequip 0\.19\.0 gives NaN"):
        mixed.batch().to_nequip(SYMBOLS)
    with pytest.raises(shardeal.ArgumentError, match=r"0\.19\.1 or later"):
        shardeal.nequip.DataModule(mixed.data, elements=SYMBOLS)


def test_the_module_refuses_a_model_that_its_batches_do_not_suit(mixed, model):
    def set_up(elements, cutoff, **more):
        module = shardeal.nequip.DataModule(mixed.data, elements=elements, cutoff=cutoff, **more)
        module.trainer = SimpleNamespace(lightning_module=SimpleNamespace(model={"sole": model}))
        module.setup("fit")

    set_up(SYMBOLS, CUTOFF)
    with pytest.raises(shardeal.ArgumentError, match="but the model's types are"):
        set_up(SYMBOLS[::-1], CUTOFF)
    with pytest.raises(shardeal.ArgumentError, match=r"cutoff is 3, but the model's r_max is 4\.1"):
        set_up(SYMBOLS, 3)
    with pytest.raises(shardeal.ArgumentError, match="in place of train_dataloader"):
        set_up(SYMBOLS, CUTOFF, train_dataloader={"batch_size": 5})


def test_a_molecule_has_no_stress_since_the_model_gives_it_none():
    arrays = {"z": [1, 1], "pos": [[0, 0, 0], [0, 0, 1.0]], "stress": [[0.0] * 6]}
    data = shardeal.from_arrays(arrays, levels={"z": "node", "pos": "node"}, counts={"node": [2]})
    assert next(data.sampler(batch_size=1, cutoff=2)).to_nequip([1])["stress"].isnan().all()


def test_sources_are_data_sets(sources):
    graphs = sources.batch().to_nequip(SYMBOLS)
    assert graphs["dataset"].tolist() == [[0], [0], [0], [1], [1]]
    assert_close(graphs["cell"], own(sources.images)["cell"])


def test_the_modules_statistics_equal_nequips_own(mixed):
    places = [0, 2, 3, 4, 5, 6, 7]  # with all labels
    module = shardeal.nequip.DataModule(mixed.data[places], elements=SYMBOLS, cutoff=CUTOFF)
    ours, graphs = module.get_statistics(), own([mixed.images[place] for place in places])
    present = {chemical_symbols[z] for z in graphs["atomic_numbers"].ravel()}
    for manager in (CommonDataStatisticsManager, EnergyOnlyDataStatisticsManager):
        theirs = manager(type_names=SYMBOLS).get_statistics([graphs])
        for name, figure in theirs.items():
            if isinstance(figure, dict):  # NaN for an absent type, where ours is that of all atoms
                whole = theirs[name.removeprefix("per_type_")]
                figure = {key: figure[key] if key in present else whole for key in SYMBOLS}
            if not torch.is_tensor(figure):  # the entries of such a dict, once more
                assert ours[name] == pytest.approx(figure, rel=1e-12), name
    module = shardeal.nequip.DataModule(mixed.data[[1, *places]], elements=SYMBOLS, cutoff=CUTOFF)
    assert module.get_statistics()["per_atom_energy_mean"] == ours["per_atom_energy_mean"]


def test_a_batch_holds_what_the_frames_had_or_the_chain_is_refused(tmp_path):
    def held(batch):
        graphs = batch.to_nequip(chains.ELEMENTS, dtype=torch.float64)
        keys = {"z": "atomic_numbers", "energy": "total_energy"}
        keys |= {key: key for key in ("pos", "cell", "pbc", "forces", "stress")}
        found = {key: graphs[theirs].tolist() for key, theirs in keys.items()}
        return found | {"charge": graphs.get("charge", np.zeros(len(batch)))}

    chains.try_chains(tmp_path, held, 40)
