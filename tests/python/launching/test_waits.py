"""Whichever rank is interrupted or stopped while a file is written, none waits past its time."""

import pytest

PREAMBLE = """
import itertools, os, signal, sys
import numpy as np
import shardeal
from shardeal import _core

RANK = shardeal.rank()
os.chdir(os.path.dirname(__file__))
OWN = [{"y": 10 * RANK + n} for n in range(5)]

def pack(timeout):
    shardeal.open("in.npz", timeout=timeout)

def write(timeout):
    shardeal.write("out.h5", OWN, timeout=timeout)

def fill(timeout):
    shardeal.write("out.h5", OWN, missing="fill", timeout=timeout)

def writer(timeout):
    schema = shardeal.Schema([shardeal.Field("y", np.int64)])
    with shardeal.Writer("out.h5", schema, timeout=timeout) as file:
        file.append(OWN)

def results(timeout):
    data = shardeal.from_arrays({"y": [RANK]}, timeout=timeout)
    with data.results("out.h5") as file:
        for batch in data.sampler(batch_size=1, timeout=60):
            file.put(batch, z=batch["y"])

if RANK == 0:
    np.savez("in.npz", y=np.arange(9))
with shardeal.together():
    work = globals()[sys.argv[1]]
"""

# Before each call of the extension that waits for other ranks, and after it, in turn.
INTERRUPTING = """
def interrupt_at(point):
    events = itertools.count()
    waits = "agree", "maximum", "broadcast", "mpi_duplicate", "write"
    def profile(frame, event, function):
        if getattr(function, "__self__", None) is _core and function.__name__.startswith(waits):
            if next(events) == point:
                reached.append(point)
                signal.raise_signal(signal.SIGINT)
    sys.setprofile(profile)

signal.signal(signal.SIGINT, signal.default_int_handler)
for point in itertools.count():
    reached = []
    if RANK == point % 2:
        interrupt_at(point)
    try:
        work(10)
        was_interrupted = False
    except (KeyboardInterrupt, shardeal.CallbackError):
        was_interrupted = True
    sys.setprofile(None)
    assert was_interrupted or not reached, point
    if shardeal._launching.job.group().maximum([len(reached)]) == [0]:
        break
    assert not [name for name in os.listdir() if name.endswith(".partial") and RANK == 0], point
assert point > 10
"""

STOPPING = """
def stop(*arguments):
    if sys.argv[2] == "maximum":  # it has agreed to take part, so the other is inside MPI
        _core.agree(arguments[0], 0, b"", arguments[-1])
    os.kill(os.getpid(), signal.SIGSTOP)

if RANK == 1:
    setattr(_core, sys.argv[2], stop)
sys.exit(work(1))
"""


@pytest.mark.parametrize("work", ["write", "fill"])
def test_an_interrupt_at_any_point_leaves_the_ranks_in_step(launch, script, work):
    launch(*script(PREAMBLE + INTERRUPTING), work, ranks=2)


@pytest.mark.parametrize(
    ("work", "call"),
    [
        ("pack", "dataset_open"),
        ("write", "maximum"),
        ("write", "write_samples"),
        ("write", "broadcast"),
        ("writer", "mpi_duplicate"),
        ("writer", "writer_commit"),
        ("results", "results_commit"),
    ],
)
def test_a_stopped_rank_ends_the_job(launch, script, work, call):
    result = launch(*script(PREAMBLE + STOPPING), work, call, ranks=2, status=None, timeout=30)
    assert result.returncode != 0
    assert "timed out after 1 s" in result.stderr
