"""Makes the build folder's package importable, here and in the programs that the tests start.

The folders follow the package's. In each, test_NAME.py is a test of CTest, cases_NAME.py has tests
that it runs in a job or an environment of their own, and program_NAME.py is one that it starts.
"""

import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PACKAGE = Path(os.environ.get("SHARDEAL_BUILD", HERE.parent.parent / "build")).resolve() / "python"
sys.path[:0] = PATH = [str(PACKAGE), str(HERE / "support")]
os.environ["PYTHONPATH"] = os.pathsep.join(PATH)
os.environ.setdefault("KERAS_BACKEND", "jax")


@pytest.fixture(scope="session")
def graphs():
    from sample_graphs import make_graphs

    return make_graphs()


@pytest.fixture(scope="session")
def graph_file(graphs, tmp_path_factory):
    from sample_graphs import write_with_h5py

    return write_with_h5py(tmp_path_factory.mktemp("data") / "graphs.h5", graphs)


@pytest.fixture
def data(graph_file):
    import shardeal

    with shardeal.open(graph_file) as dataset:
        yield dataset


@pytest.fixture(scope="session")
def program(shardeal, build_folder):
    """The command, under a name that leaves `shardeal` to the package."""
    if not (build_folder / "shardeal").exists():
        pytest.skip("the shardeal program was not built")
    return shardeal


@pytest.fixture
def script(tmp_path):
    """Writes a program, and gives the words that start it."""

    def write(text):
        path = tmp_path / "script.py"
        path.write_text(text)
        return sys.executable, path

    return write


@pytest.fixture
def run_cases(launch, request):
    """Runs a file of tests in a job of its own. It takes the keywords of `launch`."""

    def run(name, **where):
        cases = request.path.with_name(name)
        words = ("-B", "-m", "pytest", "-xq", "--color=no", "-p", "no:cacheprovider", cases)
        result = launch(sys.executable, *words, timeout=240, **where)
        assert result.stdout.count(" passed") == where.get("ranks", 1)

    return run
