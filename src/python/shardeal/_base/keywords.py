"""Keyword arguments as the library's options, and where each of them applies."""

from __future__ import annotations

import functools
import math
import operator
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .arrays import Array
from .errors import ArgumentError

# The bits of shardeal_scope, from the lowest.
_SCOPES = "opening", "making", "training", "evaluation", "statistics", "size", "budget"
_SLOW_SECONDS = 2.0  # after which a pass over the data shows a bar


class Option(NamedTuple):
    name: str
    value: str | None  # how the help text calls the value; None for a flag
    topic: str
    help: str
    opens_dataset: bool
    scopes: frozenset[str]  # where it applies, such as "opening", "training" or "evaluation"


@functools.cache
def _by_name() -> dict[str, Option]:
    found = {}
    for dashed, value, topic, text, bits in _core.describe_options():
        name = dashed.replace("-", "_")
        scopes = frozenset(scope for bit, scope in enumerate(_SCOPES) if bits >> bit & 1)
        found[name] = Option(name, value, topic, text, "opening" in scopes, scopes)
    return found


def options() -> list[Option]:
    """The options of data sets and samplers."""
    return list(_by_name().values())


def names_in(scope: str) -> set[str]:
    return {option.name for option in options() if scope in option.scopes}


def refuse_outside(scope: str, settings: Mapping[str, Any]) -> None:
    """The library ignores an option that doesn't concern a call, which here would be a trap."""
    for name, value in settings.items():
        option = _by_name().get(name)
        if option and scope not in option.scopes and value is not None and value is not False:
            place = "shardeal.open" if option.opens_dataset else "a sampler"
            raise ArgumentError(f"give the option {name} to {place}")


def for_opening_and_training(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A trainer's config has both in one block. Unknown names go to the sampler."""
    opens, trains = names_in("opening"), names_in("training")
    return (
        {name: value for name, value in options.items() if name in opens},
        {name: value for name, value in options.items() if name not in opens - trains},
    )


def for_evaluation(training: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A sampler's options that give every sample once, in order, and the same in each epoch."""
    left_out = names_in("training") - names_in("evaluation")
    if isinstance(training.get("schedule"), Iterator):  # training uses it up
        left_out.add("schedule")
    if sizes := names_in("size") & own.keys():
        left_out |= names_in("size")
        if sizes.isdisjoint(names_in("budget")):
            left_out |= names_in("budget")
    kept = {name: value for name, value in training.items() if name not in left_out} | dict(own)
    return {"shuffle": "none", "crop_at": "start" if kept.get("crop") else None} | kept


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
        pairs = ((_text(key, ":"), item) for key, item in value.items())
        return ",".join(key if item is None else f"{key}={_text(item, ':')}" for key, item in pairs)
    if isinstance(value, set | frozenset):  # whose order differs from rank to rank
        value = sorted(value)
    if isinstance(value, Iterable):
        return separator.join(_text(item) for item in value)
    return str(value)


def text_of(value: Any) -> str | None:
    """An option's value as the library reads it, or None for none."""
    return None if value is None or value == {} else _text(value)


def _floats(values: Any) -> Array:
    return np.fromiter(values.tolist() if hasattr(values, "tolist") else values, np.float64)


def _references(table: Mapping[int, float]) -> tuple[Array, int, None]:
    return _floats(number for pair in table.items() for number in pair), 0, None


def _normalize(pair: Iterable[Any]) -> tuple[Array, int, None]:
    """The numbers of the axes that they vary along, and how many axes follow."""
    means, deviations = np.broadcast_arrays(*(np.asarray(item, np.float64) for item in pair))
    varying = np.flatnonzero(np.array(means.shape) != 1)
    if len(varying) and varying[-1] - varying[0] >= len(varying):
        raise ValueError(f"the axes that vary must be neighbours, and the shape is {means.shape}")
    after = means.ndim - 1 - int(varying[-1]) if len(varying) else 0
    return np.concatenate([means, deviations], axis=None), after, None


def _window(window: tuple[str, Iterable[int]]) -> tuple[Array, int, str]:
    field, offsets = window
    return _floats(map(operator.index, offsets)), 0, field


# By option: what gives a shardeal_table's numbers, axis and source, and what that takes.
_TABLES: dict[str, tuple[Callable[[Any], tuple[Array, int, str | None]], str]] = {
    "references": (_references, "a dict of each element's value"),
    "channels": (lambda entries: (_floats(entries), 0, None), "a list of whole numbers"),
    "normalize": (_normalize, "(mean, std)"),
    "lookup": (lambda values: (_floats(values), 0, None), "a list of whole numbers"),
    "windows": (_window, "(field, [offsets])"),
}


def _set_tables(made: _core.Options, name: str, tables: Mapping[str, Any]) -> None:
    """Those that are text come first, since a text replaces what the option has."""
    if texts := {field: table for field, table in tables.items() if isinstance(table, str)}:
        _core.options_set_text(made, name, os.fsencode(_text(texts)))
    convert, form = _TABLES[name]
    for field in (field for field in tables if field not in texts):
        try:
            numbers, axis, source = convert(tables[field])
            _core.options_set_numbers(made, name, numbers, field, axis, source)
        except (AttributeError, TypeError, ValueError) as error:
            raise ArgumentError(f"option {name}: '{field}' takes {form}: {error}") from None


def _set_list(made: _core.Options, option: Option, values: Collection[Any]) -> None:
    form = option.value or ""
    count = math.prod(values.shape) if hasattr(values, "shape") else len(values)
    if count > 1 and "," not in form:  # the library would take it for one long value
        wanted = "the name of a field" if "FIELD" in form else "one value"
        raise ArgumentError(f"option {option.name} takes {wanted}, not {count} values")
    takes_numbers = form.replace(",", "").isdigit()  # such as 8,1,1
    if count < 2 or not takes_numbers or isinstance(values, set | frozenset):
        return _core.options_set_text(made, option.name, os.fsencode(_text(values)))
    try:
        return _core.options_set_numbers(made, option.name, _floats(values))
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"option {option.name} takes a list of numbers: {error}") from None


def _by_pair(cutoffs: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
    for key, value in cutoffs.items():
        is_nested = isinstance(value, Mapping)
        yield from (((key, to), own) for to, own in value.items()) if is_nested else [(key, value)]


def make(
    settings: Mapping[str, Any],
    schedule: Callable[[int], int] | None = None,
    hook: Callable[[_core.Batch], None] | None = None,
    allocator: Callable[[int], Array] | None = None,
    shows_bar: bool = False,
) -> _core.Options:
    if isinstance(settings.get("shuffle"), bool):
        settings = {**settings, "shuffle": "global" if settings["shuffle"] else "none"}
    patience = _SLOW_SECONDS if shows_bar else -1
    made = _core.options(schedule, hook, (allocator, {}) if allocator else None, patience)
    for name, value in settings.items():
        is_dict = isinstance(value, Mapping)
        is_list = isinstance(value, Collection) and not isinstance(value, str | bytes | type)
        if value is None or (is_dict and not value and name in ("roles", "units", "pair_cutoffs")):
            continue
        if is_dict and name == "pair_cutoffs":
            _core.options_set_text(made, name, _text(dict(_by_pair(value))).encode())
            continue
        if is_dict and name in _TABLES:
            _set_tables(made, name, value)
        elif is_list and not is_dict and name in _by_name():
            _set_list(made, _by_name()[name], value)
        else:
            _core.options_set_text(made, name, os.fsencode(_text(value)))
    return made
