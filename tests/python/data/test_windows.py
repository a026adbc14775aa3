import pytest


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("cases", ["cases_windows.py", "cases_sequences.py"])
def test_the_cases_of_windows_and_sequences(run_cases, tmp_path, cases, ranks):
    run_cases(cases, ranks=ranks, env={"FOLDER": tmp_path})
