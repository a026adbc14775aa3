"""Roles, units, presence, categories and times."""

import pytest
from sample_graphs import need

need("ase")
need("netCDF4")


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_cases_of_meaning(run_cases, tmp_path, ranks):
    run_cases("cases_meaning.py", ranks=ranks, env={"FOLDER": tmp_path})
