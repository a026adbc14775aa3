"""Samplers of samples that each rank makes as it goes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, TypeVar, overload

from .. import _core
from .._base.errors import ArgumentError, DataError, note
from .._base.schema import Schema
from .._columns.samples import Fitting, Samples
from .._launching import job
from .._launching.group import Comm, Group
from .._launching.handles import Key
from .batch import Batch
from .callbacks import Allocator, Callbacks, Schedule
from .sampler import Sampler

T = TypeVar("T")


def _refuse_without_mpi(group: Group) -> None:
    job.refuse_lone_task()
    if group.is_whole_job and job.place_without_mpi():
        raise ArgumentError("a stream's ranks need MPI to end together: use mpirun or srun")


class _Stream(Sampler[T]):
    _samples: Iterator[Any]
    _chunk: list[Any]  # taken from those, and not yet pushed
    _fitting: Fitting
    _was_interrupted = False  # inside the caller's iterator

    def _share_without_mpi(self) -> None:
        _refuse_without_mpi(self._group)

    def _feed(self) -> None:
        wanted = _core.stream_wanted(self._handle)
        if not wanted:  # it is another rank that needs them
            return
        try:
            has_ended = self._fill(wanted)
            packed = self._fitting.pack(self._chunk)
            _core.stream_push(self._handle, packed, self._chunk)
        except Exception:  # samples are lost, so no rank may go on as if they weren't
            self.close()
            raise
        if has_ended:
            _core.stream_finish(self._handle)

    def _fill(self, wanted: int) -> bool:
        """Says whether the samples have run out."""
        missing = max(wanted - len(self._chunk), 0)
        try:
            self._chunk.extend(itertools.islice(self._samples, missing))
        except BaseException as error:
            self._was_interrupted |= bool(error.__traceback__ and error.__traceback__.tb_next)
            raise
        if self._was_interrupted and missing and wanted - len(self._chunk) == missing:
            raise DataError("an interrupt ended the stream's generator, so its samples are lost")
        self._was_interrupted &= not missing
        return len(self._chunk) < wanted

    @property
    def sampler(self) -> None:  # type: ignore[override]
        """A stream has no epochs for a trainer to set."""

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
    hook: Callable[[Batch], Any] | None = None,
    schedule: Schedule | None = None,
    device: object = "cpu",
    allocator: Allocator | None = None,
    comm: Comm = None,
    **options: Any,
) -> Sampler[Any]:
    """Collective. Batches of each rank's own samples, which are taken as they are needed.

    All ranks end on the same step, however their numbers of samples differ. The samples, `levels`
    and `indexes` are as for `write`, and the rest as for `Dataset.sampler`. Without a `schema`, the
    first samples tell the fields and their types.
    """
    group = job.group(comm).within(options.get("timeout"))
    _refuse_without_mpi(group)
    with group.together():
        callbacks = Callbacks(schedule, hook, device, allocator)
        source = Samples(levels, indexes, has_cutoff=options.get("cutoff") is not None)
        rest = iter(samples)
        first = list(itertools.islice(rest, 1))
    agreed = source.infer(group, first) if schema is None else schema
    with group.together():
        built = agreed._build()

    def start(made: _core.Options) -> tuple[_core.Handle, Key]:
        return _core.stream_open(group.handle, built, made), ()

    with group.lock:
        sampler: _Stream[Any] = _Stream(group, callbacks, options, start, is_stream=True)
    sampler._samples, sampler._chunk = itertools.chain(first, rest), []
    sampler._fitting = Fitting(agreed, is_given=schema is not None)
    for text in _core.stream_notes(sampler._handle) if group.rank == 0 else ():
        note(text.decode(errors="replace"))
    return sampler
