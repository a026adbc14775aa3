"""Batches on a GPU. PyTorch supplies the pinned memory, the streams and the tensors."""

import contextlib
import functools
import re
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

from .. import _core
from .._base.arrays import Array
from .._base.errors import ArgumentError
from .._base.schema import FIELD, IDS, Spec
from .._launching import job


def _kinds(torch: Any) -> dict[str, Any]:
    """Modules such as torch.cuda, which also drives AMD's GPUs. PyTorch's choice comes first."""
    names = ["cuda", "xpu"]
    with contextlib.suppress(AttributeError, RuntimeError):  # it has none, or is older than 2.6
        names.insert(0, torch.accelerator.current_accelerator().type)
    return {name: getattr(torch, name) for name in names if hasattr(torch, name)}


def _count_gpus() -> dict[str, int]:
    try:
        import torch
    except ImportError as error:
        if error.name != "torch":  # a broken PyTorch must not pass for a machine without a GPU
            raise
        return {}
    return {
        name: kind.device_count() for name, kind in _kinds(torch).items() if kind.is_available()
    }


def choose(device: object, gpus: Mapping[str, int] | None = None) -> str:
    """Gives "cpu", or a kind of GPU with a number, such as "cuda:0"."""
    name = str(device)
    if not re.fullmatch(r"\w+(:\d+)?", name):
        raise ArgumentError(f"device must be 'cpu', 'auto' or such as 'cuda:0', not '{name}'")
    if name == "cpu":
        return name
    gpus = _count_gpus() if gpus is None else gpus
    if name == "auto" and not gpus:
        return "cpu"
    kind, _, number = (next(iter(gpus)) if name == "auto" else name).partition(":")
    if int(number or 0) >= gpus.get(kind, 0):
        seen = " and ".join(f"{count} of the kind '{other}'" for other, count in gpus.items())
        seen = f"PyTorch sees {seen}" if gpus else "PyTorch is not installed, or sees no GPU"
        raise ArgumentError(f"device '{name}' is not there: {seen}")
    # Slurm may show each rank only its own GPU.
    return f"{kind}:{number or job.gpu_number() % gpus[kind]}"


def refuse_pinned(block: Array) -> None:
    """For batches that stay on the host. Nothing tells when the caller's own copy has ended."""
    torch = sys.modules.get("torch")
    if torch and torch.from_numpy(block).is_pinned():
        raise ArgumentError(
            "the allocator gives pinned memory, which would be reused while a non-blocking copy "
            "still reads it; give the sampler device='auto', and it makes the copy itself"
        )


def _tensors_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """Through containers, and through objects such as the frameworks' batches."""
    if sys.modules["torch"].is_tensor(value):
        yield value
    if id(value) in seen or isinstance(value, type | ModuleType):
        return
    seen.add(id(value))
    parts = value if isinstance(value, Mapping | list | tuple) else getattr(value, "__dict__", ())
    for part in parts.values() if isinstance(parts, Mapping) else parts:
        yield from _tensors_in(part, seen)


@functools.cache
def _default_stream(kind: Any, number: int) -> Any:
    """The one that a new thread starts on. torch.xpu has no call that gives it."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(kind.current_stream, number).result()


def hand_over_result(result: Any) -> None:
    """A hook works on the default stream. A caller on another one waits for that work, and keeps
    the memory of the hook's tensors from being reused while it may still read them."""
    for name, kind in _kinds(sys.modules.get("torch")).items():
        if not (hasattr(kind, "current_stream") and kind.is_initialized()):
            continue
        stream, default = kind.current_stream(), _default_stream(kind, kind.current_device())
        if stream != default:
            stream.wait_stream(default)
            for tensor in _tensors_in(result, set()):
                if tensor.device.type == name:
                    tensor.record_stream(stream)


def carve(block: Any, capsule: "_core.Batch", spec: Spec) -> dict[tuple[int, str], Any]:
    """The batch's arrays, as parts of a tensor that holds its memory. DLPack makes each a tensor of
    its own, whose type need not suit the whole block's size."""
    import torch
    from torch.utils.dlpack import from_dlpack, to_dlpack

    arrays = {}
    for key, start in zip(spec._arrays, _core.batch_memory(capsule)[1], strict=True):
        like = _core.batch_array(capsule, *key)
        dtype = getattr(torch, like.dtype.name)
        part = from_dlpack(to_dlpack(block[start : start + like.nbytes]))
        arrays[key] = part.view(dtype).view(like.shape)
    return arrays


class Gpu:
    def __init__(self, name: str) -> None:
        import torch

        self.torch = torch
        self.name = name
        self.kind = getattr(torch, name.partition(":")[0])
        if not hasattr(self.kind, "Stream"):
            raise ArgumentError(f"PyTorch has no streams for '{name}': give device='cpu'")
        self.stream = self.kind.Stream(name)

    def as_current(self) -> Any:
        """A context. The current device is the thread's, and a new thread's is the first GPU."""
        return self.kind.device(self.name)

    def allocate_pinned(self, size: int) -> Array:
        with self.as_current():
            block: Array = self.torch.empty(size, dtype=self.torch.uint8, pin_memory=True).numpy()
        return block

    def mark(self) -> Any:
        """An event that follows the work which this thread has queued so far."""
        return self.kind.current_stream(self.name).record_event()

    def wait_for(self, event: Any) -> None:
        """Holds back this thread's later work on the GPU, but not the thread."""
        self.kind.current_stream(self.name).wait_event(event)

    def copy(self, capsule: "_core.Batch", spec: Spec) -> "Copy":
        return Copy(self, capsule, spec)


class Copy:
    """A batch's arrays on a GPU, moved on the side stream. The caller, which is the sampler's
    background thread, waits for them, so no stream has to.

    Each is an allocation of its own. PyTorch ignores record_stream on a tensor that came through
    DLPack, and views of one block would share a version counter, which misleads autograd.
    """

    def __init__(self, gpu: Gpu, capsule: "_core.Batch", spec: Spec) -> None:
        self.gpu = gpu
        self._host = gpu.torch.from_numpy(_core.batch_memory(capsule)[0])
        self._parts = carve(self._host, capsule, spec)
        with gpu.as_current(), gpu.kind.stream(gpu.stream):
            self.arrays = {
                key: part.to(gpu.name, non_blocking=True)
                for key, part in self._parts.items()
                if key[0] != IDS
            }
        gpu.stream.synchronize()

    def hand_over(self) -> None:
        """Keeps the memory from being reused while the caller's stream may still read it."""
        stream = self.gpu.kind.current_stream(self.gpu.name)
        for array in self.arrays.values():
            array.record_stream(stream)

    def _fields(self) -> list[tuple[Any, Any]]:
        """On the host and on the GPU. The library trusts the sizes that it finds beside them."""
        return [(self._parts[key], array) for key, array in self.arrays.items() if key[0] == FIELD]

    def to_host(self) -> None:
        for part, array in self._fields():
            part.copy_(array.detach())

    def from_host(self) -> None:
        for part, array in self._fields():
            array.detach().copy_(part)
