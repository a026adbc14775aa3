"""What MACE's loader delivers."""

from typing import Any

import numpy as np
import torch
from mace.tools import torch_geometric

from ..._base.arrays import Array
from .frames import Frames
from .labels import KNOWN, LEFT_OUT, MISSING, marked
from .tensors import Edges, Tensors

_VACUUM = 13.0  # Å around the atoms, on an axis that has no cell vector: MACE's for a cutoff of 6

# By MACE's name: our fields, the shape of a row, and whether each atom has one.
_OTHER_LABELS = {
    "dipole": ([], (3,), False),  # by its role
    "polarizability": (["REF_polarizability", "polarizability"], (3, 3), False),
    "charges": (["REF_charges", "charges", "charge"], (), True),
    "magforces": (["REF_magforces", "magforces"], (3,), True),
}
# Likewise, and the value where there is no such field.
_INPUTS = {
    "elec_temp": (["elec_temp"], (), False, 0.0),
    "fermi_level": (["fermi_level"], (), False, 0.0),
    "external_field": (["external_field"], (3,), False, 0.0),
    "magmom": (["magmom"], (3,), True, 0.0),
    "density_coefficients": ([], (1,), True, 0.0),
}


class Graphs(torch_geometric.Batch):
    """MACE's batch. With `get`, a model takes it as it takes its `to_dict()`."""

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def _boxes(frames: Frames) -> Array:
    """MACE divides by the volume, so a molecule gets a box, and a slab the vector that it lacks."""
    cells, is_periodic = frames.cell.copy(), frames.pbc.any(axis=1)
    if frames.pbc.all():
        return cells
    has_atoms = frames.counts > 0
    extents, starts = np.zeros((frames.size, 3)), frames.ptr[:-1][has_atoms]
    extents[has_atoms] = np.maximum.reduceat(frames.pos, starts)
    extents[has_atoms] -= np.minimum.reduceat(frames.pos, starts)
    cells[~is_periodic] = (extents[~is_periodic, :, None] + _VACUUM) * np.eye(3)
    lacks: Any = ~cells.any(axis=2)
    for place in np.flatnonzero(lacks.any(axis=1)):
        from ase.geometry import complete_cell

        normals = complete_cell(cells[place])[lacks[place]]
        heights = frames.pos[frames.ptr[place] : frames.ptr[place + 1]] @ normals.T
        cells[place, lacks[place]] = (np.ptp(heights, axis=0)[:, None] + _VACUUM) * normals
    return cells


def _cells(frames: Frames) -> dict[str, Array]:
    cells = _boxes(frames)
    volume = np.linalg.det(cells)
    is_flat = (volume == 0)[:, None, None]
    reciprocal = np.linalg.inv(np.where(is_flat, np.eye(3), cells).swapaxes(1, 2))
    reciprocal *= 2 * np.pi * ~is_flat
    return {"cell": cells.reshape(-1, 3), "rcell": reciprocal.reshape(-1, 3), "volume": volume}


def _weight(frames: Frames, name: str | None) -> Array:
    weight = frames.filled(name, (), 1.0).astype(np.float64)
    weight[frames.real :] = 0
    return weight


def _weighted(frames: Frames, name: str, values: Array, per_atom: bool) -> tuple[Array, Array]:
    """A label and its weight. Where any of a sample's values is missing, the weight is 0."""
    role = f"{name.replace('virials', 'virial')}_weight"
    has_role = name == "dipole" or name not in _OTHER_LABELS
    weight = _weight(frames, frames.field_for(role) if has_role else f"config_{role}")
    is_missing = np.isnan(values)
    if np.count_nonzero(is_missing):
        rows = is_missing.nonzero()[0]
        weight[frames.owner[rows] if per_atom else rows] = 0
        values = np.where(is_missing, 0, values)
    return values, weight


def _labels(frames: Frames, tensors: Tensors) -> dict[str, Any]:
    tensors_of = {"weight": tensors(_weight(frames, frames.field_for("weight")))}

    def add(name: str, values: Array, weight: Array, per_atom: bool) -> None:
        """A missing label counts in a mean's divisor, as it does in MACE's own batches."""
        marks = np.where(weight, KNOWN, MISSING)
        marks[frames.real :] = LEFT_OUT
        label = tensors.real(values)
        if name != "charges":  # which models take as an input
            label = marked(label, marks[frames.owner] if per_atom else marks)
        if name in _OTHER_LABELS and not per_atom:  # these have a weight for each component
            weight = np.multiply.outer(weight, np.ones(values.shape[1:]))
        tensors_of[name], tensors_of[f"{name}_weight"] = label, tensors(weight)

    for name, values, per_atom in (
        ("energy", frames.energy(), False),
        ("forces", frames.forces(), True),
        ("stress", frames.stress(), False),
        ("virials", frames.virial(), False),
    ):
        add(name, *_weighted(frames, name, values, per_atom), per_atom)
    for name, (fields, shape, per_atom) in _OTHER_LABELS.items():
        if field := frames.find(fields, per_atom=per_atom) if fields else frames.field_for(name):
            values = frames.filled(field, shape, np.nan, per_atom=per_atom)
            add(name, *_weighted(frames, name, values, per_atom), per_atom)
        else:
            add(name, frames.zeros(shape, per_atom=per_atom), frames.zeros(()), per_atom)
    return tensors_of


def to_mace(frames: Frames, elements: tuple[int, ...], head: str | None, dtype: Any) -> Any:
    tensors = Tensors(frames, dtype or torch.get_default_dtype())
    edges = Edges(frames, tensors, sums_into_second=True)
    one_hot = np.zeros((len(frames.z), len(elements)), tensors.floats)
    one_hot[np.arange(len(frames.z)), frames.species(elements)] = 1
    floats = {"positions": frames.pos, "node_attrs": one_hot, **_cells(frames)}
    floats["total_charge"] = frames.by_role("total_charge", (), 0.0)
    floats["total_spin"] = frames.by_role("spin", (), 1.0)
    for name, (fields, shape, per_atom, usual) in _INPUTS.items():
        floats[name] = frames.first_of(fields, shape, usual, per_atom=per_atom)
    values = {key: tensors.real(array) for key, array in floats.items()} | {
        "edge_index": edges.index,
        "unit_shifts": edges.shift,
        "shifts": edges.offsets(),
        "atomic_numbers": tensors(frames.z),
        "pbc": tensors(frames.pbc),
        "head": tensors(frames.heads(head)),
    }
    graphs: Any = Graphs(tensors(frames.owner), tensors(frames.ptr))
    vars(graphs).update(values, **_labels(frames, tensors))
    return graphs
