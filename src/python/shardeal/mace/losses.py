"""MACE's losses and errors on ranks whose batches differ in size and number."""

import collections
import inspect
from collections.abc import Callable
from typing import Any

import torch

from .._launching import job


def total(*numbers: float) -> list[float]:
    """Collective. The sums over the ranks."""
    if not (distributed := job.torch_distributed()):
        return list(numbers)
    device = {"nccl": "cuda", "xccl": "xpu"}.get(distributed.get_backend(), "cpu")
    sums = torch.tensor(numbers, dtype=torch.float64, device=device)
    distributed.all_reduce(sums)
    return list(sums.tolist())


def gathered(own: Any, group: Any = None) -> list[Any]:
    """For MACE's metrics. torchmetrics' own way fails where a rank has had no batch."""
    found: list[Any] = [None] * job.ranks()
    torch.distributed.all_gather_object(found, own.detach().as_subclass(torch.Tensor).cpu(), group)
    return [each.to(own.device) for each in found]


class _Alone(torch.nn.Module):
    """A model that waits for no other rank, and takes a batch in its pieces."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        is_shared = isinstance(model, torch.nn.parallel.DistributedDataParallel)
        self.model = model.module if is_shared else model

    def forward(self, graphs: dict[str, Any], **asked: Any) -> Any:
        if "pieces" not in graphs:
            return self.model(graphs, **asked)
        outputs = collections.defaultdict(list)
        for piece in graphs["pieces"]:
            for name, part in self.model(piece.to(graphs["ptr"].device).to_dict(), **asked).items():
                if torch.is_tensor(part):
                    outputs[name].append(torch.atleast_1d(part.detach()))
        return {name: torch.cat(parts) for name, parts in outputs.items()}


def evaluate(stock: Callable[..., Any], *given: Any, **words: Any) -> Any:
    """Calls one of MACE's functions that run a `model` over Groups."""
    bound = inspect.signature(stock).bind(*given, **words).arguments
    return stock(**bound | {"model": _Alone(bound["model"])})


def of_whole_step(loss_of: Callable[..., Any], *, is_summed: bool) -> Callable[..., Any]:
    """With `ddp`, the mean of the ranks' losses and gradients is that of all the step's structures
    as one batch. MACE logs one rank's loss, so each gets that mean. L-BFGS sums the losses itself,
    and needs the gradient of that sum."""

    def loss(*, pred: Any, ref: Any) -> Any:
        own = loss_of(pred=pred, ref=ref, ddp=True).as_subclass(torch.Tensor)
        if is_summed:
            own.register_hook(lambda gradient: gradient * job.ranks())
            return own
        return own + (total(own.item())[0] / job.ranks() - own.item())

    return loss if job.ranks() > 1 else loss_of
