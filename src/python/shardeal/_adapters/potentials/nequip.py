"""What NequIP's loader delivers."""

import functools
import importlib.metadata
import re
import sys
from typing import Any

import numpy as np
import torch

from ..._base.arrays import Array, convert
from ..._base.errors import ArgumentError
from .frames import Frames, volumes
from .labels import KNOWN, LEFT_OUT, marked
from .tensors import Large, Tensors


@functools.cache
def _installed_version() -> str:
    return next((found.version for found in importlib.metadata.distributions(name="nequip")), "")


def check_version() -> None:
    version = getattr(sys.modules.get("nequip"), "__version__", None) or _installed_version()
    if version and [int(number) for number in re.findall(r"\d+", version)[:3]] < [0, 19, 1]:
        raise ArgumentError(
            f"nequip {version} gives NaN gradients under a stress loss if a sample has no cell; "
            "install nequip 0.19.1 or later"
        )


def to_nequip(
    frames: Frames, elements: tuple[int, ...], head: str | None, dtype: Any
) -> dict[str, Any]:
    check_version()
    tensors = Tensors(frames, dtype or torch.get_default_dtype())
    large = Large(frames, tensors, elements)

    def label(values: Array, counts: Array) -> Any:
        """What is missing is left out of a mean's divisor too, as under NequIP's ignore_nan."""
        if np.count_nonzero(counts) < counts.size:
            values = np.where(counts, values, np.nan)
        if not np.count_nonzero(is_missing := np.isnan(values)):
            return tensors.real(values)
        return marked(tensors.real(values), np.where(is_missing, LEFT_OUT, KNOWN))

    is_real = np.arange(frames.size) < frames.real
    has_stress = is_real & (volumes(frames.cell) > 0)  # else the model's own is NaN
    inputs = {
        key: tensors(convert(frames.by_role(role, (1,), usual), np.int64))
        for key, role, usual in (("charge", "total_charge", 0), ("spin", "spin", 1))
        if frames.field_for(role)
    }
    return inputs | {
        "pos": tensors.real(frames.pos),
        "cell": tensors(frames.cell),
        "pbc": tensors(frames.pbc),
        "atomic_numbers": tensors(frames.z),
        "atom_types": large.species,
        "edge_index": large.index,
        "edge_cell_shift": large.shift,
        "batch": tensors(frames.owner),
        "num_atoms": tensors(frames.counts),
        "dataset": tensors(frames.heads(head)[:, None]),
        "total_energy": label(frames.energy()[:, None], is_real[:, None]),
        "forces": label(frames.forces(), is_real[frames.owner, None]),
        "stress": label(frames.stress(), has_stress[:, None, None]),
    }
