from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, TypeVar, overload

from . import _core, _job
from ._batch import Batch
from ._callbacks import Allocator, Callbacks, Schedule
from ._errors import ArgumentError
from ._records import Records
from ._sampler import Sampler
from ._schema import Schema

T = TypeVar("T")


class _Stream(Sampler[T]):
    _samples: Iterator[Any]
    _records: Records
    _schema: Schema

    def _feed(self) -> None:
        wanted = _core.stream_wanted(self._handle)
        if not wanted:  # it is another rank that needs them
            return
        try:
            chunk = list(itertools.islice(self._samples, wanted))
            _core.stream_push(self._handle, self._records.pack(chunk, self._schema))
        except Exception:  # samples are lost, so no rank may go on as if they weren't
            self.close()
            raise
        if len(chunk) < wanted:
            _core.stream_finish(self._handle)

    def __len__(self) -> NoReturn:
        raise TypeError("a stream has no length")


@overload
def stream(
    samples: Iterable[Any], *, hook: Callable[[Batch], None] | None = None, **options: Any
) -> Sampler[Batch]: ...
@overload
def stream(samples: Iterable[Any], *, hook: Callable[[Batch], T], **options: Any) -> Sampler[T]: ...
def stream(
    samples: Iterable[Any],
    *,
    schema: Schema | None = None,
    levels: Mapping[str, str | None] | None = None,
    indexes: Mapping[str, str | Iterable[str]] | None = None,
    cutoff: float | None = None,
    hook: Callable[[Batch], Any] | None = None,
    schedule: Schedule | None = None,
    device: object = "cpu",
    allocator: Allocator | None = None,
    comm: _job.Comm = None,
    **options: Any,
) -> Sampler[Any]:
    """Collective. Batches of each rank's own samples, which are taken as they are needed.

    All ranks end on the same step, however their numbers of samples differ. The samples, `levels`,
    `indexes` and `cutoff` are as for `write`, and the rest as for `Dataset.sampler`. Without a
    `schema`, the first sample tells the fields and their types.
    """
    group = _job.group(comm)
    if comm is None and _job.place_without_mpi():
        raise ArgumentError("a stream's ranks need MPI to end together: use mpirun or srun")
    records = Records(levels, indexes, cutoff=cutoff, threads=0 if group.size == 1 else 1)
    with group.together():
        callbacks = Callbacks(hook, device, allocator)
        rest = iter(samples)
        first = list(itertools.islice(rest, 1))
        own = records.infer(first) if schema is None else schema
    agreed = group.first(own) if schema is None else schema
    with group.together():
        if agreed is None:
            raise ArgumentError("no rank has a sample to tell the fields by: give a schema")
        built = agreed._build()
    sampler: _Stream[Any] = _Stream(
        group,
        callbacks,
        callbacks.options(options, schedule),
        lambda made: _core.stream_open(group.handle, built, made),
        epochs=1,
        steps=None,
    )
    sampler._samples = itertools.chain(first, rest)
    sampler._records, sampler._schema = records, agreed
    return sampler
