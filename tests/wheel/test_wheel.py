"""The wheel in dist/, installed in a new environment that is never activated. `.ci/run wheel` runs
this. The packages of the Python that runs the tests lie behind the environment's own."""

import platform
import re
import site
import sys
import zipfile
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARE = """
import sys, shardeal
sampler = shardeal.open(sys.argv[1]).sampler(batch_size=4, seed=0)
ids = [int(i) for batch in sampler for i in batch.ids]
sys.stdout.write(f"{shardeal.rank()}/{shardeal.ranks()} {ids}\\n")
"""
NEIGHBOURS = [
    "import shardeal; data = shardeal.open(sys.argv[1]); data.statistics(threads=2)",
    "import h5py; pos = h5py.File(sys.argv[1])['pos'][:]",
    "import netCDF4; netCDF4.Dataset(sys.argv[1])",
    "import torch; torch.set_num_threads(2); torch.ones(1 << 20).exp()",
    "from mpi4py import MPI",
]
TOGETHER = """
data = shardeal.open(sys.argv[1], comm=MPI.COMM_WORLD.Dup())
batches = (batch.to_torch() for batch in data.sampler(batch_size=4, threads=2, cutoff=4))
total = MPI.COMM_WORLD.allreduce(sum(b["pos"].double().square().sum().item() for b in batches))
assert MPI.COMM_WORLD.size == 2 and abs(total / (pos.astype(float) ** 2).sum() - 1) < 1e-12
"""


@pytest.fixture(scope="module", autouse=True)
def no_other_shardeal():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTHONPATH", "SHARDEAL_PYTHON"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="module")
def wheel():
    (path,) = ROOT.glob(f"dist/shardeal-*-cp311-abi3-manylinux_2_28_{platform.machine()}.whl")
    return path


@pytest.fixture(scope="module")
def scripts(launch, wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    launch(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = sys.executable, "-m", "pip", "--python", folder / "bin" / "python"
    launch(*pip, "install", "--no-compile", wheel, timeout=300)
    (packages,) = folder.glob("lib/python*/site-packages")
    installed = {path.name.split("-")[0] for path in packages.glob("*.dist-info")}
    assert installed == {"mpich", "numpy", "shardeal"}
    (packages / "behind.pth").write_text(site.getsitepackages()[0])
    return folder / "bin"


@pytest.fixture(scope="module")
def data(launch, scripts):
    path = scripts.parent / "data.h5"
    words = "generate", "crystals", "--samples", 40, "-o", path
    launch(scripts / "mpiexec", "-n", 2, scripts / "shardeal", *words)
    return path


def test_it_is_small_and_has_its_notices_and_entry_points(wheel):
    assert wheel.stat().st_size < 25e6
    (metadata,) = (path for path in zipfile.Path(wheel).iterdir() if path.suffix == ".dist-info")
    notice = (metadata / "licenses" / "NOTICE").read_text()
    packages = dict(re.findall(r"^(lib\S+): (\S+)", notice, re.M))
    libraries = {path.name for path in zipfile.Path(wheel, "shardeal.libs/").iterdir()}
    assert set(packages) == libraries | {"libarchive.a"} and "mpich" not in packages.values()
    assert all(list((metadata / "licenses" / name).iterdir()) for name in packages.values())
    points = (metadata / "entry_points.txt").read_text()
    assert "shardeal-mace" in points and "lightning.pytorch.callbacks_factory" in points


def test_the_readmes_examples_run(launch, scripts):
    said = launch(scripts / "python", ROOT / ".ci" / "readme.py", ROOT / "README.md", timeout=400)
    assert "under torchrun" in said.stdout


def test_the_command_reads_formats_with_its_own_python_and_libraries(launch, scripts, tmp_path):
    values = np.arange(12.0).reshape(6, 2)
    np.save(tmp_path / "x.npy", values)
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("x.csv", "é,b\n" + "".join(f'"{a}",{b}\n' for a, b in values))
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("x", data=values, **hdf5plugin.Zstd())
    env = {"PATH": "/usr/bin:/bin", "HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH}
    for name in "x.npy", "x.zip", "x.h5":
        launch(scripts / "shardeal", "pack", name, "-o", f"{name}.h5", cwd=tmp_path, env=env)
        with h5py.File(tmp_path / f"{name}.h5") as file:
            assert file["x"][:].tolist() == values.tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_it_lives_beside_h5py_netcdf4_torch_and_mpi4py(launch, scripts, data, order):
    text = "\n".join(["import sys", *NEIGHBOURS[::order], TOGETHER])
    launch(scripts / "mpiexec", "-n", 2, scripts / "python", "-c", text, data, timeout=180)


def test_every_launcher_gives_the_shares_of_its_own_mpiexec(launch, scripts, data):
    program = scripts / "python", "-c", SHARE, data
    shares = sorted(launch(scripts / "mpiexec", "-n", 2, *program).stdout.splitlines())
    assert [share[:3] for share in shares] == ["0/2", "1/2"]
    assert sorted(launch(*program, ranks=2).stdout.splitlines()) == shares  # the system's MPI
    each = """for mpi in none pmix pmi2; do srun -N2 -n2 --mpi=$mpi "$@"; done
    SLURM_MPI_TYPE=pmix salloc -Q -N2 -n2 "$0" -n 2 "$@" """
    words = "sh", "-ec", each, scripts / "mpiexec", *program
    said = launch(ROOT / "scripts" / "with-slurm", *words, status=None, timeout=180)
    if said.returncode == 77:
        pytest.skip(said.stderr)
    assert said.returncode == 0 and sorted(said.stdout.splitlines()) == sorted(shares * 4), said


def test_an_mpi_in_ld_library_path_comes_first(launch, scripts, data, tmp_path):
    pip = sys.executable, "-m", "pip", "install", "--ignore-installed", "--prefix", tmp_path
    launch(*pip, "mpich==4.1.3", timeout=300)
    site_mpi = {"LD_LIBRARY_PATH": tmp_path / "lib"}
    assert "4.1.3" in launch(scripts / "shardeal", "--version", env=site_mpi).stdout
    text = f"{SHARE}assert '4.1.3' in shardeal._core.mpi_library()"
    launch(tmp_path / "bin/mpiexec", "-n", 2, scripts / "python", "-c", text, data, env=site_mpi)
