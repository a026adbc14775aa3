"""The command statistics, and the tables that other commands take from its JSON."""

import json
import re

import h5py
import numpy as np
import pytest

RNG = np.random.default_rng(0)
SIZE, ATOMS = 60, 4
Z = RNG.choice([1, 6, 8], (SIZE, ATOMS))
COUNTS = np.stack([np.sum(element == Z, axis=1) for element in (1, 6, 8)], axis=1)
ENERGY = COUNTS @ [-13.6, -1029.9, -2042.6] + RNG.normal(0, 0.1, SIZE)
REFERENCES = np.linalg.lstsq(COUNTS, ENERGY, rcond=None)[0]
POS = RNG.uniform(0, 3, (SIZE, ATOMS, 3))
IMAGE = RNG.normal(5, 2, (SIZE, 2, 3)) * [[1], [0]]  # its second row never varies


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("statistics") / "frames.h5"
    with h5py.File(path, "w") as file:
        file["offsets/node"] = ATOMS * np.arange(SIZE + 1)
        file["numbers"], file["pos"] = Z.ravel(), POS.reshape(-1, 3)
        file["numbers"].attrs["level"] = file["pos"].attrs["level"] = "node"
        file["energy"], file["image"], file["gap"] = ENERGY, IMAGE, np.full(SIZE, np.nan)
        file["tag"] = np.arange(SIZE) % 2 * 10**6
    return path


@pytest.fixture(scope="module")
def saved(shardeal, path):
    words = "--cutoff 2 --references energy --references-by numbers --keep image=1 --values tag"
    result = shardeal("statistics", path, *words.split(), "--json", ranks=3)
    assert "counting edges" in result.stderr and "taking statistics" in result.stderr
    path.with_suffix(".json").write_text(result.stdout)
    return path.with_suffix(".json")


def test_the_json_has_numpys_figures(saved):
    report = json.loads(saved.read_text())
    fields = report["fields"]
    neighbours = np.sum(np.linalg.norm(POS[:, None] - POS[:, :, None], axis=3) < 2, axis=2) - 1
    assert report["samples"] == SIZE and report["rows"]["edge"]["sum"] == neighbours.sum()
    assert report["mean_neighbours"] == neighbours.mean()
    assert report["mean_neighbours_of_connected"] == neighbours[neighbours > 0].mean()
    assert fields["energy"]["std"] == pytest.approx(ENERGY.std(), 1e-13)
    assert sum(fields["pos"]["histogram"]["counts"]) == POS.size
    assert (fields["gap"]["missing"], fields["gap"]["mean"]) == (SIZE, None)
    assert fields["numbers"]["values"] == dict(zip("168", COUNTS.sum(axis=0), strict=True))
    assert fields["tag"]["values"] == {"0": SIZE / 2, "1000000": SIZE / 2}
    assert list(report["references"]["energy"].values()) == pytest.approx(REFERENCES, 1e-11)


def test_the_text_is_of_the_chosen_part(shardeal, path):
    words = "--split 1,2 --part 0 --references energy --references-by numbers --keep pos=-1 -q"
    result = shardeal("statistics", path, *words.split())
    assert result.stdout.startswith("20 samples\n") and result.stderr == ""
    assert re.search(r"^gap +0 +20( +-){5}$", result.stdout, re.M)
    assert re.search(r"^  \[2\] +80 +0 ", result.stdout, re.M)
    assert re.search(r"^  histogram +\S+ \[.*#.*\] ", result.stdout, re.M)
    assert sum(map(int, re.findall(r" [168]: (\d+) ", result.stdout))) == 20 * ATOMS
    assert " 8: -2042." in result.stdout


@pytest.mark.parametrize("references", ["{}", "energy={}"])
def test_run_takes_its_tables_from_the_json(shardeal, path, saved, tmp_path, references):
    tables = ["--references", references.format(saved), "--lookup", f"numbers={saved},tag=0/1e6"]
    tables += ["--normalize", f"image={saved},pos={saved}"]
    shardeal("run", path, "--batch-size", SIZE, "--shuffle", "none", *tables, "--dump", tmp_path)
    with h5py.File(next(tmp_path.glob("*.h5"))) as dump:
        fields = {name: values[:] for name, values in dump["0/0/fields"].items()}
    assert np.allclose(fields["energy"], ENERGY - COUNTS @ REFERENCES, rtol=0, atol=1e-9)
    assert fields["numbers"].tolist() == np.searchsorted([1, 6, 8], Z.ravel()).tolist()
    assert np.allclose(fields["pos"], (POS.reshape(-1, 3) - POS.mean()) / POS.std())
    assert np.allclose(
        fields["image"][:, 0], (IMAGE[:, 0] - IMAGE[:, 0].mean()) / IMAGE[:, 0].std()
    )
    assert not fields["image"][:, 1].any()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run --references gap={}", "has no references of the field 'gap'"),
        ("run --normalize gap={}", "has no mean and deviation of the field 'gap'"),
        ("run --normalize pos={0},energy={0} --references {0}", "'energy' as it is stored"),
        ("run --references pos=1:0,energy=1:0 --normalize energy={}", "'energy' as it is stored"),
        ("run --lookup pos={}", "has no values of the field 'pos'"),
        ("run --lookup numbers=absent.json", "can't take 'absent.json' for statistics"),
        ("statistics --values q", "there is no field 'q'"),
        ("statistics --references energy --references-by z", "unknown field 'z'"),
        ("statistics --batch-size 3", "unknown option --batch-size"),
    ],
)
def test_what_is_lacking_is_named(shardeal, path, saved, words, cause):
    assert cause in shardeal(*words.format(saved).split(), path, status=2).stderr
