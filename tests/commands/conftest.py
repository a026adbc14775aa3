import pytest

pytest.register_assert_rewrite("jobs", "packing", "reference")

import reference  # noqa: E402
from jobs import Jobs  # noqa: E402
from packing import Packer  # noqa: E402


@pytest.fixture(autouse=True)
def no_python(monkeypatch):
    """The formats that Python reads have their tests beside the package's."""
    monkeypatch.setenv("SHARDEAL_PYTHON", "no-python")


@pytest.fixture
def pack(shardeal, tmp_path):
    return Packer(shardeal, tmp_path)


@pytest.fixture
def jobs(launch, build_folder, tmp_path):
    return Jobs(launch, build_folder / "shardeal", tmp_path)


@pytest.fixture(scope="session")
def graphs():
    return reference.graphs(101)


@pytest.fixture
def graph_file(graphs, tmp_path):
    return graphs.write(tmp_path / "graphs.h5")


@pytest.fixture(scope="session")
def packed(shardeal, real_data, tmp_path_factory):
    """Maps the name of a TU set to its packed file."""
    folder = tmp_path_factory.mktemp("packed")

    def pack(name):
        source, path = real_data / f"tu-{name}", folder / f"{name}.h5"
        if not path.exists():
            shardeal("pack", next(source.glob("*.zip"), source), "-o", path)
        return path

    return pack
