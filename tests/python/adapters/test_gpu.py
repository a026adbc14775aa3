"""Batches on a GPU. Without one, a stand-in shows only which calls come in which order."""

import contextlib
import ctypes
import threading
import types

import numpy as np
import pytest
from sample_graphs import need

need("torch")

import torch  # noqa: E402

import shardeal  # noqa: E402
from shardeal._adapters import devices  # noqa: E402

on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
both_ways = pytest.mark.parametrize("prefetch", [0, 3])
BUSY = 50_000_000  # cycles of a GPU, which are some tens of milliseconds


class Stream:
    def __init__(self, name, calls):
        self.name, self.calls = name, calls

    def synchronize(self):
        self.calls.append(("synchronize", self.name))

    def record_event(self):
        self.calls.append(("event", self.name))
        return f"event on {self.name}"

    def wait_event(self, event):
        self.calls.append(("wait", self.name, event))

    def wait_stream(self, other):
        self.calls.append(("wait", self.name, other.name))


@pytest.fixture(params=["cuda", "xpu"])
def kind(request):
    return request.param


@pytest.fixture
def calls(monkeypatch, kind):
    """Puts the stand-in in the place of calls that PyTorch has for that kind.
    A thread's own stream is "trainer" or "background"."""
    calls, local, empty = [], threading.local(), torch.empty

    def current(_=None):
        own = "trainer" if threading.current_thread() is threading.main_thread() else "background"
        return getattr(local, "stream", None) or Stream(own, calls)

    @contextlib.contextmanager
    def on(stream):
        local.stream = stream
        yield
        local.stream = None

    def copy(tensor, device, non_blocking):
        calls.append(("copy", current().name))
        return tensor.clone()

    for name, value in {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "set_device": lambda device: calls.append(("set", str(device))),
        "device": contextlib.nullcontext,
        "Stream": lambda _: Stream("side", calls),
        "stream": on,
        "current_stream": current,
    }.items():
        monkeypatch.setattr(getattr(torch, kind), name, value)
    devices._default_stream.cache_clear()
    monkeypatch.setattr(torch, "empty", lambda *size, pin_memory=False, **how: empty(*size, **how))
    monkeypatch.setattr(torch.Tensor, "to", copy)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda _, s: calls.append(("keep", s.name)))
    return calls


def test_the_copy_ends_before_the_hook_and_the_trainer_waits_for_the_hook(data, calls):
    options = {"batch_size": 9, "steps": 1, "device": "auto"}
    with data.sampler(hook=lambda _: calls.append(("hook",)), **options) as sampler:
        arrays = len(next(sampler).to_torch()) - 1
    assert calls == [
        *[("copy", "side")] * arrays,
        ("synchronize", "side"),
        *[("keep", "background")] * arrays,
        ("hook",),
        ("event", "background"),
        *[("keep", "trainer")] * arrays,
        ("wait", "trainer", "event on background"),
    ]


@pytest.mark.usefixtures("calls")
def test_ids_stay_on_the_host_and_changes_reach_the_copy(data, kind):
    with data.sampler(batch_size=9, device=f"{kind}:0") as sampler:
        batch = next(sampler)
    assert batch.to_torch()["ids"].data_ptr() == batch.ids.ctypes.data
    batch["x"].fill_(2)
    batch[0, "y"] = 7
    assert batch["y"][0] == batch[0]["y"] == 7 and (batch[:]["x"] == 2).all()


@pytest.fixture
def finish(calls, monkeypatch, kind):
    """A copy that doesn't block reads its source only when its stream is waited for, or when this
    function is called. Like CUDA's, it doesn't keep that memory from being reused."""
    pending = []

    def copy(tensor, device, non_blocking=False):
        if isinstance(device, torch.dtype):
            return tensor.type(device)
        if not non_blocking:
            return tensor.clone()
        target = torch.zeros_like(tensor)
        pending.append((getattr(torch, kind).current_stream().name, target, tensor.data_ptr()))
        return target

    def finish(stream=None):
        for entry in list(pending):
            name, target, source = entry
            if stream is None or stream.name == name:
                ctypes.memmove(target.data_ptr(), source, target.nbytes)
                pending[:] = [other for other in pending if other is not entry]

    monkeypatch.setattr(torch.Tensor, "to", copy)
    monkeypatch.setattr(Stream, "synchronize", finish)
    return finish


