"""A callback for `fairchem -c`. It records each step's samples, and compares gradients and metrics
with those of one batch of all the ranks' samples, which fairchem's own classes make."""

import json
from itertools import chain
from pathlib import Path

import ase.io
import pytest
import torch
from fairchem.core.common import distutils, gp_utils
from fairchem.core.datasets.atomic_data import AtomicData
from fairchem.core.modules.transforms import common_transform
from fairchem.core.units.mlip_unit import mlip_unit
from torchtnt.framework.callback import Callback

import shardeal

KINDS = "crystals", "molecules"


def real_ids(batch):
    has_energy = batch.crystals_energy.isfinite() | batch.molecules_energy.isfinite()
    return [int(sid) for sid, is_real in zip(batch.sid, has_energy, strict=True) if is_real]


def of_all_ranks(ids):
    parts = [None] * distutils.get_world_size()
    torch.distributed.all_gather_object(parts, ids)
    return parts


class Witness(Callback):
    def __init__(self, record, cutoff):
        self.record, self.cutoff, self.steps, self.evaluated = record, cutoff, [], []
        self.images = [(kind, a) for kind in KINDS for a in ase.io.read(f"{kind}.aselmdb", ":")]

    def own(self, ids, tasks):
        graphs = []
        for kind, atoms in (self.images[id] for id in ids):
            edges = {"r_edges": True, "radius": self.cutoff, "max_neigh": 999}
            box = 20.0 if kind == "molecules" else None
            graph = AtomicData.from_ase(atoms, molecule_cell_size=box, **edges)
            graph = common_transform(graph, {"dataset_name": kind})
            graph.dataset_name = f"{kind}.val"
            graph[f"{kind}_energy"], graph[f"{kind}_forces"] = graph.energy, graph.forces
            if kind == "crystals":
                stress = graph.stress if "stress" in graph else torch.full((9,), torch.inf)
                graph.crystals_stress = stress.reshape(1, 9)
            for key in {"energy", "forces", "stress"} & graph.keys():
                del graph[key]
            graphs.append(graph)
        return mlip_unit.mt_collater_adapter(tasks, [])(graphs)

    def gradient(self, unit, batch):
        model = unit.model.module
        loss = sum(mlip_unit.compute_loss(unit.tasks, model(batch), batch).values())
        found = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        return torch.cat([part.ravel() for part in found])

    def on_train_start(self, state, unit):
        self.weights = [weight for weight in unit.model.parameters() if weight.requires_grad]
        train_step, eval_step = unit.train_step, unit.eval_step

        def check_gradient(*_):
            ours = torch.cat([weight.grad.ravel() for weight in self.weights])
            assert self.expected.abs().max() > 1e-3
            torch.testing.assert_close(ours, self.expected, rtol=1e-3, atol=1e-4)

        def training(state, batch):
            parts = of_all_ranks(real_ids(batch))
            self.steps.append([unit.train_progress.num_epochs_completed, *parts])
            self.expected = self.gradient(unit, self.own(chain(*parts), unit.tasks))
            with unit.optimizer.register_step_pre_hook(check_gradient):
                train_step(state, batch)

        def evaluating(state, batch):
            self.evaluated[-1].append(of_all_ranks(real_ids(batch)))
            eval_step(state, batch)

        unit.train_step, unit.eval_step = training, evaluating

    def on_eval_epoch_start(self, state, unit):
        self.evaluated.append([])

    def on_eval_epoch_end(self, state, unit):
        batch = self.own([id for step in self.evaluated[-1] for p in step for id in p], unit.tasks)
        logged, predicted = unit.eval_unit.on_eval_epoch_end(state), unit.eval_unit.model(batch)
        for task in unit.tasks:
            expected = mlip_unit.compute_metrics(task, predicted, batch)["mae"].metric
            name = f"val/{task.datasets[0]}.val,{task.name},mae"
            assert logged[name] == pytest.approx(expected, rel=1e-3), name

    def on_train_end(self, state, unit):
        if distutils.get_world_size() == 2:
            short = {"crystals": "crystals.aselmdb"}
            short = shardeal.fairchem.get_dataloader(short, unit.tasks, batch_size=1, cutoff=2)
            with pytest.raises(shardeal.ArgumentError, match=r"needs the edges within 3\.2"):
                unit.get_next_train_batch(state, iter(short))
            self.check_graph_parallel(unit)
        if distutils.is_master():
            Path(self.record).write_text(json.dumps([self.steps, self.evaluated]))

    def check_graph_parallel(self, unit):
        """The model finds the edges. The first crystal has one atom, for two ranks."""
        ids = [[0], [len(self.images) - 1]]
        expected = [self.gradient(unit, self.own(step, unit.tasks)) for step in ids]
        gp_utils.setup_graph_parallel_groups(2, "gloo")
        views = {kind: shardeal.open(f"{kind}.aselmdb") for kind in KINDS}
        views = {"crystals": views["crystals"][:1], "molecules": views["molecules"][-1:]}
        options = {"batch_size": 1, "shuffle": False, "cutoff": self.cutoff}
        with pytest.raises(shardeal.ArgumentError, match="must find its own edges"):
            shardeal.fairchem.get_dataloader(views, unit.tasks, **options)
        loader = shardeal.fairchem.get_dataloader(views, unit.tasks, count_only=True, **options)
        with pytest.raises(AssertionError, match="need to provide edge_index"):
            unit.model.module(next(iter(loader)))
        unit.model.module.backbone.otf_graph = True
        for batch, step, whole in zip(loader, ids, expected, strict=True):
            assert real_ids(batch) == step
            ours = distutils.all_reduce(self.gradient(unit, batch), average=True)
            torch.testing.assert_close(ours, whole, rtol=1e-3, atol=1e-4)
