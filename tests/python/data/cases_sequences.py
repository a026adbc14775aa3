"""Crops, padding, positions and regrouping. Every rank of one job runs these."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import shardeal
from shardeal._launching import job

RANK, RANKS = shardeal.rank(), shardeal.ranks()
PATH = Path(os.environ["FOLDER"]) / "sequences.h5"
RANDOM = np.random.default_rng(7)
COUNT = 503
LENGTHS = np.minimum(RANDOM.lognormal(2.5, 0.8, COUNT).astype(int), 90)
PARTNERS = [RANDOM.integers(-1, max(length, 1), length).astype("i2") for length in LENGTHS]
REGROUPINGS = {
    "by length": {"global_batch": 12, "pad": "token"},
    "with filler": {"global_batch": 12, "pad": "token", "tail": "pad"},
    "blocks": {"global_batch": 12, "pad": "token", "shuffle": "block", "window": 70},
    "padded budget": {"max_padded_rows": {"token": 100}, "pad": "token"},
    "padded by cost": {"max_rows": {"token": 100}, "pad": "token", "cost": "token"},
    "gaps": {"max_rows": {"token": 100, "sample": 9}},
    "gaps in blocks": {"max_rows": {"token": 100}, "shuffle": "block", "window": 70},
    "gaps by cost": {"max_rows": {"token": 100}, "cost": "token"},
}


def from_all(value):
    return [job.group().first(value if rank == RANK else None) for rank in range(RANKS)]


def tokens(i):
    return 1000 * i + np.arange(LENGTHS[i])


@pytest.fixture(scope="module", autouse=True)
def file():
    samples = ({"token": tokens(i), "partner": PARTNERS[i]} for i in range(COUNT * (RANK == 0)))
    levels = {"token": "token", "partner": "token"}
    shardeal.write(PATH, samples, levels=levels, indexes={"partner": "token"})


def sized(lengths):
    own = np.asarray(lengths)[: len(lengths) * (RANK == 0)]
    arrays = {"token": np.zeros(own.sum(), "u1")}
    return shardeal.from_arrays(arrays, levels={"token": "token"}, counts={"token": own})


def real_ids(batch):
    return batch.ids[: len(batch.ids) - batch.filler].tolist()


def planned(data, ranks, **options):
    """Each step's ids, by rank."""
    plan = data.plan(ranks, **options)
    return [[real_ids(share) for share in step] for step in plan]


@pytest.mark.parametrize("shared_memory", ["auto", "off"])
def test_a_crop_keeps_a_run_of_rows_and_their_indices(shared_memory):
    starts = {}
    data = shardeal.open(PATH, shared_memory=shared_memory)
    for batch in data.sampler(batch_size=16, crop={"token": 10}, epochs=2, pad={"token": 10}):
        assert batch["token"].shape == (len(batch), 10)
        for place, i in enumerate(batch.ids):
            count = min(LENGTHS[i], 10)
            assert batch.counts["token"][place] == count
            first = starts[batch.epoch, i] = batch["token"][place, 0] % 1000
            kept = slice(first, first + count)
            np.testing.assert_array_equal(batch["token"][place, :count], tokens(i)[kept])
            partner = PARTNERS[i][kept] - first
            expected = np.where((partner >= 0) & (partner < count), partner, -1)
            np.testing.assert_array_equal(batch["partner"][place, :count], expected)
    starts = {key: start for own in from_all(starts) for key, start in own.items()}
    longer = np.flatnonzero(LENGTHS > 10)
    shares = [starts[0, i] / (LENGTHS[i] - 10) for i in longer]
    assert (min(shares), max(shares)) == (0, 1)
    assert abs(np.mean(shares) - 0.5) < 0.08
    assert np.mean([starts[0, i] != starts[1, i] for i in longer]) > 0.6
    for batch in data.sampler(batch_size=7, crop={"token": 10}, pad="token", shuffle=False):
        assert (batch["token"][:, 0] % 1000).tolist() == [starts[0, i] for i in batch.ids]


def test_budgets_see_cropped_lengths():
    options = {"crop": {"token": 8}, "crop_at": "start", "max_rows": {"token": 20}}
    for batch in shardeal.open(PATH).sampler(**options):
        assert len(batch["token"]) <= 20
        assert batch["token"].tolist() == [t for i in batch.ids for t in tokens(i)[:8]]
    cropped = planned(shardeal.open(PATH), 2, **options)
    assert cropped == planned(sized(np.minimum(LENGTHS, 8)), 2, max_rows={"token": 20})


