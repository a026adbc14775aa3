import pytest


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_cases_of_files_that_change(run_cases, tmp_path, ranks):
    run_cases("cases_changes.py", ranks=ranks, env={"FOLDER": tmp_path})
