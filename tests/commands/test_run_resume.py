"""Stopping, saved state, and resuming on any rank count."""

import fcntl
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import reference
from jobs import wait_for
from reference import all_ids, by_epoch, step_ids

KEPT = Path(__file__).parent / "kept"
SIGNALS = [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT]


def stop_twice_and_finish(jobs, path, options, seed, folder):
    """Runs on 4 ranks, then 3, then 1. A random rank is signalled at a random step."""
    rng = np.random.default_rng(seed)
    options = [*options.split(), "--seed", seed, "--state", folder / "state"]
    for leg, ranks in enumerate([4, 3]):
        how, victim = SIGNALS[(seed + leg) % 3], rng.integers(ranks)
        jobs.stop(path, options, folder, rng.integers(1, 15), how, victim, ranks)
        assert (folder / "state").stat().st_size < 1000
    jobs.run(path, [*options, "--trace", folder])
    steps = reference.read_trace(folder)
    rank_counts = [len(step) for step in steps]
    assert set(rank_counts) == {4, 3, 1} and rank_counts == sorted(rank_counts, reverse=True)
    return steps


def contents(steps):
    return [(step[0]["epoch"], step[0]["step"], sorted(step_ids(step))) for step in steps]


@pytest.mark.parametrize(
    ("seed", "options"),
    [*enumerate(["", "--cost edge --shared-memory off", "--shuffle block --block 4 --window 32"])],
)
def test_a_run_stopped_twice_has_the_steps_of_an_unbroken_one(jobs, graph_file, seed, options):
    options += " --global-batch 10 --epochs 60"
    steps = stop_twice_and_finish(jobs, graph_file, options, seed, graph_file.parent)
    assert contents(steps) == contents(jobs.trace(graph_file, f"{options} --seed {seed}"))


@pytest.mark.parametrize(
    ("seed", "options"), [*enumerate(["", "--cost edge --prefetch 0"], start=3)]
)
def test_a_budget_stopped_twice_delivers_every_sample_once(jobs, graph_file, seed, options):
    options += " --max-rows node=24 --epochs 60"
    steps = stop_twice_and_finish(jobs, graph_file, options, seed, graph_file.parent)
    assert [sorted(all_ids(epoch)) for epoch in by_epoch(steps)] == [list(range(101))] * 60


@pytest.mark.parametrize(
    ("seed", "sampler"),
    [
        *enumerate(
            [
                "--seed 0",
                "--shuffle none",
                "--shuffle block --block 3 --window 21",
                "--split 4,1 --part 0",
                "--replace",
                "--weights importance",
                "--mix 1,2",
                "--draws 77",
            ]
        )
    ],
)
def test_every_sampler_goes_on_with_other_batch_sizes(jobs, graphs, tmp_path, seed, sampler):
    rng = np.random.default_rng(seed)
    files = [graphs.write(tmp_path / "a.h5", 0, 30), graphs.write(tmp_path / "b.h5", 30)]
    options = [*sampler.split(), "--epochs", 2, "--state", tmp_path / "state"]
    first = rng.integers(1, 8)
    steps = jobs.trace(files, [*options, "--batch-size", 4, "--steps", first], ranks=2)
    steps += jobs.trace(files, [*options, "--max-rows", "node=60", "--steps", first + 5])
    planned = jobs.plan(files, [*options, "--global-batch", 13], 1)
    rest = jobs.trace(files, [*options, "--global-batch", 13])
    assert rest == planned and len(steps) == first + 5
    assert all_ids(steps + rest) == all_ids(
        jobs.plan(files, f"{sampler} --epochs 2 --batch-size 7", 1)
    )


def test_a_schedule_and_a_drawn_seed_go_on_and_the_dump_is_appended(jobs, graphs, graph_file):
    folder, sampler = graph_file.parent, "--schedule 3,5,8,13,40 --epochs 2 --json"
    options = [*sampler.split(), "--seed", "random", "--state", folder / "state"]
    options += ["--trace", folder, "--dump", folder]
    seed = json.loads(jobs.run(graph_file, [*options, "--steps", 2], ranks=2).stdout)["seed"]
    jobs.run(graph_file, options, ranks=3)
    steps = reference.check_batches(folder, graphs)
    assert contents(steps) == contents(jobs.plan(graph_file, f"{sampler} --seed {seed}", 1))
    assert json.loads(jobs.run(graph_file, options).stdout)["steps"] == 0
    assert reference.check_batches(folder, graphs) == steps


def test_a_local_shuffle_resumes_on_its_own_rank_count_only(jobs, graph_file, tmp_path):
    options = ["--batch-size", 5, "--shuffle", "local", "--state", tmp_path / "state"]
    steps = jobs.trace(graph_file, [*options, "--steps", 3], ranks=2)
    jobs.refusal(graph_file, options, "local", "2", ranks=3)
    assert sorted(all_ids(steps + jobs.trace(graph_file, options, ranks=2))) == list(range(101))


@pytest.fixture
def stopped(jobs, graph_file, tmp_path):
    """The state after two steps, and the options that go on from it."""
    options = ["--global-batch", 10, "--state", tmp_path / "state"]
    jobs.run(graph_file, [*options, "--steps", 2])
    return tmp_path / "state", options