@both_ways
def test_no_memory_is_reused_under_a_copy(finish, prefetch):
    need("torch_geometric")
    counts = np.arange(30) % 4 + 1
    random = np.random.default_rng(0)
    arrays = {"z": random.integers(1, 3, counts.sum()), "pos": random.random((counts.sum(), 3))}
    atoms = shardeal.from_arrays(
        arrays, levels=dict.fromkeys(arrays, "node"), counts={"node": counts}
    )

    def epoch(**options):
        sampler = atoms.sampler(batch_size=3, cutoff=2, prefetch=prefetch, **options)
        for batch in sampler:
            tensors = batch.to_nequip([1, 2]) | {"ptr": batch.to_pyg().ptr}
            yield {key: tensors[key] for key in ("pos", "num_atoms", "edge_index", "ptr")}

    copied = list(epoch(device="auto", allocator=bytearray))
    finish()
    torch.testing.assert_close(copied, list(epoch()), rtol=0, atol=0)


@pytest.mark.usefixtures("calls")
def test_pinned_memory_is_refused_unless_the_sampler_makes_the_copy(data, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_pinned", lambda _: True)
    assert len(next(data.sampler(batch_size=9, allocator=bytearray, device="auto"))) == 9
    with pytest.raises(shardeal.ArgumentError, match=r"pinned memory, .* device='auto'"):
        next(data.sampler(batch_size=9, allocator=bytearray))


def test_a_trainer_on_its_own_stream_waits_for_a_hooks_tensors_and_keeps_them(
    data, calls, monkeypatch, kind
):
    need("torch_geometric")
    monkeypatch.setattr(getattr(torch, kind), "is_initialized", lambda: True)
    monkeypatch.setattr(torch.Tensor, "device", torch.device(kind))
    with data.sampler(batch_size=9, hook=lambda batch: (batch, [batch.to_pyg()])) as sampler:
        _, (graphs,) = next(sampler)
    assert calls == [("wait", "trainer", "background"), *[("keep", "trainer")] * len(graphs.keys())]


def test_torch_distributed_starts_on_the_gpu_with_its_backend(calls, monkeypatch, kind):
    monkeypatch.setattr(
        torch.distributed, "init_process_group", lambda name, **_: calls.append(name)
    )
    assert shardeal.init_torch_distributed() == torch.device(kind, 0)
    assert calls == [("set", f"{kind}:0"), {"cuda": "nccl", "xpu": "xccl"}[kind]]


def test_any_accelerator_that_torch_offers_is_taken_or_refused(data, monkeypatch):
    kind = types.SimpleNamespace(is_available=lambda: True, device_count=lambda: 1)
    monkeypatch.setattr(torch, "hpu", kind, raising=False)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("hpu"))
    with pytest.raises(shardeal.ArgumentError, match="no streams for 'hpu:0'"):
        data.sampler(batch_size=9, device="auto")


@on_a_gpu
@both_ways
def test_batches_arrive_on_the_gpu(data, prefetch):
    batches = list(data.sampler(batch_size=9, device="cuda:0", prefetch=prefetch))
    for batch, expected in zip(batches, data.sampler(batch_size=9), strict=True):
        tensors = batch.to_torch()
        assert [key for key, tensor in tensors.items() if not tensor.is_cuda] == ["ids"]
        assert batch[:2]["x"].is_cuda and batch._copy._host.is_pinned()
        assert torch.from_dlpack(batch["x"]).data_ptr() == batch["x"].data_ptr()
        torch.testing.assert_close(tensors, expected.to_torch(), rtol=0, atol=0, check_device=False)


@on_a_gpu
def test_a_trainer_on_its_own_stream_sees_the_hooks_work(data):
    def hook(batch):
        torch.cuda._sleep(BUSY)
        batch["y"].fill_(7)

    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in data.sampler(batch_size=9, device="cuda:0", hook=hook):
            assert (batch["y"] == 7).all()


@on_a_gpu
def test_record_stream_keeps_a_tensor_from_reuse(data):
    stream, copies = torch.cuda.Stream(), []
    for batch in data.sampler(batch_size=2, device="cuda:0"):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(BUSY)
            copies.append(batch["x"].clone())
        batch["x"].record_stream(stream)
    stream.synchronize()
    expected = [batch["x"].tolist() for batch in data.sampler(batch_size=2)]
    assert [copy.tolist() for copy in copies] == expected


@on_a_gpu
def test_a_graph_is_captured_beside_the_background_thread(data):
    sampler = data.sampler(batch_size=1, device="cuda:0", prefetch=50)
    total, graph = torch.zeros(1, device="cuda:0"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        total += 1
        sampler.poll(1)
    graph.replay()
    assert total.item() == 1 and len(next(sampler)) == 1
