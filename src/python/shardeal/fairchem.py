"""The loader for `fairchem -c config.yaml`.

train_dataloader:
  _target_: shardeal.fairchem.get_dataloader
  datasets: {omat.train: omat/train, omol.train: omol/train}
  tasks: ${tasks}
  cutoff: ${cutoff_radius}
  max_rows: {edge: 60000}
"""

import json
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from fairchem.core.common import distutils, gp_utils
from fairchem.core.datasets.atomic_data import AtomicData
from fairchem.core.datasets.mt_concat_dataset import ConcatDataset
from fairchem.core.units.mlip_unit._metrics import Metrics
from fairchem.core.units.mlip_unit.mlip_unit import MLIPTrainEvalUnit
from omegaconf import OmegaConf

from ._adapters.potentials.fairchem import label, to_fairchem
from ._adapters.potentials.frames import Frames
from ._adapters.potentials.meaning import Labels
from ._base import keywords
from ._base.errors import ArgumentError, DataError, StateError
from ._base.insides import require
from ._data import dataset
from ._data.concat import concat
from ._data.dataset import Dataset
from ._sampling.batch import Batch

__all__ = ["Loader", "get_dataloader"]

_LABELS = {"energy": Frames.energy, "forces": Frames.forces, "stress": Frames.stress}
_PLACE = "shardeal.json"  # in a checkpoint's folder

# An evaluation would divide by 0 if a rank began with filler, or with a missing label.
_add = Metrics.__iadd__
Metrics.__iadd__ = lambda total, more: _add(total, more) if more.numel else total


def get_dataloader(
    datasets: Mapping[str, Any],
    tasks: Iterable[Any],
    sampling: Mapping[str, Any] | None = None,
    **options: Any,
) -> "Loader":
    """Collective. The options are those of `shardeal.open` and of a sampler.

    datasets  a path, a list of paths or a view for each name. "omat.val" serves the tasks of "omat"
    tasks     the config's, which say what labels each data set gives
    sampling  how often each data set comes in an epoch, as for fairchem's ConcatDataset
    """
    options = OmegaConf.to_container(OmegaConf.create(options), resolve=True)
    for name in sorted({"epochs", "steps", "state"} & options.keys()):
        raise ArgumentError(f"fairchem's runner keeps the run's length and place: leave out {name}")
    if options.get("seed") == "random":
        raise ArgumentError("fairchem's checkpoints can't keep a random seed: give a number")
    opening, options = keywords.for_opening_and_training(options)
    views = {
        name: source if isinstance(source, Dataset) else dataset.open(source, **opening)
        for name, source in datasets.items()
    }
    if "split" in options and "part" in options:  # of each, whatever the others are
        weights, part, seed = (options.pop(name, 0) for name in ("split", "part", "split_seed"))
        views = {name: view.split(*weights, seed=seed)[part] for name, view in views.items()}
    if sampling is not None:
        if "repeat" in options:
            raise ArgumentError("both sampling and repeat say how often a data set comes")
        options["repeat"] = list(ConcatDataset(views, sampling).sample_ratios)
    return Loader(views, [task for task in tasks if not task.inference_only], options)


def _check_labels(name: str, view: Dataset, tasks: list[Any]) -> None:
    """A task without labels would have a loss of 0."""
    own = [task for task in tasks if name.partition(".")[0] in task.datasets]
    if not own:
        known = sorted({listed for task in tasks for listed in task.datasets})
        raise ArgumentError(f"no task takes the data set '{name}'; the tasks list {known}")
    if not len(view):
        raise DataError(f"the data set '{name}' has no samples")
    for task in own:
        roles = {task.property, *["virial"] * (task.property == "stress")}
        if roles.isdisjoint(view.roles if task.property in _LABELS else view.schema):
            raise DataError(
                f"the data set '{name}' has no {task.property} for the task '{task.name}'; its "
                f"fields are {', '.join(view.schema)}. Name one in the option roles, or take the "
                "data set out of that task"
            )


