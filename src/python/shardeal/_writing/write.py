"""`write`: a file from any iterable of samples."""

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._base import keywords
from .._base.errors import ArgumentError, tell
from .._columns.samples import Samples
from .._launching import job, workers
from .._launching.group import Comm, Timeout, in_step
from .._sampling.sampler import Path

_CHUNK = 512  # samples that a rank holds at a time


@in_step
def write(
    path: Path,
    samples: Iterable[Any],
    *,
    levels: Mapping[str, str | None] | None = None,
    indexes: Mapping[str, str | Iterable[str]] | None = None,
    cast: DTypeLike | Mapping[str, DTypeLike] | None = None,
    cutoff: float | None = None,
    roles: Mapping[str, str | None] | None = None,
    units: Mapping[str, str] | None = None,
    missing: Literal["error", "fill"] | None = None,
    strings: Mapping[str, Iterable[str]] | None = None,
    gzip: int = 0,
    timeout: Timeout = None,
    comm: Comm = None,
) -> None:
    """Collective. Writes each rank's own samples to one file, which appears whole or not at all.

    A sample is a dict of arrays, a PyTorch Geometric graph, ASE atoms or a row of an ASE database.

    levels   the level of each field that has rows: {"x": "node", "edge_index": "edge"}
    indexes  the level that each index field points into: {"edge_index": "node"}
    cast     a float type for all float fields, or types by field
    cutoff   makes `edge_index` and `edge_shift` from the positions and the cell
    roles    the fields whose names don't tell their roles: {"energy": "dft_energy"}
    units    what fields are measured in: {"pos": "bohr"}
    missing  "fill" takes fields that only some samples have, as `pack` does. It is the default
             for atoms, and "error" for the others
    strings  lists of strings to store beside the samples, by name
    timeout  seconds to wait for a rank that is slow to make its samples
    """
    group = job.group(comm).within(timeout)
    casts: Mapping[Any, Any] = cast if isinstance(cast, Mapping) else {None: cast}
    with group.together():
        if isinstance(samples, Mapping):
            raise TypeError("write takes one dict per sample; for flat arrays, use a Writer")
        if missing not in (None, "error", "fill"):
            raise ArgumentError(f"missing is 'error' or 'fill', not {missing!r}")
        if cutoff is not None and not cutoff > 0:
            raise ArgumentError(f"cutoff must be above 0, not {cutoff}")
        types = {name: np.dtype(dtype).name for name, dtype in casts.items() if dtype is not None}
        lists = tuple(tuple(map(str.encode, (n, *texts))) for n, texts in (strings or {}).items())
        source = Samples(
            levels, indexes, is_cast=lambda n: n in types or None in types, has_cutoff=bool(cutoff)
        )
        rest = iter(samples)
        chunk = list(itertools.islice(rest, _CHUNK))
    source.agree(group, chunk)
    fills = source.are_frames if missing is None else missing == "fill"
    group = group.duplicate()  # the samples may come from a sampler on the same ranks

    def step(wants_table: bool) -> bytes | None:
        """Once in each round of both passes, so that an exception reaches all ranks."""
        nonlocal chunk
        with group.together():
            check()
            if not wants_table or not (chunk := chunk or list(itertools.islice(rest, _CHUNK))):
                return None
            table, chunk = source.table(chunk, may_differ=fills), []
            return b"".join(table.encoded())

    with workers.writing(group, os.fsencode(path)) as check:
        notes = _core.write_samples(
            group.handle,
            group._options,
            os.fsencode(path),
            step,
            lists,
            ",".join(f"{name}={of}" if name else of for name, of in types.items()) or None,
            keywords.text_of(roles),
            keywords.text_of(units),
            cutoff or 0,
            gzip,
            not fills,
            not source.are_frames,
            source.settings,
        )
    tell(notes)
