"""netCDF files against the package netCDF4: opened in place, and packed."""

import h5py
import numpy as np
import pytest
from netcdf_files import meant, write_packings, write_year


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_cases_of_netcdf_files(run_cases, tmp_path, ranks):
    run_cases("cases_netcdf.py", ranks=ranks, env={"FOLDER": tmp_path})


@pytest.fixture
def pack(program, tmp_path):
    """Gives each packed array's values and attributes."""

    def run(*words, **where):
        program("pack", *words, "-f", "-o", tmp_path / "out.h5", **where)
        with h5py.File(tmp_path / "out.h5") as file:
            return {name: (array[:], dict(array.attrs)) for name, array in file.items()}

    return run


def test_pack_decodes_each_packing_and_keeps_no_applied_attribute(pack, tmp_path):
    path = write_packings(tmp_path / "a.nc")
    packed = pack(path, "--decode")
    for name, values in meant(path).items():
        np.testing.assert_array_equal(packed[name][0], values, name, strict=True)
        assert not packed[name][1]


@pytest.mark.parametrize(
    ("axes", "words"),
    [
        (("time", "level", "x"), []),
        (("level", "time", "x"), ["--field", "t=t:_,sample"]),
        (("level", "x", "time"), ["--field", "t=t:_,_,sample"]),
    ],
)
def test_pack_joins_other_packings_wherever_their_time_axis_is(pack, tmp_path, axes, words):
    paths = [
        write_year(tmp_path / "a.nc", "i2", axes, scale_factor=0.01, add_offset=280.0),
        write_year(tmp_path / "b.nc", "u1", axes, scale_factor=np.float32(0.3)),
    ]
    expected = np.concatenate([np.moveaxis(meant(p)["t"], axes.index("time"), 0) for p in paths])
    values, attributes = pack(*paths, *words, "--decode", "--chunk-bytes", 200, ranks=2)["t"]
    np.testing.assert_array_equal(values, expected, strict=True)
    assert list(attributes) == ["units"]


@pytest.mark.parametrize("ranks", [1, 3])
def test_windows_over_real_files(run_cases, program, real_data, tmp_path, ranks):
    (days,) = (real_data / "netcdf-series").glob("daily_*.nc")
    program("pack", days, "--decode", "--field", "tas=tas:_,sample", "-o", tmp_path / "days.h5")
    run_cases("cases_series.py", ranks=ranks, env={"PACKED": tmp_path / "days.h5"})
