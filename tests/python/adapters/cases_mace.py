"""to_mace and the statistics, against MACE's own. They run in MACE's environment."""

# ruff: noqa: F811 (the fixtures are imported)

import copy
import inspect
import pickle
from types import SimpleNamespace

import chains
import mace.data
import numpy as np
import pytest
import torch
from mace import modules, tools
from sample_atoms import (  # noqa: F401
    CUTOFF,
    Case,
    assert_close,
    case,
    case_of,
    in_order,
    labelled,
    made_up,
    mixed,
    sources,
)

import shardeal

torch.set_default_dtype(torch.float64)
EDGES = "edge_index", "unit_shifts", "shifts"


def configurations(images):
    keys = mace.data.KeySpecification.from_defaults()
    keys.update(info_keys={"total_charge": "charge", "total_spin": "spin", "dipole": "REF_dipole"})
    for atoms in images:
        own, results = atoms.copy(), dict(atoms.calc.results)
        own.arrays |= {"REF_forces": results.pop("forces")} if "forces" in results else {}
        own.info |= {f"REF_{name}": value for name, value in results.items()}
        yield mace.data.config_from_atoms(own, keys)


def loader(images, elements, cutoff=CUTOFF):
    table = tools.AtomicNumberTable(elements)
    graphs = [mace.data.AtomicData.from_config(c, table, cutoff) for c in configurations(images)]
    return tools.torch_geometric.dataloader.DataLoader(graphs, batch_size=len(images))


def assert_same(ours, theirs):
    assert set(ours.keys) == set(theirs.keys)
    assert_close(*(in_order(*(graphs[key] for key in EDGES)) for graphs in (ours, theirs)))
    for key in theirs.keys:
        assert (ours[key].shape, ours[key].dtype) == (theirs[key].shape, theirs[key].dtype), key
        if key not in EDGES:
            assert_close(ours[key], theirs[key], key)


@pytest.fixture(scope="module")
def model():
    """For every element, since to build one takes seconds."""
    torch.manual_seed(0)
    return modules.ScaleShiftMACE(
        atomic_numbers=list(range(1, 119)),
        num_elements=118,
        heads=["a", "b"],
        atomic_energies=np.repeat([[-1.0], [-2.0]], 118, axis=1),
        atomic_inter_scale=[1.0, 1.0],
        atomic_inter_shift=[0.0, 0.0],
        avg_num_neighbors=10.0,
        r_max=6.0,
        num_bessel=8,
        num_polynomial_cutoff=5,
        max_ell=2,
        correlation=2,
        num_interactions=2,
        interaction_cls_first=modules.RealAgnosticInteractionBlock,
        interaction_cls=modules.RealAgnosticResidualInteractionBlock,
        hidden_irreps=modules.models.o3.Irreps("2x0e"),
        MLP_irreps=modules.models.o3.Irreps("16x0e"),
        gate=torch.nn.functional.silu,
    )


def test_a_batch_equals_maces_own(case):
    ours = case.batch(cutoff=6).to_mace(case.elements, **case.labels)
    (theirs,) = loader(case.images, case.elements, 6)
    assert_same(ours, theirs)
    assert ours.num_graphs == len(case.images)


def test_a_model_gives_the_same_from_both(case, model):
    few = case._replace(images=case.images[: 9 if len(case.images[0]) < 20 else 1])
    ours = few.batch(cutoff=6).to_mace(model.atomic_numbers, **case.labels)
    (theirs,) = loader(few.images, model.atomic_numbers.tolist(), 6)
    loss = modules.WeightedEnergyForcesStressLoss()
    outputs = model(ours, compute_stress=True), model(theirs.to_dict(), compute_stress=True)
    assert outputs[1]["forces"].abs().max() > 1e-6
    for key in ("energy", "forces", "stress"):
        assert_close(outputs[0][key], outputs[1][key], key)
    assert_close(loss(ours, outputs[0]), loss(theirs, outputs[1]))


@pytest.mark.parametrize(
    "options",
    [
        {"edge_fields": "offset"},
        {"index_type": "int32", "index_layout": "rows", "owner": "none"},
        {"edge_level": "near", "as_column": ["z", "energy"]},
        {
            "batch_size": None,
            "max_rows": {"sample": 12, "node": 40, "edge": 999},
            "static_shapes": True,
        },
    ],
)
def test_the_samplers_options_change_nothing(mixed, options):
    assert_same(*(mixed.batch(**given).to_mace(mixed.elements) for given in (options, {})))


