"""Several sources, and the options that prepare their labels. Every rank of one job runs these."""

import math
import os
import warnings
from collections import Counter
from fractions import Fraction
from pathlib import Path

import h5py
import numpy as np
import pytest

import shardeal
from shardeal._launching import job

RANK, RANKS = shardeal.rank(), shardeal.ranks()
FOLDER = Path(os.environ["FOLDER"])
REFERENCES = {1: -13.6, 6: -1029.9, 8: -2042.6}


def make(seed, size, periodic):
    """Crystals have a cell and forces. Molecules have neither, but charges, and narrower types."""
    random, samples = np.random.default_rng(seed), []
    for atoms in random.integers(1, 7, size):
        z = random.choice([1, 6, 8], atoms).astype("i2" if periodic else "u1")
        sample = {
            "z": z,
            "pos": random.uniform(0, 4, (atoms, 3)).astype("f8" if periodic else "f4"),
        }
        sample["energy"] = np.float64(sum(REFERENCES[e] for e in z) + random.normal())
        if periodic:
            sample |= {"cell": 4 * np.eye(3), "forces": random.normal(size=(atoms, 3))}
        else:
            sample["charge"] = np.int8(random.integers(1, 4))
        samples.append(sample)
    return samples


CRYSTALS, MOLECULES = make(1, 41, True), make(2, 17, False)
ALL = CRYSTALS + MOLECULES
LEVELS = {"z": "node", "pos": "node", "forces": "node"}


def flat(samples, like):
    return {
        name: np.concatenate([s[name] for s in samples] or [value[:0]])
        if name in LEVELS
        else np.array([s[name] for s in samples], value.dtype).reshape(-1, *value.shape)
        for name, value in like.items()
    }


def from_all(value):
    return [job.group().first(value if rank == RANK else None) for rank in range(RANKS)]


@pytest.fixture(scope="module", autouse=True)
def files():
    with shardeal.together():
        for name, samples in {"bulk": CRYSTALS, "molecules": MOLECULES}.items() if not RANK else ():
            with h5py.File(FOLDER / f"{name}.h5", "w") as file:
                file["offsets/node"] = np.cumsum([0] + [len(s["z"]) for s in samples])
                for field, values in flat(samples, samples[0]).items():
                    file[field] = values
                    if field in LEVELS:
                        file[field].attrs["level"] = "node"


def in_memory(samples, **options):
    """The last rank has most of them."""
    own = samples[2 * RANK : None if RANK == RANKS - 1 else 2 * RANK + 2]
    levels = {name: level for name, level in LEVELS.items() if name in samples[0]}
    counts = {"node": [len(s["z"]) for s in own]}
    return shardeal.from_arrays(flat(own, samples[0]), levels=levels, counts=counts, **options)


@pytest.fixture(params=["auto", "off"])
def parts(request):
    paths = FOLDER / "bulk.h5", FOLDER / "molecules.h5"
    return [shardeal.open(path, shared_memory=request.param, timeout=60) for path in paths]


def check(batch):
    for place, id in enumerate(batch.ids):
        got, sample = batch[place], ALL[id]
        assert got["source"] == (id >= len(CRYSTALS))
        for name in ("z", "pos", "energy", "cell", "forces", "charge"):
            if name in sample:
                assert np.array_equal(got[name].reshape(sample[name].shape), sample[name])
            else:
                assert np.all(got[name] == 0 if name == "charge" else np.isnan(got[name]))
            assert name in ("z", "pos", "energy") or got[f"has_{name}"] == (name in sample)


def steps(sampler, epochs=1):
    """The real ids of each step, over all ranks."""
    own = []
    for _ in range(epochs):
        for batch in sampler:
            check(batch)
            own.append(batch.ids[: batch.rows["sample"]].tolist())
    return [[id for share in step for id in share] for step in zip(*from_all(own), strict=True)]


def order(sampler, epochs=1):
    return [id for step in steps(sampler, epochs) for id in step]


def planned(data, ranks, **options):
    return [
        id for step in data.plan(ranks, **options) for share in step for id in share.ids.tolist()
    ]


