import pytest


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_cases_of_several_sources(run_cases, tmp_path, ranks):
    run_cases("cases_sources.py", ranks=ranks, env={"FOLDER": tmp_path})
