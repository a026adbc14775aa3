"""Trains a PyTorch Geometric network under DistributedDataParallel, with checkpoint and resume.

    shardeal pack PROTEINS -o proteins.h5
    mpirun -np 2 python train_pyg.py proteins.h5 --epochs 20 --checkpoint proteins.pt

It also runs alone, under srun and under torchrun. Integer labels `y` are classified, and floats are
fitted. On SIGUSR1 or SIGTERM it saves and exits with 75; the same command then goes on from that
step, on any number of ranks.
"""

import argparse
import signal
import sys
from pathlib import Path

import torch
from torch import distributed, nn
from torch_geometric.nn import GraphConv, global_add_pool

import shardeal

FEATURES = ("node_label", "x")  # the first that the file has
STOPPED = 75


class Network(nn.Module):
    def __init__(self, features, outputs, width=32):
        super().__init__()
        self.layers = nn.ModuleList([GraphConv(features, width), GraphConv(width, width)])
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, graphs):
        h = graphs.x
        for layer in self.layers:
            h = layer(h, graphs.edge_index).relu()
        return self.head(global_add_pool(h, graphs.batch, graphs.num_graphs).log1p())


def prepare(data):
    """Gives a view with the fields x, edge_index and y, and the options that make them floats."""
    features = next(name for name in FEATURES if name in data.schema)
    view = data.select("edge_index", "y", x=features)
    labels = [name for name in ("x", "y") if view.schema[name].dtype.kind != "f"]
    return view, {"one_hot": labels or None, "cast": "float32", "cost": "edge"}


def losses(model, graphs, classifies):
    """One loss and one score per graph: whether its class is right, or else its loss again."""
    output = model(graphs)
    if classifies:
        right = output.argmax(1) == graphs.y.argmax(1)
        return -(output.log_softmax(1) * graphs.y).sum(1), right
    squares = (output - graphs.y.view_as(output)).square().mean(1)
    return squares, squares


def backward(model, batch, classifies):
    """DDP averages over the ranks, so the weight makes this the gradient of the step's mean loss,
    however the step is dealt. A rank with an empty batch takes part, and adds nothing."""
    loss, _ = losses(model, batch.to_pyg(), classifies)
    (loss.sum() / max(len(batch), 1) * batch.weight).backward()


@torch.no_grad()
def evaluate(model, sampler, classifies):
    """Each sample is counted once, so the means are exact."""
    sums = torch.zeros(3, dtype=torch.float64, device=sampler.device)
    for batch in sampler:
        loss, score = losses(model, batch.to_pyg(), classifies)
        sums += torch.stack([loss.sum(), score.sum(), loss.new_tensor(len(batch))])
    distributed.all_reduce(sums)
    return (sums[:2] / sums[2]).tolist()


def save(path, parts):
    with shardeal.together():
        if path and shardeal.rank() == 0:
            partial = path.with_name(path.name + ".partial")
            torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
            partial.replace(path)


def resume(path, parts):
    if path and path.exists():
        saved = torch.load(path, map_location="cpu")
        for name, part in parts.items():
            part.load_state_dict(saved[name])


def say(text):
    if shardeal.rank() == 0:
        print(text, flush=True)


def train(arguments, device):
    data, options = prepare(shardeal.open(arguments.data))
    classifies = data.schema["y"].dtype.kind != "f"
    options |= {"global_batch": arguments.global_batch, "device": device}
    training, validation = data.split(9, 1)
    sampler = training.sampler(seed=arguments.seed, **options)
    validator = validation.sampler(shuffle=False, **options)

    torch.manual_seed(arguments.seed)
    network = Network(sampler.spec["x"].shape[-1], sampler.spec["y"].shape[-1] or 1).to(device)
    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)
    parts = {"network": network, "optimizer": optimizer, "sampler": sampler}
    resume(arguments.checkpoint, parts)
    model = nn.parallel.DistributedDataParallel(network)
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda *_: sampler.request_stop())

    say(f"{shardeal.ranks()} ranks start at epoch {sampler.epoch}, step {sampler.step}")
    for epoch in range(sampler.epoch, arguments.epochs):
        try:
            for batch in sampler:
                optimizer.zero_grad()
                backward(model, batch, classifies)
                optimizer.step()
        except shardeal.Stopped as stop:
            save(arguments.checkpoint, parts)
            say(stop)
            return STOPPED
        save(arguments.checkpoint, parts)
        loss, score = evaluate(network, validator, classifies)
        say(f"epoch {epoch}: validation loss {loss:.4f}" + classifies * f", accuracy {score:.3f}")
    return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--global-batch", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", type=Path)
    arguments = parser.parse_args()

    status = train(arguments, shardeal.init_torch_distributed())
    distributed.destroy_process_group()
    return status


if __name__ == "__main__":
    sys.exit(main())
