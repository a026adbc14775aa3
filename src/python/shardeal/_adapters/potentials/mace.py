"""What MACE's loader delivers."""

import functools
from typing import Any

import numpy as np
import torch
from mace.tools import torch_geometric

from ..._base.arrays import Array
from .frames import Frames, cofactors
from .labels import KNOWN, LEFT_OUT, MISSING, marked, spread, with_marks
from .tensors import Large, Tensors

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


def _boxes(frames: Frames, vacuum: float) -> Array:
    """MACE divides by the volume, so a molecule gets a box, and a slab the vector that it lacks.
    These are longer than the atoms' extent by `vacuum`."""
    cells = frames.cell.copy()
    if np.count_nonzero(frames.pbc) == frames.pbc.size:
        return cells
    has_atoms = frames.counts > 0
    extents, starts = np.full((frames.size, 3), vacuum), frames.ptr[:-1][has_atoms]
    lowest, highest = (end.reduceat(frames.pos, starts) for end in (np.minimum, np.maximum))
    extents[has_atoms] += np.subtract(highest, lowest, dtype=np.float64)
    boxes = np.zeros_like(cells)
    boxes.reshape(-1, 9)[:, ::4] = extents
    if not np.count_nonzero(frames.pbc):
        return boxes
    cells = np.where(np.reshape(frames.pbc.any(axis=1), (-1, 1, 1)), cells, boxes)
    lacks: Any = ~cells.any(axis=2)
    for place in np.flatnonzero(lacks.any(axis=1)):
        from ase.geometry import complete_cell

        normals = complete_cell(cells[place])[lacks[place]]
        heights = frames.pos[frames.ptr[place] : frames.ptr[place + 1]] @ normals.T
        cells[place, lacks[place]] = (np.ptp(heights, axis=0)[:, None] + vacuum) * normals
    return cells


def _cells(frames: Frames, cutoff: float) -> dict[str, Array]:
    cells = _boxes(frames, 2 * cutoff + 1)
    normals, volume = cofactors(cells)
    reciprocal = normals * (2 * np.pi / np.where(volume, volume, np.inf))[:, None, None]
    return {"cell": cells.reshape(-1, 3), "rcell": reciprocal.reshape(-1, 3), "volume": volume}


def _weight(frames: Frames, name: str | None) -> Array:
    weight = frames.filled(name, (), 1.0).astype(np.float64)
    weight[frames.real :] = 0
    return weight


def _labels(frames: Frames, tensors: Tensors) -> dict[str, Any]:
    """Where any of a sample's values is missing, its weight is 0. It still counts in a mean's
    divisor, as it does in MACE's own batches."""
    made = {"weight": tensors(_weight(frames, frames.field_for("weight")))}
    unknown = np.full(frames.size, MISSING, np.int8)
    unknown[frames.real :] = LEFT_OUT

    @functools.cache
    def marks_of_none(per_atom: bool, axes: int) -> Any:
        return spread(unknown[frames.owner] if per_atom else unknown, axes)

    def add_absent(name: str, shape: tuple[int, ...], per_atom: bool) -> None:
        label = tensors.full((len(frames.owner) if per_atom else frames.size, *shape), 0)
        if name != "charges":  # which models take as an input
            label = with_marks(label, marks_of_none(per_atom, label.ndim), not frames.real)
        each = shape if name in _OTHER_LABELS and not per_atom else ()
        made[name], made[f"{name}_weight"] = label, tensors.full((frames.size, *each), 0)

    def add(name: str, values: Array, per_atom: bool) -> None:
        role = f"{name.replace('virials', 'virial')}_weight"
        has_role = name == "dipole" or name not in _OTHER_LABELS
        weight = _weight(frames, frames.field_for(role) if has_role else f"config_{role}")
        if np.count_nonzero(is_missing := np.isnan(values)):
            rows = is_missing.nonzero()[0]
            weight[frames.owner[rows] if per_atom else rows] = 0
            values = np.where(is_missing, 0, values)
        label = tensors.real(values)
        if name != "charges" and np.count_nonzero(weight) < frames.size:
            marks = np.where(weight, KNOWN, unknown)
            label = marked(label, marks[frames.owner] if per_atom else marks)
        if name in _OTHER_LABELS and not per_atom:  # these have a weight for each component
            weight = np.multiply.outer(weight, np.ones(values.shape[1:]))
        made[name], made[f"{name}_weight"] = label, tensors(weight)

    has = frames.field_for
    shape: tuple[int, ...]
    for name, is_there, read, shape, per_atom in (
        ("energy", has("energy"), frames.energy, (), False),
        ("forces", has("forces"), frames.forces, (3,), True),
        ("stress", has("stress") or has("virial"), frames.stress, (3, 3), False),
        ("virials", has("virial"), frames.virial, (3, 3), False),
    ):
        add(name, read(), per_atom) if is_there else add_absent(name, shape, per_atom)
    for name, (fields, shape, per_atom) in _OTHER_LABELS.items():
        if field := frames.find(fields, per_atom=per_atom) if fields else has(name):
            add(name, frames.filled(field, shape, np.nan, per_atom=per_atom), per_atom)
        else:
            add_absent(name, shape, per_atom)
    return made


def to_mace(
    frames: Frames, elements: tuple[int, ...], head: str | None, dtype: Any, cutoff: float = 6.0
) -> Any:
    tensors = Tensors(frames, dtype or torch.get_default_dtype())
    large = Large(frames, tensors, elements, for_mace=True)

    def given(field: str | None, shape: tuple[int, ...], per_atom: bool, usual: float) -> Any:
        if field:
            return tensors.real(frames.filled(field, shape, usual, per_atom=per_atom))
        return tensors.full((len(frames.owner) if per_atom else frames.size, *shape), usual)

    values = {key: tensors.real(array) for key, array in _cells(frames, cutoff).items()}
    for name, (fields, shape, per_atom, usual) in _INPUTS.items():
        values[name] = given(frames.find(fields, per_atom=per_atom), shape, per_atom, usual)
    values |= {
        "total_charge": given(frames.field_for("total_charge"), (), False, 0.0),
        "total_spin": given(frames.field_for("spin"), (), False, 1.0),
        "positions": tensors.real(frames.pos),
        "node_attrs": large.species,
        "edge_index": large.index,
        "unit_shifts": large.shift,
        "shifts": large.offsets,
        "atomic_numbers": tensors(frames.z),
        "pbc": tensors(frames.pbc),
        "head": tensors(frames.heads(head)),
    }
    graphs: Any = Graphs(tensors(frames.owner), tensors(frames.ptr))
    vars(graphs).update(values, **_labels(frames, tensors))
    return graphs