@pytest.mark.parametrize("options", [{}, {"max_neighbours": 3, "cast": "float32"}])
def test_what_is_made_in_the_background_is_the_same_and_follows_changes(mixed, options):
    options = options | {"cutoff": CUTOFF, "batch_size": 3, "epochs": 9}
    ahead, plain = (mixed.data.sampler(**options, hook=hook) for hook in (None, lambda b: b))
    for step, (batch, other) in enumerate(zip(ahead, plain, strict=True)):
        if step % 4 == 2:
            batch["cell"] *= 1.5
            other["cell"] *= 1.5
        elif step % 4 == 3:
            batch[0, "edge_shift"] = other[0, "edge_shift"] = other[0]["edge_shift"] + 1
        graphs, expected = (own.to_mace(mixed.elements) for own in (batch, other))
        assert_same(graphs, expected)
        graphs.shifts += 1
        assert_same(batch.to_mace(mixed.elements), expected)


def test_stored_edges_give_the_same(mixed, tmp_path):
    stored = case_of(mixed.images, tmp_path, "--cutoff", CUTOFF).batch(cutoff=None)
    assert_same(stored.to_mace(mixed.elements), mixed.batch().to_mace(mixed.elements))


def test_tensors_on_a_device_give_the_same(mixed):
    """Without a GPU, "cpu:0" stands in for one: it takes the same path."""
    expected = mixed.batch().to_mace(mixed.elements)
    batch = mixed.batch(device="auto")
    if batch.device == "cpu":
        arrays = {key: torch.from_numpy(batch._array(*key)) for key in batch.spec._arrays}
        batch._copy = SimpleNamespace(arrays=arrays, gpu=SimpleNamespace(name="cpu:0"))
    graphs = batch.to_mace(mixed.elements)
    assert {value.device for _, value in graphs} == {batch["pos"].device}
    assert_same(graphs.cpu(), expected)


def test_floats_have_the_type_that_is_asked_for(mixed):
    for cast, dtype in (None, torch.float32), ("float32", torch.float64):
        graphs = mixed.batch(cast=cast).to_mace(mixed.elements, dtype=dtype)
        assert {value.dtype for _, value in graphs if value.is_floating_point()} == {dtype}


def test_filler_has_no_weight_and_an_empty_batch_is_refused(mixed):
    assert mixed.batch(batch_size=11, tail="pad").to_mace(mixed.elements).weight.tolist() == [
        *(1, 1, 1, 1, 1, 3, 1, 1, 1, 0, 0)
    ]
    alone = {"batch_size": None, "global_batch": 1, "as_rank": "1/2"}
    with pytest.raises(shardeal.ArgumentError, match="fill_empty"):
        mixed.batch(**alone).to_mace(mixed.elements)
    assert mixed.batch(**alone, fill_empty=True).to_mace(mixed.elements).weight.tolist() == [0]


LOSSES = [kind for name, kind in vars(modules.loss).items() if name.endswith("Loss")]
TERMS = [
    term
    for term in vars(modules.loss).values()
    if inspect.isfunction(term) and "ref" in inspect.signature(term).parameters
]
PREDICTED = "energy", "forces", "stress", "virials", "dipole", "polarizability", "magforces"
each_loss = pytest.mark.parametrize("loss", [*(kind() for kind in LOSSES), *TERMS], ids=repr)


def judged(loss, graphs, ddp=None):
    """The loss of made-up predictions, and its gradient for each."""
    guess = {}
    for key in PREDICTED:
        entries = torch.arange(graphs[key].shape.numel()).view(graphs[key].shape)
        guess[key] = (1.5 + torch.sin(1.0 * entries)).requires_grad_()
    value = loss(graphs, guess, ddp=ddp)
    return value, torch.autograd.grad(value, list(guess.values()), materialize_grads=True)


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    """Samples with every label, and forces in each of the conditional losses' ranges."""
    random, images = np.random.default_rng(1), made_up()[:3]
    for atoms in images:
        shapes = {"energy": (), "stress": 6, "dipole": 3}
        results = {name: random.normal(size=shape) for name, shape in shapes.items()}
        labelled(atoms, forces=random.normal(0, 130, (len(atoms), 3)), **results)
        atoms.info |= {name: random.normal(size=(3, 3)) for name in ("virial", "polarizability")}
        atoms.arrays["magforces"] = random.normal(size=(len(atoms), 3))
    path = tmp_path_factory.mktemp("complete") / "atoms.h5"
    shardeal.write(path, images)
    return Case(images, shardeal.open(path), {})