@pytest.mark.parametrize("shuffle", ["global", "local", "none", "block"])
@pytest.mark.parametrize("way", ["files", "arrays", "missing"])
def test_joined_data_has_the_union_of_the_fields(parts, way, shuffle):
    if way == "missing":
        data = shardeal.open(FOLDER / "bulk.h5", FOLDER / "molecules.h5", missing="fill")
    else:
        data = shardeal.concat([parts[0], in_memory(MOLECULES) if way == "arrays" else parts[1]])
    sizes = {"block": 3, "window": 10} if shuffle == "block" else {}
    sampler = data.sampler(global_batch=8, shuffle=shuffle, **sizes)
    assert sorted(order(sampler)) == list(range(len(ALL)))
    assert (sampler.spec["z"].dtype, sampler.spec["pos"].dtype) == ("i2", "f8")
    assert {name for name in data.schema if "has_" in name} == {
        "has_cell",
        "has_forces",
        "has_charge",
    }


def test_views_keep_their_samples_and_ids_count_through_the_whole_parts(parts):
    train, _ = parts[0].split(3, 1)
    data = shardeal.concat({"bulk": train, "molecules": parts[1][10:2:-2]})
    assert data.ids.tolist() == [*train.ids, 51, 49, 47, 45]
    assert sorted(order(data.sampler(batch_size=3))) == sorted(data.ids)
    assert data.fetch([0]).source_names == ("bulk", "molecules")
    assert data.where("has_charge").ids.tolist() == [51, 49, 47, 45]
    with pytest.raises(shardeal.ArgumentError, match="id 41 is not in this view"):
        data.subset([41])


def test_parts_may_be_renamed_assigned_nested_and_closed(parts):
    first = parts[0].select(e="energy").assign(w=np.arange(41.0))
    inner = shardeal.concat([first, parts[1].select(e="energy")]).select("e", "w", "has_w")
    data = shardeal.concat([inner, in_memory(MOLECULES).select(e="energy")])
    for part in (first, inner, *parts):
        part.close()
    batch = data.fetch([74, 3, 50])
    assert batch["e"].tolist() == [MOLECULES[16]["energy"], ALL[3]["energy"], ALL[50]["energy"]]
    assert (batch["has_w"].tolist(), batch["w"][1]) == ([False, True, False], 3)
    assert batch["source"].tolist() == [1, 0, 0]


def test_chosen_fields_bring_their_flags():
    paths = FOLDER / "bulk.h5", FOLDER / "molecules.h5"
    data = shardeal.open(paths, missing="fill", fields=["charge", "energy"])
    assert list(data.schema) == ["charge", "energy", "has_charge"]
    with pytest.raises(shardeal.ArgumentError, match="spin"):
        shardeal.open(paths, missing="fill", fields=["spin"])
    with pytest.raises(shardeal.DataError, match="option missing=fill"):
        shardeal.open(paths)


@pytest.mark.parametrize(
    ("a", "b", "joined"),
    [
        ("u1", "i1", "i2"),
        ("?", "u4", "u4"),
        ("i4", "f4", "f8"),
        ("i1", "f2", "f2"),
        ("i8", "f4", "f8"),
    ],
)
def test_types_are_widened_without_loss(a, b, joined):
    data = shardeal.concat([shardeal.from_arrays({"x": np.full(1, RANK, t)}) for t in (a, b)])
    assert data.fetch([0])["x"].dtype == joined


def test_what_cannot_be_joined_is_named(parts):
    a, b = parts[0].assign(gap=np.ones(41)), parts[1].assign(gap=np.ones((17, 2)))
    with pytest.raises(shardeal.DataError, match=r"field 'gap'.*shape in b than in a"):
        shardeal.concat({"a": a, "b": b})
    with pytest.raises(shardeal.DataError, match="part 1 has a field 'source'"):
        shardeal.concat([parts[0], parts[1].select(source="charge")])
    wide = shardeal.from_arrays({"energy": np.array([2**53 + 1 + 2 * RANK])})
    with pytest.raises(shardeal.DataError, match=r"field 'energy'.*900719925474099"):
        shardeal.concat([parts[0], wide]).load()


def test_each_part_gets_the_edges_that_it_would_get_alone(parts):
    periodic = parts[0].assign(pbc=np.tile([True, False, True], (41, 1)))
    data = shardeal.concat([periodic, parts[1], parts[0]])
    sampler = data.sampler(cutoff=3, max_rows={"edge": 10_000})
    for first, part in [(0, periodic), (41, parts[1]), (58, parts[0])]:
        alone = part.sampler(cutoff=3).fetch(range(17))
        joined = sampler.fetch(range(first, first + 17))
        for name in ("edge_index", "edge_shift"):
            assert np.array_equal(alone[name], joined[name])