@pytest.mark.parametrize(
    "form",
    [
        {"batch_size": 9},
        {"batch_size": 9, "markers": {"token": 1}, "pad": {"token": 92}},
        {"max_rows": {"token": 200, "sample": 30}, "static_shapes": True},
    ],
)
def test_positions_count_within_each_sample(form):
    for whole in shardeal.open(PATH).sampler(positions="token", steps=5, **form):
        for batch in (whole, whole[1:3]):
            rows = [
                np.arange(form.get("pad", {}).get("token", count)) * (i >= 0)
                for i, count in zip(batch.ids, batch.counts["token"], strict=True)
            ]
            expected = [row * (row < n) for row, n in zip(rows, batch.counts["token"], strict=True)]
            assert batch.positions["token"].shape == batch["token"].shape
            assert batch.positions["token"].ravel().tolist() == np.concatenate(expected).tolist()


@pytest.mark.parametrize("budget", ["max_rows", "max_padded_rows"])
@pytest.mark.parametrize(("fixed", "markers"), [(None, 0), (None, 1), (92, 1)])
def test_a_padded_budget_is_filled_in_order(budget, fixed, markers):
    data = shardeal.open(PATH)
    (order,) = planned(data, 1, global_batch="all")[0]
    expected = [[]]
    for i in order:
        width = fixed or LENGTHS[[*expected[-1], i]].max() + 2 * markers
        if width * (len(expected[-1]) + 1) > 200:
            expected.append([])
        expected[-1].append(i)
    options = {budget: {"token": 200}, "pad": {"token": fixed} if fixed else "token"}
    options |= {"markers": {"token": markers}} if markers else {}
    assert [ids for (ids,) in planned(data, 1, tail="keep", **options)] == expected


@pytest.mark.parametrize("pad", ["token", {"token": 95}])
@pytest.mark.parametrize("more", [{}, {"cost": "token"}, {"regroup": 50, "fill_empty": True}])
def test_padding_never_passes_a_budget(pad, more):
    data, options = shardeal.open(PATH), {"max_rows": {"token": 300}, "pad": pad, **more}
    assert max(batch["token"].size for batch in data.sampler(**options)) <= 300
    shares = [ids for step in planned(data, 5, **options) for ids in step]
    assert max(len(ids) * LENGTHS[ids].max(initial=0) for ids in shares) <= 300
    assert sorted(i for ids in shares for i in ids) == list(range(COUNT))


def test_a_cost_evens_out_padded_batches():
    def busiest(**cost):
        steps = planned(shardeal.open(PATH), 4, max_rows={"token": 400}, pad="token", **cost)
        return sum(max(LENGTHS[ids].sum() for ids in step) for step in steps)

    assert busiest(cost="token") < 0.95 * busiest()


@pytest.mark.parametrize("way", REGROUPINGS)
def test_regrouped_samples_come_once_as_planned(way):
    data = shardeal.open(PATH, shared_memory=False)
    options = {"regroup": 100, "seed": 2, "epochs": 2, **REGROUPINGS[way]}
    steps, seen = planned(data, RANKS, **options), Counter()
    for step, batch in zip(steps, data.sampler(**options), strict=True):
        assert real_ids(batch) == step[RANK]
        values = batch["token"][batch.mask["token"] > 0] if "pad" in options else batch["token"]
        assert values.tolist() == [t for i in step[RANK] for t in tokens(i)]
        assert "global_batch" in options or batch["token"].size <= 100
        seen.update((batch.epoch, i) for ids in step for i in ids)
    assert seen == Counter((epoch, i) for epoch in range(2) for i in range(COUNT))


