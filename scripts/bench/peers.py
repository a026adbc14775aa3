"""Other ways to get shuffled batches. Each is a function from ids to a batch."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

Arrays = dict[str, Any]
Collate = Callable[[Any], Any]
NODE_FIELDS = ("x", "pos")
EDGE_FIELDS = ("edge_attr", "edge_index")
GRAPH_FIELDS = (*NODE_FIELDS, *EDGE_FIELDS, "y")


def rows_of(offsets: Any, ids: Any) -> tuple[Any, Any, Any]:
    """The rows of some samples in the file, their counts, and where each starts in the batch."""
    counts = offsets[ids + 1] - offsets[ids]
    starts = np.cumsum(counts) - counts
    return np.repeat(offsets[ids] - starts, counts) + np.arange(counts.sum()), counts, starts


def numpy_graphs(arrays: Arrays, offsets: Arrays) -> Collate:
    def collate(ids: Any) -> Arrays:
        nodes, node_counts, node_starts = rows_of(offsets["node"], ids)
        edges, edge_counts, _ = rows_of(offsets["edge"], ids)
        batch = {name: arrays[name].take(nodes, axis=0) for name in NODE_FIELDS}
        batch |= {name: arrays[name].take(edges, axis=0) for name in EDGE_FIELDS}
        shifts = np.repeat(node_starts, edge_counts)
        batch["edge_index"] = np.add(batch["edge_index"].T, shifts, order="C")
        batch["y"] = arrays["y"].take(ids, axis=0)
        batch["batch"] = np.repeat(np.arange(len(ids)), node_counts)
        return batch

    return collate


def graph_at(arrays: Any, offsets: Arrays, number: int) -> Arrays:
    nodes, edges = (slice(*offsets[level][number : number + 2]) for level in ("node", "edge"))
    graph = {name: arrays[name][nodes] for name in NODE_FIELDS}
    graph |= {name: arrays[name][edges] for name in EDGE_FIELDS}
    graph["edge_index"] = np.ascontiguousarray(graph["edge_index"].T, dtype=np.int64)
    return graph | {"y": arrays["y"][number : number + 1]}


def graph_peers(file: Any) -> dict[str, Collate]:
    import jraph
    import torch
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader

    def as_data(graph: Arrays) -> Any:
        return Data(**{name: torch.from_numpy(values) for name, values in graph.items()})

    def as_tuple(graph: Arrays) -> Any:
        return jraph.GraphsTuple(
            nodes={name: graph[name] for name in NODE_FIELDS},
            edges=graph["edge_attr"],
            senders=graph["edge_index"][0],
            receivers=graph["edge_index"][1],
            globals=graph["y"],
            n_node=np.array([len(graph["x"])]),
            n_edge=np.array([len(graph["edge_attr"])]),
        )

    torch.set_num_threads(1)
    stored = {name: file[name] for name in GRAPH_FIELDS}
    arrays = {name: values[()] for name, values in stored.items()}
    offsets = {level: file["offsets"][level][()].astype(np.int64) for level in ("node", "edge")}
    graphs = [graph_at(arrays, offsets, number) for number in range(len(arrays["y"]))]
    datas, tuples = [as_data(graph) for graph in graphs], [as_tuple(graph) for graph in graphs]
    join = DataLoader(datas).collate_fn  # what a DataLoader without workers runs on each batch
    peers: dict[str, Collate] = {
        "numpy": numpy_graphs(arrays, offsets),
        "jraph": lambda ids: jraph.batch_np([tuples[i] for i in ids.tolist()]),
        "PyTorch Geometric": lambda ids: join([datas[i] for i in ids.tolist()]),
        "h5py + PyTorch Geometric": lambda ids: join(
            [as_data(graph_at(stored, offsets, i)) for i in ids.tolist()]
        ),
    }
    check_same_batches(peers)
    return peers


def check_same_batches(peers: dict[str, Collate]) -> None:
    batches = {name: collate(np.array([5, 0, 3])) for name, collate in peers.items()}
    expected, joined = batches.pop("numpy"), batches.pop("jraph")
    np.testing.assert_array_equal([joined.senders, joined.receivers], expected["edge_index"])
    for batch in batches.values():
        for name, values in expected.items():
            np.testing.assert_array_equal(batch[name], values)


def table_peers(file: Any) -> dict[str, Collate]:
    x, y = file["x"][()], file["y"][()]
    return {"numpy": lambda ids: (x.take(ids, axis=0), y.take(ids))}


def token_peers(file: Any) -> dict[str, Collate]:
    sequences = np.split(file["tokens"][()], file["offsets/token"][1:-1])
    return {"numpy": lambda ids: np.concatenate([sequences[i] for i in ids.tolist()])}


def peers_of(path: Path) -> tuple[dict[str, Collate], int]:
    """The peers that suit a workload's file, and its number of samples."""
    file = h5py.File(path)
    if "tokens" in file:
        return token_peers(file), len(file["offsets/token"]) - 1
    return (graph_peers if "edge_index" in file else table_peers)(file), len(file["y"])


def rate_of(collate: Collate, samples: int, batch_size: int, seconds: float, seed: int) -> float:
    """Samples a second. Each bears its share of the time for an epoch's permutation."""
    started = time.perf_counter()
    order = np.random.default_rng(seed).permutation(samples)
    shuffled = time.perf_counter()
    done, now = 0, shuffled
    for first in itertools.cycle(range(0, samples - batch_size + 1, batch_size)):
        collate(order[first : first + batch_size])
        done, now = done + batch_size, time.perf_counter()
        if now - shuffled >= seconds:
            break
    return 1 / ((now - shuffled) / done + (shuffled - started) / samples)
