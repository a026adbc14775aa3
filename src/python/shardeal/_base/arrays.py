"""Functions on plain arrays."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _core
from .errors import ArgumentError

Array: TypeAlias = NDArray[Any]


def plain(values: Any) -> Array:
    """As the library reads them: on the host, contiguous, aligned, and in native byte order."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().numpy()
    array = np.asarray(values)
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuf" and array.itemsize <= 8


def integers(values: Any, what: str) -> Array:
    """A list of ids, places or sizes as int64."""
    is_lazy = isinstance(values, Iterable) and not hasattr(values, "__array__")
    array = plain(list(values) if is_lazy else values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ArgumentError(
            f"{what} must be a list of integers, not {array.dtype} of shape {array.shape}"
        )
    return array if array.dtype == np.int64 else convert(array, np.int64)


def places(key: Any, size: int) -> Array:
    """What an integer, a list of them or a mask picks from a sequence."""
    array = np.atleast_1d(plain(key))
    if array.dtype == np.bool_:
        if array.shape != (size,):
            raise IndexError(f"a mask of shape {array.shape} for {size} samples")
        return np.flatnonzero(array)
    array = integers(array, "an index")
    outside = array[(array < -size) | (array >= size)]
    if outside.size:
        raise IndexError(f"the index {outside[0]} is out of range for {size} samples")
    return np.where(array < 0, array + size, array)


def for_each(function: Callable[..., Any], results: int, *arguments: Any) -> Any:
    """Applies a function of integers to integers, or to arrays of them, which broadcast."""
    if all(np.ndim(argument) == 0 for argument in arguments):
        return function(*arguments)
    return np.vectorize(function, otypes=[np.int64] * results)(*map(plain, arguments))


def convert(
    values: ArrayLike, dtype: DTypeLike | None = None, *, out: Array | None = None
) -> Array:
    """Copies values into a new array of `dtype`, or into `out`, which has their shape.

    A cast to a float type rounds. Any other loss is a DataError, which names the value.
    """
    source = plain(values)
    if out is None:
        out = np.empty(source.shape, source.dtype if dtype is None else dtype)
    elif out.shape != source.shape or not out.flags.writeable:
        raise ArgumentError(f"out must be a writeable array of shape {source.shape}")
    if out.flags.carray and out.dtype.isnative and not np.may_share_memory(source, out):
        _core.convert(source, out)
    else:
        out[...] = convert(source, out.dtype.newbyteorder("="))
    return out


def neighbours(
    positions: ArrayLike,
    cutoff: float,
    cell: ArrayLike | None = None,
    pbc: ArrayLike | None = None,
    *,
    threads: int = 0,
) -> tuple[Array, Array]:
    """The pairs of atoms that are closer than the cutoff, as int32 [E,2], and their shifts [E,3].

    The vector of the edge (i, j) is positions[j] - positions[i] + shift @ cell. `pbc` is one bool
    or three, and by default says whether there is a cell. `threads=0` lets OpenMP choose.
    Two atoms at the same place are a DataError.
    """
    atoms = convert(positions, np.float64)
    vectors = np.zeros((3, 3)) if cell is None else convert(cell, np.float64)
    if atoms.shape[1:] != (3,) or vectors.shape != (3, 3):
        raise ArgumentError(
            f"positions are [atoms,3] and a cell is [3,3], not {atoms.shape} and {vectors.shape}"
        )
    periodic = np.full(3, cell is not None if pbc is None else plain(pbc), np.bool_)
    return _core.neighbours(atoms, vectors, periodic, cutoff, threads)
