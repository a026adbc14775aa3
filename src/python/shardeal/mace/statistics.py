"""The numbers that MACE takes from its training data. Missing labels don't count."""

import logging
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from mace import data

from .._base.arrays import Array
from .._base.errors import DataError
from .files import Structures
from .loaders import Steps
from .losses import total

_AT_ONCE = 1024  # samples


def fitted_references(structures: Structures, table: Any) -> dict[int, float]:
    """An element that no training sample has gets 0, as in a solution of least norm."""
    found = structures.view.fit_references() if "energy" in structures.view else {}
    return {z: found.get(z, 0.0) for z in table.zs}


def _configurations(structures: Structures) -> Iterator[Any]:
    keys = data.KeySpecification({name: name for name in ("energy", "total_charge", "total_spin")})
    view = structures.view
    for first in range(0, len(view), _AT_ONCE):
        for atoms in view.fetch(view[first : first + _AT_ONCE].ids).to_ase():
            atoms.info |= atoms.calc.results if atoms.calc else {}
            yield data.config_from_atoms(atoms, keys)


def estimated_references(*, collections_train: Structures, **given: Any) -> Any:
    configurations = list(_configurations(collections_train))
    return data.estimate_e0s_from_foundation(collections_train=configurations, **given)


def mean_neighbours(steps: Steps) -> float:
    """Of the atoms that have any."""
    edges = atoms = 0.0
    for part in steps.parts:
        found = part.found(steps.batches.arguments.r_max)
        if found.rows["edge"]:
            edges += found.rows["edge"]
            atoms += round(found.rows["edge"] / found.mean_neighbours_of_connected)
    if not edges:
        raise DataError(f"no two atoms lie within --r_max, {steps.batches.arguments.r_max}")
    return edges / atoms


def _interaction_energies(part: Structures, references: dict[int, float]) -> tuple[float, float]:
    """Per atom: their mean over the structures, and their deviation as MACE has it."""
    sums = np.zeros(3)
    if "energy" in part.view:
        options: dict[str, Any] = {"fields": ["z", "energy"], "references": {"energy": references}}
        options |= {"batch_size": _AT_ONCE, "shuffle": False, "hold": "files"}
        with part.view.sampler(**options) as sampler:
            for batch in sampler:
                energies = batch["energy"].ravel() / batch.counts[part.view.schema["z"].level or ""]
                energies = energies[~np.isnan(energies)]
                sums += len(energies), energies.sum(), energies @ energies
    count, first, second = total(*sums)
    mean = first / max(count, 1)
    return mean, math.sqrt(max(second - first * mean, 0) / (max(count - 1, 1) + 1e-6))


def _by_head(steps: Steps, references: Array) -> Array:
    elements = steps.batches.elements
    if references.shape[-1] != len(elements):
        raise DataError(
            f"there are E0s for {references.shape[-1]} elements, and the model has "
            f"{list(elements)}; list those of the E0s or isolated atoms in --atomic_numbers"
        )
    own = (dict(zip(elements, row.tolist(), strict=True)) for row in references)
    return np.array(list(map(_interaction_energies, steps.parts, own))).T


def _scales(values: Any) -> Array:
    if not all(value > 0 for value in values):
        logging.warning("A head has no labels to scale by, or they are all 0, so its scale is 1")
    return np.array([value if value > 0 else 1.0 for value in values])


def mean_and_deviation(steps: Steps, references: Array) -> tuple[Array, Array]:
    means, deviations = _by_head(steps, references)
    return means.squeeze(), _scales(deviations).squeeze()


def mean_and_force_rms(steps: Steps, references: Array) -> tuple[Array, Array]:
    found = [part.found(steps.batches.arguments.r_max) for part in steps.parts]
    sizes = [own["forces"].rms if "forces" in own else 0 for own in found]
    return _by_head(steps, references)[0].squeeze(), _scales(sizes)
