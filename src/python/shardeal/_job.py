"""The process's place in its job: MPI's start and end, launchers, and work that fails together."""

import atexit
import contextlib
import os
import pickle
import sys
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from . import _core, _handles, _options
from ._errors import CallbackError, Error, MPIError, SilentRankError, note, summarize

Comm: TypeAlias = Any  # of mpi4py; None is the whole job
Timeout: TypeAlias = float | str | None  # as the option
T = TypeVar("T")

_LOCAL_RANK_VARIABLES = (
    "LOCAL_RANK",  # torchrun, which may itself run under one of the others
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
)


class Group:
    """The ranks of a communicator."""

    def __init__(self, comm: Comm) -> None:
        self._comm = comm
        self.rank, self.size = _core.mpi_place(self.handle)
        self.opened = 0  # numbers the handles that close collectively

    @property
    def handle(self) -> int | None:
        return None if self._comm is None else int(self._comm.py2f())

    def maximum(self, words: Sequence[int]) -> list[int]:
        """Collective."""
        array = np.array(words, np.int64)
        if self.size > 1:
            _core.allreduce_max(self.handle, array)
        return list(array.tolist())

    def first(self, value: T | None) -> T | None:
        """Collective. The small value of the lowest rank that has one."""
        (after,) = self.maximum([0 if value is None else self.size - self.rank])
        text = pickle.dumps(value) if self.rank == self.size - max(after, 1) else b""
        (length,) = self.maximum([len(text)])
        found: T | None = pickle.loads(bytes(self.maximum(list(text.ljust(length, b"\0")))))
        return found

    @contextlib.contextmanager
    def together(self, timeout: Timeout = None, *, wraps_alone: bool = False) -> Iterator[None]:
        """Collective. An exception in the block on one rank raises on all. A lone rank gets it as
        it is, unless `wraps_alone`."""
        options = _options.make({"timeout": timeout})
        try:
            yield
        except BaseException as error:
            if self.size == 1 and not wraps_alone:
                raise
            status = error.status if isinstance(error, Error) else CallbackError.status
            try:
                _core.agree(self.handle, status, summarize(error).encode(errors="replace"), options)
            except Error as agreed:
                if not isinstance(error, Exception):  # Ctrl-C, or an exit
                    raise error from None
                raise agreed from error
        else:
            if self.size > 1:
                _core.agree(self.handle, 0, b"", options)

    def note_if_same(self, beginning: object) -> None:
        """Collective. Warns if all ranks' samples begin alike. `None` stands for no samples."""
        if self.size == 1:
            return
        try:
            checksum = self.rank if beginning is None else zlib.crc32(pickle.dumps(beginning))
        except (TypeError, AttributeError, pickle.PicklingError):
            checksum = self.rank
        highest, lowest = self.maximum([checksum, -checksum])
        if highest == -lowest and self.rank == 0:
            note(
                f"all {self.size} ranks begin with the same samples, and each rank's are kept; "
                "give each its own, such as samples[shardeal.rank() :: shardeal.ranks()]"
            )

    def close_abandoned(self) -> None:
        """Collective. Closes the handles that all ranks have let go of."""
        if self._comm is not None and not self._comm:  # the caller has freed it
            return
        for entry in _handles.entries(self):
            if entry.number is None and entry.abandoned:
                entry.close()
        numbered = {e.number: e for e in _handles.entries(self) if e.number is not None}
        (oldest,) = self.maximum([-min(numbered, default=self.opened)])
        numbers = range(-oldest, self.opened)
        held = self.maximum([n not in numbered or not numbered[n].abandoned for n in numbers])
        for number, is_held in zip(numbers, held, strict=True):
            if not is_held:
                numbered[number].close()


