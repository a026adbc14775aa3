"""Files that netCDF4 writes, and the values that it reads from them."""

import warnings

import netCDF4
import numpy as np

# Options to open with and to sample with: in shared memory, through the exchange, and in blocks.
WAYS = [
    ({}, {}),
    ({"shared_memory": "off"}, {}),
    ({}, {"shuffle": "block", "block": 2, "window": 6}),
]
f4, i1, i2 = np.float32, np.int8, np.int16
PACKINGS = {
    "single": ("i2", {"scale_factor": f4(0.013), "add_offset": f4(271.3), "_FillValue": -7}),
    "double": ("i2", {"scale_factor": 0.013, "add_offset": 271.3, "missing_value": i2(5)}),
    "mixed": ("i2", {"scale_factor": f4(0.013), "add_offset": 271.3}),
    "wide": ("i4", {"scale_factor": f4(0.1)}),
    "offset": ("u2", {"add_offset": f4(0.1)}),
    "swapped": (">i2", {"scale_factor": f4(0.3), "_FillValue": 5}),
    "unsigned": ("i1", {"_Unsigned": "true"}),
    "unsigned_gaps": ("i1", {"_Unsigned": "true", "_FillValue": -1, "valid_max": i1(-3)}),
    "unsigned_scaled": ("i2", {"_Unsigned": "true", "scale_factor": f4(0.5)}),
    "several": ("i2", {"missing_value": i2([5, -7, 9]), "_FillValue": 0}),
    "range": ("f4", {"valid_range": f4([-5, 9]), "valid_min": f4(0)}),
    "least": ("i4", {"valid_min": np.int32(-3)}),
    "long": ("i8", {"_FillValue": 5}),
    "unwritten": ("f4", {}),
    "unwritten_double": ("f8", {"missing_value": 5.0}),
    "inexact_gap": ("f4", {"missing_value": 0.1}),
}


def add_variable(file, name, kind, axes, attributes, **options):
    attributes = dict(attributes)
    options["fill_value"] = attributes.pop("_FillValue", None)
    endian = "big" if kind.startswith(">") else "native"
    variable = file.createVariable(name, kind, axes, endian=endian, **options)
    variable.setncatts(attributes)
    variable.set_auto_maskandscale(False)
    return variable


def write_packings(path):
    """The last step is never written, so it holds each variable's fill value."""
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", 12)
        file.createDimension("x", 101)
        for name, (kind, attributes) in PACKINGS.items():
            variable = add_variable(file, name, kind, ("time", "x"), attributes)
            variable[:11] = (np.arange(11 * 101).reshape(11, 101) % 251 - 125).astype(kind)
    return path


def write_year(path, kind, axes=("time", "level", "x"), **attributes):
    """Temperatures with gaps, beside an array that doesn't run over time."""
    lengths = {"time": 7, "level": 3, "x": 4}
    with netCDF4.Dataset(path, "w") as file:
        for axis, length in lengths.items():
            file.createDimension(axis, length)
        attributes |= {"_FillValue": 3, "units": "K"}
        variable = add_variable(file, "t", kind, axes, attributes, zlib=kind == "i2")
        variable[:] = np.random.default_rng(ord(kind[0])).integers(0, 20, variable.shape)
        file.createVariable("height", "f4", ("x",))[:] = 1
    return path


def write_values(path, values, **options):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", len(values))
        file.createVariable("t", values.dtype, ("time",), **options)[:] = values


def meant(path):
    """Masked values as NaN, for which an integer takes the narrowest float that holds it."""

    def with_nan(values):
        kind = np.result_type(values, "f4") if np.ma.is_masked(values) else values.dtype
        return np.ma.filled(values.astype(kind), np.nan if kind.kind == "f" else 0)

    with netCDF4.Dataset(path) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {n: with_nan(v[:]) for n, v in file.variables.items() if v.dtype is not str}
