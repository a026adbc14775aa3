"""What the libraries export. A program that was linked with one release must run with the next.

After adding to the API, refresh the kept list:

    nm -D --defined-only -j build/libshardeal.so | LC_ALL=C sort > tests/project/symbols.txt
"""

import re
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
HEADERS = sorted((HERE.parents[1] / "include" / "shardeal").glob("*.h"))


def defined_names(launch, *arguments):
    listing = launch("nm", "--defined-only", "--extern-only", *arguments).stdout
    return {words[2] for words in map(str.split, listing.splitlines()) if len(words) == 3}


@pytest.fixture(scope="module")
def exported(launch, build_folder):
    return defined_names(launch, "--dynamic", build_folder / "libshardeal.so")


def test_the_exported_symbols_are_the_kept_ones(exported):
    assert exported == set((HERE / "symbols.txt").read_text().split())


def test_the_exported_symbols_are_the_declared_ones(exported):
    text = "".join(header.read_text() for header in HEADERS)
    declared = re.findall(r"^SHARDEAL_(?:API|CHECKED)\b[^(;]*\b(shardeal_\w+)\(", text, re.M)
    assert exported == set(declared)


def test_the_static_library_keeps_to_its_prefixes(launch, build_folder):
    names = defined_names(launch, build_folder / "libshardeal.a")
    assert names
    assert [name for name in names if not name.startswith(("shardeal_", "shd_", "_", "."))] == []


def test_the_library_needs_none_of_the_programs_libraries(launch, build_folder):
    needed = launch("readelf", "--dynamic", build_folder / "libshardeal.so").stdout
    assert "libmpi" in needed
    assert re.findall(r"lib(?:archive|jansson|csv|utf8proc|cmocka)\.so", needed) == []
