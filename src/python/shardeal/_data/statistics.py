"""What `Dataset.statistics` finds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Array
from .tables import as_html


class Histogram(NamedTuple):
    """Of the finite values, as `numpy.histogram` gives one."""

    counts: Array
    edges: Array


@dataclass(frozen=True)
class Summary:
    """Of the values that are not missing: numbers, or arrays along a kept axis. The histogram is
    always of all of them. `std` divides by the count."""

    count: Any
    missing: Any
    sum: Any
    min: Any
    max: Any
    mean: Any
    std: Any
    rms: Any
    histogram: Histogram = field(repr=False, compare=False)


def _summary(whole: tuple[Any, ...], along: list[Any] | None, bins: tuple[Any, ...]) -> Summary:
    counts, start, width = bins
    numbers: Any = whole
    if along is not None:
        numbers = [np.array([place[i] for place in along]) for i in range(len(whole))]
    parts = [*numbers, Histogram(counts, start + width * np.arange(len(counts) + 1))]
    return Summary(*parts)


class Rows(int):
    """A level's rows in all. It has the attributes of a `Summary` of the samples' row counts."""

    _summary: Summary

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_summary"), name)


class DataStatistics(Mapping[str, Summary]):
    """A `Summary` for each field.

    samples                       of the view
    rows                          by level
    mean_neighbours               with a cutoff, the edges for each atom, as NequIP has it
    mean_neighbours_of_connected  the same for each atom that has an edge, as MACE has it
    """

    def __init__(
        self, samples: int, fields: list[Any], levels: list[Any], of_all: float, of_connected: float
    ) -> None:
        self.samples = samples
        self.mean_neighbours, self.mean_neighbours_of_connected = of_all, of_connected
        self._fields = {name.decode(): _summary(*rest) for name, *rest in fields}
        self.rows: dict[str, Rows] = {}
        for name, *rest in levels:
            summary = _summary(*rest)
            rows = self.rows[name.decode()] = Rows(summary.sum)
            rows._summary = summary

    def __getitem__(self, name: str) -> Summary:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        lines = [f"  {name}: {summary}" for name, summary in self.items()]
        return "\n".join([f"DataStatistics({self.samples} samples, rows {self.rows})", *lines])

    def _repr_html_(self) -> str:
        heads = ("count", "missing", "min", "max", "mean", "std", "rms")
        levels = {f"{level} rows in a sample": rows._summary for level, rows in self.rows.items()}
        rows = (
            [name, *(_figures(getattr(of, head)) for head in heads), _bars(of.histogram.counts)]
            for name, of in (levels | self._fields).items()
        )
        return as_html(f"{self.samples:,} samples", ("", *heads, "histogram"), rows)


def _figures(value: Any) -> str:
    texts = [f"{n:,}" if isinstance(n, int) else f"{n:.6g}" for n in np.ravel(value)[:5].tolist()]
    return "; ".join(texts[:4] + ["…"] * (len(texts) > 4))


def _bars(counts: Array) -> str:
    heights = np.ceil(8 * counts / counts.max(initial=1)).astype(int)
    return "".join("\N{FIGURE SPACE}▁▂▃▄▅▆▇█"[height] for height in heights)
