"""The kinds of samples: dicts of arrays, PyTorch Geometric's graphs, and ASE's atoms."""

import operator
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from ._arrays import Array, is_numeric, plain
from ._errors import DataError
from ._schema import Schema


@dataclass
class Layout:
    """By field: its level, and the levels that it indexes."""

    levels: dict[str, str | None]
    indexes: dict[str, tuple[str, ...]]
    bare_levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, schema: Schema) -> Self:
        levels = {name: entry.level for name, entry in schema.items()}
        return cls(levels, {name: entry.indexes for name, entry in schema.items()}, schema.levels)

    def updated(self, other: "Layout") -> "Layout":
        return Layout(self.levels | other.levels, self.indexes | other.indexes)

    def names_level(self, name: str) -> bool:
        indexed = any(name in levels for levels in self.indexes.values())
        return name not in self.levels and (indexed or name in self.bare_levels)


@dataclass
class Record:
    """A sample. A field on a level has its rows first. `counts` are rows that the sample states."""

    values: dict[str, Array] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)

    def add_if_numeric(self, name: str, value: Any) -> None:
        array = _numbers(value)
        if array is None:
            self.left_out.add(name)
        elif name in self.values:
            raise DataError(f"field '{name}' is there twice")
        else:
            self.values[name] = array


def _numbers(value: Any) -> Array | None:
    try:
        array = plain(value)
    except (TypeError, ValueError):
        return None
    return array if is_numeric(array) else None


class Source(Protocol):
    def layout(self, samples: Sequence[Any], declared: Layout) -> Layout: ...
    def read(self, sample: Any, layout: Layout) -> Record: ...


class _Dicts:
    def layout(self, samples: Sequence[Any], declared: Layout) -> Layout:
        return Layout({}, {}).updated(declared)

    def read(self, sample: Any, layout: Layout) -> Record:
        record = Record()
        for name, value in sample.items():
            if layout.names_level(name):
                record.counts[name] = operator.index(value)
            else:
                record.add_if_numeric(name, value)
        for name in record.left_out:
            raise DataError(f"field '{name}' is no array of numbers")
        return record


class _Atoms:
    _NAMES: Mapping[str, str] = {"numbers": "z", "positions": "pos"}
    _PER_ATOM = ("forces", "energies", "stresses", "charges", "magmoms", "born_effective_charges")

    def layout(self, samples: Sequence[Any], declared: Layout) -> Layout:
        names = (self._NAMES.get(name, name) for name in samples[0].arrays)
        results = (name for name in self._results(samples[0]) if name in self._PER_ATOM)
        return Layout(dict.fromkeys((*names, *results), "node"), {}).updated(declared)

    def _results(self, atoms: Any) -> Mapping[str, Any]:
        return getattr(atoms.calc, "results", {})

    def read(self, sample: Any, layout: Layout) -> Record:
        record = Record({"cell": plain(sample.cell.array), "pbc": plain(sample.pbc)})
        for name, value in sample.arrays.items():
            record.add_if_numeric(self._NAMES.get(name, name), value)
        for name, value in (*self._results(sample).items(), *sample.info.items()):
            record.add_if_numeric(name, value)
        return record


class _Graphs:
    """A node or edge type is a level, and prefixes its fields: "author/x". The graph's own
    __cat_dim__ and __inc__ tell which axis holds the rows, and what is an index."""

    def _stores(self, graph: Any) -> Iterator[tuple[str, Any]]:
        for store in graph.stores:
            key = store._key
            yield (key if isinstance(key, str) else "__".join(key or ())), store

    def _is_homogeneous(self, graph: Any) -> bool:
        return not hasattr(type(graph), "node_types")

    def _counts(self, graph: Any) -> dict[str, int]:
        if self._is_homogeneous(graph):
            edges = {"edge": graph.num_edges} if "edge_index" in graph else {}
            return {"node": graph.num_nodes or 0, **edges}
        return {
            level: store.num_nodes or 0 if isinstance(store._key, str) else store.num_edges
            for level, store in self._stores(graph)
            if level
        }

    def _attributes(self, graph: Any) -> Iterator[tuple[str, Any, str, Any]]:
        """(the field's name, the store, the key, the value)"""
        for level, store in self._stores(graph):
            for key, value in store.items():
                if key != "num_nodes":
                    yield f"{level}/{key}" if level else key, store, key, value

    def _rows_first(self, graph: Any) -> Record:
        record = Record(counts=self._counts(graph))
        for name, store, key, value in self._attributes(graph):
            record.add_if_numeric(name, np.float32(value) if type(value) is float else value)
            if name in record.values:
                array, axis = record.values[name], graph.__cat_dim__(key, value, store)
                is_one_row = axis is None or array.ndim == 0
                record.values[name] = array[None] if is_one_row else np.moveaxis(array, axis, 0)
        return record

    def read(self, sample: Any, layout: Layout) -> Record:
        record = self._rows_first(sample)
        for name, array in record.values.items():
            is_one_row = not layout.levels.get(name) and len(array) == 1
            record.values[name] = plain(array[0] if is_one_row else array)
        return record

    def layout(self, samples: Sequence[Any], declared: Layout) -> Layout:
        records = [self._rows_first(graph) for graph in samples]
        layout = Layout({}, {})
        for name, store, key, _ in self._attributes(samples[0]):
            if name not in records[0].values:
                continue
            rows = [(r, len(r.values[name])) for r in records if name in r.values]
            own = name.rpartition("/")[0]
            likely = ("edge", "node") if "edge" in key else ("node", "edge")
            fitting = [
                level
                for level in ((own,) if own else likely)
                if all(record.counts.get(level) == count for record, count in rows)
            ]
            indexes = () if name in declared.indexes else self._indexes(samples, store._key, key)
            is_one_row = not indexes and all(count == 1 for _, count in rows)
            other = None if is_one_row else name.replace("/", ".")
            layout.levels[name] = fitting[0] if fitting else other
            layout.indexes[name] = indexes
        return layout.updated(declared)

    def _indexes(self, graphs: Sequence[Any], kind: Any, key: str) -> tuple[str, ...]:
        """The levels whose row counts are what PyTorch Geometric would add to this attribute."""
        candidates: list[tuple[str, ...]] = [(), *((level,) for level in self._counts(graphs[0]))]
        if isinstance(kind, tuple):
            candidates.insert(1, (kind[0], kind[2]))
        for graph in graphs:
            store = graph.stores[0] if kind is None else graph[kind]
            if key in store:
                added = plain(graph.__inc__(key, store[key], store)).ravel().tolist()
                counts = self._counts(graph)
                candidates = [c for c in candidates if ([counts.get(n) for n in c] or [0]) == added]
        if not candidates:
            raise DataError(
                f"PyTorch Geometric would add to '{key}' what is no level's row count; "
                "name the field in `indexes`, with () if it is no index field"
            )
        return candidates[0]


def source_of(sample: Any) -> Source:
    for module, name, source in (
        ("torch_geometric.data.data", "BaseData", _Graphs),
        ("ase.atoms", "Atoms", _Atoms),
    ):
        if module in sys.modules and isinstance(sample, getattr(sys.modules[module], name)):
            return source()
    if isinstance(sample, Mapping):
        return _Dicts()
    raise TypeError(
        "a sample is a dict of arrays, a PyTorch Geometric graph or ASE atoms, "
        f"not {type(sample).__name__}"
    )
