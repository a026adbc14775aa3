"""The arguments, and what takes the place of what in MACE's `run`."""

import functools
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
import torchmetrics
from mace import data, modules, tools
from mace.cli import run_train, visualise_train
from mace.tools import multihead_tools, tables_utils

from .._base.errors import ArgumentError
from .._launching import job
from . import losses, statistics
from .files import Reader
from .loaders import Batches
from .training import Training

_REFUSED = {
    "test_dir": "it holds files of mace_prepare_data; give the structures as test_file",
    "data_aug_magmom": "it makes a loader of its own; use mace_run_train",
    "pseudolabel_replay": "label the replay file once with mace_eval_configs, and name its keys",
}


def _parse() -> Namespace:
    parser = tools.build_default_arg_parser()
    parser.prog = "shardeal-mace"
    parser.add_argument(
        "--max_edges", type=int, help="the most edges in a rank's batch, in place of --batch_size"
    )
    arguments: Namespace = parser.parse_args()
    if arguments.max_edges is not None and arguments.max_edges < 1:
        parser.error(f"--max_edges must be 1 or more, not {arguments.max_edges}")
    run_train._warn_about_v1_removals(parser, arguments)
    return arguments


def _make_head(stock: Callable[..., Any], *given: Any) -> Any:
    head, arguments = stock(*given), given[-1]
    for name, reason in _REFUSED.items():
        if getattr(head, name, getattr(arguments, name)):
            raise ArgumentError(f"can't serve {name}: {reason}")
    return head


def _meet(stock: Callable[..., tuple[int, int, int]], arguments: Namespace) -> tuple[int, int, int]:
    """MPI starts first, since its ranks would pass for workers once MACE has set RANK."""
    job.group()
    if torch.distributed.is_torchelastic_launched():  # MACE would ask a Slurm job around it
        arguments.launcher = "torchrun"
    rank, _, ranks = place = stock(arguments)
    if (rank, ranks) != (job.rank(), job.ranks()):
        raise ArgumentError(
            f"this is process {job.rank()} of {job.ranks()}, but MACE takes it for {rank} of "
            f"{ranks}; give --distributed, and the --launcher that started it"
        )
    return place


def _on_first_rank(function: Callable[..., None], *given: Any) -> None:
    """It may take longer than the ten minutes that NCCL would wait."""
    distributed = job.torch_distributed()
    patient = distributed and distributed.new_group(backend="gloo", timeout=timedelta(days=1))
    if job.rank() == 0:
        function(*given)
    if distributed:
        distributed.barrier(patient)


def _wrap(module: Any, name: str, wrapper: Callable[..., Any]) -> None:
    setattr(module, name, functools.partial(wrapper, getattr(module, name)))


def run() -> None:
    arguments = _parse()
    reader, training = Reader(arguments), Training(arguments)
    batches = Batches(arguments, training.stop_if_asked)

    _wrap(run_train, "init_distributed", _meet)
    _wrap(run_train, "dict_head_to_dataclass", _make_head)
    _wrap(multihead_tools, "select_samples", _on_first_rank)  # it writes a file that all read
    run_train.check_path_ase_read = lambda path: path is not None
    run_train.get_dataset_from_xyz = reader.read
    multihead_tools.get_dataset_from_xyz = functools.partial(reader.read, is_selected=True)

    run_train.load_dataset_for_path = batches.admit
    run_train.torch_geometric = SimpleNamespace(dataloader=SimpleNamespace(DataLoader=batches.load))
    run_train.data = SimpleNamespace(
        AtomicData=SimpleNamespace(from_config=lambda structures, **_: structures),
        estimate_e0s_from_foundation=statistics.estimated_references,
    )
    data.compute_average_E0s = statistics.fitted_references
    modules.compute_avg_num_neighbors = statistics.mean_neighbours
    modules.scaling_classes["rms_forces_scaling"] = statistics.mean_and_force_rms
    modules.scaling_classes["std_scaling"] = statistics.mean_and_deviation

    modules.loss.is_ddp_enabled = lambda: False  # but where `losses` asks for it
    torchmetrics.metric.gather_all_tensors = losses.gathered
    warnings.filterwarnings("ignore", "The ``compute`` method")  # of a rank without a batch
    _wrap(sys.modules["mace.tools.train"], "evaluate", losses.evaluate)
    _wrap(tables_utils, "evaluate", losses.evaluate)
    _wrap(visualise_train, "model_inference", losses.evaluate)
    _wrap(tools, "train", training.train)

    run_train.run(arguments)
    training.finish()
