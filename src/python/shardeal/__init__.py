"""Exact, globally shuffled batches for every rank of an MPI job.

    train, valid = shardeal.open("data.h5").split(9, 1)
    for batch in train.sampler(batch_size=32, seed=0, cost="edge"):
        graphs = batch.to_pyg()

A call that says *collective* is made by all ranks, in the same order.
"""

from importlib import import_module
from types import ModuleType

from ._adapters.to_torch import init_torch_distributed
from ._base.arrays import convert, neighbours
from ._base.errors import (
    ArgumentError,
    CallbackError,
    ClosedError,
    DataError,
    Error,
    FileError,
    MismatchError,
    MPIError,
    Note,
    OutOfMemoryError,
    SilentRankError,
    StateError,
    Stopped,
)
from ._base.keywords import Option, options
from ._base.schema import ArraySpec, Field, Schema, Spec
from ._core import VERSION as __version__
from ._data.concat import concat
from ._data.dataset import Dataset, from_arrays, open
from ._data.statistics import DataStatistics, Summary
from ._launching.job import local_rank, rank, ranks, together
from ._sampling.batch import Batch, join
from ._sampling.plan import Plan, Share
from ._sampling.sampler import Sampler, Statistics
from ._sampling.stream import stream
from ._writing.results import Results
from ._writing.write import write
from ._writing.writer import Writer, read_strings

__all__ = [
    "ArgumentError",
    "ArraySpec",
    "Batch",
    "CallbackError",
    "ClosedError",
    "DataError",
    "DataStatistics",
    "Dataset",
    "Error",
    "Field",
    "FileError",
    "MPIError",
    "MismatchError",
    "Note",
    "Option",
    "OutOfMemoryError",
    "Plan",
    "Results",
    "Sampler",
    "Schema",
    "Share",
    "SilentRankError",
    "Spec",
    "StateError",
    "Statistics",
    "Stopped",
    "Summary",
    "Writer",
    "__version__",
    "concat",
    "convert",
    "from_arrays",
    "init_torch_distributed",
    "join",
    "local_rank",
    "neighbours",
    "open",
    "options",
    "rank",
    "ranks",
    "read_strings",
    "stream",
    "together",
    "write",
]


def __getattr__(name: str) -> ModuleType:
    """These import their frameworks, so they come when they are asked for."""
    if name in ("fairchem", "lightning", "mace", "nequip"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
