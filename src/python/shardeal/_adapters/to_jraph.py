from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import ArgumentError
from .._base.schema import COUNTS, Field, Schema
from .contents import Contents
from .graphs import edge_lists, inward, node_level, refuse_padded_levels


def _connectivity(schema: Schema, name: str | None) -> Field | None:
    for pairs in edge_lists(schema):
        if name in (None, pairs.name):
            if len(set(pairs.indexes)) > 1:
                raise ArgumentError(f"jraph has one type of nodes, but '{pairs.name}' joins two")
            return pairs
    if name is not None:
        raise ArgumentError(f"'{name}' is no index field with two columns on a level")
    return None


def to_jraph(
    batch: Contents,
    nodes: str | Iterable[str] | None,
    edges: str | Iterable[str] | None,
    per_graph: str | Iterable[str] | None,
    connectivity: str | None,
) -> Any:
    import jax
    import jraph

    spec = batch.spec
    refuse_padded_levels(spec, "to_jraph")
    pairs = _connectivity(spec.schema, connectivity)
    node = pairs.indexes[0] if pairs else node_level(spec.schema)
    edge = pairs.level if pairs else None

    def array(name: str) -> Any:
        values = inward(batch, name)
        return values if batch._copy is None else jax.dlpack.from_dlpack(values)

    def part(names: str | Iterable[str] | None, level: str | None) -> Any:
        if isinstance(names, str):
            return array(names)
        if names is None:
            names = [n for n, f in spec.schema.items() if f.level == level and f is not pairs]
        return {name: array(name) for name in names} or None

    def counts(level: str | None) -> Any:
        if level is None:
            return np.zeros(len(batch), np.int32)
        return _core.batch_array(batch._capsule, COUNTS, level).astype(np.int32)

    ends = array(pairs.name) if pairs else np.zeros((2, 0), np.int32)
    senders, receivers = ends.T if pairs and spec[pairs.name].row_axis == 0 else ends
    return jraph.GraphsTuple(
        nodes=part(nodes, node) if node else None,
        edges=part(edges, edge) if edge else None,
        senders=senders,
        receivers=receivers,
        globals=part(per_graph, None),
        n_node=counts(node),
        n_edge=counts(edge),
    )
