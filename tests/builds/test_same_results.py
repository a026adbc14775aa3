"""Two builds give the same bytes. scripts/test-with names the second in SHARDEAL_OTHER_BUILD."""

import itertools
import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest

ENERGIES = {z: -13.605693 * z**2.4 for z in range(1, 119)}
REFERENCES = "/".join(f"{z}:{energy!r}" for z, energy in ENERGIES.items())
GRAPHS = "--batch-size 8 --cutoff 4 --edge-fields offset,vector,length"
RUNS = {
    "mol": [
        "--batch-size 7 --seed 18446744073709551615 --tail pad --cast float16",
        "--global-batch 50 --shuffle block --block 8 --window 64 --split 8,2 --part 0",
        "--max-rows node=100 --cost edge --regroup 64 --columns x=0.5",
        "--batch-size 16 --shuffle local --triplets --normalize pos=0.1:0.3",
    ],
    "tokens": ["--max-padded-rows token=4000 --crop token=150 --pad token --remap tokens"],
    "crystals": [
        f"{GRAPHS} --rotate on --references energy={REFERENCES} --cast energy=float64",
        f"{GRAPHS} --max-neighbours 12 --angles 3 --cost edge",
    ],
    "clusters": [f"{GRAPHS} --replace --rotate on"],
    "lattices": [
        f"--batch-size 8 --weights weight --references energy={REFERENCES}",
        "--batch-size 32 --cutoff 1 --edge-fields length",
        "--batch-size 32 --cutoff 1.5 --max-neighbours 7 --keep-ties",
    ],
}


def write_lattices(path):
    """Perfect ones, in which distances tie with each other, with the cutoffs and with bins."""
    rng = np.random.default_rng(0)
    with open(path, "w") as file:
        for side, spacing, pbc in itertools.product((1, 2, 4, 6), np.arange(10, 40) / 10, "TF"):
            sites = np.array([*itertools.product(range(side), repeat=3)]).repeat(5, 0)
            positions = spacing * (sites + np.arange(len(sites))[:, None] % 5 / 8)
            cell = " ".join(map(str, (side * spacing * np.eye(3)).flat))
            z = rng.choice([1, 6, 26, 79], len(sites))
            energy = sum(map(ENERGIES.get, z)) + rng.normal()
            print(len(z), file=file)
            print(f'Lattice="{cell}" pbc="{pbc} {pbc} {pbc}"', file=file, end=" ")
            print(f"energy={energy} weight={rng.random()}", file=file)
            for element, position in zip(z, positions, strict=True):
                print(element, *position, file=file)


def contents(path):
    """Of a file, or of each in a folder. HDF5's own bytes differ between its versions."""
    if path.is_dir():
        return {file.name: contents(file) for file in path.iterdir()}
    if path.suffix != ".h5":
        return path.read_bytes()
    with h5py.File(path) as file:
        file.visit((names := []).append)
        arrays = {name: file[name][...] for name in names if isinstance(file[name], h5py.Dataset)}
    return {name: (array.dtype, array.shape, array.tobytes()) for name, array in arrays.items()}


@pytest.fixture(scope="module")
def both(launch, build_folder, tmp_path_factory):
    """Runs each build's program in a folder of its own. Returns that and the output, for each."""

    def run(build, words):
        folder = tmp_path_factory.mktemp("run")
        cache = {"SHARDEAL_CACHE": "off"}
        done = launch(build / "shardeal", *words, cwd=folder, env=cache, timeout=600)
        return folder, done.stdout

    other = Path(os.environ["SHARDEAL_OTHER_BUILD"]).resolve()
    return lambda *words: [run(build, words) for build in (build_folder, other)]


@pytest.fixture(scope="module")
def files(shardeal, tmp_path_factory):
    """One build makes them, since `generate` draws through the C library's exp and cbrt."""
    folder = tmp_path_factory.mktemp("files")
    write_lattices(folder / "lattices.xyz")
    shardeal("pack", folder / "lattices.xyz", "-o", folder / "lattices.h5")
    for name in RUNS.keys() - {"lattices"}:
        shardeal("generate", name, "--samples", 100, "-o", folder / f"{name}.h5")
    return folder


def differences(ours, theirs):
    assert ours and ours.keys() == theirs.keys()
    return [key for key in ours if ours[key] != theirs[key]]


def test_packed_text(both, files):
    runs = both("pack", files / "lattices.xyz", "-o", "data.h5")
    assert differences(*(contents(folder / "data.h5") for folder, _ in runs)) == []


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, options) for name in RUNS for options in RUNS[name]],
    ids=lambda text: text[:40],
)
def test_orders_batches_and_states(both, files, name, options):
    saving = "--epochs 2 --steps 8 --state state --trace . --dump ."
    runs = both("run", files / f"{name}.h5", *f"{options} {saving}".split())
    ours, theirs = (contents(folder) for folder, _ in runs)
    assert differences(ours.pop("rank-0.h5"), theirs.pop("rank-0.h5")) == []
    assert differences(ours, theirs) == [] and ours.keys() == {"state", "rank-0.jsonl"}


@pytest.mark.parametrize("options", ["--cost edge --batch-size 4", "--max-rows edge=9000"])
def test_plans_for_many_ranks(both, files, options):
    runs = both(
        "plan", files / "crystals.h5", *f"{options} --cutoff 4 --ranks 13 --trace .".split()
    )
    assert differences(*(contents(folder) for folder, _ in runs)) == []


@pytest.mark.parametrize("name", ["crystals", "lattices"])
def test_statistics(both, files, name):
    words = ["--json", "--cutoff", "1.5", "--keep", "pos=-1", "--references", "energy"]
    ours, theirs = (
        json.loads(text) for _, text in both("statistics", files / f"{name}.h5", *words)
    )
    fits = [found.pop("references")["energy"] for found in (ours, theirs)]
    assert fits[0] == pytest.approx(fits[1], rel=1e-10)  # long double is wider on Arm
    assert differences(ours, theirs) == []
