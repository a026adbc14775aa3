"""Batches as torch tensors, and the start of torch.distributed."""

import os
import re
import socket
from typing import Any

import numpy as np

from .._base.errors import MPIError
from .._base.schema import FIELD, IDS, ROLES
from .._launching import job
from .._launching.group import Comm, Group
from . import devices
from .contents import Contents


def to_torch(batch: Contents) -> dict[str, Any]:
    import torch

    tensors = {}
    for role, name in batch.spec._arrays:
        key = name if role in (FIELD, IDS) else f"{ROLES[role]}/{name}"
        if role == FIELD or key not in batch.spec:
            array = batch._array(role, name)
            tensors[key] = torch.from_numpy(array) if isinstance(array, np.ndarray) else array
    return tensors


def _shared_store(distributed: Any, group: Group) -> Any:
    """Rank 0 listens on a free port, and MPI tells the others."""
    name = socket.gethostname()
    (spans_hosts,) = group.maximum([name != group.first(name)])
    host = os.environ.get("MASTER_ADDR", name if spans_hosts else "127.0.0.1")
    store = None
    with group.together():
        if group.rank == 0:
            port = int(os.environ.get("MASTER_PORT", "0"))
            store = distributed.TCPStore(host, port, group.size, True, wait_for_workers=False)
    address = group.first(None if store is None else (host, store.port))
    assert address
    return distributed.TCPStore(*address, group.size, False) if store is None else store


def _first_host(place: job.Place) -> str:
    if "MASTER_ADDR" in os.environ:
        return os.environ["MASTER_ADDR"]
    if place.local_rank >= 0 and place.local_ranks >= place.ranks:
        return "127.0.0.1"
    if hosts := os.environ.get("SLURM_STEP_NODELIST"):  # such as "a[07-09,12],b3"
        return re.sub(r"\[(\d+)[^]]*]", r"\1", hosts).split(",")[0]
    raise MPIError(
        "workers on several hosts need to know where to meet: set MASTER_ADDR to the name of the "
        "first one's host"
    )


def _meeting_of_workers() -> dict[str, Any]:
    """The port follows from the job, and lies below those that the system hands out."""
    place = job.launched()
    port = os.environ.get("MASTER_PORT", 15000 + place.job % 15000)
    host = _first_host(place)
    address = f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
    is_told = "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ
    method = "env://" if is_told else address
    return {"init_method": method, "rank": place.rank, "world_size": place.ranks}


def _follows_environment(group: Group) -> bool:
    """Collective. Whether the launcher has said where and as what the processes meet."""
    place = os.environ.get("RANK"), os.environ.get("WORLD_SIZE")
    is_whole = "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ
    # A job script that exports RANK before srun gives all ranks the same one.
    return group.maximum([not is_whole or place != (str(group.rank), str(group.size))]) == [0]


def init_torch_distributed(
    backend: str | None = None, *, device: object = "auto", comm: Comm = None, **options: Any
) -> Any:
    """Collective. Starts torch.distributed with the ranks of the job, and returns this rank's
    torch.device. The backend defaults to PyTorch's own for that device, such as nccl, xccl or gloo.
    Other options go to init_process_group."""
    import torch
    from torch import distributed

    group = job.group(comm)
    with group.together():
        chosen = torch.device(devices.choose(device))
    if chosen.type != "cpu":
        getattr(torch, chosen.type).set_device(chosen)
    if not distributed.is_initialized():
        job.refuse_lone_task()
        if comm is None and job.place_without_mpi():
            if not {"init_method", "store"} & set(options):
                options = _meeting_of_workers() | options
        elif comm is not None or not _follows_environment(group):
            store = _shared_store(distributed, group)
            options |= {"store": store, "rank": group.rank, "world_size": group.size}
        usual = distributed.Backend.default_device_backend_map.get(chosen.type)
        distributed.init_process_group(backend or usual, **options)
    return chosen
