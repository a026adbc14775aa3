"""Tables for notebooks."""

import html
from collections.abc import Iterable


def as_html(caption: str, heads: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    return (
        f"<table><caption>{html.escape(caption)}</caption><thead>{row('th', heads)}</thead>"
        f"<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table>"
    )
