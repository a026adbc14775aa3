"""Windows over real netCDF files, against the package netCDF4. Every rank of one job runs these."""

import os
from pathlib import Path

import numpy as np
import pytest
from netcdf_files import WAYS, meant

import shardeal
from shardeal._launching import job

FOLDER = Path(os.environ["SHARDEAL_TEST_DATA"]) / "netcdf-series"
(MONTHS,), (DAYS,) = FOLDER.glob("tas_*.nc"), FOLDER.glob("daily_*.nc")
pytestmark = pytest.mark.filterwarnings("ignore")


def check(data, series, anchors, **options):
    seen = []
    view = data.windows(x=("tas", [-2, 0]), y=("tas", [1]))
    for batch in view.sampler(seed=5, **options):
        for name, offsets in ("x", [-2, 0]), ("y", [1]):
            expected = series[batch.ids[:, None] + offsets]
            np.testing.assert_array_equal(batch[name], expected, strict=True)
        seen += batch.ids.tolist()
    ranks = range(shardeal.ranks())
    everyone = (job.group().first(seen if rank == shardeal.rank() else None) for rank in ranks)
    assert sorted(anchor for ids in everyone for anchor in ids) == anchors


@pytest.mark.parametrize(("opening", "options"), WAYS)
def test_months_open_in_place_and_no_window_crosses_a_file(opening, options):
    with shardeal.open(MONTHS, MONTHS, decode=True, **opening) as data:
        assert sorted(data.schema) == ["tas", "time", "time_bnds"]
        series = np.concatenate([meant(MONTHS)["tas"]] * 2)
        check(data, series, [*range(2, 11), *range(14, 23)], global_batch=4, **options)


@pytest.mark.parametrize(("opening", "options"), WAYS)
def test_days_are_packed_from_their_last_axis(opening, options):
    with shardeal.open(os.environ["PACKED"], **opening) as data:
        check(data, meant(DAYS)["tas"].T, list(range(2, 1460)), global_batch=100, **options)


def test_channels_are_picked_from_each_step_of_a_window():
    series = meant(MONTHS)["tas"]
    view = shardeal.open(MONTHS, decode=True).windows(x=("tas", [-1, 0]), y=("tas", [1]))
    for batch in view.sampler(global_batch=4, channels={"x": [9, 0, 63], "y": "5@1"}):
        steps = series[batch.ids[:, None] + [-1, 0, 1]]
        np.testing.assert_array_equal(batch["x"], steps[:, :2, [9, 0, 63]], strict=True)
        np.testing.assert_array_equal(batch["y"], steps[:, 2:, :, 5:6], strict=True)
