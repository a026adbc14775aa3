"""An interrupt at any point of a step loses no batch. A tracer raises it at each instruction."""

import itertools
import sys

import pytest
from sample_graphs import ids_of, joined

import shardeal


def interrupt():
    raise KeyboardInterrupt


def interrupted(iterator, point, handler=interrupt):
    """`next`, with a signal before that instruction of the package. None if that ends it."""
    instructions = itertools.count()

    def trace(frame, event, _):
        if str(frame.f_globals.get("__package__")).split(".")[0] != "shardeal":
            return None
        frame.f_trace_opcodes = True
        if event in ("call", "opcode") and next(instructions) == point:
            handler()
        return trace

    sys.settrace(trace)
    try:
        return next(iterator)
    except KeyboardInterrupt:
        return None
    finally:
        sys.settrace(None)


@pytest.mark.parametrize("retry", ["next", "the same loop", "a new loop"])
@pytest.mark.parametrize("hook", [None, lambda batch: batch[:]])
@pytest.mark.parametrize("step", [1, 2])
def test_the_step_is_not_counted_and_comes_again(data, retry, hook, step):
    reference = data.sampler(batch_size=20)
    expected = ids_of(reference) + ids_of(reference)
    sampler = data.sampler(batch_size=20, hook=hook)
    for point in itertools.count():
        sampler.seek(0, step - 1)
        steps = sampler if retry == "next" else iter(sampler)
        next(steps)
        before = sampler.state_dict(), sampler.statistics.samples
        assert sampler.poll(30)
        if interrupted(steps, point) is not None:
            break
        assert (sampler.state_dict(), sampler.statistics.samples) == before, point
        if retry == "next":
            assert ids_of([next(sampler), next(sampler)]) == expected[step : step + 2], point
        else:
            assert ids_of(sampler if retry == "a new loop" else steps) == expected[step:3], point
    assert point > 30


@pytest.mark.parametrize("hook", [None, lambda batch: batch[:]])
def test_a_handler_that_saves_sees_only_what_was_received(data, hook, tmp_path):
    expected, sampler = ids_of(data.sampler(batch_size=20)), data.sampler(batch_size=20, hook=hook)
    seen = []

    def save():
        seen.append((sampler.step, sampler.state_dict()))
        sampler.save_state(tmp_path / "state")

    for point in itertools.count(0, 3):
        sampler.seek(0)
        steps = iter(sampler)
        next(steps)
        before = sampler.state_dict()
        assert ids_of([interrupted(steps, point, save), *steps]) == expected[1:], point
        if not seen:
            break
        sampler.load_state(tmp_path / "state")
        assert seen.pop() == (1, before) == (sampler.step, sampler.state_dict()), point
    assert point > 30


def test_the_first_step_after_a_break_skips_one_epoch_only(data):
    sampler = data.sampler(batch_size=20, prefetch=0)
    for point in itertools.count():
        sampler.seek(0)
        next(iter(sampler))
        if interrupted(iter(sampler), point) is not None:
            break
        assert [(batch.epoch, batch.step) for batch in sampler] == [(1, 0), (1, 1), (1, 2)], point
    assert point > 30


def test_a_saved_state_counts_no_last_step_that_was_interrupted(data, tmp_path):
    options = {"batch_size": 30, "epochs": 1, "prefetch": 0}
    for point in itertools.count(0, 7):
        path = tmp_path / f"{point}.state"
        with data.sampler(**options, state=path) as sampler:
            next(sampler)
            if interrupted(sampler, point) is not None:
                break
        with data.sampler(**options, state=path) as resumed:
            assert resumed.run_step < 2, point
    assert point > 30


def test_a_stream_loses_and_repeats_no_sample():
    for point in itertools.count(0, 3):
        with shardeal.stream([{"n": n} for n in range(7)], batch_size=2) as stream:
            first = interrupted(stream, point)
            batches = [*([] if first is None else [first]), *stream]
        assert joined(batch["n"].tolist() for batch in batches) == list(range(7)), point
        if first is not None:
            break
    assert point > 30


def test_a_generator_that_an_interrupt_ended_is_no_end_of_the_stream():
    def samples():
        yield from [{"n": 1}] * 20
        raise KeyboardInterrupt

    stream = shardeal.stream(samples(), batch_size=2)
    with pytest.raises(KeyboardInterrupt):
        list(stream)
    with pytest.raises(shardeal.DataError, match="an interrupt ended the stream's generator"):
        list(stream)
