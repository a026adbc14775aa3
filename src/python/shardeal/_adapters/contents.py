"""What a batch holds. The adapters read this, and Batch adds the operations."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping
from typing import Any

from .. import _core
from .._base.arrays import Array
from .._base.errors import ArgumentError, DataError
from .._base.schema import COLUMNS, COUNTS, FIELD, IDS, MASK, OWNER, POSITIONS, PTR, Spec
from .devices import Copy


def _total(capsule: "_core.Batch", level: str) -> tuple[int, float]:
    """A level's rows in the whole step, and its weight."""
    total, weight = _core.batch_total(capsule, level)
    if total < 0:
        raise DataError(
            f"the other workers' rows on level {level!r} can't be counted; data.notes has "
            "the cause. A forked child has only the totals that were read before the fork"
        )
    return total, weight


class _Weights(Mapping[str, float]):
    """A worker counts a level's rows only when its weight is read."""

    def __init__(self, capsule: "_core.Batch", levels: tuple[str, ...]) -> None:
        self._capsule = capsule
        self._levels = levels

    def __getitem__(self, level: str) -> float:
        if level not in self._levels:
            raise KeyError(level)
        return _total(self._capsule, level)[1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._levels)

    def __len__(self) -> int:
        return len(self._levels)

    def __repr__(self) -> str:
        return repr(dict(self))


class Contents:
    __slots__ = ("__weakref__", "_capsule", "_copy", "_spec")

    def __init__(self, capsule: "_core.Batch", spec: Spec | None = None) -> None:
        self._capsule = capsule
        self._spec = spec
        self._copy: Copy | None = None  # on a GPU

    def _array(self, role: int, name: str) -> Any:
        if self._copy is None or role == IDS:
            return _core.batch_array(self._capsule, role, name)
        return self._copy.arrays.get((role, name))

    def _field(self, name: str) -> Any:
        array = self._array(FIELD, name)
        if array is None:
            raise KeyError(f"unknown field '{name}'; the fields are: {', '.join(self.spec)}")
        return array

    def _arrays(self, role: int) -> dict[str, Any]:
        return {name: self._array(role, name) for name in self.spec._roles[role]}

    @property
    def spec(self) -> Spec:
        if self._spec is None:
            self._spec = Spec(_core.batch_spec(self._capsule))
        return self._spec

    @property
    def device(self) -> str:
        return "cpu" if self._copy is None else self._copy.gpu.name

    @property
    def ids(self) -> Array:
        """On the host. The real samples come first, then filler, then -1 for padding."""
        ids: Array = _core.batch_array(self._capsule, IDS, "ids")
        return ids

    @property
    def ptr(self) -> dict[str, Any]:
        """By level: where each sample's rows start, and where the last one's end."""
        return self._arrays(PTR)

    @property
    def counts(self) -> dict[str, Any]:
        """By level: each sample's rows."""
        return self._arrays(COUNTS)

    @property
    def owner(self) -> dict[str, Any]:
        """By level: for each row, its sample's place in the batch."""
        return self._arrays(OWNER)

    @property
    def positions(self) -> dict[str, Any]:
        """By level, under the option positions: each row's number within its sample."""
        return self._arrays(POSITIONS)

    @property
    def mask(self) -> dict[str, Any]:
        """By level, or "sample": 1 for real."""
        return self._arrays(MASK)

    @property
    def columns(self) -> dict[str, Any]:
        """By field: the columns that were drawn for the step."""
        return self._arrays(COLUMNS)

    @property
    def rows(self) -> dict[str, int]:
        """By level: the rows of real samples. "sample" counts those samples."""
        levels = ("sample", *self.spec.schema.levels)
        return {level: _core.batch_rows(self._capsule, level) for level in levels}

    @property
    def total_rows(self) -> dict[str, int]:
        """As `rows`, over all ranks."""
        self._check_totals()
        return {level: _total(self._capsule, level)[0] for level in self.rows}

    def _check_totals(self) -> None:
        if _core.batch_rows(self._capsule, "sample") and not _core.batch_facts(self._capsule)[2]:
            raise ArgumentError(
                "the weight and the totals are not known in a hook, nor to a batch that was made "
                "there; return the batch too, and read them from it after delivery"
            )

    def __len__(self) -> int:
        return _core.batch_facts(self._capsule)[0]

    @property
    def filler(self) -> int:
        return _core.batch_facts(self._capsule)[1]

    @property
    def weight(self) -> float:
        """The mean over ranks of weight x local mean loss is the mean loss of the whole step."""
        self._check_totals()
        return _core.batch_facts(self._capsule)[2]

    @property
    def weights(self) -> Mapping[str, float]:
        """By level: what `weight` is to a mean over samples, for a mean over that level's rows."""
        self._check_totals()
        return _Weights(self._capsule, tuple(self.rows))

    @property
    def source_names(self) -> tuple[str, ...]:
        """The names of the joined parts, by the field `source`. Empty if nothing was joined."""
        return self.spec.source_names

    @property
    def epoch(self) -> int:
        return _core.batch_facts(self._capsule)[3]

    @property
    def step(self) -> int:
        """From 0 in each epoch."""
        return _core.batch_facts(self._capsule)[4]

    @property
    def ends_epoch(self) -> bool:
        return _core.batch_facts(self._capsule)[5]

    def keys(self) -> KeysView[str]:
        """The fields' names. So `dict(batch)` and `model(**batch)` work."""
        return self.spec.keys()

    def items(self) -> ItemsView[str, Any]:
        return self._arrays(FIELD).items()

    def __contains__(self, field: object) -> bool:
        return field in self.spec
