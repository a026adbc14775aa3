"""Batches as PyTorch Geometric's. What from_data_list works out for each batch is worked out here
once for a sampler."""

import copy
import functools
import weakref
from collections import UserDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._base.errors import ArgumentError
from .._base.insides import require
from .._base.schema import COUNTS, FIELD, OWNER, PTR, Field, Schema, Spec
from .contents import Contents
from .graphs import edge_lists, inward, node_level, refuse_padded_levels

_TELL_NODE_COUNT = ("x", "feat", "pos")


@dataclass
class _Attribute:
    key: str
    field: Field
    row_axis: int  # as delivered to PyTorch Geometric
    transposes: bool


@dataclass
class _Store:
    """The attributes of a node type, of an edge type, or under the key None of the whole graph."""

    key: str | tuple[str, str, str] | None
    nodes: str | None = None  # their level
    attributes: list[_Attribute] = field(default_factory=list)
    tells_node_count: bool = False

    def add(self, key: str, source: Field, spec: Spec) -> None:
        taken = [attribute.key for attribute in self.attributes]
        if key in taken or (self.nodes and key in ("batch", "ptr", "num_nodes")):
            raise ArgumentError(
                f"field '{source.name}' can't be PyTorch Geometric's '{key}': rename it with select"
            )
        row_axis = spec[source.name].row_axis
        transposes = bool(source.level and source.indexes and source.shape and row_axis == 0)
        self.attributes.append(_Attribute(key, source, row_axis + transposes, transposes))
        self.tells_node_count |= key in _TELL_NODE_COUNT


def _has_node_types(schema: Schema) -> bool:
    prefixed = {name.rpartition("/")[0] for name in schema} & set(schema.levels)
    bipartite = any(len(set(pairs.indexes)) > 1 for pairs in edge_lists(schema))
    if "node" in schema.levels:  # which may be the name of a type
        return "node" in prefixed and bool(prefixed - {"node", "edge"})
    return bool(prefixed) or bipartite


def _relation(level: str, ends: tuple[str, ...]) -> str:
    """The middle of "author__writes__paper", which may have such underscores itself."""
    parts = level.split("__")
    if len(parts) <= 3:
        return parts[1] if len(parts) == 3 else level
    return level.removeprefix(f"{ends[0]}__").removesuffix(f"__{ends[-1]}")


def _typed_stores(spec: Spec) -> list[_Store]:
    schema = spec.schema
    edges: dict[str | None, Field] = {}
    for pairs in edge_lists(schema):
        prefix = pairs.name.rpartition("/")[0]
        if prefix == pairs.level or prefix not in schema.levels:  # else it is that type's
            edges.setdefault(pairs.level, pairs)
    indexed = {level for source in schema.values() for level in source.indexes}
    stores: dict[str | None, _Store] = {None: _Store(None)}
    for level in schema.levels:
        if level in edges:
            ends = edges[level].indexes
            stores[level] = _Store((ends[0], _relation(level, ends), ends[-1]))
        elif level in indexed or level not in (name.replace("/", ".") for name in schema):
            stores[level] = _Store(level, level)  # else it only holds one ragged attribute
    for name, source in schema.items():
        prefix, _, key = name.rpartition("/")
        store = stores.get(prefix) or stores.get(source.level) or stores[None]
        store.add("edge_index" if edges.get(source.level) is source else key, source, spec)
    return list(stores.values())


def _row_axis(axes: dict[tuple[Any, str], int], key: str, _: Any, store: Any = None) -> int:
    return axes.get((getattr(store, "_key", None), key), -1 if "index" in key else 0)


def _check_pyg(data: Any, *, is_typed: bool) -> None:
    """That a batch of its own making has the private members that we fill in ours."""
    graph = data.HeteroData(node={"num_nodes": 1}) if is_typed else data.Data(num_nodes=1)
    own = data.Batch.from_data_list([graph])
    whole = "_global_store" if is_typed else "_store"
    members = "_mapping", "_parent", "_num_graphs", "_slice_dict", "_inc_dict"
    require("torch_geometric", own, *(f"{whole}.{member}" for member in members))
    require("torch_geometric", own.node_stores[0], "_num_nodes", *(["_key"] if is_typed else []))


