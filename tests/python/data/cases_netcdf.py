"""netCDF files against the package netCDF4. Every rank of one job runs these."""

import os
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from netcdf_files import PACKINGS, WAYS, meant, write_packings, write_values, write_year

import shardeal

FOLDER = Path(os.environ["FOLDER"])
YEARS = [FOLDER / f"{year}.nc" for year in range(3)]
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", autouse=True)
def files():
    with shardeal.together():
        if shardeal.rank() == 0:
            write_packings(FOLDER / "packings.nc")
            write_year(YEARS[0], "i2", scale_factor=np.float32(0.01), add_offset=np.float32(280))
            write_year(YEARS[1], "u1", scale_factor=0.25, add_offset=260.0)
            write_year(YEARS[2], "f4")
            write_year(FOLDER / "text.nc", "f4", scale_factor="two")
            write_values(FOLDER / "plain.nc", np.arange(8))
            write_values(FOLDER / "huge.nc", np.array([2**53 + 2]), fill_value=-1)


def check(data, expected, **options):
    for batch in data.sampler(global_batch=5, seed=3, **options):
        for name, values in expected.items():
            np.testing.assert_array_equal(batch[name], values[batch.ids], name, strict=True)


def temperatures(paths):
    return np.concatenate([meant(path)["t"] for path in paths])


@pytest.mark.parametrize(("opening", "options"), WAYS)
def test_each_packing_gives_the_values_and_the_type_of_netcdf4(opening, options):
    expected = meant(FOLDER / "packings.nc")
    assert len(expected) == len(PACKINGS)
    with shardeal.open(FOLDER / "packings.nc", **opening) as data:
        check(data, expected, **options)


@pytest.mark.parametrize(("opening", "options"), WAYS)
@pytest.mark.parametrize("missing", ["refuse", "fill"])
def test_files_with_other_packings_and_types_open_together(opening, options, missing):
    with shardeal.open(YEARS, missing=missing, **opening) as data:
        check(data, {"t": temperatures(YEARS)}, **options)


def test_parts_and_statistics_see_decoded_values():
    data = shardeal.concat([shardeal.open(path) for path in YEARS])
    expected = temperatures(YEARS)
    found = data.statistics(keep={"t": 1})["t"]
    assert found.mean == pytest.approx(np.nanmean(expected, axis=(0, 2)))
    check(data, {"t": expected})
    with pytest.raises(shardeal.ArgumentError, match=r"decode to shardeal\.open"):
        shardeal.concat([data], decode=True)


def test_without_decode_values_stay_as_stored_and_a_note_names_it():
    with netCDF4.Dataset(YEARS[0]) as file, shardeal.open(YEARS[0], decode=False) as data:
        file.set_auto_maskandscale(False)
        check(data, {"t": file["t"][:]})
        assert any("'t': values come as stored" in note for note in data.notes)
    with pytest.raises(shardeal.Error, match="another type"):
        shardeal.open(YEARS, decode=False)


def test_an_attribute_that_cannot_be_applied_is_refused():
    with pytest.raises(shardeal.DataError, match=r"'scale_factor' can't be applied.*decode=off"):
        shardeal.open(FOLDER / "text.nc")


def test_a_state_resumes_with_or_without_decode_only_if_no_value_changes():
    def resume(path):
        plain, decoded = (
            shardeal.open(path, decode=decode).sampler(global_batch=4) for decode in (False, True)
        )
        decoded.load_state_dict(plain.state_dict())

    resume(FOLDER / "plain.nc")
    with pytest.raises(shardeal.StateError, match="decode"):
        resume(YEARS[0])


def test_an_integer_that_no_float_holds_is_refused():
    with pytest.raises(shardeal.Error, match=r"'t'.*9007199254740994"):
        shardeal.open(FOLDER / "huge.nc")[0]


@pytest.mark.parametrize(
    ("picks", "axis", "numbers"), [([2, 0], 1, [2, 0]), ("3/3/1@1", 2, [3, 3, 1])]
)
def test_channels_are_picked_before_they_are_normalized(picks, axis, numbers):
    data = shardeal.open(YEARS)
    picked = temperatures(YEARS).take(numbers, axis)
    check(data, {"t": picked}, channels={"t": picks})
    means = np.arange(len(numbers)).reshape(-1, *[1] * (2 - axis))
    check(data, {"t": (picked - means) / 2}, channels={"t": picks}, normalize={"t": (means, 2)})


def test_channels_of_a_field_on_a_level():
    x, counts = np.arange(24, dtype="i2").reshape(6, 4), [2, 0, 4]
    own = ({"x": x}, {"node": counts}) if shardeal.rank() == 0 else ({}, None)
    data = shardeal.from_arrays(own[0], levels={"x": "node"}, counts=own[1])
    rows = np.split(x[:, [3, 1]], np.cumsum(counts))
    for batch in data.sampler(global_batch=3, channels={"x": [3, 1]}):
        assert batch["x"].tolist() == [row.tolist() for i in batch.ids for row in rows[i]]


@pytest.mark.parametrize(
    ("picks", "saying"),
    [("3", "no channel 3"), ("-1", "channel -1"), ("0.5", "not '0.5'"), ("0@2", "no axis 2")],
)
def test_a_channel_that_is_not_there_is_named(picks, saying):
    with pytest.raises(shardeal.ArgumentError, match=f"'t'.*{saying}"):
        shardeal.open(YEARS[2]).sampler(batch_size=1, channels={"t": picks})
