"""Edges from a cutoff, for samples that are stored with them. The rules are the library's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from . import _core
from ._arrays import Array
from ._flat import Flat
from ._schema import Field, Schema

MADE = ("edge_index", "edge_shift")


def geometry_of(fields: Iterable[Field]) -> Schema:
    """The positions, the cell and the periodicity, with their flags. Without positions it is all
    the fields, so that the library says what is missing."""
    schema = Schema(field for field in fields if field.level != "edge")._declared()
    names = [schema.field_for(role) for role in ("positions", "cell", "periodic")]
    found = [schema[name] for name in names if name]
    flags = [schema[field.presence] for field in found if field.presence]
    return Schema((*found, *flags)) if names[0] else schema


@dataclass(frozen=True)
class Edges:
    cutoff: float
    threads: int

    def fields(self, geometry: Schema) -> tuple[list[Field], str | None]:
        """The fields that such samples gain, and perhaps a note for the user."""
        nothing = Flat({}, {}).pack(geometry)
        text, note, *_ = _core.make_edges(geometry._build(), nothing, 0, self.cutoff, self.threads)
        return [Schema._read(text)[name] for name in MADE], note

    def find(
        self, geometry: Schema, arrays: Mapping[str, Array], atoms: Array, first_id: int
    ) -> tuple[Array, dict[str, Array]]:
        """Each sample's number of edges, and their fields. `atoms` has each sample's number of
        atoms, and messages number the samples from `first_id`."""
        read = Schema(replace(field, dtype=arrays[name].dtype) for name, field in geometry.items())
        flat = Flat({name: arrays[name] for name in read}, dict.fromkeys(read.levels, atoms))
        *_, counts, pairs, shifts = _core.make_edges(
            read._build(), flat.pack(read), first_id, self.cutoff, self.threads
        )
        return counts, dict(zip(MADE, (pairs, shifts), strict=True))
