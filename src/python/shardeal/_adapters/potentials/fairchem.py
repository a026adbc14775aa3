"""What fairchem's loader delivers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ase.geometry import complete_cell
from fairchem.core.datasets.atomic_data import AtomicData

from ..._base.arrays import Array, convert
from ..._base.errors import ArgumentError
from .frames import Frames, cofactors
from .tensors import Large, Tensors

_PER_ATOM = ("pos", "atomic_numbers", "fixed", "tags", "forces", "batch")
_VACUUM = 12.0  # Å on each side, which is as far as fairchem's models see


def _whole_cells(frames: Frames) -> Array:
    """With unit vectors in place of those that are 0."""
    cells = frames.cell.copy()
    cells[~cells.any(axis=(1, 2))] = np.eye(3)
    for place in np.flatnonzero(np.count_nonzero(cells.any(axis=2), axis=1) < 3):
        cells[place] = complete_cell(cells[place])
    return cells


def _images(frames: Frames, cells: Array) -> Array:
    """By how many cell vectors each atom lies outside its cell. Rounding decides for an atom on a
    face, so such a frame is solved as one system, as it is for fairchem."""
    if not frames.pbc.any():
        return np.zeros(frames.pos.shape)
    is_periodic = frames.pbc[frames.owner]
    normals, volume = cofactors(cells)
    normals /= np.where(volume, volume, np.inf)[:, None, None]
    fractions = np.einsum("ai,aji->aj", frames.pos, normals[frames.owner])
    is_close = is_periodic & (np.abs(fractions - np.rint(fractions)) < 1e-6)
    for place in np.unique(frames.owner[is_close.nonzero()[0]]):
        atoms = slice(*frames.ptr[place : place + 2])
        fractions[atoms] = np.linalg.solve(cells[place].T, frames.pos[atoms].T).T
    images: Array = np.floor(fractions) * is_periodic
    return images


def _box(frames: Frames, cells: Array, pos: Array) -> None:
    """In place. Wide cell vectors for molecules, and where a slab or a wire has none."""
    is_molecule = ~frames.pbc.any(axis=1, keepdims=True)
    is_open = is_molecule | ~frames.cell.any(axis=2)
    cells[is_molecule.ravel()] = np.eye(3)
    along = np.einsum("ai,aji->aj", pos, cells[frames.owner])  # the open ones are orthonormal
    low, high = (end.reduceat(along, frames.ptr[:-1]) for end in (np.minimum, np.maximum))
    pos += np.einsum("bj,bji->bi", (_VACUUM - low) * is_open, cells)[frames.owner]
    cells *= np.where(is_open, high - low + 2 * _VACUUM, 1)[:, :, None]


def label(values: Array, real: int) -> Array:
    """fairchem's losses leave out what is infinite, so filler is that too."""
    marked = np.where(np.isnan(values), np.inf, values)
    marked[real:] = np.inf
    return marked


def _dataset_names(frames: Frames, dataset: str | Sequence[str] | None) -> list[str] | None:
    if isinstance(dataset, str):
        return [dataset] * frames.size
    if dataset is None and not (frames.has("source") and frames.batch.source_names):
        return None
    names = frames.batch.source_names if dataset is None else dataset
    sources = frames.heads("source")
    if sources.max() >= len(names):
        raise ArgumentError(f"to_fairchem: source {sources.max()} has no name in {list(names)}")
    return [names[source] for source in sources]


def _note_cuts(graphs: AtomicData, frames: Frames, edges: Large) -> None:
    """What `graphs[3]` and `batch_to_atomicdata_list` need."""
    keys, atoms = list(graphs.keys()), frames.ptr.tolist()
    cuts: dict[str, Any] = dict.fromkeys(keys, range(frames.size + 1)) | dict.fromkeys(
        _PER_ATOM, atoms
    )
    cuts |= dict.fromkeys(("edge_index", "cell_offsets"), edges.ptr.tolist())
    added = dict.fromkeys(keys, (0,) * len(atoms)) | {"edge_index": atoms}
    axes = dict.fromkeys(keys, 0) | {"edge_index": -1}
    graphs.assign_batch_stats(cuts, added, axes, frames.counts.tolist())


def to_fairchem(
    frames: Frames, dataset: str | Sequence[str] | None, dtype: Any, *, boxes: bool = False
) -> AtomicData:
    """The atoms are wrapped into their cells, which a model that finds its own edges relies on.
    `boxes` is for one that takes every axis as periodic, as UMA does."""
    tensors = Tensors(frames, dtype or torch.float32)
    edges = Large(frames, tensors, swaps=True)
    cells = _whole_cells(frames)
    images = _images(frames, cells)
    shift, pos = edges.shift, frames.pos.astype(np.float64)
    if images.any():
        pos -= np.einsum("ai,aij->aj", images, cells[frames.owner])
        moved = tensors(images)
        shift = shift + moved[edges.index[0]] - moved[edges.index[1]]
    if boxes and not frames.pbc.all():
        _box(frames, cells, pos)

    def integers(values: Array) -> Any:
        return tensors(convert(values, np.int64))

    graphs = AtomicData(
        pos=tensors(pos),
        atomic_numbers=tensors(frames.z),
        cell=tensors(cells),
        pbc=tensors(frames.pbc),
        natoms=tensors(frames.counts),
        edge_index=edges.index,
        cell_offsets=shift,
        nedges=tensors(edges.counts),
        charge=integers(frames.by_role("total_charge", (), 0)),
        spin=integers(frames.by_role("spin", (), 0)),
        fixed=tensors(np.where(frames.free_axes().any(axis=1), 0, 1)),
        tags=integers(frames.first_of(["tags"], (), 0, per_atom=True)),
        energy=tensors(label(frames.energy(), frames.real)),
        forces=tensors(label(frames.forces(), frames.ptr[frames.real])),
        stress=tensors(label(frames.stress().reshape(-1, 9), frames.real)),
        batch=tensors(frames.owner),
        sid=[str(number) for number in frames.ids.tolist()],
        dataset=_dataset_names(frames, dataset),
    )
    if "dataset" in graphs:
        graphs.dataset_name = list(graphs.dataset)  # by which its loss and its metrics mask
    _note_cuts(graphs, frames, edges)
    return graphs
