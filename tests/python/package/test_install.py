"""pip installs the package, from what git has committed, into fresh environments elsewhere."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sample_graphs import SIZE

ROOT = Path(__file__).resolve().parents[3]
ALONE = {"PYTHONPATH": "", "CMAKE_BUILD_PARALLEL_LEVEL": 2}
COUNT = "print(sum(len(batch) for batch in shardeal.open(sys.argv[1]).sampler(batch_size=4)))"

pytestmark = pytest.mark.skipif(
    not os.environ.get("SHARDEAL_TEST_ALL"), reason="it downloads packages: use scripts/test --all"
)


def install(launch, folder, *arguments):
    launch(sys.executable, "-m", "venv", folder, env=ALONE, timeout=120)
    launch(folder / "bin" / "pip", "install", *arguments, env=ALONE, cwd=folder, timeout=500)
    return folder / "bin"


@pytest.fixture(scope="module")
def from_sdist(launch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    launch(sys.executable, "-m", "build", "--sdist", "--outdir", folder, ROOT, timeout=240)
    (sdist,) = folder.glob("shardeal-*.tar.gz")
    return install(launch, folder / "venv", sdist)


def test_an_sdist_gives_the_package_and_the_command(launch, from_sdist, tmp_path):
    path = tmp_path / "mol.h5"
    launch(from_sdist / "shardeal", "generate", "mol", "--samples", 30, "-o", path, ranks=2)
    text = f"import sys, shardeal; {COUNT}; print(shardeal.__file__)"
    count, where = launch(from_sdist / "python", "-c", text, path, env=ALONE).stdout.split()
    assert count == "30" and Path(where).is_relative_to(from_sdist.parent)
    assert Path(where).with_name("py.typed").exists()
    frozen = launch(from_sdist / "pip", "list", "--format=freeze", env=ALONE).stdout
    names = {line.partition("=")[0] for line in frozen.split()}
    assert names - {"pip", "setuptools"} == {"numpy", "shardeal"}


def test_a_git_url_gives_the_package_without_the_commands_libraries(launch, graph_file, tmp_path):
    if subprocess.run(["git", "-C", ROOT, "rev-parse"], check=False).returncode:
        pytest.skip("this is no git checkout")
    without = "--config-settings=cmake.define.Csv_LIBRARY=OFF"
    scripts = install(launch, tmp_path / "venv", without, f"git+{ROOT.as_uri()}")
    result = launch(
        scripts / "python", "-c", f"import sys, shardeal; {COUNT}", graph_file, env=ALONE
    )
    assert result.stdout == f"{SIZE}\n"
    assert not (scripts / "shardeal").exists()


@pytest.mark.parametrize("ours_first", [True, False])
def test_it_works_beside_h5py_mpi4py_and_torch(launch, script, from_sdist, graph_file, ours_first):
    ours = (
        "import shardeal\nsampler = shardeal.open(sys.argv[1]).sampler(batch_size=4, threads=2)\n"
    )
    theirs = "import h5py, torch\nfrom mpi4py import MPI\nfile = h5py.File(sys.argv[1])\n"
    use = """
total = sum(batch.to_torch()["x"].double().square().sum().item() for batch in sampler)
assert abs(MPI.COMM_WORLD.allreduce(total) - (file["x"][:].astype(float) ** 2).sum()) < 1e-6
assert sys.argv[2] in shardeal.__file__
"""
    (installed,) = from_sdist.parent.glob("lib/python*/site-packages")
    text = "import sys\n" + (ours + theirs if ours_first else theirs + ours) + use
    launch(
        *script(text), graph_file, installed, ranks=2, env={"PYTHONPATH": installed}, timeout=180
    )
