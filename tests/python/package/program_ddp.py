"""Compares the example's gradients on all ranks with those of one rank, step by step."""

import sys

import torch
import train_pyg
from mpi4py import MPI

import shardeal

shardeal.init_torch_distributed(device="cpu")
shared, options = train_pyg.prepare(shardeal.open(sys.argv[1]))
alone, _ = train_pyg.prepare(shardeal.open(sys.argv[1], comm=MPI.COMM_SELF))

for size in (370, 556):  # the last step has 3 samples, and then 1, which leaves a rank with none
    options |= {"global_batch": size, "tail": "keep"}
    parts, wholes = shared.sampler(**options), alone.sampler(**options)
    torch.manual_seed(0)
    reference = train_pyg.Network(parts.spec["x"].shape[-1], parts.spec["y"].shape[-1])
    network = train_pyg.Network(parts.spec["x"].shape[-1], parts.spec["y"].shape[-1])
    network.load_state_dict(reference.state_dict())
    model = torch.nn.parallel.DistributedDataParallel(network)
    for part, whole in zip(parts, wholes, strict=True):
        model.zero_grad()
        reference.zero_grad()
        train_pyg.backward(model, part, classifies=True)
        graphs = whole.to_pyg()
        torch.nn.functional.cross_entropy(reference(graphs), graphs.y.argmax(1)).backward()
        for ours, theirs in zip(network.parameters(), reference.parameters(), strict=True):
            assert theirs.grad.abs().max() > 1e-4
            torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-4, atol=1e-6)
    sizes = MPI.COMM_WORLD.gather(len(part))
    if sizes:
        print("last step:", *sorted(sizes))
torch.distributed.destroy_process_group()
