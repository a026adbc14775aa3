"""The package's modules import each other in no circle, and its extension keeps to the library."""

import ast
import graphlib
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "src" / "python"
PACKAGES = ["_core", "_base", "_launching", "_columns", "_readers", "_adapters", "_exports"]
PACKAGES += ["_sampling", "_writing", "_data"]  # from the lowest
COLLECTIVES = (
    r"\bMPI_I?(barrier|bcast|(all)?reduce|(all)?gather|scatter|alltoall|(ex)?scan)\w*\s*\("
)


def name_of(path):
    return ".".join(part for part in path.with_suffix("").parts if part != "__init__")


def imported(path, text, modules):
    """The package's modules that a text imports anywhere: in functions and for mypy too."""
    names = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), ".".join(path.parts[:-1]))
            members = (f"{origin}.{alias.name}" for alias in node.names)
            names += [member if member in modules else origin for member in members]
    return modules.intersection(names)


def order(texts):
    """Takes the texts by their paths, and gives the modules from the lowest up."""
    modules = {name_of(path) for path in texts}
    graph = {name_of(path): imported(path, text, modules) for path, text in texts.items()}
    return list(graphlib.TopologicalSorter(graph).static_order())


def test_the_modules_form_no_circle_and_each_package_uses_only_lower_ones():
    paths = [path for path in SOURCE.rglob("*") if path.suffix in (".py", ".pyi")]
    texts = {path.relative_to(SOURCE): path.read_text() for path in paths}
    modules = set(order(texts))
    layers = {name: layer for name in modules for layer in PACKAGES if layer in name.split(".")}
    assert set(layers.values()) == set(PACKAGES)
    upwards = [
        (path, used)
        for path, text in texts.items()
        if name_of(path) in layers
        for used in imported(path, text, modules)
        if PACKAGES.index(layers[used]) > PACKAGES.index(layers[name_of(path)])
    ]
    assert upwards == []


@pytest.mark.parametrize(
    "back",
    [
        "def f():\n    from ..a import x",
        "if TYPE_CHECKING:\n    from .. import a",
        "import shardeal.a",
        "from shardeal import x",
    ],
)
def test_a_hidden_circle_is_found(back):
    texts = {"__init__": "from .a import x", "a": "from .part.b import y", "part/b": back}
    with pytest.raises(graphlib.CycleError):
        order({Path("shardeal", f"{name}.py"): text for name, text in texts.items()})


def test_the_extension_moves_no_data_between_ranks_by_itself():
    texts = {path.name: path.read_text() for path in (SOURCE / "extension").glob("*.c")}
    assert "mpi.c" in texts
    assert [name for name, text in texts.items() if re.search(COLLECTIVES, text, re.I)] == []
