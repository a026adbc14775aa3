"""The process's place in its job: MPI's start and end, and the launchers."""

import atexit
import contextlib
import os
import sys
import threading
from typing import Any, NamedTuple

from .. import _core
from .._base import keywords
from .._base.errors import MPIError
from . import fork, handles
from .group import Comm, Group, Timeout


class Place(NamedTuple):
    """A shardeal_place."""

    rank: int
    ranks: int
    local_rank: int
    local_ranks: int
    job: int
    doubt: str  # why the first two can't be trusted


class _Process:
    """What this process has done to MPI."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.groups: dict[int, Group] = {}  # by the id of their communicator
        self.started_mpi = False
        self.is_forked = False  # from a process that had started MPI
        self.obstacle = ""  # which keeps such a child from using it

    def start(self) -> None:
        if self.obstacle:
            raise RuntimeError(f"shardeal can't be used in this forked child: {self.obstacle}")
        if _core.mpi_state() == "ended":
            raise MPIError("MPI has been finalized")
        if _core.mpi_state() == "new":
            _core.mpi_init(*_place_in_torch())
            self.started_mpi = True
        if not self.groups:
            _core.start_watchdog()
            _core.mpi_before_finalize(handles.close_all)
            self.groups[id(None)] = Group(None)

    def before_fork(self) -> None:
        if self.groups and self.groups[id(None)].size == 1:
            _core.end_idle_threads()

    def after_fork(self) -> None:
        self.lock = threading.RLock()  # its holder is gone
        self.is_forked = _core.mpi_state() != "new"
        if not self.is_forked:
            return
        if not self.groups:
            self.obstacle = "the parent has started MPI. Use the start method 'spawn'"
        self.obstacle = self.obstacle or fork.obstacle(self.groups[id(None)].size)
        handles.disown(self.obstacle or "make a new one there", keeps_data=not self.obstacle)

    def exit(self) -> None:
        if self.is_forked or _core.mpi_state() != "running":
            return
        rank, size = _core.mpi_place(None)
        has_failed = hasattr(sys, "last_value")  # set by an uncaught exception
        if size == 1 or not (has_failed or _core.has_timed_out()):
            handles.close_all()
        if size > 1 and (has_failed or _core.has_timed_out()):
            if not has_failed:
                print(f"shardeal: rank {rank} aborts the job after a time-out", file=sys.stderr)
            sys.stdout.flush()
            sys.stderr.flush()
            _core.mpi_abort()
        if self.started_mpi:
            _core.mpi_finalize(keywords.make({"timeout": "never"}))  # others may have work left


_process = _Process()
atexit.register(_process.exit)
os.register_at_fork(before=_process.before_fork, after_in_child=_process.after_fork)


def _check_comm(comm: Comm) -> None:
    if not hasattr(comm, "py2f"):
        raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
    ours, theirs = (
        text.strip("\0").splitlines()[0]
        for text in (_core.mpi_library(), sys.modules["mpi4py.MPI"].Get_library_version())
    )
    if ours != theirs:
        raise MPIError(f"mpi4py uses '{theirs}', but shardeal was built with '{ours}'")
    if not comm:
        raise MPIError("the communicator is COMM_NULL, or has been freed")


def group(comm: Comm = None) -> Group:
    """Starts MPI if need be."""
    if comm is not None:
        _check_comm(comm)
    with _process.lock:
        _process.start()
        if id(comm) not in _process.groups:
            live = {key: known for key, known in _process.groups.items() if not known.is_freed}
            _process.groups = {**live, id(comm): Group(comm)}
        return _process.groups[id(comm)]


def torch_distributed() -> Any:
    """That module if its processes have met, and else None."""
    module = sys.modules.get("torch.distributed")
    is_there = hasattr(module, "is_initialized")  # not in all builds, nor while it is imported
    return module if module and is_there and module.is_initialized() else None


def _place_in_torch() -> tuple[int, int]:
    distributed = torch_distributed()
    return (distributed.get_rank(), distributed.get_world_size()) if distributed else (0, 0)


def launched() -> Place:
    """What the launchers and torch.distributed tell, whatever MPI says."""
    return Place(*_core.place_find(*_place_in_torch()))


def place_without_mpi() -> tuple[int, int] | None:
    """(rank, ranks) of a worker that can tell its share."""
    place = launched() if group().size == 1 else None
    return place[:2] if place and place.ranks > 1 and not place.doubt else None


def refuse_lone_task() -> None:
    """For a call that needs this process's share. Until then, torch.distributed may still start
    and tell it."""
    if group().size == 1 and (doubt := launched().doubt):
        raise MPIError(doubt)


def refuse_loaders_worker() -> None:
    """For a sampler. Each of a DataLoader's workers would take the whole share."""
    data = sys.modules.get("torch.utils.data")
    if _process.is_forked and data and data.get_worker_info():
        raise RuntimeError(
            "a sampler can't run in a DataLoader's worker, or each would deliver the same batches. "
            "Loop over it in the parent: it has its own threads"
        )


def share_without_mpi(of: Group) -> str | None:
    """The option `as_rank` that a worker needs, unless the caller chose a communicator."""
    place = place_without_mpi() if of.is_whole_job else None
    return "{}/{}".format(*place) if place else None


def _place() -> tuple[int, int]:
    refuse_lone_task()
    return place_without_mpi() or (group().rank, group().size)


def rank() -> int:
    """This process's number in the job, whichever launcher started it."""
    return _place()[0]


def ranks() -> int:
    """The number of processes in the job."""
    return _place()[1]


def local_rank() -> int:
    """This process's number on its host."""
    number = launched().local_rank
    if number < 0 and ranks() > 1:
        raise MPIError("the launcher doesn't tell a rank its place on the host: set LOCAL_RANK")
    return max(number, 0)


def gpu_number() -> int:
    """Consecutive on a host, though not always from 0."""
    number = launched().local_rank
    return rank() if number < 0 else number


def together(
    comm: Comm = None, *, timeout: Timeout = None
) -> contextlib.AbstractContextManager[None]:
    """Collective. A `with` block that raises on all ranks if it raises on one. The block itself
    makes no collective call. `timeout` is how long to wait for the slowest rank."""
    return group(comm).within(timeout).together(wraps_alone=True)