@each_loss
@pytest.mark.parametrize("ddp", [None, True])
def test_filler_changes_no_loss_and_no_gradient(complete, loss, ddp):
    bare = complete.batch().to_mace(complete.elements)
    assert {type(tensor) for _, tensor in bare} == {torch.Tensor}
    filled = complete.batch(batch_size=5, tail="pad").to_mace(complete.elements).to("cpu")
    (ours, our_gradients), (theirs, gradients) = (judged(loss, g, ddp) for g in (filled, bare))
    assert_close(ours, theirs)
    for one, other in zip(our_gradients, gradients, strict=True):
        assert_close(one[: len(other)], other)
        assert not one[len(other) :].any()


@each_loss
def test_filler_alone_has_the_loss_0(complete, loss):
    batch = complete.batch(batch_size=None, global_batch=1, as_rank="1/2", fill_empty=True)
    value, gradients = judged(loss, batch.to_mace(complete.elements))
    assert f"{value:.1f}" == "0.0" and not any(gradient.any() for gradient in gradients)


@each_loss
def test_a_missing_label_is_as_one_that_the_model_gets_right(mixed, loss):
    graphs, (theirs,) = mixed.batch().to_mace(mixed.elements), loader(mixed.images, mixed.elements)

    def with_right_guesses(graphs, guess, ddp):
        for key in PREDICTED:
            weight = graphs[f"{key}_weight"].view(len(mixed.images), -1)[:, 0]
            lacks = (weight[graphs.batch] if "forces" in key else weight) == 0
            assert lacks.any()
            graphs[key][lacks] = guess[key][lacks].detach()
        return loss(graphs, guess, ddp=ddp)

    (ours, our_gradients), expected = judged(loss, graphs), judged(with_right_guesses, theirs)
    for one, other in zip((ours, *our_gradients), (expected[0], *expected[1]), strict=True):
        assert_close(one, other)


@pytest.mark.parametrize(
    "term",
    [
        torch.nn.MSELoss(),
        torch.nn.L1Loss(reduction="sum"),
        torch.nn.SmoothL1Loss(),
        lambda guess, label: (2 * (guess - label).abs() ** 3 / 5).mean(1).mean(),
        lambda guess, label: (label.detach().reshape(-1) - guess.ravel()).norm(),
        lambda guess, label: (guess - label)[:, 0].square().sum() / label.numel(),
    ],
)
def test_filler_stays_out_of_a_loss_of_ones_own(complete, term):
    def loss(graphs, guess, ddp):
        return term(guess["forces"], graphs.forces)

    batches = complete.batch(batch_size=5, tail="pad"), complete.batch()
    assert_close(*(judged(loss, batch.to_mace(complete.elements))[0] for batch in batches))


def test_a_model_learns_with_filler_what_it_learns_from_maces_own_batch(complete, model):
    ours = complete.batch(batch_size=4, tail="pad").to_mace(model.atomic_numbers)
    (theirs,) = loader(complete.images, model.atomic_numbers.tolist())
    outputs = [model(g.to_dict(), training=True, compute_stress=True) for g in (ours, theirs)]
    for loss in modules.UniversalLoss(), modules.WeightedEnergyForcesL1L2Loss():
        gradients = (
            torch.autograd.grad(loss(*pair), list(model.parameters()), retain_graph=True)
            for pair in zip((ours, theirs), outputs, strict=True)
        )
        for one, other in zip(*gradients, strict=True):
            assert_close(one, other)


def test_maces_error_tables_leave_filler_out(mixed, model):
    def errors(**options):
        graphs = mixed.batch(**options).to_mace(model.atomic_numbers)
        wanted = {"forces": True, "virials": False, "stress": True}
        return tools.evaluate(model, modules.UniversalLoss(), [graphs], wanted, "cpu")[1]

    ours, expected = errors(batch_size=11, tail="pad"), errors()
    for key in ("rmse_e", "mae_f", "rmse_stress"):
        assert ours[key] == pytest.approx(expected[key], rel=1e-10)


