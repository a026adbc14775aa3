"""Fast-math is overruled, or stops the build. A small project stands in for ours."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROBE = ROOT / "cmake" / "arithmetic.c"
COMPILERS = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
PROJECT = f"""cmake_minimum_required(VERSION 3.20)
project(small C)
include({ROOT}/cmake/Compiler.cmake)
add_executable(probe {PROBE})
add_library(library SHARED {PROBE})
add_library(module MODULE {PROBE})
"""
LOAD = "import ctypes, sys; [*map(ctypes.CDLL, sys.argv[1:])]; print(sys.float_info.min / 2 > 0)"


@pytest.fixture
def configure(launch, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    return lambda status=0, **env: launch("cmake", ".", cwd=tmp_path, env=env, status=status)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_users_fast_math_is_overruled(launch, configure, tmp_path, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is missing")
    fast = "-Ofast -ffast-math -funsafe-math-optimizations -ffp-contract=fast -march=native"
    configure(CC=compiler, CFLAGS=fast, LDFLAGS=fast)
    launch("cmake", "--build", tmp_path)
    assert launch(tmp_path / "probe").stdout == ""
    assert launch(sys.executable, "-c", LOAD, *tmp_path.glob("lib*.so")).stdout == "True\n"


def test_fast_math_that_has_the_last_word_stops_the_build(launch, configure, tmp_path):
    (wrapper := tmp_path / "cc").write_text('#!/bin/sh\nexec cc "$@" -ffast-math\n')
    wrapper.chmod(0o755)
    assert "there is no NaN" in " ".join(configure(status=1, CC=wrapper).stderr.split())
    header = ROOT / "src" / "base" / "arithmetic.h"
    assert "fast-math would" in launch(wrapper, "-fsyntax-only", header, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "finding"),
    [
        ("-fassociative-math -fno-signed-zeros -fno-trapping-math", "reorders"),
        ("-freciprocal-math", "in place of dividing"),
    ],
)
def test_the_probe_finds_the_parts_of_fast_math(launch, tmp_path, flags, finding):
    launch("cc", "-O2", *flags.split(), PROBE, "-o", tmp_path / "probe")
    assert finding in launch(tmp_path / "probe").stdout
