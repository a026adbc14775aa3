"""Usage: graph_peers.py NAME CUTOFF BATCH_SIZE

Other ways to get the edges of shuffled frames. They don't share one environment, so each runs in
a process of its own. For each line of input, a JSON list [path, seconds, seed], it answers with
[frames a second, the edges of the first CHECKED frames].
"""

import functools
import gc
import json
import os
import sys
from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from peers import rate_of

CHECKED = 32
MOST_FRAMES = 4000  # more than any peer takes in a repeat; MACE would take long to read all
MOST_NEIGHBOURS = 192  # the width of nvalchemi's matrix, which must hold every atom's

Frame = dict[str, Any]
Edges = Callable[[Any], int]  # makes the graphs of some ids, and returns their number of edges


def read_frames(path: str) -> list[Frame]:
    with h5py.File(path) as file:
        cuts = file["offsets/node"][: MOST_FRAMES + 1]
        columns = {name: file[name][:MOST_FRAMES] for name in ("cell", "pbc", "energy")}
        for name in ("z", "pos", "forces"):
            columns[name] = np.split(file[name][: cuts[-1]], cuts[1:-1])
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def vesin_lists(frames: list[Frame], cutoff: float) -> Edges:
    """The lists alone, with no batch."""
    import vesin

    lists = vesin.NeighborList(cutoff=cutoff, full_list=True)
    inputs = [(frame["pos"], frame["cell"], bool(frame["pbc"].all())) for frame in frames]
    return lambda ids: sum(len(lists.compute(*inputs[i], "ijS")[0]) for i in ids.tolist())


def matscipy_lists(frames: list[Frame], cutoff: float) -> Edges:
    from matscipy_neighbours import neighbour_list

    def edges(frame: Frame) -> int:
        cell = frame["cell"] if frame["pbc"].any() else np.diag(np.ptp(frame["pos"], axis=0) + 1)
        given = {"positions": frame["pos"], "cell": cell, "pbc": frame["pbc"], "cutoff": cutoff}
        return len(neighbour_list("ijS", **given)[0])

    return lambda ids: sum(edges(frames[i]) for i in ids.tolist())


def nvalchemi_lists(frames: list[Frame], cutoff: float, method: str) -> Edges:
    import torch
    from nvalchemiops.torch.neighbors import neighbor_list

    def edges(ids: Any) -> int:
        chosen = [frames[i] for i in ids.tolist()]
        ptr = np.cumsum([0, *(len(frame["z"]) for frame in chosen)], dtype=np.int32)
        given = {"positions": np.concatenate([frame["pos"] for frame in chosen]), "batch_ptr": ptr}
        if chosen[0]["pbc"].any():
            given |= {name: np.stack([frame[name] for frame in chosen]) for name in ("cell", "pbc")}
        found = neighbor_list(
            **{name: torch.from_numpy(values) for name, values in given.items()},
            cutoff=cutoff,
            method=method,
            max_neighbors=MOST_NEIGHBOURS,
            return_neighbor_list=True,
        )
        return int(found[0].shape[1])

    return edges


def mace_loader(frames: list[Frame], cutoff: float) -> Edges:
    """What MACE's HDF5Dataset does with a frame that it has read, and its DataLoader's collate."""
    from mace import data, tools

    table = tools.AtomicNumberTable(sorted({int(z) for frame in frames for z in frame["z"]}))
    configurations = [
        data.Configuration(
            atomic_numbers=frame["z"],
            positions=frame["pos"],
            properties={name: frame[name] for name in ("energy", "forces")},
            property_weights={},
            cell=frame["cell"],
            pbc=tuple(frame["pbc"].tolist()),
        )
        for frame in frames
    ]

    def edges(ids: Any) -> int:
        graphs = [data.AtomicData.from_config(configurations[i], table, cutoff) for i in ids]
        return int(tools.torch_geometric.Batch.from_data_list(graphs).edge_index.shape[1])

    return edges


def nequip_loader(frames: list[Frame], cutoff: float) -> Edges:
    import torch
    from nequip.data import AtomicDataDict, from_dict
    from nequip.data.transforms import NeighborListTransform

    torch.set_default_dtype(torch.float64)
    names = {"z": "atomic_numbers", "energy": "total_energy"}
    stored = [from_dict({names.get(k, k): np.array(v) for k, v in f.items()}) for f in frames]
    add_edges = NeighborListTransform(cutoff)

    def edges(ids: Any) -> int:
        batch = AtomicDataDict.batched_from_list([add_edges(stored[i].copy()) for i in ids])
        return int(batch["edge_index"].shape[1])

    return edges


PEERS: dict[str, list[Callable[[list[Frame], float], Edges]]] = {  # the best of its ways counts
    "vesin": [vesin_lists],
    "matscipy-neighbours": [matscipy_lists],
    "nvalchemi": [functools.partial(nvalchemi_lists, method=way) for way in ("naive", "cell_list")],
    "MACE": [mace_loader],
    "NequIP": [nequip_loader],
}


def main(name: str, cutoff: float, batch_size: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some peers print

    @functools.cache
    def prepare(path: str) -> tuple[list[Edges], int, int]:
        frames = read_frames(path)
        ways = [make(frames, cutoff) for make in PEERS[name]]
        counts = {way(np.arange(CHECKED)) for way in ways}
        gc.freeze()
        return ways, len(frames), counts.pop() if len(counts) == 1 else -1

    for line in sys.stdin:
        path, seconds, seed = json.loads(line)
        ways, size, edges = prepare(path)
        rate = max(rate_of(way, size, batch_size, seconds, seed) for way in ways)
        print(json.dumps([rate, edges]), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
