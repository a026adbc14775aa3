"""A data module for Lightning's Trainer.

    data = shardeal.lightning.DataModule("train.h5", "valid.h5", batch_size=32)
    lightning.Trainer(devices=4).fit(model, data)

The samplers follow the trainer's epochs and checkpoints by themselves. This module opens them once
the processes exist, on the trainer's device, and with options that suit each stage.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from lightning.pytorch import LightningDataModule

from ._base import keywords
from ._base.errors import ArgumentError, MismatchError
from ._data import dataset
from ._data.dataset import Dataset
from ._launching import job
from ._sampling.sampler import Path, Sampler

__all__ = ["DataModule"]

Source: TypeAlias = Path | Sequence[Path] | Callable[[], Dataset] | Dataset

_STAGES = "train", "valid", "test"


class DataModule(LightningDataModule):
    """Each of `train`, `valid` and `test` is a path, a list of paths, or a function that returns a
    view. The options are those of `shardeal.open` and of a sampler. Besides those:

    split       without `part`: the weights of train, valid and perhaps test, as parts of `train`
    evaluation  options that differ for validation, test and prediction

    Those three take their samples in order and once each, whatever the options for training. A
    crop keeps a sample's first rows there.
    """

    def __init__(
        self,
        train: Source,
        valid: Source | None = None,
        test: Source | None = None,
        *,
        evaluation: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        LightningDataModule.__init__(self)  # not that of a framework's module beside this one
        self._sources = dict(zip(_STAGES, (train, valid, test), strict=True))
        self._split = None if "part" in options else options.pop("split", None)
        if self._split is not None:
            self._check_split(self._split)
        self._opening, self._options = keywords.for_opening_and_training(options)
        self._evaluation = dict(evaluation or {})
        self._views: dict[str, Dataset] = {}
        self._samplers: dict[str, Sampler[Any]] = {}

    def _check_split(self, weights: Sequence[float]) -> None:
        if isinstance(weights, str) or len(weights) not in (2, 3):
            raise ArgumentError(f"split takes a list of two or three weights, not {weights!r}")
        for stage in _STAGES[1 : len(weights)]:
            if self._sources[stage] is not None:
                raise ArgumentError(f"both split and {stage} say what the {stage} data is")

    def __getstate__(self) -> dict[str, Any]:
        """A spawned process opens its own."""
        return {**vars(self), "_views": {}, "_samplers": {}}

    def has(self, stage: str) -> bool:
        """Whether there is data for "train", "valid" or "test"."""
        is_part = self._split is not None and _STAGES.index(stage) < len(self._split)
        return is_part or self._sources[stage] is not None

    def view(self, stage: str) -> Dataset:
        """Collective the first time. The data of "train", "valid" or "test"."""
        if not self.has(stage):
            raise ArgumentError(f"this DataModule was given no {stage} data")
        if stage in self._views:
            return self._views[stage]
        if self._split is not None and _STAGES.index(stage) < len(self._split):
            seed = self._options.get("split_seed", 0)
            parts = self._open("train").split(*self._split, seed=seed)
            self._views |= zip(_STAGES, parts, strict=False)
        else:
            self._views[stage] = self._open(stage)
        return self._views[stage]

    def _open(self, stage: str) -> Dataset:
        source = self._sources[stage]
        assert source is not None
        if not (callable(source) or isinstance(source, Dataset)):
            return dataset.open(source, **self._opening)
        view = source() if callable(source) else source
        if not isinstance(view, Dataset):
            raise TypeError(f"{stage} must return a Dataset, not a {type(view).__name__}")
        return view

    def _options_for(self, stage: str) -> dict[str, Any]:
        options = dict(self._options)
        if self._split is not None:
            options.pop("split_seed", None)
        if self.trainer and self.trainer.strategy.root_device.type in ("cuda", "xpu"):
            options.setdefault("device", self.trainer.strategy.root_device)
        return options if stage == "train" else keywords.for_evaluation(options, self._evaluation)

    def _check_ranks(self) -> None:
        """Else each rank would train a model of its own on a part of the data."""
        ours = job.rank(), job.ranks()
        theirs = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else ours
        if ours != theirs:
            raise MismatchError(
                "this is rank {} of {}, but the Trainer takes it for rank {} of {}; its devices "
                "times its num_nodes must be the number of ranks, and under mpirun it needs "
                "mpi4py".format(*ours, *theirs)
            )

    def _sampler(self, stage: str) -> Sampler[Any]:
        """Always the same one, so that its place outlasts a reload and the end of a fit."""
        if stage not in self._samplers:
            self._check_ranks()
            self._samplers[stage] = self.view(stage).sampler(**self._options_for(stage))
        return self._samplers[stage]

    def train_dataloader(self) -> Sampler[Any]:
        return self._sampler("train")

    def val_dataloader(self) -> Sampler[Any] | list[Any]:
        return self._sampler("valid") if self.has("valid") else []

    def test_dataloader(self) -> Sampler[Any]:
        return self._sampler("test")

    def predict_dataloader(self) -> Sampler[Any]:
        """The test data, or else the last that there is."""
        stage = next(stage for stage in reversed(_STAGES) if self.has(stage))
        return self.view(stage).sampler(**self._options_for("test"))
