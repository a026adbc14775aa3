"""Zarr and netCDF that are no data set as they are, against xarray and netCDF4."""

import numpy as np
import pytest
from reader_inputs import assert_same, cut

import shardeal

xarray = pytest.importorskip("xarray")
netcdf = pytest.importorskip("netCDF4")
zarr = pytest.importorskip("zarr")
pytestmark = pytest.mark.filterwarnings("ignore")
equal = np.testing.assert_array_equal


def write(path, name, times, values, since="2000-01-01", units="K", grid=(0, 10), **options):
    with netcdf.Dataset(path, "w", **options) as file:
        file.createDimension("time", None)
        file.createDimension("lat", 2)
        file.createVariable("lat", "f8", "lat")[:] = grid
        file.createVariable("time", "i4", "time").units = f"days since {since}"
        file["time"][:] = times
        file.createVariable(name, "f4", ("time", "lat")).units = units
        file[name][: len(values)] = np.outer(values, [1, -1])
    return path


@pytest.mark.parametrize(
    "pattern",
    ["zarr-series/*", "netcdf-classic/*", "netcdf-by-variable/*", "netcdf-series/daily*"],
)
def test_real_series_have_xarrays_values_and_units(pack, real_data, pattern):
    paths = sorted(real_data.glob(pattern))
    packed, schema = pack(*paths, chunk_bytes=50000), shardeal.open(paths).schema
    for path in paths:
        for name, variable in xarray.open_dataset(path, decode_times=False).variables.items():
            if "time" in variable.dims:
                equal(packed[name], variable.transpose("time", ...).values, strict=True)
                assert (schema[name].units or "") == variable.attrs.get("units", "")


def test_files_by_variable_and_by_year_join_on_one_clock(pack, tmp_path):
    for name, sign in ("tas", 1), ("pr", -1):
        write(tmp_path / f"{name}_2000.nc", name, [364, 365], [sign, 2 * sign])
        write(tmp_path / f"{name}_2001.nc", name, [0, 1, 3], [3 * sign] * 3, "2001-01-01")
    packed = pack(tmp_path, chunk_bytes=1)
    assert packed["time"].tolist() == [364, 365, 366, 367, 369]
    assert packed["tas"][:, 0].tolist() == [1, 2, 3, 3, 3] == (-packed["pr"][:, 0]).tolist()
    data = shardeal.open(tmp_path)
    assert data.schema["time"].units == "days since 2000-01-01"
    assert len(data.windows(x=("tas", [0, 1]))) == 3
    (tmp_path / "pr_2001.nc").unlink()
    pack.refuses(tmp_path, saying="have different times")
    assert len(pack(tmp_path, "--drop", "pr")["tas"]) == 5


@pytest.mark.parametrize(
    ("other", "saying"),
    [({"grid": (0, 20)}, "different grids: 'lat'"), ({"units": "C"}, "'t' is in 'C' for some")],
)
def test_files_that_mean_different_things_dont_join(pack, tmp_path, other, saying):
    write(tmp_path / "a.nc", "t", [0], [1], format="NETCDF3_CLASSIC")
    write(tmp_path / "b.nc", "t", [1], [1], format="NETCDF3_64BIT_OFFSET", **other)
    pack.refuses(tmp_path, saying=saying)


def test_a_fault_of_a_netcdf_file_keeps_its_own_message(tmp_path):
    paths = (
        write(tmp_path / "a.nc", "t", [0], [1]),
        write(tmp_path / "b.nc", "t", [1], [1], units="C"),
    )
    with pytest.raises(shardeal.DataError, match=r"b\.nc.*units"):
        shardeal.open(paths)


def test_older_and_newer_files_join_beside_one_without_times(pack, tmp_path):
    write(tmp_path / "a.nc", "t", [0, 1], [1, 2], format="NETCDF3_CLASSIC")
    write(tmp_path / "b.nc", "t", [1, 2], [3, 4])
    xarray.Dataset({"height": ("lat", [5, 6])}).to_netcdf(tmp_path / "_terrain.nc")
    assert pack(tmp_path)["t"][:, 0].tolist() == [1, 2, 3, 4]
    assert "_terrain.nc" in pack.notes and "times repeat" in pack.notes


def test_a_classic_file_that_is_cut_off_or_has_one_time_is_refused(pack, tmp_path):
    path = write(tmp_path / "a.nc", "t", range(500), range(500), format="NETCDF3_CLASSIC")
    pack.refuses(cut(path, 0.5), saying="a.nc is cut off")
    for time, name in enumerate(["a.nc", "b.nc"]):
        one = xarray.Dataset({"t": ("lat", [5, 6])}, {"time": time})
        one.to_netcdf(tmp_path / name, format="NETCDF3_CLASSIC")
    pack.refuses(tmp_path, saying="has one time, and no axis for it")


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_without_names_for_its_axes_has_a_sample_in_each_row(pack, tmp_path, version):
    root = zarr.open_group(tmp_path / "a", mode="w", zarr_format=version)
    given = {"x": np.arange(12.0).reshape(4, 3), "y": np.arange(4)}
    for name, values in (given | {"mean": np.ones(3), "more/u": np.ones(4)}).items():
        root[name] = values
    assert_same(pack(tmp_path / "a", chunk_bytes=1), given)
    assert "left out: mean" in pack.notes and "a/more" in pack.notes
    assert_same(pack(tmp_path / "a/x"), {"x": given["x"]})


def test_what_was_never_written_is_no_number(pack, tmp_path):
    path = write(tmp_path / "a.nc", "t", [0, 1], [5], format="NETCDF3_CLASSIC")
    equal(pack(path)["t"], [[5, -5], [np.nan] * 2])


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_is_decoded_unless_that_is_off_and_follows_its_attributes(pack, tmp_path, version):
    def save(offset):
        given = xarray.Dataset({"t": (("x", "time"), [[281.5, np.nan, 280]])}, {"time": [0, 1, 2]})
        coding = {"dtype": "i2", "scale_factor": 0.5, "add_offset": offset, "_FillValue": -9}
        given.to_zarr(tmp_path / "a", mode="w", encoding={"t": coding}, zarr_format=version)
        return tmp_path / "a"

    packed = pack(save(250), chunk_bytes=1)
    assert_same(packed, {"t": np.array([[281.5], [np.nan], [280]]), "time": np.arange(3)})
    for offset, stored in (250, [63, -9, 60]), (280, [3, -9, 0]):
        assert shardeal.open(save(offset), decode=False).column("t").ravel().tolist() == stored


def test_a_step_of_a_series_is_not_sampled_along_its_grid(program, tmp_path):
    step = xarray.Dataset({"t": ("lat", [1.5, 2.5])}, {"lat": [0, 10], "time": 3})
    step.to_netcdf(tmp_path / "a.nc")
    with pytest.raises(shardeal.DataError, match=r"'time' is no axis.*sample-axis"):
        shardeal.open(tmp_path / "a.nc")
    assert len(shardeal.open(tmp_path / "a.nc", sample_axis="t")) == 2
