"""Statistics, columns and splits against numpy. Every rank of a job runs these, and
test_passes.py starts the jobs."""

import functools
import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from sample_frames import CUTS, ELEMENTS, LEVELS, SIZE, WIDE, frames, neighbour_counts, take

import shardeal

RANK, RANKS = shardeal.rank(), shardeal.ranks()
FOLDER = Path(os.environ["FOLDER"])
PATHS = [FOLDER / f"{n}.h5" for n in range(len(CUTS) - 1)]
FRAMES = frames()
REPEATED = np.random.default_rng(1).integers(40, SIZE - 40, 1500)
VIEWS = {
    "whole": lambda data: data,
    "part": lambda data: data.split(3, 1, seed=5)[0],
    "backwards": lambda data: data[900:100:-7],
    "repeated": lambda data: data.subset(REPEATED),
    "part of repeated": lambda data: data.subset(REPEATED).split(1, 1)[1],
    "few": lambda data: data[4:6],
}


PAIRS = [("files", view) for view in VIEWS] + [("exchanged", "part"), ("arrays", "repeated")]


@functools.cache
def opened(kind):
    if kind == "arrays":
        own = range(SIZE) if RANKS == 1 else [range(5), range(0), range(5, SIZE)][RANK]
        arrays, counts = take(FRAMES, own)
        return shardeal.from_arrays(arrays, levels=LEVELS, counts={"node": counts}, timeout=60)
    data = shardeal.open(PATHS, shared_memory="auto" if kind == "files" else "off", timeout=60)
    if kind == "exchanged":
        data.load()
    return data


@pytest.fixture(params=["exchanged", "arrays"])
def data(request):
    return opened(request.param)


@pytest.fixture(params=PAIRS, ids="-".join)
def view(request):
    return VIEWS[request.param[1]](opened(request.param[0]))


def present(arrays, counts, name):
    """A field as float64, with NaN where it is missing."""
    values = arrays[name].astype(np.float64)
    if f"has_{name}" in arrays:
        values[~np.repeat(arrays[f"has_{name}"], counts if name in LEVELS else 1)] = np.nan
    return values


def check(summary, values, axes=None):
    wide, known = values.astype(np.longdouble), values[~np.isnan(values)]
    assert np.array_equal(summary.count, np.sum(~np.isnan(values), axes))
    assert np.array_equal(summary.missing, np.sum(np.isnan(values), axes))
    assert np.array_equal(summary.histogram.counts, np.histogram(known, summary.histogram.edges)[0])
    assert summary.histogram.counts.sum() == len(known)
    if not len(known):
        assert np.isnan([summary.min, summary.max, summary.mean, summary.std, summary.rms]).all()
        return
    assert np.array_equal(summary.min, np.nanmin(values, axes))
    assert np.array_equal(summary.max, np.nanmax(values, axes))
    assert np.allclose(summary.mean, np.nanmean(wide, axes), rtol=1e-13, atol=1e-18)
    assert np.allclose(summary.std, np.nanstd(wide - known.min(), axes), rtol=1e-12, atol=0)
    assert np.allclose(summary.rms, np.sqrt(np.nanmean(wide**2, axes)), rtol=1e-13, atol=0)


def test_statistics_are_numpys(view):
    arrays, counts = take(FRAMES, view.ids)
    found = view.statistics()
    assert found.samples == len(view) and set(found) == set(arrays)
    for name in arrays:
        check(found[name], present(arrays, counts, name))
    assert found.rows == {"node": counts.sum()}
    check(found.rows["node"], counts.astype(np.float64))


@pytest.mark.parametrize(("axis", "others"), [(1, (0, 2)), (-1, (0, 1))])
def test_an_axis_is_kept(axis, others):
    part = VIEWS["part"](opened("files"))
    arrays, counts = take(FRAMES, part.ids)
    found = part.select("image", f="forces").statistics(keep={"image": axis, "f": -1})
    check(found["image"], present(arrays, counts, "image"), others)
    check(found["f"], present(arrays, counts, "forces"), 0)


