"""What `open` tells the formats, which it packs into the cache."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._base import keywords


def take_settings(options: dict[str, Any]) -> tuple[bytes, ...]:
    """Moves the formats' options out of the keywords, as names and values in turn."""
    words: list[str] = []
    for dashed, repeats in dict(_core.format_options()).items():
        name = dashed.replace("-", "_")
        if name in keywords.names_in("opening") or (value := options.pop(name, None)) is None:
            continue
        if repeats and isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        for use in value if repeats and isinstance(value, list | tuple) else [value]:
            words += dashed, keywords.text_of(use) or ""
    return tuple(map(os.fsencode, words))


def reader_command() -> tuple[bytes | None, ...]:
    """The readers run in this Python, and find what it finds."""
    places = [os.fspath(place) for place in sys.path if place]
    code = f"import sys; sys.path[:] = {places!a}; import shardeal._readers.__main__"
    return *map(os.fsencode, (sys.executable, "-P", "-c", code)), None
