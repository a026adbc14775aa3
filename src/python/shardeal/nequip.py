"""The data module for `nequip-train`, which takes only those of its own kind.

data:
  _target_: shardeal.nequip.DataModule
  train: train.h5
  valid: valid.h5
  elements: ${model_type_names}
  cutoff: ${cutoff_radius}
  batch_size: 16
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from ase.data import chemical_symbols
from hydra.utils import instantiate
from nequip.data.datamodule import NequIPDataModule
from omegaconf import OmegaConf

from . import lightning
from ._adapters.potentials.frames import Elements, Frames, atomic_numbers
from ._adapters.potentials.meaning import Labels, Meaning
from ._adapters.potentials.nequip import check_version, to_nequip
from ._base import keywords
from ._base.errors import ArgumentError
from ._sampling.batch import Batch

__all__ = ["DataModule"]

_GRAPH = [o.name for o in keywords.options() if o.topic == "graphs" and "statistics" in o.scopes]


def _plain(value: Any) -> Any:
    """A part of a config as Python's own values. One with a `_target_` is a call for later."""
    value = OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
    is_call = isinstance(value, Mapping) and "_target_" in value
    return functools.partial(instantiate, value, _convert_="all") if is_call else value


class DataModule(lightning.DataModule, NequIPDataModule):
    """As shardeal.lightning.DataModule, with the arguments of `Batch.to_nequip`.

    nequip-package and nequip-compile add `train_dataloader`, and take one sample as an example.
    """

    def __init__(
        self,
        train: Any,
        valid: Any = None,
        test: Any = None,
        *,
        elements: Elements,
        head: str | None = "source",
        train_dataloader: Any = None,
        **options: Any,
    ) -> None:
        check_version()
        self._labels = Labels(**{n: options.pop(n) for n in Labels._fields if n in options})
        self._elements, self._head = atomic_numbers(elements), head
        self._gives_examples = train_dataloader is not None
        options = {"fill_empty": True} | {name: _plain(value) for name, value in options.items()}
        super().__init__(_plain(train), _plain(valid), _plain(test), **options)
        counts = {"train": 1, "val": int(self.has("valid")), "test": int(self.has("test"))}
        self.num_datasets = counts | {"predict": 0}

    def _convert(self, batch: Batch) -> dict[str, Any]:
        """The type is NequIP's global one."""
        frames = Frames(batch, "to_nequip", self._labels)
        return to_nequip(frames, self._elements, self._head, torch.float64)

    def _example(self, batch: Batch) -> dict[str, Any]:
        """A package holds it, so it has no type of ours. NequIP gives a molecule a box."""
        inputs = self._convert(batch)
        left_out = {"total_energy", "forces", "stress", *["cell"] * (not inputs["pbc"].any())}
        return {key: tensor.clone() for key, tensor in inputs.items() if key not in left_out}

    def _options_for(self, stage: str) -> dict[str, Any]:
        options = super()._options_for(stage)
        if self._gives_examples:
            own = {"batch_size": 1, "cost": None, "device": "cpu", "hook": self._example}
            return keywords.for_evaluation(options, own)
        return options | {"hook": self._convert}

    def setup(self, stage: str) -> None:
        """Refuses a model that would take one element for another, or miss neighbours."""
        if self.trainer and self._gives_examples:
            raise ArgumentError("in place of train_dataloader, give batch_size or max_rows to data")
        symbols = [chemical_symbols[z] for z in self._elements]
        cutoff = self._options.get("cutoff")
        for model in self.trainer.lightning_module.model.values() if self.trainer else ():
            names, reach = list(model.type_names), float(model.metadata.get("r_max", 0))
            if set(names) <= set(chemical_symbols) and names[: len(symbols)] != symbols:
                raise ArgumentError(f"elements is {symbols}, but the model's types are {names}")
            if cutoff and float(cutoff) < reach:
                raise ArgumentError(f"cutoff is {cutoff}, but the model's r_max is {reach}")

    def teardown(self, stage: str) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        """The sampler's state is in the checkpoint by itself."""
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass

    def get_statistics(self, dataset: str = "train", dataset_idx: int = 0) -> dict[str, Any]:
        """Collective. What a config can ask for as ${training_data_stats:NAME}. They are of the
        stored labels, so there are none of labels that the options change."""
        changed = {*self._options.get("references", ()), *self._options.get("normalize", ())}
        view = self.view("valid" if dataset == "val" else dataset)
        meaning = Meaning(view.schema, "get_statistics", self._labels, is_lenient=False)
        energy, forces, elements = map(meaning.field_for, ("energy", "forces", "elements"))
        assert elements
        atoms = view.row_counts(view.schema[elements].level or "")[view.ids]
        graph = {name: self._options[name] for name in _GRAPH if name in self._options}
        by_element = view.statistics(by=elements, **graph)
        found: dict[str, Any] = {}

        def by_type(name: str, whole: float, own: Mapping[Any, float]) -> None:
            """A type that the data tells nothing of gets the figure of all atoms."""
            found[name] = whole = float(whole)
            figures = {chemical_symbols[z]: own.get(z, np.nan) for z in self._elements}
            found[f"per_type_{name}"] = {
                symbol: whole if np.isnan(figure) else figure for symbol, figure in figures.items()
            }

        level = self._options.get("edge_level", "edge")
        if graph.get("cutoff"):
            edges = sum(own.rows[level] for own in by_element.values())
            means = {z: own.mean_neighbours for z, own in by_element.items()}
            by_type("num_neighbors_mean", edges / atoms.sum(), means)
        else:
            edges = view.row_counts(level)[view.ids].sum()
            found["num_neighbors_mean"] = float(edges / atoms.sum())
        if forces and changed.isdisjoint((forces, "forces")):
            known = {z: own[forces] for z, own in by_element.items() if own[forces].count}
            squares = sum(own.count * own.rms**2 for own in known.values())
            whole = np.sqrt(squares / max(sum(own.count for own in known.values()), 1))
            by_type("forces_rms", whole, {z: own.rms for z, own in known.items()})
        if energy and changed.isdisjoint((energy, "energy")):
            total = view._filled_column(energy, np.nan)
            found["per_atom_energy_mean"] = float(np.nanmean(total / atoms))
            found["per_atom_energy_std"] = float(np.nanstd(total / atoms, ddof=1))
            found["total_energy_std"] = float(np.nanstd(total, ddof=1))
            # An element that the data lacks can't matter. One that lacks energies gets none.
            absent = dict.fromkeys({*self._elements} - by_element.keys(), 0.0)
            fitted = absent | view.fit_references(energy, elements)
            found["per_type_energy_references"] = {
                chemical_symbols[z]: fitted[z] for z in self._elements if z in fitted
            }
        return found