def test_copies_of_a_batch_still_leave_filler_out(mixed):
    graphs, loss = mixed.batch(batch_size=11, tail="pad").to_mace(mixed.elements), LOSSES[0]()
    for other in (graphs.clone(), copy.deepcopy(graphs), pickle.loads(pickle.dumps(graphs))):
        assert judged(loss, other)[0] == judged(loss, graphs)[0]


@pytest.mark.parametrize("options", [{}, {"edge_fields": "offset", "index_layout": "rows"}])
def test_under_a_cap_an_atom_hears_from_its_nearest(mixed, options):
    def heard(graphs):
        senders, receivers = graphs.edge_index
        cells = graphs.cell.view(-1, 3, 3)[graphs.batch[senders]]
        assert_close(graphs.shifts, torch.einsum("ea,eac->ec", graphs.unit_shifts, cells))
        lengths = modules.utils.get_edge_vectors_and_lengths(
            graphs.positions, graphs.edge_index, graphs.shifts
        )[1]
        return [lengths[receivers == atom, 0].sort()[0] for atom in range(len(graphs.batch))]

    ours = heard(mixed.batch(max_neighbours=2, **options).to_mace(mixed.elements))
    for one, other in zip(ours, heard(*loader(mixed.images, mixed.elements)), strict=True):
        assert_close(one, other[:2])


def test_sources_are_heads(sources):
    images = [atoms.copy() for atoms in sources.images]
    for atoms, given in zip(images, sources.images, strict=True):
        atoms.info, atoms.calc = {}, given.calc
    (theirs,) = loader(images, sources.elements, 6)
    batch = sources.batch(cutoff=6)
    assert_same(batch.to_mace(sources.elements, head=None), theirs)
    assert batch.to_mace(sources.elements).head.tolist() == [0, 0, 0, 1, 1]


def test_what_does_not_fit_is_named(mixed):
    batch = mixed.batch()[2:]
    with pytest.raises(shardeal.DataError, match="sample 5 has the element 8, which"):
        batch.to_mace([z for z in mixed.elements if z != 8])
    with pytest.raises(shardeal.ArgumentError, match="'Xx' is not"):
        batch.to_mace(["H", "Xx"])
    with pytest.raises(shardeal.ArgumentError, match="element 1 is listed twice"):
        batch.to_mace(["H", 1])
    with pytest.raises(shardeal.DataError, match="give the sampler a cutoff"):
        mixed.batch(cutoff=None).to_mace(mixed.elements)
    with pytest.raises(shardeal.ArgumentError, match=r"no field 'enrgy'.* energy"):
        batch.to_mace(mixed.elements, "enrgy")


def test_statistics_equal_maces_own(case):
    """MACE takes a missing label for 0."""
    whole = [
        place
        for place, atoms in enumerate(case.images)
        if {"energy", "forces"} <= set(atoms.calc.results)
    ]
    images, view = [case.images[place] for place in whole], case.data[whole]
    energy, forces = (case.labels.get(name, name) for name in ("energy", "forces"))
    table = tools.get_atomic_number_table_from_zs(z for atoms in images for z in atoms.numbers)
    theirs = mace.data.compute_average_E0s(list(configurations(images)), table)
    assert list(view.values("z")) == table.zs
    assert view.fit_references(energy, by="z") == pytest.approx(theirs, rel=1e-9, abs=1e-7)
    energies = np.array([theirs[z] for z in table.zs])
    neighbours, _, rms = modules.compute_statistics(loader(images, table.zs), energies)
    ours = view.statistics(cutoff=CUTOFF)
    assert ours[forces].rms == pytest.approx(rms.item(), rel=1e-12)
    assert ours.mean_neighbours_of_connected == pytest.approx(neighbours, rel=1e-12)


def test_a_batch_holds_what_the_frames_had_or_the_chain_is_refused(tmp_path):
    def held(batch):
        graphs = batch.to_mace(chains.ELEMENTS)

        def label(name, owners=slice(None)):
            values, weights = np.array(graphs[name].tolist()), graphs[f"{name}_weight"][owners]
            values[weights.numpy() == 0] = np.nan
            return values

        found = {"z": graphs.atomic_numbers, "pos": graphs.positions, "pbc": graphs.pbc}
        found |= {"energy": label("energy"), "forces": label("forces", graphs.batch)}
        found |= {"stress": label("stress"), "charge": graphs.total_charge}
        return found | {"cell": graphs.cell.view(-1, 9) * graphs.pbc.any(1, keepdim=True)}

    chains.try_chains(tmp_path, held, 40)
