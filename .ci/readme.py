#!/usr/bin/env python3
"""Usage: .ci/readme.py PAGE [BUILD]

Runs a page's fenced blocks in order, in a scratch folder that mirrors the checkout, with the
program on PATH, and beside a Slurm where a block calls sbatch.

    sh       each command must succeed. Those that set up (see ELSEWHERE) have tests of their own
    c        is compiled against BUILD, and run on two ranks. Without a main, it becomes main's body
    python   is run on two ranks

Blocks in other languages, such as `text` for output, are left alone.

Without BUILD, it tries the shardeal that pip has installed for this Python. That has no C library,
and python blocks also run alone and, if torch is there, under torchrun.
"""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.M | re.S)
ELSEWHERE = re.compile(r"^(git clone|scripts/test|scripts/wheel|pip install|conda)\b.*", re.M)
MAIN = """
#include <shardeal/shardeal.h>
#include <stdio.h>
int main(int argc, char **argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  %s
  return MPI_Finalize();
}
"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, timeout=600, stdin=subprocess.DEVNULL)


def run_shell(code: str) -> None:
    code = ELSEWHERE.sub(":", code)
    if "sbatch" in code:
        run(ROOT / "scripts/with-slurm", "env", "SBATCH_WAIT=1", "bash", "-exc", code)
    else:
        run("bash", "-exc", code)


def run_c(code: str) -> None:
    Path("readme.c").write_text(code if "int main(" in code else MAIN % code)
    library = os.environ["BUILD"]
    flags = ["-Wall", "-Werror", "-Iinclude", f"-L{library}", f"-Wl,-rpath,{library}", "-lshardeal"]
    run("mpicc", "readme.c", "-o", "readme", *flags)
    run("mpiexec", "-n", "2", "./readme")


def run_python(code: str) -> None:
    Path("readme.py").write_text(code)
    run("mpiexec", "-n", "2", sys.executable, "readme.py")


def run_installed_python(code: str) -> None:
    run_python(code)
    run(sys.executable, "readme.py")
    if importlib.util.find_spec("torch"):
        print("---- under torchrun", flush=True)
        torchrun = sys.executable, "-m", "torch.distributed.run", "--standalone"
        run(*torchrun, "--local-addr=127.0.0.1", "--nproc-per-node=2", "readme.py")


def main(page: Path, build: Path | None = None) -> None:
    runners = {"sh": run_shell, "python": run_installed_python}
    if build:
        runners |= {"c": run_c, "python": run_python}
        os.environ.update(BUILD=str(build), PYTHONPATH=str(build / "python"))
    os.environ["PATH"] = f"{build or Path(sys.executable).parent}:{os.environ['PATH']}"
    blocks = [block for block in BLOCK.findall(page.read_text()) if block[1] in runners]
    if not blocks:
        raise SystemExit(f"{page} has nothing to run")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["SHARDEAL_CACHE"] = f"{scratch}/cache"
        if build:
            Path("build").symlink_to(build)
        for name in ("examples", "include", "scripts", "slurm"):
            Path(name).symlink_to(ROOT / name)
        for _, language, code in blocks:
            print(f"---- {language}\n{code}", flush=True)
            runners[language](textwrap.dedent(code))
    print(f"{page.name}: {len(blocks)} blocks ran")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
