"""Usage: chart.py TABLE.md >CHART.svg

Draws what scripts/benchmark or forms.py has printed as a bar chart, with a panel for each workload.
"""

import re
import sys
from collections.abc import Iterable
from html import escape
from pathlib import Path

WIDTH, LEFT, BAR_ROOM, LINE, MARGIN = 720, 220, 420, 24, 16
COLOURS = {"shardeal": "#0b6bcb", "memcpy": "#d0d5dc"}
PEER_COLOUR = "#8791a0"
TITLES = {"mol": "Molecules", "cat": "Catalyst surfaces"}
FORMS = {  # as a model gets them
    "to_mace": "shardeal: MACE's batches",
    "to_nequip": "shardeal: NequIP's batches",
    "to_fairchem": "shardeal: fairchem's batches",
    "max-neighbours 30": "shardeal: 30 neighbours",
    "edge-fields vector": "shardeal: with vectors",
    "angles 3": "shardeal: with angles",
    "whole batches": "shardeal: plain edges",
}
SCALES = {"": 1, "k": 1e3, "M": 1e6}

Panel = dict[str, tuple[float, str]]  # by name: a value, and its label


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 13:.0f}" {style}>{escape(words)}</text>'


def draw(panels: dict[str, Panel]) -> str:
    parts, y = [], MARGIN
    for title, bars in panels.items():
        parts.append(text(MARGIN, y, title, 'font-weight="bold"'))
        longest = max(value for value, _ in bars.values())
        for name, (value, label) in sorted(bars.items(), key=lambda bar: -bar[1][0]):
            y += LINE
            length, colour = (
                max(BAR_ROOM * value / longest, 1),
                COLOURS.get(name.partition(":")[0], PEER_COLOUR),
            )
            parts += [
                text(LEFT - 8, y, name, 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="17" fill="{colour}"/>',
                text(LEFT + length + 8, y, label),
            ]
        y += LINE + MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
        f'viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="13" fill="#1c2128">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def of_table(lines: Iterable[str]) -> str:
    panels: dict[str, Panel] = {}
    for line in lines:
        if form := re.match(r"\| (\w+), (.+?) \| .+? \| vesin: .+? \| ([\d.]+) \| .*\|$", line):
            title = f"{form[1].title()} at 6 Å, on one core: graphs a second ÷ vesin's lists alone"
            bars = panels.setdefault(title, {"vesin's lists": (1, "1")})
            bars[FORMS.get(form[2], form[2])] = float(form[3]), f"{float(form[3]):.2g}"
        row = re.match(r"\| (\w+), one core \| (.+?)/s \| (.+?): (.+?)/s \|", line)
        if not row or row[1] not in TITLES:
            continue
        bars = panels.setdefault(f"{TITLES[row[1]]}: shuffled graphs a second, on one core", {})
        for name, label in (("shardeal", row[2]), (row[3], row[4])):
            number, _, scale = label.partition(" ")
            bars[name] = (float(number.replace(",", "")) * SCALES[scale], label.strip())
    return draw(panels)


if __name__ == "__main__":
    table = Path(sys.argv[1]).read_text(encoding="utf-8")
    sys.stdout.buffer.write(of_table(table.splitlines()).encode())
