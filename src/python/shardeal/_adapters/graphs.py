"""Which of a batch's levels and fields make up its graphs."""

from typing import Any

from .._base.errors import ArgumentError
from .._base.schema import Field, Schema, Spec
from .contents import Contents


def refuse_padded_levels(spec: Spec, adapter: str) -> None:
    for name, field in spec.schema.items():
        if field.level and len(spec[name].shape) > len(field.shape) + 1:
            raise ArgumentError(f"{adapter} needs flat levels, but '{field.level}' is padded")


def edge_lists(schema: Schema) -> list[Field]:
    """The fields that hold pairs of row numbers, those named edge_index first."""
    pairs = [field for field in schema.values() if field.level and field.indexes]
    pairs = [field for field in pairs if field.shape == (2,)]
    return sorted(pairs, key=lambda field: field.name.rpartition("/")[2] != "edge_index")


def inward(batch: Contents, name: str) -> Any:
    """A field, for a framework that sums an edge's message into the edge's second end.

    A cap limits the edges of the first end, so capped edges are reversed: their ends are swapped,
    their vectors negated, and the two edges of a triplet swapped. Those fields are copies.
    """
    values, spec = batch._field(name), batch.spec
    if (edges := spec.capped_level) is None:
        return values
    field = spec.schema[name]
    if field.indexes and edges in (field.level, *field.indexes):
        return values[[1, 0]] if spec[name].row_axis else values[:, [1, 0]]
    return -values if name in (f"{edges}_shift", f"{edges}_offset", f"{edges}_vector") else values


def node_level(schema: Schema) -> str | None:
    """Of graphs with one type of nodes."""
    if "node" in schema.levels:
        return "node"
    indexed = [
        field.indexes[0] for field in (*edge_lists(schema), *schema.values()) if field.indexes
    ]
    return next(iter((*indexed, *schema.levels)), None)
