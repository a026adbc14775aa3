"""The kinds of samples: numbers, dicts of arrays, ASE's atoms, and PyTorch Geometric's graphs."""

import numbers
import operator
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ._arrays import plain
from ._errors import DataError
from ._from_pyg import Graphs
from ._samples import Layout, Record, Source
from ._tables.atoms import PER_ATOM, is_atoms, is_same, refuse_stale

_KEPT_BY_FILL = 'missing="fill" stores atoms as `pack` does'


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


class _Numbers(_Dicts):
    def read(self, sample: Any, layout: Layout) -> Record:
        return super().read({"value": sample}, layout)


class _Atoms:
    _NAMES: Mapping[str, str] = {"numbers": "z", "positions": "pos"}

    def layout(self, samples: Sequence[Any], declared: Layout) -> Layout:
        names = (self._NAMES.get(name, name) for name in samples[0].arrays)
        results = (name for name in self._results(samples[0]) if name in PER_ATOM)
        return Layout(dict.fromkeys((*names, *results), "node"), {}).updated(declared)

    def _results(self, atoms: Any) -> Mapping[str, Any]:
        return getattr(atoms.calc, "results", {})

    def read(self, sample: Any, layout: Layout) -> Record:
        record = Record({"cell": plain(sample.cell.array), "pbc": plain(sample.pbc)})
        for name, value in sample.arrays.items():
            record.add_if_numeric(self._NAMES.get(name, name), value)
        for name, value in (*self._results(sample).items(), *sample.info.items()):
            if isinstance(value, dict):
                record.notes.append(f"'{name}' is left out: it is a dict; {_KEPT_BY_FILL}")
            elif name not in record.values or not is_same(name, record.values[name], value):
                record.add_if_numeric(name, value)  # ASE 3.22 has each result twice
        if sample.constraints:
            record.notes.append(f"constraints are left out; {_KEPT_BY_FILL}, with move_mask")
        refuse_stale(sample)
        return record


def source_of(sample: Any) -> Source:
    graphs = sys.modules.get("torch_geometric.data.data")
    if graphs and isinstance(sample, graphs.BaseData):
        return Graphs()
    if is_atoms(sample):
        return _Atoms()
    if isinstance(sample, Mapping):
        return _Dicts()
    if isinstance(sample, numbers.Real) or getattr(sample, "ndim", None) == 0:
        return _Numbers()
    raise TypeError(
        "a sample is a dict of arrays, a PyTorch Geometric graph, ASE atoms or a number, "
        f"not {type(sample).__name__}"
    )