@pytest.mark.parametrize("shuffle", ["global", "none", "block"])
@pytest.mark.parametrize("repeat", [(1, 4), (0.3, 2.5), (0, 1)])
def test_repeat_is_exact_and_even(parts, repeat, shuffle):
    data, _ = shardeal.concat(parts).split(4, 1)
    members = [{id for id in data.ids if (id >= 41) == part} for part in (0, 1)]
    places = [
        math.floor(Fraction(str(r)) * len(ids)) for r, ids in zip(repeat, members, strict=True)
    ]
    sizes = {"block": 2, "window": 9} if shuffle == "block" else {}
    options = {"global_batch": 7, "repeat": repeat, "shuffle": shuffle, **sizes}
    ids = order(data.sampler(**options), epochs=4)
    assert len(ids) == 4 * sum(places)
    assert ids == planned(data, 1, epochs=4, **options)
    visits = Counter()
    for count, id in enumerate(ids, 1):
        visits[id] += 1
        own = [visits[other] for other in members[id >= 41]]
        assert max(own) - min(own) <= 1
        assert abs(sum(own) - count * places[id >= 41] / sum(places)) < 1
    molecules = [id for id in ids if id >= 41]
    cycle = len(members[1])
    assert (molecules[:cycle] == molecules[cycle : 2 * cycle]) == (shuffle == "none")


def test_many_parts_are_spread_evenly():
    sizes, repeat = [5, 1, 30, 0, 12], [2, 7, 0.5, 3, 1]
    parts = [shardeal.from_arrays({"x": np.zeros(0 if RANK else size)}) for size in sizes]
    ids = planned(shardeal.concat(parts), 1, global_batch="all", repeat=repeat)
    sources = np.searchsorted(np.cumsum(sizes), ids, "right")
    for part, places in enumerate([10, 7, 15, 0, 12]):
        assert np.sum(sources == part) == places
        assert np.abs(np.cumsum(sources == part) - np.arange(1, 45) * places / 44).max() < 2


def test_a_seed_keeps_its_repeated_order(parts):
    data = shardeal.concat(parts)
    assert planned(data, 1, global_batch=8, steps=1, repeat=[1, 4], seed=5) == [
        55,
        44,
        8,
        54,
        41,
        17,
        43,
        18,
    ]
    blocks = {"shuffle": "block", "block": 2, "window": 9}
    assert planned(data, 1, global_batch=8, steps=1, repeat=[1, 4], seed=5, **blocks) == [
        55,
        41,
        36,
        53,
        56,
        35,
        57,
        38,
    ]


@pytest.mark.parametrize("shuffle", ["global", "block"])
def test_a_repeated_run_under_a_budget_resumes_on_another_rank_count(parts, shuffle):
    data = shardeal.concat(parts)
    options = {"max_rows": {"node": 20}, "cost": "node", "repeat": [1, 2.5], "shuffle": shuffle}
    alone = data.sampler(**options)
    before = [id for _ in range(2) for share in from_all(next(alone).ids.tolist()) for id in share]
    alone.save_state(FOLDER / "state")
    rest = planned(data, 2, state=FOLDER / "state", **options)
    assert sorted(before + rest) == sorted(planned(data, 5, **options))
    with pytest.raises(shardeal.StateError):
        data.sampler(**options | {"repeat": [2, 0.1]}).load_state(FOLDER / "state")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"repeat": [1, -4]}, "-4"),
        ({"repeat": [1]}, "1 numbers for 2"),
        ({"repeat": [0, 0.01]}, "no samples"),
        ({"repeat": [1, 1], "replace": True}, "takes no replace"),
        ({"repeat": [1, 1], "shuffle": "local"}, "takes no repeat"),
        ({"references": {"pos": REFERENCES}}, "one float per sample"),
        ({"references": {"energy": {1: math.nan}}}, "nan"),
        ({"references": {"energy": [1, 2]}}, "a dict"),
        ({"normalize": {"energy": (0, 0)}}, "deviation 0 is 0"),
        ({"normalize": {"pos": ([0, 0], 1)}}, "2 means"),
        ({"lookup": {"z": [1, 6, 1]}}, "1 twice"),
        ({"lookup": {"z": [1, 6, 8]}, "remap": "z"}, "takes no remap"),
    ],
)
def test_a_bad_option_is_named(parts, options, words):
    with pytest.raises(shardeal.ArgumentError, match=words):
        shardeal.concat(parts).sampler(batch_size=2, **options)