def test_rows_that_are_wider_than_the_buffers():
    values = np.random.default_rng(2).normal(3, 1, (20, 9001))
    view = shardeal.from_arrays({"x": np.array_split(values, RANKS)[RANK]})[::-1]
    check(view.statistics(keep={"x": 1})["x"], values, 0)
    assert np.array_equal(view.column("x"), values[::-1])


def test_extreme_values():
    fields = {
        "same": np.full(9, 0.1),
        "tiny": np.arange(-4, 5) * 5e-324,
        "wide": np.array([-1e-300, 1e150, -1e150, 0, 1, 2, 3, 4, 5]),
        "endless": np.array([1, 2, np.inf, 4, 5, 6, 7, 8, 9]),
    }
    own = {name: np.array_split(values, RANKS)[RANK] for name, values in fields.items()}
    found = shardeal.from_arrays(own).statistics()
    assert (found["same"].mean, found["same"].std) == (0.1, 0)
    assert found["wide"].sum == 15
    assert found["endless"].mean == found["endless"].rms == np.inf
    for name, values in fields.items():
        counts, edges = found[name].histogram
        assert counts.tolist() == np.histogram(values[np.isfinite(values)], edges)[0].tolist()
        assert counts.sum() == np.isfinite(values).sum()


def test_edges_are_counted():
    data = opened("files")
    part = data[:300].subset(REPEATED[REPEATED < 300])
    neighbours = [neighbour_counts(FRAMES, n, 2.0) for n in part.ids]
    found, of_all = part.statistics(cutoff=2.0), np.concatenate(neighbours)
    check(found.rows["edge"], np.array([own.sum() for own in neighbours], np.float64))
    assert found.rows["edge"] == of_all.sum() and 0 < np.sum(of_all == 0) < len(of_all)
    assert found.mean_neighbours == of_all.mean()
    assert found.mean_neighbours_of_connected == of_all[of_all > 0].mean()


def test_values_and_columns(view):
    arrays, _ = take(FRAMES, view.ids)
    for name, values in ("z", arrays["z"]), ("group", arrays["group"][arrays["has_group"]]):
        assert list(view.values(name).items()) == list(
            zip(*np.unique(values, return_counts=True), strict=True)
        )
    for name in "energy", "image", "group", "has_group":
        column = view.select("z").column(name)
        assert column.dtype == arrays[name].dtype
        assert np.array_equal(column, arrays[name], equal_nan=True)


def test_references_are_numpys(view):
    arrays, counts = take(FRAMES, view.ids)
    energies, elements = present(arrays, counts, "energy"), np.unique(arrays["z"])
    atoms = np.split(arrays["z"], np.cumsum(counts)[:-1])
    matrix = np.array([[np.sum(z == element) for element in elements] for z in atoms])
    known = ~np.isnan(energies)
    found = view.select(e="energy", numbers="z").fit_references("e", by="numbers")
    assert list(found) == elements.tolist()
    expected = np.linalg.lstsq(matrix[known], energies[known], rcond=None)[0]
    assert np.allclose(list(found.values()), expected, rtol=1e-12, atol=1e-8)


def test_references_of_one_composition_have_the_least_norm():
    arrays = {"z": np.tile([8, 1, 1], (4, 1)), "energy": -10 + np.array([1, -1, 2, -2]) * RANK}
    assert shardeal.from_arrays(arrays).fit_references() == pytest.approx({1: -4, 8: -2}, 1e-14)


def test_an_empty_view_has_no_values():
    data = opened("arrays")
    none = data[:0]
    check(none.statistics()["energy"], np.zeros(0))
    assert none.values("z") == {} and none.column("image").shape == (0, *WIDE)
    assert len(none.assign(w=[])) == 0


def test_by_file_keeps_the_views_order(view, request):
    cuts = [0, SIZE] if request.node.callspec.params["view"][0] == "arrays" else CUTS
    ids = view.ids
    expected = [ids[(ids >= a) & (ids < b)].tolist() for a, b in itertools.pairwise(cuts)]
    assert [part.ids.tolist() for part in view.by_file()] == expected


