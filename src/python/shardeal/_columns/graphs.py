"""PyTorch Geometric's graphs as samples.

A node or edge type is a level, and prefixes its fields: "author/x". The graph's own __cat_dim__ and
__inc__ tell which axis holds the rows, and what is an index."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import plain
from .._base.errors import DataError
from .record import Layout, Record

# These belong to the whole graph, even where every graph has as many nodes as they have rows.
_OF_A_STRUCTURE = ("cell", "lattice", "pbc", "stress", "virial", "virials", "dipole")


class _Attribute(NamedTuple):
    name: str  # of its field
    store: Any
    key: str
    value: Any


class _Seen(NamedTuple):
    """An attribute in one of the graphs that have it."""

    graph: Any
    record: Record
    attribute: _Attribute

    @property
    def rows(self) -> int:
        return len(self.record.values[self.attribute.name])

    def ask(self, method: str) -> Any:
        _, store, key, value = self.attribute
        return getattr(self.graph, method)(key, value, store)


def _stores(graph: Any) -> Iterator[tuple[str, Any]]:
    for store in graph.stores:
        key = store._key
        yield (key if isinstance(key, str) else "__".join(key or ())), store


def _counts(graph: Any) -> dict[str, int]:
    if not hasattr(type(graph), "node_types"):
        edges = {"edge": graph.num_edges} if "edge_index" in graph else {}
        return {"node": graph.num_nodes or 0, **edges}
    return {
        level: store.num_nodes or 0 if isinstance(store._key, str) else store.num_edges
        for level, store in _stores(graph)
        if level
    }


def _attributes(graph: Any) -> Iterator[_Attribute]:
    for level, store in _stores(graph):
        for key, value in store.items():
            if key != "num_nodes":
                yield _Attribute(f"{level}/{key}" if level else key, store, key, value)


def _rows_first(graph: Any) -> Record:
    record = Record(counts=_counts(graph))
    for name, store, key, value in _attributes(graph):
        if "sparse" in str(getattr(value, "layout", "")) or type(value).__name__ == "SparseTensor":
            raise DataError(
                f"field '{name}' is sparse, and a file holds dense arrays: make it dense, or give "
                "its indices and its values as fields"
            )
        record.add_if_numeric(name, value)
        if type(value) is float:  # as in PyTorch Geometric's batches
            record.single.add(name)
        if name in record.values:
            array, axis = record.values[name], graph.__cat_dim__(key, value, store)
            is_one_row = axis is None or array.ndim == 0
            record.values[name] = array[None] if is_one_row else np.moveaxis(array, axis, 0)
    return record


def is_graph(sample: Any) -> bool:
    graphs = sys.modules.get("torch_geometric.data.data")
    return graphs is not None and isinstance(sample, graphs.BaseData)


def read(sample: Any, layout: Layout) -> Record:
    record = _rows_first(sample)
    for name, array in record.values.items():
        is_one_row = not layout.levels.get(name) and len(array) == 1
        record.values[name] = plain(array[0] if is_one_row else array)
    return record


def find_layout(samples: Sequence[Any], declared: Layout) -> Layout:
    found: dict[str, list[_Seen]] = {}
    for graph in samples:
        record = _rows_first(graph)
        for attribute in _attributes(graph):
            if attribute.name in record.values:
                found.setdefault(attribute.name, []).append(_Seen(graph, record, attribute))
    layout = Layout({name: _level(seen) for name, seen in found.items()}, {})
    for name, level in (layout.levels | declared.levels).items():
        for one in found.get(name, ()) if level else ():
            one.record.counts.setdefault(level or "", one.rows)
    for name, seen in found.items():
        indexes = declared.indexes.get(name)
        layout.indexes[name] = _indexes(seen) if indexes is None else indexes
        if indexes is None and layout.indexes[name]:
            layout.levels[name] = layout.levels[name] or _own_level(name)
            if all(one.record.values[name].size == 1 for one in seen):
                raise _index_or_label(name, layout.indexes[name][0])
        if indexes is None and name not in declared.levels:
            _check_axis(seen[0], is_index=bool(layout.indexes[name]))
    return layout.updated(declared)


def _index_or_label(name: str, level: str) -> DataError:
    return DataError(
        f"'{name}' has one value in each graph, and PyTorch Geometric would add offsets to it. If "
        f"it is a label, pass indexes={{'{name}': ()}}; if it is a row number, "
        f"indexes={{'{name}': '{level}'}}"
    )


def _own_level(name: str) -> str:
    return name.replace("/", ".")


def _level(seen: list[_Seen]) -> str | None:
    name, _, key, _ = seen[0].attribute
    lengths, own = {one.rows for one in seen}, name.rpartition("/")[0]
    likely: tuple[str, ...] = (
        (own,) if own else ("edge", "node") if "edge" in key else ("node", "edge")
    )
    if not own and key in _OF_A_STRUCTURE and lengths in ({1}, {3}, {6}, {9}):
        likely = ()
    for level in likely:
        if all(one.record.counts.get(level) == one.rows for one in seen):
            return level
    return None if lengths == {1} else _own_level(name)


def _indexes(seen: list[_Seen]) -> tuple[str, ...]:
    """The levels whose row counts are what PyTorch Geometric would add to this attribute."""
    _, store, key, _ = seen[0].attribute
    added = [plain(one.ask("__inc__")).ravel().tolist() for one in seen]
    if all(offsets == [0] for offsets in added):
        return ()
    stated, words = _counts(seen[0].graph), set(key.split("_"))
    levels = sorted(
        seen[0].record.counts, key=lambda n: n not in stated and not words & {*n.split("_")}
    )
    ends = store._key[::2] if isinstance(store._key, tuple) and len(added[0]) == 2 else ()
    found = []
    for column in range(len(added[0])):
        offsets = [row[column : column + 1] for row in added]
        fitting = (
            level
            for level in (*ends[column : column + 1], *levels)
            if [[one.record.counts.get(level)] for one in seen] == offsets
        )
        found.append(next(fitting, ""))
    if not all(found):
        raise DataError(
            f"PyTorch Geometric would add to '{key}' what is no level's row count; "
            "name the field in `indexes`, with () if it is no index field"
        )
    return tuple(found)


def _check_axis(seen: _Seen, *, is_index: bool) -> None:
    """A file doesn't say which axis held the rows. They come back first, or last in an index."""
    name, axis = seen.attribute.name, seen.ask("__cat_dim__")
    axes = seen.record.values[name].ndim
    if axis is not None and axis % axes != (axes - 1 if is_index else 0):
        raise DataError(
            f"PyTorch Geometric joins '{name}' along its axis {axis % axes}, but a batch would "
            f"have its rows {'last' if is_index else 'first'}; transpose it, or name its level in "
            "`levels` to take it so"
        )
