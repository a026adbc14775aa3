"""Whether a forked child can go on with its parent's MPI and data sets.

It can where nothing was under way, and MPI is only memory: a job of one rank, on no fabric.
"""

import contextlib
import os

from .. import _core
from . import handles

_FABRICS = "/dev/infiniband/", "/dev/cxi", "/dev/hfi", "/dev/kgni"
_OR_LATER = "or let the parent leave shardeal alone, and open the data in the child"


def _has_fabric() -> bool:
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/self/fd/{number}").startswith(_FABRICS):
                return True
    return False


def obstacle(ranks: int) -> str:
    """In the child: the cause and the way out, or nothing. `ranks` is the size of MPI's job."""
    if ranks > 1:
        return "the parent is one of several ranks of MPI. Use shardeal in the parent alone"
    if origins := handles.running():
        return (
            f"the sampler of {origins[0]} was open, and its threads don't survive a fork. Loop "
            "over it in the parent; or close() it before the fork, and make samplers in the child, "
            "as in Lightning's train_dataloader"
        )
    if _core.is_in_a_call():
        return f"the parent was inside a call of shardeal. Let that end first, {_OR_LATER}"
    if not _core.mpi_library().startswith("Open MPI"):
        return (
            "the parent has used shardeal, and only Open MPI is known to survive a fork. Use the "
            f"start method 'spawn', {_OR_LATER}; a notebook needs a restart for that"
        )
    if _has_fabric():
        return (
            "the parent's MPI has opened the network's devices. Start it again with "
            f"OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_osc=sm, {_OR_LATER}"
        )
    return ""