@pytest.mark.parametrize("kind", ["whole", "repeated"])
def test_groups_stay_whole(data, kind):
    view, (arrays, _) = VIEWS[kind](data), take(FRAMES, range(SIZE))
    groups = np.where(arrays["has_group"], arrays["group"], -np.arange(SIZE) - 1)
    parts = view.split(8, 0, 1, 1, by="group")
    assert sorted(np.concatenate([part.ids for part in parts])) == sorted(view.ids)
    assert sum(len(set(groups[part.ids])) for part in parts) == len(set(groups[view.ids]))
    largest = np.unique(groups[view.ids], return_counts=True)[1].max()
    for part, share in zip(parts, [0.8, 0, 0.1, 0.1], strict=True):
        assert abs(len(part) - share * len(view)) <= (largest if share else 0)
    assert view.split(8, 0, 1, 1, by="group", seed=1)[2].ids.tolist() != parts[2].ids.tolist()
    assert all(len(part) for part in view.split(1000, 1, 1, by="label"))


@pytest.mark.parametrize("field", ["label", "group"])
def test_classes_keep_their_shares(data, field):
    view = VIEWS["part"](data)
    arrays, _ = take(FRAMES, range(SIZE))
    labels = np.where(arrays.get(f"has_{field}", True), arrays[field], -1)
    parts = view.split(7, 2, 1, stratify=field)
    assert sorted(np.concatenate([part.ids for part in parts])) == sorted(view.ids)
    for part, share in zip(parts, [0.7, 0.2, 0.1], strict=True):
        assert abs(len(part) - share * len(view)) < 2
        for label, count in zip(*np.unique(labels[view.ids], return_counts=True), strict=True):
            assert abs(np.sum(labels[part.ids] == label) - share * count) < 1


def test_assigned_fields_are_seen_everywhere(data):
    part = VIEWS["repeated"](data)
    ids = part.ids
    view = part.assign(odd=ids % 2 == 1, pair=np.c_[ids, -ids], label=(ids % 3 * 10).astype("i2"))
    assert list(view.schema) == [*part.schema, "odd", "pair"] and "odd" not in part
    assert view.where("odd").ids.tolist() == ids[ids % 2 == 1].tolist()
    assert view.select(p="pair")[::-1].column("p").tolist() == np.c_[ids, -ids][::-1].tolist()
    assert view.values("label") == {10 * k: np.sum(ids % 3 == k) for k in range(3)}
    check(view.statistics()["pair"], np.c_[ids, -ids].astype(np.float64))
    options = {"weights": "odd", "cost": "label", "remap": "label", "one_hot": "label", "steps": 3}
    with view.sampler(batch_size=16, fields=["pair", "label", "z"], **options) as sampler:
        batches = list(sampler)
    assert len(batches) == 3
    for batch in batches:
        assert (batch.ids % 2 == 1).all() and batch["pair"][:, 0].tolist() == batch.ids.tolist()
        assert batch["z"].tolist() == take(FRAMES, batch.ids)[0]["z"].tolist()
        assert batch["label"].shape[1] == 3
        assert np.array_equal(batch["label"][:, 0] == 1, batch.ids % 3 == 0)


def test_an_assigned_cell_decides_the_edges():
    data = opened("arrays")
    few = data[:20]
    for side in 1.5, 30:
        boxed = few.assign(cell=np.tile(side * np.eye(3), (20, 1, 1)), pbc=np.ones((20, 3), bool))
        pairs = [
            shardeal.neighbours(take(FRAMES, [n])[0]["pos"], 2.0, cell=side * np.eye(3))[0]
            for n in range(20)
        ]
        assert boxed.statistics(cutoff=2.0).rows["edge"] == sum(map(len, pairs))


