"""Runs `mace_run_train` and `shardeal-mace` in forks of one process, which imports MACE once.

A run leaves MACE's own files, and records of each rank: the energies of each step's batch, which
tell its structures, and the edges of all that the model has taken.
"""

import collections
import json
import multiprocessing
import os
import signal
import socket
import sys
from pathlib import Path

import torch
import yaml
from mace.cli import run_train
from mace.modules import MACE

import shardeal.mace.command

run_train.LBFGS = lambda *given, **words: torch.optim.LBFGS(*given, **words | {"max_iter": 4})
run_train.jit = None  # MACE then gives up its TorchScript copy, which takes seconds
sys.modules["e3nn"].set_optimization_defaults(jit_script_fx=False, optimize_einsums=False)

LOOP = sys.modules["mace.tools.train"]
TINY = {"name": "run", "seed": 3, "r_max": 3.0, "hidden_irreps": "2x0e", "MLP_irreps": "2x0e"}
TINY |= {"max_ell": 1, "correlation": 1, "radial_MLP": "[4]", "num_radial_basis": 3, "plot": False}
TINY |= {"max_num_epochs": 1, "batch_size": 5, "valid_batch_size": 4, "valid_fraction": 0.2}


def watch(rank, stops_after):
    take_step, steps = LOOP.take_step, []

    def watched(*, batch, **given):
        real = batch.energy.as_subclass(torch.Tensor)[batch.weight > 0].tolist()
        with open(f"steps-{rank}.jsonl", "a") as record:
            print(json.dumps(real), file=record)
        steps.append(take_step(batch=batch, **given))
        if len(steps) == stops_after:
            signal.raise_signal(signal.SIGUSR1)
        return steps[-1]

    def count_edges(module, inputs):
        if stops_after == "tables" and Path("run.model").exists():
            signal.raise_signal(signal.SIGTERM)
        if isinstance(module, MACE):
            with open(f"edges-{rank}", "a") as record:
                print(inputs[0]["edge_index"].shape[1], file=record)

    LOOP.take_step = watched
    torch.nn.modules.module.register_module_forward_pre_hook(count_edges)


def replay(order):
    """Makes shardeal-mace take these steps, of which each epoch has as many."""

    def walk(self):
        if not hasattr(self, "known"):
            views = shardeal.concat([part.view for part in self.parts])
            self.known = dict(zip(views.column("energy").tolist(), views.ids, strict=True))
        for energies in order.pop(0):
            batch = self.sampler.fetch([self.known[energy] for energy in energies])
            yield self.batches.convert(batch, "source")

    shardeal.mace.loaders.Steps.__iter__ = walk


def process(folder, words, rank, ranks, port, *, is_stock, stops_after=None, order=None):
    os.chdir(folder)
    with open(f"output-{rank}", "w") as output:
        for stream in 1, 2:
            os.dup2(output.fileno(), stream)
    sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
    sys.argv = ["mace", *words]
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(ranks)}
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    if ranks > 1:  # torchrun, inside a Slurm job of one task
        os.environ |= {"TORCHELASTIC_RUN_ID": "0", "SLURM_JOB_NODELIST": "localhost"}
        os.environ |= {f"SLURM_{name}": "1" for name in ("NTASKS", "NTASKS_PER_NODE", "NNODES")}
        os.environ |= {"SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
    watch(rank, stops_after if rank == ranks - 1 else None)
    if order:
        replay(order)
    try:
        run_train.main() if is_stock else shardeal.mace.main()
    except shardeal.Error as error:
        sys.excepthook(type(error), error, None)
        sys.exit(1)


class Run:
    """`Run(folder, settings)()` trains. Another call goes on in the same folder."""

    def __init__(self, folder, settings):
        self.folder = Path(folder)
        self.folder.mkdir()
        (self.folder / "config.yaml").write_text(yaml.safe_dump(TINY | settings, sort_keys=False))

    def __call__(self, *words, ranks=1, status=0, is_stock=False, is_distributed=True, **options):
        words = ["--config", "config.yaml", *map(str, words)]
        words += ["--distributed"] * (ranks > 1 and is_distributed)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        make, options["is_stock"] = multiprocessing.get_context("fork").Process, is_stock
        ours = [(self.folder, words, rank, ranks, port) for rank in range(ranks)]
        processes = [make(target=process, args=given, kwargs=options) for given in ours]
        try:
            for each in processes:
                each.start()
            for each in processes:
                each.join(120)
                assert each.exitcode == status, self.output(processes.index(each))[-3000:]
        finally:
            for each in processes:
                each.kill()
        return self

    def output(self, rank=0):
        return (self.folder / f"output-{rank}").read_text()

    def steps(self, rank=0):
        path = self.folder / f"steps-{rank}.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()]

    def edges(self, rank=0):
        return list(map(int, (self.folder / f"edges-{rank}").read_text().split()))

    def records(self, mode):
        """MACE's own, without their times."""
        lines = (self.folder / "results" / "run_run-3_train.txt").read_text().splitlines()
        found = [json.loads(line) for line in lines]
        return [record | {"time": 0} for record in found if record["mode"] == mode]

    def order(self):
        """By epoch, the steps of a lone process."""
        epochs = collections.defaultdict(list)
        for record, energies in zip(self.records("opt"), self.steps(), strict=True):
            epochs[record["epoch"]].append(energies)
        return list(epochs.values())

    def tables(self):
        return [line for line in self.output().splitlines() if line.startswith("|")]

    def model(self, name="run"):
        return torch.load(self.folder / f"{name}.model", weights_only=False)