class _Adapter:
    def __init__(self, spec: Spec) -> None:
        import torch
        from torch_geometric import data

        refuse_padded_levels(spec, "to_pyg")
        self._torch = torch
        self._levels = spec.schema.levels
        self._is_typed = _has_node_types(spec.schema)
        _check_pyg(data, is_typed=self._is_typed)
        if self._is_typed:
            self._stores = _typed_stores(spec)
        else:
            self._stores = [_Store(None, node_level(spec.schema))]
            for name, source in spec.schema.items():
                self._stores[0].add(name, source, spec)
        # To make a Batch takes longer than to build one of ours, so an empty one is copied.
        self._empty = data.Batch(_base_cls=data.HeteroData if self._is_typed else data.Data)
        for store in self._stores[1:]:
            self._empty[store.key]  # makes the store
        self._declare_row_axes(spec)

    def _declare_row_axes(self, spec: Spec) -> None:
        """PyTorch Geometric guesses them from names, and to_data_list would cut the wrong axis."""
        axes, guessed_right = {}, True
        for store, target in zip(self._stores, self._targets(self._empty), strict=True):
            for attribute in store.attributes:
                ndim = len(spec[attribute.field.name].shape)
                guess = self._empty.__cat_dim__(attribute.key, self._torch.empty(0), target)
                guessed_right &= guess % ndim == attribute.row_axis
                axes[store.key, attribute.key] = attribute.row_axis
        if not guessed_right:
            vars(self._empty)["__cat_dim__"] = functools.partial(_row_axis, axes)

    def _targets(self, graphs: Any) -> list[Any]:
        if not self._is_typed:
            return [graphs._store]
        return [graphs._global_store, *(graphs[store.key] for store in self._stores[1:])]

    def _copy_empty(self) -> tuple[Any, list[Any]]:
        """With its targets. Data's own copy would take over twice as long."""
        empty = self._empty
        if self._is_typed:
            graphs = copy.copy(empty)
            return graphs, self._targets(graphs)
        graphs, store = object.__new__(type(empty)), object.__new__(type(empty._store))
        graphs.__dict__.update(empty.__dict__, _store=store)
        store.__dict__.update(empty._store.__dict__, _mapping={}, _parent=weakref.ref(graphs))
        return graphs, [store]

    def __call__(self, batch: Contents) -> Any:
        from_numpy, array, capsule = self._torch.from_numpy, _core.batch_array, batch._capsule
        on_gpu, is_capped, size = batch._copy, batch.spec.capped_level, len(batch)
        offsets = {level: array(capsule, PTR, level) for level in self._levels}
        graphs, targets = self._copy_empty()
        for number, store in enumerate(self._stores):
            values = targets[number]._mapping
            for attribute in store.attributes:
                if on_gpu or is_capped:
                    tensor = self._torch.as_tensor(inward(batch, attribute.field.name))
                else:
                    tensor = from_numpy(array(capsule, FIELD, attribute.field.name))
                values[attribute.key] = tensor.T if attribute.transposes else tensor
            if store.nodes and not store.tells_node_count:
                targets[number]._num_nodes = array(capsule, COUNTS, store.nodes).tolist()
                values["num_nodes"] = int(offsets[store.nodes][-1])
            if store.nodes:
                self._add_owners(batch, store.nodes, from_numpy(offsets[store.nodes]), values)
        targets[0].__dict__.update(
            _num_graphs=size,
            _slice_dict=_defer(self._by_attribute, _cuts, offsets, size),
            _inc_dict=_defer(self._by_attribute, _starts, offsets),
        )
        return graphs

    def _add_owners(self, batch: Contents, level: str, ptr: Any, values: dict[str, Any]) -> None:
        owner = batch._array(OWNER, level)
        if owner is None:
            owner = self._torch.repeat_interleave(ptr.diff()).to(batch.device)
        elif batch._copy is None:
            owner = self._torch.from_numpy(owner)
        values["batch"] = owner
        values["ptr"] = ptr if batch._copy is None else batch._array(PTR, level)

    def _by_attribute(self, array_of: Callable[..., Any], *arguments: Any) -> dict[Any, Any]:
        found: dict[Any, Any] = {}
        for store in self._stores:
            own = found.setdefault(store.key, {}) if store.key else found
            for attribute in store.attributes:
                array = array_of(attribute.field, *arguments)
                own[attribute.key] = None if array is None else self._torch.from_numpy(array)
        return found


class _Deferred(UserDict[Any, Any]):
    """A dict that is filled when it is first used. Few programs take a batch apart again."""

    call: tuple[Any, ...]  # a function and its arguments

    @functools.cached_property
    def data(self) -> dict[Any, Any]:  # type: ignore[override]
        function, *arguments = self.call
        filled: dict[Any, Any] = function(*arguments)
        return filled

    def __copy__(self) -> Any:
        return dict(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.data,)


def _defer(*call: Any) -> _Deferred:
    deferred = object.__new__(_Deferred)
    deferred.call = call
    return deferred


def _cuts(source: Field, offsets: dict[str, Any], size: int) -> Any:
    return offsets[source.level] if source.level else np.arange(size + 1)


def _starts(source: Field, offsets: dict[str, Any]) -> Any:
    """What was added to each sample's part of an index field."""
    if not source.indexes:
        return None
    if len(source.indexes) == 1:
        return offsets[source.indexes[0]][:-1]
    starts = np.stack([offsets[level][:-1] for level in source.indexes], axis=1)
    return starts[:, :, None] if source.level else starts


def to_pyg(batch: Contents) -> Any:
    adapters = batch.spec._adapters
    if "pyg" not in adapters:
        adapters["pyg"] = _Adapter(batch.spec)
    return adapters["pyg"](batch)