def test_references_go_before_the_cast_and_normalize_after_them(parts):
    options = {"references": {"energy": REFERENCES}, "cast": "float32"}
    rests = np.array([s["energy"] - math.fsum(REFERENCES[e] for e in s["z"]) for s in ALL])
    data = shardeal.concat(parts)
    got = data.sampler(**options).fetch(range(58))["energy"]
    assert got.dtype == "f4"
    assert np.allclose(got, rests, rtol=1e-7, atol=1e-11)
    got = data.sampler(normalize={"energy": (0.5, 2)}, **options).fetch(range(58))["energy"]
    assert np.allclose(got, (rests - 0.5) / 2, rtol=1e-7, atol=1e-11)
    with pytest.raises(shardeal.DataError, match=r"sample \d+.*element 8"):
        data.sampler(references={"energy": {1: 0, 6: 0}}).fetch(range(58))


def test_a_bare_cast_that_rounds_energies_gets_a_note(parts):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parts[0].sampler(cast="float32", references={"energy": REFERENCES})
        parts[0].sampler(cast={"energy": "float32"})
        assert not [note for note in parts[0].notes if "rounds" in note]
        parts[0].sampler(cast="float32")
    assert [
        note for note in parts[0].notes if "rounds field 'energy'" in note and "references" in note
    ]


@pytest.mark.parametrize("shape", [(), (4,), (3, 4), (3, 1), (2, 1, 1), (2, 3, 1), (2, 3, 4)])
def test_normalize_broadcasts_over_a_row(shape):
    random = np.random.default_rng(0)
    x = random.integers(0, 255, (5, 2, 3, 4), "u1")
    mean, std = random.normal(size=shape), random.uniform(1, 2, shape)
    data = shardeal.from_arrays({"x": x[: 0 if RANK else 5]})
    got = data.sampler(normalize={"x": (mean, std)}).fetch(range(5))["x"]
    assert np.array_equal(got, ((x - mean) / std).astype("f4"))


def test_lookup_gives_places_and_classes(parts):
    z = np.concatenate([sample["z"] for sample in CRYSTALS])
    table = [8, 1, 79, 6]
    got = parts[0].sampler(lookup={"z": table}).fetch(range(41))["z"]
    assert got.tolist() == [table.index(element) for element in z]
    options = {"lookup": {"z": table}, "one_hot": "z", "references": {"energy": REFERENCES}}
    assert np.array_equal(parts[0].sampler(**options).fetch(range(41))["z"], np.eye(4)[got])
    first = next(id for id, sample in enumerate(CRYSTALS) if 6 in sample["z"])
    with pytest.raises(shardeal.DataError, match=f"sample {first}: field 'z' has the value 6"):
        parts[0].sampler(lookup={"z": [1, 8]}).fetch(range(41))


@pytest.mark.parametrize(
    "options",
    [
        {"global_batch": 2, "tail": "keep"},
        {"global_batch": 2, "cost": "node", "shuffle": "block", "block": 2, "window": 5},
        {"max_rows": {"node": 5}, "skip_oversized": True, "tail": "keep"},
    ],
)
def test_fill_empty_leaves_no_rank_without_a_sample_and_changes_no_step(parts, options):
    data = shardeal.concat(parts)
    plain = [(b.ids.tolist(), b.weight, b.total_rows) for b in data.sampler(**options)]
    for batch, (ids, weight, totals) in zip(
        data.sampler(fill_empty=True, **options), plain, strict=True
    ):
        check(batch)
        assert (len(batch), batch.filler) == (max(len(ids), 1), not ids)
        assert batch.ids[batch.mask["sample"] == 1].tolist() == ids
        assert (batch.weight, batch.total_rows) == (weight, totals)
        assert ids or batch.weights["node"] == 0
        assert batch.counts["node"].sum() <= options.get("max_rows", {"node": 12})["node"]


def test_a_levels_weight_makes_the_mean_of_ranks_the_mean_over_its_rows(parts):
    for batch in parts[0].sampler(global_batch=7):
        local = batch.weights["node"] * (batch["forces"].mean() if len(batch) else 0)
        everyone = np.concatenate(from_all(batch["forces"].copy()))
        assert np.mean(from_all(local)) == pytest.approx(everyone.mean(), abs=1e-14)
        assert batch.weights["sample"] == batch.weight
