"""Makes the build folder's package importable, here and in the programs that the tests start.

The folders follow the package's. In each, test_NAME.py is a test of CTest, cases_NAME.py has tests
that it runs in a job or an environment of their own, and program_NAME.py is one that it starts.
"""

import concurrent.futures
import functools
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
def as_tasks(launch):
    """Runs a command side by side, as the tasks of a plain srun on one host."""

    def run(count, *words, env=None, **options):
        step = {"SLURM_STEP_NUM_TASKS": count, "SLURM_STEP_TASKS_PER_NODE": count}
        step |= {"SLURM_JOB_ID": os.getpid(), "SLURM_STEP_ID": 0, **(env or {})}

        def task(number):
            own = {"SLURM_PROCID": number, "SLURM_LOCALID": number}
            return launch(*words, env=step | own, **options)

        with concurrent.futures.ThreadPoolExecutor(count) as pool:
            return list(pool.map(task, range(count)))

    return run


@pytest.fixture
def run_cases(launch, as_tasks, request):
    """Runs a file of tests in a job of its own. It takes the keywords of `launch`, or `workers`."""

    def run(name, workers=0, **where):
        cases = request.path.with_name(name)
        words = ("-B", "-m", "pytest", "-xq", "--color=no", "-p", "no:cacheprovider", cases)
        start = (
            functools.partial(as_tasks, workers) if workers else lambda *w, **o: [launch(*w, **o)]
        )
        for result in start(sys.executable, *words, timeout=240, **where):
            assert result.stdout.count(" passed") == where.get("ranks", 1)

    return run
