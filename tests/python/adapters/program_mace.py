"""Runs the MACE example with its own arguments, all in one launch since MACE is slow to start.

It compares the gradients with one rank's, trains until a signal, and resumes to the end.
"""

import copy
import functools
import itertools
import signal

import train_mace  # before torch, as in the example

# isort: split
import torch

import shardeal

device = shardeal.init_torch_distributed(device="cpu")
arguments = train_mace.parse()
network, elements, valid, sampler, validator = train_mace.set_up(arguments, device)


def gradient(model, batch):
    model.zero_grad()
    train_mace.backward(model, batch, elements)
    return torch.cat([parameter.grad.ravel() for parameter in model.parameters()])


def compare_gradients():
    """Steps with unequal shares, and one in which a rank has only filler."""
    from mpi4py import MPI

    def steps(**where):
        data = shardeal.concat([shardeal.open(path, **where) for path in arguments.data])
        options = {"cutoff": arguments.cutoff, "cost": "edge", "fill_empty": True}
        return data.sampler(schedule=[9, 4, 1], steps=3, **options)

    model = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(network))
    alone = steps(comm=MPI.COMM_SELF)
    for share, whole in zip(steps(), alone, strict=True):
        expected = gradient(network, whole)
        assert expected.abs().max() > 1e-3
        torch.testing.assert_close(gradient(model, share), expected, rtol=1e-9, atol=1e-12)
        train_mace.say(f"equal gradients for {len(whole)} samples")


def signalling(backward, steps, *given):
    if next(steps) == 3 and shardeal.rank() == 1:
        signal.raise_signal(signal.SIGUSR1)
    backward(*given)


compare_gradients()
train_mace.say(
    "untrained: forces {1:.4f}".format(*train_mace.evaluate(network, validator, elements))
)
train_mace.make_model = lambda *_: copy.deepcopy(network)
train_mace.backward = functools.partial(signalling, train_mace.backward, itertools.count())
assert [train_mace.train(arguments, device) for _ in range(2)] == [75, 0]
torch.distributed.destroy_process_group()
