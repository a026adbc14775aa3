"""Trains MACE with a head for each file under DistributedDataParallel, and writes its predictions.

    shardeal pack crystals.xyz -o crystals.h5
    shardeal pack molecules.xyz -o molecules.h5
    mpirun -np 2 python train_mace.py crystals.h5 molecules.h5 --repeat 1 4 --checkpoint mace.pt

It also runs alone, under srun and under torchrun. On SIGUSR1 or SIGTERM it saves and exits with
75; the same command then goes on from that step, on any number of ranks. docs/potentials.md
describes it.
"""

import argparse
import signal
import sys
from pathlib import Path

from mace import modules  # before e3nn, which it makes loadable

# isort: split
import numpy as np
import torch
from e3nn import o3
from torch import distributed, nn

import shardeal

STOPPED = 75


def references_of(train, whole):
    """A head needs a reference for each element of its file."""
    references = train.fit_references()
    if lacking := sorted(whole.values(whole.roles["elements"]).keys() - references.keys()):
        sys.exit(f"no training sample with an energy has the elements {lacking}")
    return references


def load(arguments, options):
    """All that there is to do about the data."""
    data = shardeal.concat({path.stem: shardeal.open(path) for path in arguments.data})
    train, valid = data.split(95, 5)
    elements = list(data.values(data.roles["elements"]))
    statistics = train.statistics(cutoff=arguments.cutoff)
    references = [
        references_of(*parts) for parts in zip(train.by_file(), data.by_file(), strict=True)
    ]
    samplers = train.sampler(repeat=arguments.repeat, **options), valid.sampler(**options)
    return valid, elements, statistics, references, samplers


def make_model(elements, heads, references, force_rms, neighbours, cutoff, channels):
    """MACE's table needs a number for an element that a head never sees, too."""
    return modules.ScaleShiftMACE(
        atomic_numbers=elements,
        num_elements=len(elements),
        heads=heads,
        atomic_energies=np.array([[head.get(z, 0.0) for z in elements] for head in references]),
        atomic_inter_scale=[force_rms] * len(heads),
        atomic_inter_shift=[0.0] * len(heads),
        avg_num_neighbors=neighbours,
        r_max=cutoff,
        num_bessel=8,
        num_polynomial_cutoff=5,
        max_ell=2,
        correlation=2,
        num_interactions=2,
        interaction_cls_first=modules.RealAgnosticInteractionBlock,
        interaction_cls=modules.RealAgnosticResidualInteractionBlock,
        hidden_irreps=o3.Irreps(f"{channels}x0e"),
        MLP_irreps=o3.Irreps("16x0e"),
        gate=nn.functional.silu,
    )


def backward(model, batch, elements):
    """With `ddp`, the loss is a mean over the samples and atoms of all ranks, however they are
    dealt. Filler is not among them."""
    graphs = batch.to_mace(elements)
    output = model(graphs.to_dict(), training=True, compute_stress=True)
    modules.WeightedEnergyForcesStressLoss(forces_weight=10)(graphs, output, ddp=True).backward()


def evaluate(network, sampler, elements):
    """The RMS errors of the energy per atom and of the forces, over the samples that have them."""
    sums = torch.zeros(2, 2, device=sampler.device)
    for batch in sampler:
        graphs = batch.to_mace(elements)
        output = network(graphs.to_dict())
        energy = ((output["energy"].detach() - graphs.energy) / graphs.ptr.diff()).square()
        forces = (output["forces"].detach() - graphs.forces).square().mean(1)
        by_sample = graphs.weight * graphs.energy_weight
        by_atom = (graphs.weight * graphs.forces_weight)[graphs.batch]
        sums[0] += torch.stack([by_sample @ energy, by_atom @ forces])
        sums[1] += torch.stack([by_sample.sum(), by_atom.sum()])
    distributed.all_reduce(sums)
    return (sums[0] / sums[1]).sqrt().tolist()


def predict(network, view, sampler, elements, path):
    with view.results(path, levels={"forces": "node"}) as results:
        for batch in sampler:
            output = network(batch.to_mace(elements).to_dict())
            results.put(batch, energy=output["energy"], forces=output["forces"])


def save(path, parts):
    with shardeal.together():
        if path and shardeal.rank() == 0:
            partial = path.with_name(path.name + ".partial")
            torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
            partial.replace(path)


def say(text):
    if shardeal.rank() == 0:
        print(text, flush=True)


def set_up(arguments, device):
    options = {"cutoff": arguments.cutoff, "global_batch": arguments.global_batch}
    options |= {"cost": "edge", "fill_empty": True, "device": device}
    valid, elements, statistics, references, samplers = load(arguments, options)
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    heads = [path.stem for path in arguments.data]
    forces = statistics[valid.schema.field_for("forces")]
    sizes = forces.rms, statistics.mean_neighbours_of_connected
    network = make_model(elements, heads, references, *sizes, arguments.cutoff, arguments.channels)
    return network.to(device), elements, valid, *samplers


def train(arguments, device):
    network, elements, valid, sampler, validator = set_up(arguments, device)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-2)
    parts = {"network": network, "optimizer": optimizer, "sampler": sampler}
    if arguments.checkpoint and arguments.checkpoint.exists():
        for name, state in torch.load(arguments.checkpoint, map_location="cpu").items():
            parts[name].load_state_dict(state)
    model = nn.parallel.DistributedDataParallel(network)
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda *_: sampler.request_stop())

    say(f"{shardeal.ranks()} ranks start at epoch {sampler.epoch}, step {sampler.step}")
    for epoch in range(sampler.epoch, arguments.epochs):
        try:
            for batch in sampler:
                optimizer.zero_grad()
                backward(model, batch, elements)
                optimizer.step()
        except shardeal.Stopped as stop:
            say(stop)
            save(arguments.checkpoint, parts)
            return STOPPED
        save(arguments.checkpoint, parts)
        energy, forces = evaluate(network, validator, elements)
        say(f"epoch {epoch}: validation errors: energy {energy:.4f} per atom, forces {forces:.4f}")
    predict(network, valid, validator, elements, arguments.predictions)
    return 0


def parse(words=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--repeat", type=float, nargs="+", help="each file's passes in an epoch")
    parser.add_argument("--cutoff", type=float, default=5.0)
    parser.add_argument("--channels", type=int, default=64)
    parser.add_argument("--global-batch", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--predictions", type=Path, default="predicted.h5")
    return parser.parse_args(words)


if __name__ == "__main__":
    status = train(parse(), shardeal.init_torch_distributed())
    distributed.destroy_process_group()
    sys.exit(status)
