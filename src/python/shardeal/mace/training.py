"""MACE's loop, with a stop after any step, and a way back to that step.

The loop keeps the best loss, the patience and the stage in local variables. All follow from the
validation losses, so a resumed run takes the loop through the finished epochs again, with the
recorded losses and without any work.
"""

import collections
import functools
import logging
import math
import os
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from mace import tools

from .._base.errors import StateError
from .._launching import job
from . import losses
from .loaders import Groups, Steps

STOPPED = 75  # the exit status
_FORMAT = 1  # of the saved file
_PARTS = "model", "optimizer", "lr_scheduler", "ema"
_FIXED = "optimizer", "lbfgs", "scheduler", "ema", "swa"  # the arguments that shape those parts
_JUDGING = "_weight", "loss", "huber_delta", "valid_batch_size", "start_swa", "eval_interval"


class Training:
    def __init__(self, arguments: Namespace) -> None:
        folder = arguments.checkpoints_dir or Path(arguments.work_dir, "checkpoints")
        self._path = Path(folder, f"{tools.get_tag(arguments.name, arguments.seed)}_latest.pt")
        self._arguments = arguments
        self._saved: dict[str, Any] | None = None  # until the loop has reached its epoch
        self._validations: dict[tuple[int | None, int], Any] = {}  # by epoch and head
        self._epoch: int | None = None
        self._is_signalled = False
        signal.signal(signal.SIGUSR1, self._take_signal)
        if arguments.restart_latest and self._path.exists():
            arguments.restart_latest = False  # MACE would load its best checkpoint
            try:
                self._saved = torch.load(self._path, map_location="cpu", weights_only=True)
                if self._saved["format"] != _FORMAT:
                    raise ValueError("a later shardeal has written it")
            except Exception as error:
                raise self._refusal(error) from error

    def _take_signal(self, *_: object) -> None:
        self._is_signalled = True

    def _refusal(self, cause: object) -> StateError:
        return StateError(
            f"can't go on from '{self._path}': {' '.join(str(cause).split())[:400]}. Give the "
            "stopped run's data and settings, or remove that file to restart from MACE's own "
            "checkpoint"
        )

    def train(self, stock: Callable[..., None], **given: Any) -> None:
        """Every rank acts as the first in MACE's loop, so that all take the same turns in it."""
        self._given, self._steps = given, given["train_loader"]
        self._settings = self._describe()
        loop: Any = sys.modules[stock.__module__]
        loop.train_one_epoch = functools.partial(self._train_epoch, loop.train_one_epoch)
        loop.evaluate = functools.partial(self._validate, loop.evaluate)
        loop.valid_err_log = self._once(loop.valid_err_log)
        given["checkpoint_handler"].save = self._once(given["checkpoint_handler"].save)
        if plotter := given["plotter"]:
            plot = plotter.plot
            plotter.plot = lambda epoch, model, _: self._saved or plot(epoch, model, job.rank())
        signal.signal(signal.SIGTERM, self._take_signal)
        if saved := self._saved:
            for name in _FIXED:
                if saved["settings"][name] != self._settings[name]:
                    raise self._refusal(f"its run had --{name}={saved['settings'][name]}")
            if saved["settings"] == self._settings:
                warnings.filterwarnings("ignore", "Detected call of `lr_scheduler.step")
                given["start_epoch"], self._validations = saved["start_epoch"], saved["validations"]
                stock(**given | {"rank": 0})
                if not self._saved:
                    return
            logging.info("The settings have changed, so the best loss and the patience start anew")
            given["start_epoch"], self._epoch, self._validations = saved["epoch"], None, {}
            self._restore(saved)
        stock(**given | {"rank": 0})

    def _describe(self) -> dict[str, Any]:
        """What the loop's turns and the scale of its validation losses depend on."""
        given = vars(self._arguments)
        names = [name for name in given if name in _FIXED or name.endswith(_JUDGING)]
        settings = {name: given[name] for name in (*names, "patience")}
        views = (groups.structures.view for groups in self._given["valid_loaders"].values())
        return settings | {"valid": [(view.fingerprint, len(view)) for view in views]}

    def _once(self, function: Callable[..., None]) -> Callable[..., None]:
        """Neither on each rank, nor again after a resume."""

        def call(*given: Any, **words: Any) -> None:
            if job.rank() == 0 and not self._saved:
                function(*given, **words)

        return call

    def _validate(self, stock: Callable[..., Any], *, data_loader: Groups, **given: Any) -> Any:
        key = self._epoch, list(self._given["valid_loaders"].values()).index(data_loader)
        if self._saved:
            loss, errors = self._validations.get(key, (math.inf, {}))
            return loss, collections.defaultdict(lambda: None, errors)
        loss, errors = stock(data_loader=data_loader, **given)
        self._validations[key] = loss, {name: float(value) for name, value in errors.items()}
        return loss, errors

    def _train_epoch(self, stock: Callable[..., None], *, epoch: int, **given: Any) -> None:
        self._epoch, sampler = epoch, self._steps.sampler
        if self._saved and epoch < self._saved["epoch"]:
            return
        if self._saved:
            self._restore(self._saved)
        if sampler.epoch < epoch:  # Stage Two has begun early, or MACE has restarted the run
            sampler.seek(epoch)
        is_lbfgs = isinstance(given["optimizer"], torch.optim.LBFGS)
        given["data_loader"] = _Again(self._steps, epoch) if is_lbfgs else self._until_signal()
        given["loss_fn"] = losses.of_whole_step(given["loss_fn"], is_summed=is_lbfgs)
        if sampler.epoch == epoch:
            stock(epoch=epoch, **given | {"rank": job.rank()})
        self._save()
        self.stop_if_asked()

    def stop_if_asked(self) -> None:
        """Collective. For a moment at which all the steps so far are saved."""
        if self._must_stop():
            logging.info(f"Stopped {self._place()}; --restart_latest goes on from there")
            if distributed := job.torch_distributed():
                distributed.destroy_process_group()
            sys.exit(STOPPED)

    def _must_stop(self) -> bool:
        return losses.total(self._is_signalled)[0] > 0

    def _until_signal(self) -> Iterator[Any]:
        for graphs in self._steps:
            yield graphs
            if self._must_stop():
                return

    def _place(self) -> str:
        return f"before step {self._steps.sampler.step} of epoch {self._steps.sampler.epoch}"

    def _parts(self) -> dict[str, Any]:
        parts = {name: self._given[name] for name in _PARTS if self._given[name] is not None}
        return parts | {"sampler": self._steps.sampler}

    def _save(self) -> None:
        if job.rank() != 0:
            return
        saved = {"format": _FORMAT, "start_epoch": self._given["start_epoch"]}
        saved |= {"epoch": self._epoch, "validations": self._validations}
        saved["settings"] = self._settings
        saved["parts"] = {name: part.state_dict() for name, part in self._parts().items()}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with (draft := self._path.with_suffix(".draft")).open("wb") as file:
            torch.save(saved, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._path)

    def _restore(self, saved: dict[str, Any]) -> None:
        try:
            for name, part in self._parts().items():
                part.load_state_dict(saved["parts"][name])
        except (RuntimeError, ValueError, KeyError) as error:
            raise self._refusal(error) from error
        self._saved = None
        logging.info(f"Going on {self._place()}, from {self._path}")

    def finish(self) -> None:
        """After a whole run, --restart_latest means what it means to MACE."""
        if self._epoch is not None and job.rank() == 0:
            self._path.unlink(missing_ok=True)


class _Again:
    """L-BFGS walks through one epoch many times."""

    def __init__(self, steps: Steps, epoch: int) -> None:
        self._steps, self._epoch = steps, epoch

    def __iter__(self) -> Iterator[Any]:
        self._steps.sampler.seek(self._epoch)
        return iter(self._steps)
