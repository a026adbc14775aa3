"""The guard on what the adapters need of other packages' private members."""

import operator
from typing import Any, NoReturn


def refuse(package: str, lack: str) -> NoReturn:
    raise RuntimeError(
        f"shardeal can't work with this version of {package}, which has no {lack}; upgrade "
        f"shardeal, or install an earlier {package}"
    )


def require(package: str, owner: Any, *members: str) -> None:
    """Check before writing to a member too: Python would add it, and the package never read it."""
    for member in members:
        try:
            operator.attrgetter(member)(owner)
        except AttributeError:
            refuse(package, f"{type(owner).__name__}.{member}")
