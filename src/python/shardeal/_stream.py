"""Samplers of samples that each rank makes as it goes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, TypeVar, overload

from . import _core, _job, _options
from ._batch import Batch
from ._callbacks import Allocator, Callbacks, Schedule
from ._errors import ArgumentError, DataError, note
from ._group import Group
from ._handles import Key
from ._records import Records
from ._sampler import Sampler
from ._schema import Schema

T = TypeVar("T")


def _refuse_without_mpi(group: Group) -> None:
    _job.refuse_lone_task()
    if group.is_whole_job and _job.place_without_mpi():
        raise ArgumentError("a stream's ranks need MPI to end together: use mpirun or srun")


def _asks_for_graphs(options: Mapping[str, Any]) -> bool:
    names = (option.name for option in _options.options() if option.topic == "graphs")
    return any(options.get(name) is not None for name in names)


class _Stream(Sampler[T]):
    _samples: Iterator[Any]
    _chunk: list[Any]  # taken from those, and not yet pushed
    _records: Records
    _schema: Schema
    _was_interrupted = False  # inside the caller's iterator

    def _share_without_mpi(self) -> None:
        _refuse_without_mpi(self._group)

    def _feed(self) -> None:
        wanted = _core.stream_wanted(self._handle)
        if not wanted:  # it is another rank that needs them
            return
        try:
            has_ended = self._fill(wanted)
            packed = self._records.pack(self._chunk, self._schema)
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
    `schema`, the first sample tells the fields and their types. Together with another option for
    graphs, such as `triplets`, `cutoff` is the sampler's, and a `schema` leaves the edges out.
    """
    group = _job.group(comm).within(options.get("timeout"))
    _refuse_without_mpi(group)
    if cutoff is not None and _asks_for_graphs(options):
        options["cutoff"], cutoff, levels = cutoff, None, {"pos": "node", **(levels or {})}
    records = Records(
        levels,
        indexes,
        cutoff=cutoff,
        threads=0 if group.size == 1 else 1,
        roles=_options.text_of(options.get("roles")),
    )
    with group.together():
        callbacks = Callbacks(schedule, hook, device, allocator)
        rest = iter(samples)
        first = list(itertools.islice(rest, 1))
        own = records.infer(first) if schema is None else schema
    agreed = group.first(own) if schema is None else schema
    with group.together():
        if agreed is None:
            raise ArgumentError("no rank has a sample to tell the fields by: give a schema")
        built = agreed._build()

    def start(made: _core.Options) -> tuple[_core.Handle, Key]:
        return _core.stream_open(group.handle, built, made), ()

    with group.lock:
        sampler: _Stream[Any] = _Stream(group, callbacks, options, start, is_stream=True)
    sampler._samples, sampler._chunk = itertools.chain(first, rest), []
    sampler._records, sampler._schema = records, agreed
    for text in _core.stream_notes(sampler._handle) if group.rank == 0 else ():
        note(text.decode(errors="replace"))
    return sampler
