"""`plan` equals `run`; and the quality of the plans: balance and fill."""

import statistics

import numpy as np
import pytest
import reference
from reference import all_ids, by_epoch, step_ids

SAMPLERS = [
    "--batch-size 5 --seed 18446744073709551615",
    "--schedule 4,9,20 --tail pad --steps 9",
    "--batch-size 5 --shuffle none --tail drop",
    "--batch-size 5 --shuffle local",
    "--batch-size 5 --shuffle block",
    "--max-rows edge=60 --shuffle block --block 4 --window 24 --split 3,1 --part 0",
    "--batch-size 5 --split 8,1,1 --part 1 --split-seed 3",
    "--batch-size 5 --replace --draws 150",
    "--batch-size 5 --weights importance --cost edge",
    "--batch-size 5 --mix 3,1 --weights importance",
    "--global-batch 17 --cost importance --shared-memory off",
    "--max-rows node=30,edge=45,sample=6",
    "--max-rows node=40 --cost edge --tail keep",
    "--max-rows node=9 --skip-oversized --shared-memory off",
]


@pytest.mark.parametrize("options", SAMPLERS)
def test_plan_and_run_write_the_same_trace(shardeal, graphs, tmp_path, options):
    files = [graphs.write(tmp_path / "a.h5", 0, 30), graphs.write(tmp_path / "b.h5", 30)]
    arguments = [*files, *options.split(), "--epochs", 2, "--trace"]
    shardeal("run", *arguments, tmp_path / "run", ranks=3)
    shardeal("plan", *arguments, tmp_path / "plan", "--ranks", 3)
    assert len(by_epoch(reference.read_trace(tmp_path / "run", graphs))) == 2
    for name in "rank-0.jsonl", "rank-1.jsonl", "rank-2.jsonl":
        assert (tmp_path / "plan" / name).read_text() == (tmp_path / "run" / name).read_text()


def imbalance(steps, level):
    loads = np.array([[line["rows"][level] for line in step] for step in steps])
    return loads.max(axis=1).sum() / loads.mean(axis=1).sum()


def test_proteins_is_dealt_evenly(jobs, packed):
    path, options = packed("PROTEINS"), "--batch-size 16 --cost edge"
    plans = [jobs.plan(path, f"{options} --seed {seed}", 8) for seed in range(20)]
    median = statistics.median(imbalance(steps, "edge") for steps in plans)
    by_count = jobs.plan(path, "--batch-size 16", 8)
    print(
        f"PROTEINS, slowest rank / mean: {median:.4f}; by count {imbalance(by_count, 'edge'):.3f}"
    )
    assert median <= 1.01
    assert [sorted(step_ids(s)) for s in plans[0]] == [sorted(step_ids(s)) for s in by_count]
    assert jobs.trace(path, options, ranks=8) == plans[0]


def test_a_cost_leaves_no_rank_empty(jobs, graph_file):
    """Some of these graphs cost nothing."""
    steps = jobs.plan(graph_file, "--global-batch 7 --cost edge --tail drop --epochs 5", 7)
    assert {len(line["ids"]) for step in steps for line in step} == {1}


def test_large_jobs_balance_within_groups_of_64_ranks(jobs, tmp_path):
    path = reference.graphs(1200).write(tmp_path / "many.h5")
    even, by_count = (jobs.plan(path, f"--batch-size 4 {o}", 150) for o in ("--cost edge", ""))
    assert imbalance(even, "edge") < 0.7 * imbalance(by_count, "edge")
    for one, other in zip(even, by_count, strict=True):
        for group in slice(0, 64), slice(64, 128), slice(128, 150):
            assert sorted(step_ids(one[group])) == sorted(step_ids(other[group]))


@pytest.mark.parametrize(("workload", "size"), [("mol", 10000), ("cat", 1500)])
def test_a_budget_of_32_mean_graphs_is_97_percent_full(jobs, shardeal, tmp_path, workload, size):
    path = tmp_path / "workload.h5"
    shardeal("generate", workload, "-o", path, "--samples", size)
    budget = round(32 * reference.read(path).rows["node"].mean())
    for options in "", "--cost node":
        steps = jobs.plan(path, f"--max-rows node={budget} {options}", 4)
        assert sorted(all_ids(steps)) == list(range(size))
        fill = np.array([[line["rows"]["node"] for line in step] for step in steps]) / budget
        print(f"{workload} {options}: {fill[:-2].mean():.2%} full")
        assert fill.max() <= 1 and fill[:-2].mean() >= 0.97
    path.unlink()


def test_ranks_fill_in_turn_from_the_same_order(jobs, graphs, graph_file):
    order = all_ids(jobs.plan(graph_file, "--batch-size 101", 1))
    steps = jobs.plan(graph_file, "--max-rows node=25,edge=40,sample=5 --tail keep", 3)
    batches = [[]]
    for sample in order:
        tried = [*batches[-1], sample]
        nodes, edges = (graphs.rows[level][tried].sum() for level in ("node", "edge"))
        if nodes > 25 or edges > 40 or len(tried) > 5:
            batches.append([])
        batches[-1].append(sample)
    dealt = [line["ids"] for step in steps for line in step]
    assert all_ids(steps) == order
    assert dealt[:-3] == batches[: len(dealt) - 3]


def test_oversized_samples_are_left_out_and_counted(jobs, graphs, graph_file):
    fitting = np.flatnonzero(graphs.rows["node"] <= 9).tolist()
    steps = jobs.trace(graph_file, "--max-rows node=9 --skip-oversized")
    assert sorted(all_ids(steps)) == fitting
    assert str(101 - len(fitting)) in (jobs.last.stdout + jobs.last.stderr).split()
