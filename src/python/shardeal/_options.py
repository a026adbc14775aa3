"""Keyword arguments, in the text form that the library checks."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Array
from ._errors import ArgumentError
from ._number_options import spell_tables


class Option(NamedTuple):
    name: str
    value: str | None  # how the help text calls the value; None for a flag
    topic: str
    help: str
    opens_dataset: bool


def options() -> list[Option]:
    """The options of data sets and samplers."""
    return [Option(text[0].replace("-", "_"), *text[1:]) for text in _core.describe_options()]


def _text(value: Any, separator: str = ",") -> str:
    if hasattr(value, "tolist") and not isinstance(value, type):  # an array, or a tensor
        value = value.tolist()
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, type | np.dtype):
        return str(np.dtype(value))
    if isinstance(value, Mapping):
        return ",".join(
            key if item is None else f"{key}={_text(item, ':')}" for key, item in value.items()
        )
    if isinstance(value, set | frozenset):  # whose order differs from rank to rank
        value = sorted(value)
    if isinstance(value, Iterable):
        return separator.join(_text(item) for item in value)
    return str(value)


def text_of(value: Any) -> str | None:
    """An option's value as the library reads it, or None for none."""
    return None if value is None or value == {} else _text(value)


def refuse_misplaced(settings: Collection[str], *, opens_dataset: bool) -> None:
    """The library ignores an option that doesn't concern a call, which here would be a trap."""
    for option in options():
        concerns_both = option.name in ("fields", "timeout")
        if option.name in settings and option.opens_dataset != opens_dataset and not concerns_both:
            place = "shardeal.open" if option.opens_dataset else "a sampler"
            raise ArgumentError(f"give the option {option.name} to {place}")


def refuse_decode(settings: Mapping[str, Any]) -> None:
    """For the calls that take the options of `open`, but read no attributes."""
    for name in ("decode", "unwritten"):
        if settings.get(name):
            raise ArgumentError(f"give the option {name} to shardeal.open")


def _refuse_lists(settings: Mapping[str, Any]) -> None:
    """The library would take a list for one long value, and quote it."""
    for name, value in settings.items():
        if isinstance(value, str | bytes | type | Mapping) or not isinstance(value, Collection):
            continue
        count = math.prod(value.shape) if hasattr(value, "shape") else len(value)
        form = next((option.value or "" for option in options() if option.name == name), ",")
        if count > 1 and "," not in form:
            wanted = "the name of a field" if "FIELD" in form else "one value"
            raise ArgumentError(f"option {name} takes {wanted}, not {count} values")


def make(
    settings: Mapping[str, Any],
    schedule: Callable[[int], int] | None = None,
    hook: Callable[[_core.Batch], None] | None = None,
    allocator: Callable[[int], Array] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> _core.Options:
    if isinstance(settings.get("shuffle"), bool):
        settings = {**settings, "shuffle": "global" if settings["shuffle"] else "none"}
    settings = spell_tables(settings)
    _refuse_lists(settings)
    texts = {
        name.encode(): os.fsencode(_text(value))
        for name, value in settings.items()
        if value is not None
        and not (isinstance(value, Mapping) and not value and name in ("roles", "units"))
    }
    return _core.options(texts, schedule, hook, (allocator, {}) if allocator else None, progress)
