"""A bar chart in SVG, with a panel for each workload."""

from html import escape

WIDTH, LEFT, BAR_ROOM, LINE, MARGIN = 720, 200, 420, 24, 16
COLOURS = {"shardeal": "#0b6bcb", "memcpy": "#d0d5dc"}
PEER_COLOUR = "#8791a0"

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
            length, colour = max(BAR_ROOM * value / longest, 1), COLOURS.get(name, PEER_COLOUR)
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