@pytest.mark.filterwarnings("ignore:there is no field 'pbc'")
def test_joined_sources_with_and_without_cells():
    data = opened("files")
    molecules = data[:40].select("z", "pos", "energy", "has_energy")
    own, counts = take(FRAMES, np.array_split(np.arange(40, 60), RANKS)[RANK])
    arrays = {"z": own["z"], "pos": own["pos"], "cell": np.tile(4 * np.eye(3), (len(counts), 1, 1))}
    crystals = shardeal.from_arrays(
        arrays, levels={"z": "node", "pos": "node"}, counts={"node": counts}
    )
    joined = shardeal.concat([molecules, crystals]).split(1, 0)[0]
    found = joined.statistics(cutoff=2.0)
    arrays, counts = take(FRAMES, range(40))
    check(found["energy"], np.r_[present(arrays, counts, "energy"), np.full(20, np.nan)])
    assert joined.values("source") == {0: 40, 1: 20}
    assert [len(part) for part in joined.by_file()] == [40, 20]
    edges = connected = 0
    for n in range(60):
        cell = 4 * np.eye(3) if n >= 40 else None
        pairs, _ = shardeal.neighbours(take(FRAMES, [n])[0]["pos"], 2.0, cell=cell)
        edges, connected = edges + len(pairs), connected + len(set(pairs[:, 0]))
    assert found.mean_neighbours_of_connected == edges / connected


def test_a_state_notices_other_assigned_weights():
    data = opened("arrays")

    def sampler(weights):
        return data.assign(w=weights).sampler(global_batch=6, weights="w")

    weights = np.arange(SIZE)
    with sampler(weights) as first, sampler(weights) as same, sampler(weights[::-1]) as other:
        same.load_state_dict(first.state_dict())
        with pytest.raises(shardeal.StateError, match="weights"):
            other.load_state_dict(first.state_dict())


REFUSALS = {
    "unknown field 'q'": lambda data: data.values("q"),
    "'energy' holds float64": lambda data: data.values("energy"),
    "'z' is on the level 'node'": lambda data: data.column("z"),
    "'forces' doesn't have one number": lambda data: data.fit_references("forces"),
    "more than the 256": lambda data: data.assign(n=data.ids).fit_references("energy", by="n"),
    "nothing to fit": lambda data: data.assign(e=np.full(SIZE, np.nan)).fit_references("e"),
    "sample 7: the value is inf": lambda data: data[7:8].assign(e=[np.inf]).fit_references("e"),
    "'energy' has no axis '-1'": lambda data: data.statistics(keep={"energy": -1}),
    "'image' has no axis '0'": lambda data: data.statistics(keep={"image": 0}),
    f"'w' has 3 rows for {SIZE} samples": lambda data: data.assign(w=[1, 2, 3]),
    "'w' must hold numbers": lambda data: data[:1].assign(w=["a"]),
    "id 4 twice, with different": lambda data: data.subset([4, 4]).assign(w=[1, 2]),
    "sample 0: the value 0.5": lambda data: data[:1].assign(w=[0.5]).split(1, 1, stratify="w"),
    "1 group, too few for 2": lambda data: data[:2].assign(w=[3, 3]).split(1, 1, by="w"),
    "normalize to a sampler": lambda data: data.statistics(normalize={"energy": (0, 1)}),
    "by or stratify": lambda data: data.split(1, 1, by="group", stratify="label"),
}


def test_refusals_name_their_cause():
    data = opened("arrays")
    for words, call in REFUSALS.items():
        with pytest.raises(shardeal.Error, match=words):
            call(data)
    if RANKS > 1:
        with pytest.raises(shardeal.MismatchError, match="its values"):
            data.assign(w=np.full(SIZE, RANK))


def test_results_are_kept_for_comparing_rank_counts():
    part = VIEWS["part"](opened("files"))
    splits = [*part.split(5, 1, by="group"), *part.split(5, 1, stratify="label")]
    found = part.statistics()
    results = {
        "exact": [view.ids.tolist() for view in splits]
        + [side.tolist() for of in found.values() for side in of.histogram],
        "sums": [number for of in found.values() for number in (of.mean, of.std, of.rms)]
        + [part.fit_references()[element] for element in ELEMENTS],
    }
    (FOLDER / f"{RANK}-of-{RANKS}.json").write_text(json.dumps(results))
