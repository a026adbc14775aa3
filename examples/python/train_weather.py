"""Trains a surrogate that predicts a field's next time step from its last two, at each point.

    mpirun -np 2 python train_weather.py 1990.nc 1991.nc --field tas

The files are netCDF or HDF5, with time as the field's first axis. The last fifth of the steps is
held out, and the error on it is printed beside that of predicting no change.
"""

import argparse

import torch
from torch import distributed, nn

import shardeal


def errors(model, batch):
    """The squared errors of the model and of no change. Gaps are NaN, and count for nothing."""
    tensors = batch.to_torch()
    past, future = tensors["x"].movedim(1, -1), tensors["y"][:, 0]  # [B, ..., 2] and [B, ...]
    is_known = past.isfinite().all(-1) & future.isfinite()
    past, future = past[is_known], future[is_known]
    change = future - past[:, 1]
    return (model(past)[:, 0] - change).square(), change.square()


def train(arguments, device):
    name = arguments.field
    steps = shardeal.open(arguments.data, fields=[name])
    cut = len(steps) * 4 // 5
    early, late = steps[:cut], steps[cut:]
    found = early.statistics()[name]
    training, validation = (
        part.windows(x=(name, [-1, 0]), y=(name, [1])).sampler(
            global_batch=32,
            normalize=dict.fromkeys("xy", (found.mean, found.std)),
            cast="float32",
            device=device,
        )
        for part in (early, late)
    )

    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(2, 32), nn.GELU(), nn.Linear(32, 1)).to(device)
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-2)
    for epoch in range(arguments.epochs):
        for batch in training:
            optimizer.zero_grad()
            squares, _ = errors(model, batch)
            (squares.sum() / max(len(squares), 1) * batch.weight).backward()
            optimizer.step()
        with torch.no_grad():
            sums = sum(torch.stack(errors(network, batch)).sum(1) for batch in validation)
        distributed.all_reduce(sums)
        if shardeal.rank() == 0:
            print(f"epoch {epoch}: error {sums[0] / sums[1]:.4f} of that of no change", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--field", required=True)
    parser.add_argument("--epochs", type=int, default=10)
    train(parser.parse_args(), shardeal.init_torch_distributed())
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
