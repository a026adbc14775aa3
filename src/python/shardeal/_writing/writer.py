import os
from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from .. import _core
from .._base import keywords
from .._base.errors import SilentRankError
from .._base.flat import Flat
from .._base.schema import Schema
from .._columns.samples import Fitting
from .._launching import job, workers
from .._launching.group import Comm, Timeout
from .._sampling.sampler import Path
from .draft import Draft


class Writer(Draft):
    """Writes a file piece by piece. All its calls are collective, and each rank gives its own
    samples. Ids follow the order of the calls, then of the ranks.

    Nothing appears at the path before `commit`, which a `with` block calls unless it raises.
    `cutoff` records in the file that its edges join the pairs closer than this, and makes none.
    """

    def __init__(
        self,
        path: Path,
        schema: Schema,
        *,
        gzip: int = 0,
        cutoff: float | None = None,
        timeout: Timeout = None,
        comm: Comm = None,
    ) -> None:
        group = job.group(comm).within(timeout)
        with group.together():
            built = schema._build()
        group = group.duplicate()  # so that another thread may use the writer
        options = keywords.make({"timeout": timeout})
        with workers.writing(group, os.fsencode(path)) as check:
            handle = _core.writer_open(
                group.handle, os.fsencode(path), built, options, gzip, cutoff or 0
            )
            check()
        super().__init__(handle, group, collective=True)
        self.schema = schema
        self._fitting = Fitting(schema, is_given=True)

    def append(self, samples: Iterable[Any]) -> None:
        """Takes samples as `write` does, any number of them. Floats round to the schema's types."""
        with self._group.together():
            packed = self._fitting.pack(list(samples))
        _core.writer_append(self._handle, packed)

    def append_arrays(
        self,
        arrays: Mapping[str, ArrayLike],
        *,
        offsets: Mapping[str, ArrayLike] | None = None,
        counts: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        """Takes flat arrays as `from_arrays` does."""
        with self._group.together():
            packed = Flat.of(arrays, offsets, counts).pack(self.schema)
        _core.writer_append(self._handle, packed)

    def add_strings(self, name: str, strings: Iterable[str]) -> None:
        """Stores rank 0's strings beside the samples, such as a vocabulary."""
        with self._group.together():
            texts = tuple(text.encode() for text in strings)
        _core.writer_add_strings(self._handle, name, texts)

    def _commit(self) -> None:
        _core.writer_commit(self._handle)

    def _give_up(self, error: BaseException) -> None:
        self._is_settled = True
        if isinstance(error, SilentRankError):  # closing then waits for no rank
            self.close()


def read_strings(path: Path, name: str) -> list[str]:
    """A list of strings that is stored beside the samples, such as a vocabulary."""
    job.group()  # parallel HDF5 expects MPI to start first
    return _core.read_strings(os.fsencode(path), name)
