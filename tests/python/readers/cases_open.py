"""Other people's sets, with no options. test_open.py starts the jobs."""

import os
from pathlib import Path

import pytest
from reader_inputs import real_files

import shardeal

DATA = Path(os.environ["SHARDEAL_TEST_DATA"])
SETS = "vasp-run vasp-ml vasp-unconverged vasp-xml espresso cp2k-output lammps-dump cif-cgcnn"
SETS += " pymatgen-json deepmd-hdf5 deepmd-dplr zarr-series netcdf-classic netcdf-by-variable"


@pytest.mark.filterwarnings("ignore::shardeal.Note")
@pytest.mark.parametrize("name", SETS.split())
def test_a_set_has_its_counts(name):
    _, counts = next(real_files(DATA, name))
    data = shardeal.open(DATA / name)
    assert len(data) == counts.get("frames", counts.get("time"))
    if "atoms" in counts:
        assert len(data.fetch(range(len(data)))["pos"]) == counts["atoms"]
