"""A picture of the report that `shardeal statistics --json` prints."""

import math
import os
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from .._base.errors import ArgumentError

_COLUMNS, _MOST_PANELS, _MOST_NAMES = 4, 48, 12
_INCHES = 3.2, 2.4  # of a histogram
_TABLE_INCHES = 6.2


def _cell_of(z: int) -> tuple[float, int]:
    """Row and column in the periodic table, with the f block below it."""
    ends = [0, 2, 10, 18, 36, 54, 86, 118]
    period = next(row for row, end in enumerate(ends[1:]) if z <= end)
    from_left, from_right = z - ends[period] - 1, ends[period + 1] - z
    if from_left < (2 if period else 1):
        return period, from_left
    return (
        (period + 2.4, from_left) if period > 4 and from_right > 14 else (period, 17 - from_right)
    )


def _short(count: int) -> str:
    rounded = float(f"{count:.3g}")
    power = int(math.log10(rounded)) // 3
    return f"{rounded / 1000**power:.3g}{' kMGTPE'[power].strip()}"


def _draw_elements(axes: Axes, counts: dict[int, int], symbols: str) -> None:
    most = max([10, *counts.values()])
    colours = ScalarMappable(LogNorm(1, most), colormaps["YlGnBu"])
    for z in range(1, len(symbols) // 2):
        (row, column), count = _cell_of(z), counts.get(z, 0)
        fill: Any = colours.to_rgba(np.array(count)) if count else "0.95"
        ink = "0.6" if not count else "white" if math.log(count, most) > 0.55 else "black"
        axes.add_patch(Rectangle((column, row), 0.94, 0.94, facecolor=fill))
        style: dict[str, Any] = {"ha": "center", "va": "center", "color": ink}
        axes.text(column + 0.47, row + 0.36, symbols[2 * z : 2 * z + 2].strip(), size=12, **style)
        if count:
            axes.text(column + 0.47, row + 0.74, _short(count), size=8, **style)
    others = sum(count for z, count in counts.items() if not 0 < z < len(symbols) // 2)
    title = "atoms of each element" + (f", and {others:,} of none" if others else "")
    axes.text(7, 0.5, title, ha="center", size=12)
    axes.figure.colorbar(
        colours, axes.inset_axes((0.2, 0.84, 0.38, 0.03)), orientation="horizontal"
    )
    axes.set(xlim=(0, 18), ylim=(9.5, 0), aspect="equal")
    axes.set_axis_off()


def _draw_histogram(axes: Axes, title: str, of: dict[str, Any]) -> None:
    names, histogram = of.get("categories", ()), of["histogram"]
    axes.locator_params(integer=True, min_n_ticks=1)
    if 0 < len(names) <= _MOST_NAMES and "values" in of:
        counts = [of["values"].get(str(code), 0) for code in range(len(names))]
        axes.barh(range(len(names)), counts)
        axes.set_yticks(range(len(names)), [name[:20] for name in names], parse_math=False)
        axes.invert_yaxis()
    elif of["min"] is not None and of["min"] == of["max"]:
        axes.bar([f"{of['min']:.6g}"], [of["count"]], 0.2)
        axes.set_xlim(-1, 1)
    else:
        counts = histogram["counts"]
        edges = histogram["start"] + histogram["width"] * np.arange(len(counts) + 1)
        is_whole = of.get("is_whole", True)
        axes.stairs(counts, edges - 0.5 * is_whole, fill=True)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=is_whole, min_n_ticks=1))
        if max(counts) > 100 * min(filter(None, counts)):  # so that outliers show
            axes.set(yscale="log", ylim=(0.5, None))
    axes.set_xlabel(of.get("units", ""), size=9, parse_math=False)
    missing = f", {of['missing']:,} missing" if of["missing"] else ""
    axes.set_title(f"{title[:32]}{missing}", size=10, parse_math=False)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def plot(request: dict[str, Any], path: str) -> None:
    """Besides the report, the request names the field of the elements, and has their symbols."""
    endings, ending = FigureCanvasBase.get_supported_filetypes(), os.path.splitext(path)[1]
    if ending[1:] not in endings:
        raise ArgumentError(f"--plot can't write the ending '{ending}'; give .png, .pdf or .svg")
    report = request["report"]
    fields = {name: of | request["fields"][name] for name, of in report["fields"].items()}
    elements = fields.pop(request["elements"], {}).get("values")
    panels = {f"{level} rows in a sample": of for level, of in report["rows"].items()}
    panels |= {name: of for name, of in fields.items() if not of["is_structural"]}
    drawn = [(t, of) for t, of in panels.items() if any(of["histogram"]["counts"])]
    title = f"{report['samples']:,} samples"
    if len(drawn) > _MOST_PANELS:
        title += (
            f"; the first {_MOST_PANELS} of {len(drawn)} histograms, and --fields chooses others"
        )
    drawn = drawn[:_MOST_PANELS]
    heights = [_TABLE_INCHES] * bool(elements) + [_INCHES[1]] * math.ceil(
        len(drawn) / _COLUMNS
    ) or [1]
    columns = _COLUMNS if elements else max(1, min(_COLUMNS, len(drawn)))
    figure = Figure((columns * _INCHES[0], sum(heights) + 0.4), layout="constrained")
    figure.suptitle(title)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    if elements:
        counts = {int(z): count for z, count in elements.items()}
        _draw_elements(figure.add_subplot(grid[0, :]), counts, request["symbols"])
    for place, (name, of) in enumerate(drawn, columns * bool(elements)):
        _draw_histogram(figure.add_subplot(grid[place]), name, of)
    figure.savefig(path, dpi=110)
