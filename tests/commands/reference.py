"""A naive model of shardeal in numpy and h5py, made from the documentation: the tests' oracle."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np
import pytest

INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
TYPES = ["?", *INTEGERS, "f2", "f4", "f8"]


@dataclass
class Field:
    samples: list  # an array per sample, whose first axis is the rows
    empty: np.ndarray  # no rows, but the type and the row shape
    level: str | None = None
    indexes: list = field(default_factory=list)


@dataclass
class Data:
    size: int
    rows: dict  # by level: each sample's rows
    fields: dict = field(default_factory=dict)

    def add(self, name, flat, level=None, indexes=()):
        ptr = running_sum(self.rows[level] if level else np.ones(self.size, int))
        samples = [flat[ptr[k] : ptr[k + 1]] for k in range(self.size)]
        self.fields[name] = Field(samples, flat[:0], level, list(indexes))

    def only(self, *names):
        fields = {name: self.fields[name] for name in names}
        levels = {level for f in fields.values() for level in [f.level, *f.indexes] if level}
        return Data(self.size, {level: self.rows[level] for level in levels}, fields)

    def write(self, path, start=0, stop=None, order="=", **storage):
        """Writes a run of the samples, in a byte order, with h5py's storage options."""
        with h5py.File(path, "w") as file:

            def create(name, values):
                stored = values.astype(values.dtype.newbyteorder(order))
                return file.create_dataset(name, data=stored, **(storage if values.size else {}))

            for level, rows in self.rows.items():
                create(f"offsets/{level}", running_sum(rows[start:stop]))
            for name, f in self.fields.items():
                array = create(name, np.concatenate([f.empty, *f.samples[start:stop]]))
                if f.level:
                    array.attrs["level"] = f.level  # a string of variable length
                if f.indexes:
                    array.attrs["indexes"] = np.bytes_(",".join(f.indexes))  # of fixed length
        return path


def running_sum(counts):
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def read(path):
    def text(value):
        return value.decode() if isinstance(value, bytes) else value

    with h5py.File(path) as file:
        rows = {level: np.diff(offsets[:]) for level, offsets in file.get("offsets", {}).items()}
        arrays = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        data = Data(len(next(iter((rows or arrays).values()))), rows)
        for name, array in arrays.items():
            level, indexes = text(array.attrs.get("level")), text(array.attrs.get("indexes"))
            data.add(name, array[:], level, indexes.split(",") if indexes else [])
    return data


def random_values(rng, shape, dtype):
    """Any bit pattern, so NaNs with payloads too."""
    if dtype == "?":
        return rng.random(shape) < 0.5
    count = int(np.prod(shape))
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype).reshape(shape)


def add_indices(data, rng, name, level, targets, row_shape, dtype="i4"):
    """Some values are -1, and all are where the sample has no rows to point at."""
    owner = np.repeat(np.arange(data.size), data.rows[level] if level else 1)
    limits = np.stack([data.rows[target][owner] for target in targets], axis=1)
    shape = (len(owner), *row_shape)
    values = rng.integers(-1, limits, (len(owner), int(np.prod(row_shape))))
    data.add(name, values.reshape(shape).astype(dtype), level, targets)


def graphs(size, seed=0):
    """Small graphs of uneven sizes, among them some without edges or nodes."""
    rng = np.random.default_rng(seed)
    nodes = rng.integers(0, 12, size)
    data = Data(size, {"node": nodes, "edge": rng.integers(0, 3 * nodes + 1)})
    data.add("x", random_values(rng, (nodes.sum(), 3), "f4"), "node")
    data.add("y", np.arange(size))
    data.add("importance", rng.integers(1, 9, size) / 4)
    add_indices(data, rng, "edge_index", "edge", ["node"], (2,))
    return data


def random_data(rng, size):
    """A random schema: up to four levels, any types and row shapes, and index fields."""
    levels = [f"level{k}" for k in range(rng.integers(0, 5))]
    data = Data(size, {level: rng.integers(0, rng.choice([2, 6, 40]), size) for level in levels})
    homes = [None, *levels]
    for k, level in enumerate(homes + list(rng.choice(homes, 3))):
        rows = data.rows[level].sum() if level else size
        shape = (rows, *rng.integers(1, 5, rng.integers(0, 3)))
        name = f"nested/values{k}" if k % 3 == 1 else f"values{k}"
        data.add(name, random_values(rng, shape, rng.choice(TYPES)), level)
    for k in range(3 if levels else 0):
        targets = list(rng.choice(levels, rng.integers(1, 4)))
        shape = (len(targets),) if len(targets) > 1 else [(), (1,), (3,)][rng.integers(3)]
        dtype = rng.choice(INTEGERS[:4])
        add_indices(data, rng, f"index{k}", rng.choice(homes), targets, shape, dtype)
    return data