class _Process:
    """What this process has done to MPI."""

    def __init__(self) -> None:
        self.groups: dict[int, Group] = {}
        self.started_mpi = False
        self.is_forked = False
        self.told_of_copies = False

    def start(self) -> None:
        if self.is_forked:
            raise RuntimeError(
                "shardeal can't be used in a forked child, such as a DataLoader's worker: MPI, "
                "HDF5 and OpenMP don't survive a fork. Use the start method 'spawn'"
            )
        if _core.mpi_state() == "ended":
            raise MPIError("MPI has been finalized")
        if _core.mpi_state() == "new":
            with _without_outer_launcher():
                _core.mpi_init()
            self.started_mpi = True
        if not self.groups:
            _core.mpi_before_finalize(_handles.close_all)
            self.groups[id(None)] = Group(None)
            _note_lone_tasks()

    def after_fork(self) -> None:
        self.is_forked = _core.mpi_state() != "new"
        _handles.disown_all()

    def exit(self) -> None:
        if self.is_forked or _core.mpi_state() != "running":
            return
        has_company = _core.mpi_place(None)[1] > 1
        if not (has_company and hasattr(sys, "last_value")):  # set by an uncaught exception
            _handles.close_all()
        if has_company and (hasattr(sys, "last_value") or SilentRankError._was_raised):
            sys.stdout.flush()
            sys.stderr.flush()
            _core.mpi_abort()
        if self.started_mpi:
            _core.mpi_finalize()


_process = _Process()
atexit.register(_process.exit)
os.register_at_fork(after_in_child=_process.after_fork)


@contextlib.contextmanager
def _without_outer_launcher() -> Iterator[None]:
    """Under `srun torchrun`, MPI must not take the workers for Slurm's tasks."""
    prefixes = ("SLURM_", "PMI_", "PMIX_") if "TORCHELASTIC_RUN_ID" in os.environ else ()
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefixes)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _note_lone_tasks() -> None:
    """An MPI that srun can't talk to may start each task as a job, without a word."""
    tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", "1"))
    if tasks > 1 and group().size == 1 and "WORLD_SIZE" not in os.environ:
        note(
            f"srun started {tasks} tasks, but each runs as a job of its own and gets all the "
            "samples; use srun --mpi=pmix, or mpirun"
        )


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
    _process.start()
    if id(comm) not in _process.groups:
        _process.groups[id(comm)] = Group(comm)
    return _process.groups[id(comm)]


def place_without_mpi() -> tuple[int, int] | None:
    """(rank, ranks) in a job that MPI doesn't know of, such as one of torchrun."""
    if group().size > 1:
        return None
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        place = distributed.get_rank(), distributed.get_world_size()
    elif "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        place = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    else:
        return None
    return place if place[1] > 1 else None


def share_without_mpi(of: Group) -> str | None:
    """The option `as_rank` that such a job needs, unless the caller chose a communicator."""
    place = place_without_mpi() if of is group() else None
    if place and place[0] == 0 and not _process.told_of_copies:
        _process.told_of_copies = True
        note(
            f"these {place[1]} processes were not started by MPI, so each loads its own copy of "
            "the whole data set, and takes its share of every step; under mpirun or srun they "
            "would share one copy"
        )
    return "{}/{}".format(*place) if place else None


def note_without_mpi(of: Group, consequence: str) -> None:
    """For a call that would combine the ranks' samples, if only they could reach each other."""
    place = place_without_mpi() if of is group() else None
    if place:
        note(f"these {place[1]} processes were not started by MPI, so {consequence}")


def rank() -> int:
    """This process's number in the job, whichever launcher started it."""
    return (place_without_mpi() or (group().rank, 0))[0]


def ranks() -> int:
    """The number of processes in the job."""
    return (place_without_mpi() or (0, group().size))[1]


def local_rank() -> int:
    """This process's number on its host."""
    for name in _LOCAL_RANK_VARIABLES:
        if name in os.environ:
            return int(os.environ[name])
    if ranks() > 1:
        raise MPIError("the launcher doesn't tell a rank its place on the host: set LOCAL_RANK")
    return 0


def together(
    comm: Comm = None, *, timeout: Timeout = None
) -> contextlib.AbstractContextManager[None]:
    """Collective. A `with` block that raises on all ranks if it raises on one. The block itself
    makes no collective call. `timeout` is how long to wait for the slowest rank."""
    return group(comm).together(timeout, wraps_alone=True)
