"""HDF5's filters for zstd, blosc and others, from the package hdf5plugin."""

import functools
import importlib.util
import os

from .. import _core


@functools.cache
def offer_plugins() -> None:
    """To import the package would give its filters to h5py's HDF5, which needn't be ours."""
    spec = importlib.util.find_spec("hdf5plugin")
    for package in (spec and spec.submodule_search_locations) or ():
        if os.path.isdir(folder := os.path.join(package, "plugins")):
            _core.add_plugins(os.fsencode(folder))