def collate(data, ids):
    """The arrays of a batch, under their names in a dump."""
    batch = {"ids": np.array(ids, np.int64)}
    for level, rows in data.rows.items():
        batch[f"ptr/{level}"] = running_sum(rows[ids])
    for name, f in data.fields.items():
        parts = [f.samples[sample] for sample in ids]
        if f.indexes:
            starts = np.stack([batch[f"ptr/{level}"] for level in f.indexes], axis=1)
            parts = [part.astype(np.int64) for part in parts]
            parts = [np.where(p < 0, -1, p + starts[place]) for place, p in enumerate(parts)]
        values = np.concatenate([f.empty.astype(np.int64) if f.indexes else f.empty, *parts])
        batch[f"fields/{name}"] = values.T if f.indexes and f.level else values
        for level in f.indexes:
            batch[f"owner/{level}"] = np.repeat(np.arange(len(ids)), data.rows[level][ids])
    return batch


def step_ids(step):
    return [sample for line in step for sample in line["ids"]]


def all_ids(steps):
    return [sample for step in steps for sample in step_ids(step)]


def by_epoch(steps):
    epochs = sorted({step[0]["epoch"] for step in steps})
    return [[step for step in steps if step[0]["epoch"] == epoch] for epoch in epochs]


def read_trace(folder, data=None):
    """A list of steps, each a list of the ranks' lines. Checks what holds for every trace."""
    found = {}
    for rank in range(len(list(Path(folder).glob("rank-*.jsonl")))):
        for text in (folder / f"rank-{rank}.jsonl").read_text().splitlines():
            line = json.loads(text)
            assert line["rank"] == rank
            found.setdefault((line["epoch"], line["step"]), []).append(line)
    steps = [found[key] for key in sorted(found)]
    for step in steps:
        assert [line["rank"] for line in step] == list(range(len(step)))
        total = len(step_ids(step))
        for line in step:
            assert line["weight"] == pytest.approx(len(line["ids"]) * len(step) / total)
            if data:
                assert line["rows"] == {k: v[line["ids"]].sum() for k, v in data.rows.items()}
    return steps


def read_dump(path):
    """Maps (epoch, step) to the arrays by name, and the count of filler."""

    def arrays(group):
        names = []
        group.visit(names.append)
        items = {name: group[name] for name in names}
        return {name: item[()] for name, item in items.items() if isinstance(item, h5py.Dataset)}

    with h5py.File(path) as file:
        return {
            (int(epoch), int(step)): (arrays(group), group.attrs["filler"])
            for epoch in file
            for step, group in file[epoch].items()
        }


def assert_same_arrays(found, expected):
    assert sorted(found) == sorted(expected)
    for name, array in expected.items():
        assert (name, found[name].dtype, found[name].shape) == (name, array.dtype, array.shape)
        assert found[name].tobytes() == array.tobytes(), name


def check_batches(folder, data):
    """Checks the dump in a folder against its trace and the naive collate. Returns the steps."""
    steps = read_trace(folder, data)
    for rank in range(max(map(len, steps))):
        lines = [step[rank] for step in steps if rank < len(step)]
        dump = read_dump(folder / f"rank-{rank}.h5")
        assert sorted(dump) == [(line["epoch"], line["step"]) for line in lines]
        for line in lines:
            arrays, filler = dump[line["epoch"], line["step"]]
            ids = arrays["ids"].tolist()
            assert (ids[: len(ids) - filler], filler) == (line["ids"], line["filler"])
            expected = collate(data, ids)
            if filler or "mask/sample" in arrays:
                expected["mask/sample"] = np.uint8([1] * len(line["ids"]) + [0] * filler)
            assert_same_arrays(arrays, expected)
    return steps


def step_sizes(size, batch, tail):
    """The real samples in each step of an epoch."""
    sizes, rest = [batch] * (size // batch), size % batch
    if rest == 0 or tail == "drop":
        return sizes
    if tail == "balance" and sizes and 2 * rest < batch:
        return [*sizes[:-1], (batch + rest + 1) // 2, (batch + rest) // 2]
    return [*sizes, rest]


def check_epochs(steps, size, ranks, batch, tail="balance", epochs=1):
    """Exactly once, equal steps, the last batch, and dealing by count."""
    sizes = step_sizes(size, batch, tail)
    numbers = [(step[0]["epoch"], step[0]["step"]) for step in steps]
    assert numbers == [(epoch, step) for epoch in range(epochs) for step in range(len(sizes))]
    for epoch in by_epoch(steps):
        ids = all_ids(epoch)
        assert len(set(ids)) == len(ids) and set(ids) <= set(range(size))
        assert [len(step_ids(step)) for step in epoch] == sizes
        for step, real in zip(epoch, sizes, strict=True):
            dealt = batch if tail == "pad" else real
            counts = [dealt // ranks + (rank < dealt % ranks) for rank in range(ranks)]
            assert [len(line["ids"]) + line["filler"] for line in step] == counts
