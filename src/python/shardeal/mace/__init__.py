"""`shardeal-mace`: MACE's own training command, fed by shardeal. docs/mace.md describes it.

MACE has no hook for a loader, so this replaces names in its modules, and knows their callers. That
is why it takes only the versions that it was tested with.
"""

import sys
from importlib import metadata
from typing import Any

from .._base.errors import Error

VERSIONS = ("0.3.17",)


def _explain(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
    """The exception stays uncaught, so that it also ends the ranks that wait for this one."""
    if isinstance(error, Error):
        print(f"shardeal-mace: {error}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


def main() -> None:
    found = next((each.version for each in metadata.distributions(name="mace-torch")), None)
    if found not in VERSIONS:
        sys.exit(
            f"shardeal-mace: works with mace-torch {' and '.join(VERSIONS)}, and this Python has "
            f"{found or 'none'}; run pip install mace-torch=={VERSIONS[-1]}"
        )
    from .command import run

    sys.excepthook = _explain
    run()