def _calling_unit() -> Any:
    """fairchem passes a loader no reference to it."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((unit for unit in callers if isinstance(unit, MLIPTrainEvalUnit)), None)


class Loader:
    """A loop is an epoch of `sampler`, from the place that fairchem last named."""

    def __init__(self, views: Mapping[str, Dataset], tasks: list[Any], options: Any) -> None:
        for name, view in views.items():
            _check_labels(name, view, tasks)
        self._names, self._kinds = list(views), [name.partition(".")[0] for name in views]
        # Each with a flag for each data set: whether the task takes it.
        self._tasks = [(task, np.isin(self._kinds, list(task.datasets))) for task in tasks]
        self._group_size = gp_utils.get_gp_world_size() if gp_utils.initialized() else 1
        self.dataset = SimpleNamespace(dataset_names=self._names)
        self.batch_sampler = self
        options = {"fill_empty": True, "replicas": self._group_size} | options
        data = concat(views)
        self._has_edges = any(field.indexes for field in data.schema.values()) or bool(
            options.get("cutoff") and not options.get("count_only")
        )
        if self._has_edges and self._group_size > 1:
            raise ArgumentError(
                "a graph-parallel model must find its own edges, since fairchem doesn't divide a "
                "batch's: give it otf_graph, and give the loader count_only or no cutoff"
            )
        self.sampler = data.sampler(hook=self._convert, **options)
        self._before: dict[str, str] = {}  # the state before the latest batch
        self._cutoff = float(options.get("cutoff") or data.cutoff or "inf")
        self._is_followed = False
        self.set_epoch_and_start_iteration(0, 0)

    def set_epoch_and_start_iteration(self, epoch: int, start_iter: int) -> None:
        sampler, self._first = self.sampler, (epoch, start_iter)
        self._length = sampler.steps_in_epoch(epoch)
        self._taken = start_iter  # of this epoch's batches, as fairchem counts them
        place = (epoch, start_iter) if start_iter < self._length else (epoch + 1, 0)
        if place != (sampler.epoch, sampler.step):  # else what is built ahead stays
            sampler.seek(*place)
        if not self._is_followed and (unit := _calling_unit()):
            self._follow(unit)
        self._start = sampler.state_dict()

    def _follow(self, unit: Any) -> None:
        """A step's number means other samples on other ranks, so checkpoints get our state too."""
        require("fairchem", unit, "save_state", "lazy_state_location", "train_progress")
        save, self._is_followed = unit.save_state, True

        def save_with_place(folder: str) -> None:
            progress = unit.train_progress
            counted = progress.state_dict()
            if self.sampler.epoch < progress.num_epochs_completed:  # stopped, and counted as whole
                true = {"num_epochs_completed": self.sampler.epoch}
                progress.load_state_dict(
                    counted | true | {"num_steps_completed_in_epoch": self._taken}
                )
            if (step := progress.num_steps_completed_in_epoch) and distutils.is_master():
                Path(folder).mkdir(parents=True, exist_ok=True)
                state = self._before if step < self._taken else self.sampler.state_dict()
                Path(folder, _PLACE).write_text(json.dumps(state))
            save(folder)
            progress.load_state_dict(counted)

        unit.save_state = save_with_place
        if self._first[1] and (path := Path(unit.lazy_state_location, _PLACE)).exists():
            try:
                self.sampler.load_state_dict(json.loads(path.read_text()))
            except StateError as error:
                raise StateError(f"{error}. To go on all the same, remove {path}") from None

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[AtomicData]:
        self._check_cutoff()
        sampler, (epoch, self._taken) = self.sampler, self._first
        if sampler.state_dict() != self._start:
            sampler.load_state_dict(self._start)
        while sampler.epoch == epoch:
            self._before = sampler.state_dict()  # it saves with a step's batch in hand
            self._taken += 1
            yield next(sampler)

    def _check_cutoff(self) -> None:
        unit = _calling_unit()
        for part in unit.model.modules() if unit and self._has_edges else ():
            if not getattr(part, "otf_graph", True) and getattr(part, "cutoff", 0) > self._cutoff:
                raise ArgumentError(
                    f"the model needs the edges within {part.cutoff}, and the loader's cutoff is "
                    f"{self._cutoff}"
                )

    def _frames(self, batch: Batch) -> Frames:
        """With filler, if a rank of the graph-parallel group would have no atom."""
        frames = Frames(batch, "to_fairchem", Labels())
        if 0 < (atoms := len(frames.owner)) < self._group_size:
            places = list(range(frames.size)) * -(-self._group_size // atoms)
            real, frames = frames.real, Frames(batch[places], "to_fairchem", Labels())
            frames.real = real
        return frames

    def _convert(self, batch: Batch) -> AtomicData:
        frames = self._frames(batch)
        graphs = to_fairchem(frames, self._kinds, None, boxes=True)
        sources = frames.heads("source")
        graphs.dataset_name = [self._names[source] for source in sources]
        for task, takes in self._tasks:
            graphs[task.name] = _task_labels(frames, task, takes[sources]).to(graphs.pos.device)
        if not self._has_edges:
            del graphs["edge_index"]  # so a model that needs them says so
        return graphs


def _task_labels(frames: Frames, task: Any, is_served: Any) -> Any:
    per_atom, shape = task.level == "atom", tuple(task.out_spec.dim)
    if task.property in _LABELS:
        values = _LABELS[task.property](frames)
    else:
        values = frames.filled(task.property, shape, np.nan, per_atom=per_atom)
    values = label(values, frames.ptr[frames.real] if per_atom else frames.real)
    values[~(is_served[frames.owner] if per_atom else is_served)] = np.inf
    tensor = torch.from_numpy(values).to(getattr(torch, task.out_spec.dtype))
    return tensor.reshape(-1, *(shape if per_atom else shape[1:]))
