"""The library's messages name options as the command line does. Here they become arguments."""

import functools
import re

from . import _core

# A quoted name or path is the user's text, and a suggested command is meant for a shell.
_LEFT_ALONE = r"(?<!\w)'[^']*'|\bshardeal (?:pack|inspect)\b[^;]*?(?=[;,.] |$)"


@functools.cache
def _forms() -> dict[str, str | None]:
    """By option: how the help text calls its value, or None for a flag."""
    return {name: form for name, form, *_ in _core.describe_options()}


def _argument(found: re.Match[str]) -> str:
    dashes, name, value = found.group("dashes", "name", "value")
    if name not in _forms():
        return found[0]
    form, keyword = _forms()[name], name.replace("-", "_")
    rest = f" {value}" if value else ""
    if not dashes or found.string.startswith(":", found.end("name")):
        return keyword + rest
    if form is None:
        return f"{keyword}=True{rest}"
    if value and value.isdigit():
        return f"{keyword}={value}"
    if value and (value in form.split("|") or value.isupper()):
        return f"{keyword}={value.split(',') if ',' in value else value!r}"
    return f"{keyword}={rest}"


def _pair(found: re.Match[str]) -> str:
    option, key, value = found.groups()
    return f"{option}={ {key: None if value == 'none' else value} }"


def in_python(message: str) -> str:
    """`--shuffle block` becomes `shuffle='block'`, `--memory` `memory=`, `max-rows` `max_rows`."""
    names = "|".join(sorted(_forms(), key=len, reverse=True))
    option = rf"(?<![\w/.-])(?P<dashes>--)?(?P<name>{names})(?![\w/=-]|\.\w)"
    value = r"(?: (?P<value>\w+(?:,\w+)*)(?![\w-]))?"
    message = re.sub(r"--decode=off\b", "decode=False", message)
    message = re.sub(r"--(roles|units) ([^\s=]+)=([^\s,;]+)", _pair, message)
    return re.sub(f"{_LEFT_ALONE}|{option}{value}", _argument, message)
