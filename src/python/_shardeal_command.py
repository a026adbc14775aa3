"""The `shardeal` command of an installed package: the program, told which Python has the package.

This lies outside the package, so that a command doesn't wait for numpy's import.
"""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "shardeal", "bin", "shardeal")
    if not os.path.exists(program):
        sys.exit("shardeal: this package was built with SHARDEAL_PROGRAM=OFF, so it has no command")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.environ["SHARDEAL_PYTHON"] = os.environ.get("SHARDEAL_PYTHON") or sys.executable
    os.execv(program, sys.argv)
