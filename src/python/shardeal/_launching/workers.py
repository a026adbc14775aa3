"""What keeps workers, which have no MPI between them, from going wrong side by side."""

import collections
import contextlib
import hashlib
import itertools
import os
import socket
import struct
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .._base.errors import FileError, MismatchError
from . import job
from .group import Group

_counts: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
_written: set[bytes] = set()


def next_key(name: str) -> str:
    """For the store. It is the same in all workers that ask for this name in the same order."""
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return f"shardeal/{attempt}/{name}/{next(_counts[name])}"


def compare_set(key: str, expected: str, wish: str) -> str | None:
    """The key's value afterwards, in torch.distributed's store; or None if there is none to ask."""
    distributed = job.torch_distributed()
    if not distributed:
        return None
    store = distributed.distributed_c10d._get_default_store()
    try:
        return str(store.compare_set(key, expected, wish).decode())
    except RuntimeError:  # the process that serves it has finished
        return None


def _address(name: str) -> str:
    """Of an abstract socket, which goes with its process. Nothing is ever sent there."""
    return f"\0shardeal-{hashlib.sha256(os.fsencode(name)).hexdigest()}"


def _claim(held: contextlib.ExitStack, name: str) -> bool:
    with contextlib.suppress(OSError):
        own = held.enter_context(socket.socket(socket.AF_UNIX))
        own.bind(_address(name))
        own.listen(1024)
        return True
    return False


def _holder(name: str) -> int | None:
    """The process of this user that has claimed the name."""
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as own:
        own.setblocking(False)
        own.connect(_address(name))
        peer = own.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        process, user, _ = struct.unpack("iII", peer)
        return process if process and user == os.geteuid() else None
    return None


def _agrees_with_siblings(held: contextlib.ExitStack, key: str, state: str) -> bool:
    """Those are the workers on this host that the same process has started, with the same words.
    The first shows its state for as long as it holds the key, and may let go at any moment."""
    place = job.launched()
    name = f"{os.geteuid()} {os.getppid()} {place.job} {place.ranks} {sys.argv} {key}"
    if not _claim(held, f"{name} {os.getpid()} {state}") or _claim(held, name):
        return True
    first = _holder(name)
    return not first or _holder(f"{name} {first} {state}") == first or _holder(name) != first


def refuse_other_steps(place: str, state: str, held: contextlib.ExitStack) -> None:
    """Workers take shares of one run, so the sampler that each makes at this place in the program
    must start from the same state. The first to come leaves its own, and none waits. Without
    torch.distributed it is left on the host, until `held` is closed."""
    key = next_key(place)
    first = compare_set(key, "", state)
    if not (first == state if first else _agrees_with_siblings(held, key, state)):
        raise MismatchError(
            f"the sampler of {place} has other data, another seed or another step than in "
            "another process, so their shares don't add up. Give each process the whole data "
            "set and one seed; or pass as_rank=None, for each to take all of its own samples"
        )


def _started() -> float:
    """When this process began, on the clock of files."""
    ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def own(path: bytes) -> None:
    """This process has had a part in the file, and may replace it."""
    _written.add(os.path.realpath(path))


@contextlib.contextmanager
def writing(of: Group, path: bytes) -> Iterator[Callable[[], None]]:
    """Gives a check to make once the path is locked: workers can't join their samples, so none may
    replace the file of another."""
    job.refuse_lone_task()
    path = os.path.realpath(path)
    is_shared = of.is_whole_job and job.place_without_mpi() and path not in _written

    def check() -> None:
        if is_shared and os.path.exists(path) and os.path.getmtime(path) > _started():
            raise FileError(
                f"'{os.fsdecode(path)}' was written since this process began. These processes were "
                "not started by MPI, so each would replace it with its own samples alone: let one "
                "write, give each its own path, or remove the file first"
            )

    yield check
    own(path)
