"""Two ranks' gradient under NequIP's stock loss against that of one process with the whole step."""

import sys

import torch
from nequip.model import NequIPGNNModel
from nequip.train import EnergyForceStressLoss
from nequip.utils.global_state import set_global_state

import shardeal

set_global_state()
shardeal.init_torch_distributed(device="cpu")
data = shardeal.open(sys.argv[1])
elements = [int(z) for z in data.values("z")]
sizes = {"num_layers": 2, "num_features": 2, "radial_mlp_width": 4, "avg_num_neighbors": 10.0}
names = [f"Z{z}" for z in elements]
model = NequIPGNNModel(seed=0, model_dtype="float64", type_names=names, r_max=4.1, **sizes)


def judged(batch, *, is_shared):
    loss, graphs = EnergyForceStressLoss(), batch.to_nequip(elements)
    for metric in loss.values():
        metric.dist_sync_on_step = is_shared  # as nequip-train sets it
    value = loss(model(graphs), graphs)["weighted_sum"]
    gradients = torch.autograd.grad(value, list(model.parameters()), materialize_grads=True)
    return value, torch.cat([gradient.ravel() for gradient in gradients])


# In the first step one rank has only filler. In the second, one has neither an energy nor a stress.
sampler = data.sampler(schedule=[1, 2, 6], cutoff=4.1, shuffle=False, fill_empty=True)
for share, ids in zip(sampler, ([0], [1, 2], range(3, 9)), strict=True):
    value, gradient = judged(share, is_shared=True)
    torch.distributed.all_reduce(gradient)
    expected = judged(sampler.fetch(ids), is_shared=False)
    torch.testing.assert_close((value, gradient), expected, rtol=1e-9, atol=1e-9)
torch.distributed.destroy_process_group()