@pytest.mark.parametrize("way", REGROUPINGS)
def test_a_regrouped_run_resumes_exactly(way):
    data, options = shardeal.open(PATH), {"regroup": 100, **REGROUPINGS[way]}
    sampler = data.sampler(**options)
    steps = [(real_ids(batch), sampler.state_dict()) for batch in sampler]
    for done in (1, len(steps) // 2, len(steps) - 1):
        sampler.load_state_dict(steps[done - 1][1])
        assert [real_ids(batch) for batch in sampler] == [ids for ids, _ in steps[done:]]


@pytest.mark.parametrize("way", REGROUPINGS)
def test_other_rank_counts_and_sizes_finish_a_regrouped_epoch(way):
    """The rank count changes with every resume, often several times within one run."""
    data, random = shardeal.open(PATH), np.random.default_rng(3)
    options = {"regroup": 60, **REGROUPINGS[way]}
    if options.pop("global_batch", None):
        options["batch_size"] = 5
    state, seen = PATH.with_name("state"), Counter()
    sampler = data.sampler(**options)
    while sampler.epoch == 0:
        for _, batch in zip(range(random.integers(1, 4)), sampler, strict=False):
            seen.update(i for ids in from_all(real_ids(batch)) for i in ids)
        sampler.save_state(state)
        if sampler.epoch == 0:
            rest = planned(data, int(random.integers(1, 6)), state=state, **options)
            assert seen + Counter(i for s in rest for ids in s for i in ids) == Counter(
                range(COUNT)
            )
        if "batch_size" in options:
            options["batch_size"] = int(random.integers(2, 8))
        sampler = data.sampler(**options)
        sampler.load_state(state)
    assert seen == Counter(range(COUNT))


def test_oversized_samples_are_passed_over():
    for budget in ("max_rows", "max_padded_rows"):
        options = {budget: {"token": 30}, "skip_oversized": True, "regroup": 64}
        steps = planned(shardeal.open(PATH), 2, **options)
        seen = sorted(i for step in steps for ids in step for i in ids)
        assert seen == np.flatnonzero(LENGTHS <= 30).tolist()


def test_regrouping_fills_batches_and_leaves_no_trend():
    lengths = np.ceil(np.random.default_rng(1).lognormal(3.5, 0.8, 20_000)).astype(int)
    data, budget = sized(lengths), int(32 * lengths.mean())
    batches = [lengths[s[0]] for s in planned(data, 1, batch_size=32, pad="token", regroup=4096)]
    assert lengths.sum() / sum(b.max() * len(b) for b in batches) > 0.9
    longest = [b.max() for b in batches]
    assert abs(np.corrcoef(longest[1:], longest[:-1])[0, 1]) < 0.15
    steps = planned(data, 1, max_rows={"token": budget}, regroup=4096)
    assert lengths.sum() / (len(steps) * budget) > 0.99
    (order,) = planned(data, 1, global_batch="all")[0]
    moves = np.argsort(order) - np.argsort([i for (ids,) in steps for i in ids])
    assert moves.min() > -100  # no sample is put off for long


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"crop": {"token": 0}}, "token=0"),
        ({"crop": {"residue": 5}}, "residue"),
        ({"pad": {"token": 89}}, r"sample \d+ has 90 rows .* padded to 89"),
        ({"regroup": 64}, "needs pad or a budget"),
        ({"regroup": 64, "pad": "token", "shuffle": "local"}, "shuffle local"),
        ({"crop_at": "start"}, "needs crop"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(shardeal.Error, match=cause):
        list(shardeal.open(PATH).sampler(batch_size=8, **options))


@pytest.mark.parametrize("budget", ["max_rows", "max_padded_rows"])
def test_a_sample_over_a_padded_budget_names_that_option(budget):
    option = budget.replace("_", "-")
    with pytest.raises(shardeal.DataError, match=rf"90 rows .* raise the option {option},"):
        shardeal.open(PATH).sampler(pad="token", **{budget: {"token": 89}})
    with pytest.raises(shardeal.ArgumentError, match=rf"{option}.* padded to 128 rows"):
        shardeal.open(PATH).sampler(pad={"token": 128}, **{budget: {"token": 100}})


def test_references_of_cropped_elements_are_refused():
    data = shardeal.open(PATH).assign(total=np.zeros(COUNT))
    references = {"references": {"total": {0: 1.0}}, "references_by": "token"}
    with pytest.raises(shardeal.ArgumentError, match="the level of 'token' is cropped"):
        data.sampler(batch_size=1, crop={"token": 2}, **references)


def test_a_crop_that_would_cut_edges_is_refused():
    graph = shardeal.from_arrays(
        {"x": np.full(3, RANK), "edge_index": np.array([[0, 2]])},
        levels={"x": "node", "edge_index": "edge"},
        indexes={"edge_index": "node"},
        counts={"node": [3], "edge": [1]},
    )
    with pytest.raises(shardeal.ArgumentError, match="'edge_index' point into level 'node'"):
        graph.sampler(batch_size=1, crop={"node": 2})


def test_regrouping_changes_only_between_epochs():
    data = shardeal.open(PATH)
    sampler = data.sampler(max_rows={"token": 100}, regroup=64, epochs=2)
    next(sampler)
    for other in ({"max_rows": {"token": 100}}, {"max_rows": {"token": 101}, "regroup": 64}):
        with pytest.raises(shardeal.StateError, match="regroup"):
            data.sampler(**other).load_state_dict(sampler.state_dict())
    sampler.seek(1)
    plain = data.sampler(batch_size=4, epochs=2)
    plain.load_state_dict(sampler.state_dict())
    assert next(plain).epoch == 1