def test_a_damaged_state_is_refused_and_left_alone(jobs, graph_file, stopped):
    state, options = stopped
    good = state.read_bytes()
    flipped = [good[:k] + bytes([good[k] ^ 1]) + good[k + 1 :] for k in (0, len(good) // 2, -2)]
    for bad in [b"", good[:-2], good + b"x" * 2000, *flipped]:
        state.write_bytes(bad)
        jobs.refusal(graph_file, options, state)
        assert state.read_bytes() == bad


def test_the_state_of_another_run_is_refused_by_name(jobs, graphs, graph_file, stopped):
    state, options = stopped
    jobs.refusal(graph_file, [*options, "--seed", 1], state, "seed", ranks=3)
    jobs.refusal(graph_file, [*options, "--split", "1,1", "--part", 0], state, "split")
    jobs.refusal(graph_file, [*options, "--shuffle", "none"], state, "shuffle")
    jobs.refusal(reference.graphs(101, seed=1).write(graph_file), options, state, "data set")
    jobs.refusal(graphs.write(graph_file, stop=100), options, state, "data set")


def test_a_moved_file_with_other_fields_chosen_is_the_same_data_set(jobs, graph_file, stopped):
    unbroken = jobs.plan(graph_file, "--global-batch 10", 1)
    moved = graph_file.rename(graph_file.with_name("moved.h5"))
    assert contents(jobs.trace(moved, [*stopped[1], "--fields", "y"])) == contents(unbroken[2:])


def test_a_killed_run_goes_on_from_what_save_every_left(jobs, graph_file, tmp_path):
    sizes, state = ["--global-batch", 10, "--epochs", 100], tmp_path / "state"
    options = [*sizes, "--state", state, "--save-every", 0.05]
    slowly = [*options, "--step-seconds", 0.02, "--trace", tmp_path / "killed"]
    with jobs.start(graph_file, slowly, ranks=2) as process:
        pids = jobs.pids(process, 2)
        wait_for(state.exists, process)
        first = state.read_bytes()
        wait_for(lambda: state.read_bytes() != first, process)
        os.kill(pids[0], signal.SIGKILL)
        process.communicate(timeout=60)
    done = (tmp_path / "killed" / "rank-0.jsonl").read_text().count("\n")
    rest, unbroken = (contents(jobs.trace(graph_file, words)) for words in (options, sizes))
    saved = len(unbroken) - len(rest)
    assert 0 < saved <= done
    assert rest == unbroken[saved:]


def killed_on(event, folder):
    """A preexec_fn: the kernel kills the process inside its first such change to the folder."""

    def arm():
        watch = os.open(folder, os.O_RDONLY)
        os.set_inheritable(watch, True)
        fcntl.fcntl(watch, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(watch, fcntl.F_NOTIFY, event)

    return arm


def test_kill_9_while_saving_leaves_the_old_state_or_the_new(jobs, graph_file, tmp_path):
    folder = tmp_path / "states"
    folder.mkdir()
    state, outcomes = folder / "state", []
    for step, event in enumerate([fcntl.DN_CREATE, fcntl.DN_MODIFY, fcntl.DN_RENAME] * 4):
        options = ["--global-batch", 5, "--steps", step + 1, "--state", state]
        old = state.read_bytes() if step else None
        trap = {"preexec_fn": killed_on(event, folder), "close_fds": False}
        jobs.run(graph_file, options, status=-signal.SIGKILL, **trap)
        left = state.read_bytes() if state.exists() else None
        redone = jobs.trace(graph_file, options)
        assert left == (old if redone else state.read_bytes())
        assert [line["step"] for (line,) in redone] in ([], [step])
        outcomes.append("old" if redone else "new")
    print(f"{len(outcomes)} kills: {outcomes.count('old')} left the old state, the rest the new")
    assert set(outcomes) == {"old", "new"}


@pytest.mark.parametrize("name", ["global", "block", "weights"])
def test_the_kept_file_and_states_of_release_1_go_on_as_they_did(jobs, tmp_path, name):
    """Never make these files again: a failure here is a break with users' saved work."""
    kept = json.loads((KEPT / "runs.json").read_text())[name]
    state = shutil.copy(KEPT / f"{name}.state", tmp_path)
    options = [*kept["options"].split(), "--state", state]
    steps = jobs.trace(KEPT / "graphs.h5", options, reference.read(KEPT / "graphs.h5"), ranks=2)
    assert [step_ids(step) for step in steps] == kept["remaining_steps"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_kept_state_whose_groups_ignored_the_padding_finishes_its_epoch(jobs, tmp_path, ranks):
    """It was saved after one batch of 11 samples, padded to 5 rows. The run stops at every step."""
    path, state = KEPT / "graphs.h5", shutil.copy(KEPT / "padded.state", tmp_path)
    options = "--max-rows node=40 --pad node --regroup 24 --seed 11 --epochs 2"
    steps = []
    while not steps or steps[-1][0]["epoch"] == 0:
        more = f"--state {state} --steps {len(steps) + 2}"
        steps += jobs.trace(path, f"{options} {more}", ranks=ranks)
    before = [14, 28, 38, 23, 10, 25, 21, 7, 18, 16, 13]
    assert sorted(before + list(all_ids(steps[:-1]))) == list(range(40))
    rows = reference.read(path).rows["node"]
    for ids in (share["ids"] for step in steps for share in step):
        assert len(ids) * rows[ids].max(initial=0) <= 40
    fresh = by_epoch(jobs.trace(path, options, ranks=ranks))
    assert step_ids(steps[-1]) == step_ids(fresh[1][0])
