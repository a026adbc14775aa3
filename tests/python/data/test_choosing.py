"""Choosing and keeping data: on one rank and on three, among workers, and through the command."""

import json
import os
import sys
from xml.etree import ElementTree

import ase.io
import numpy as np
import pytest
from ase import Atoms
from sample_choices import entries, make_frames, odd_frames, read_entries

import shardeal

pytestmark = pytest.mark.filterwarnings("ignore::shardeal.Note")


@pytest.fixture(autouse=True)
def own_python(monkeypatch):
    monkeypatch.setenv("SHARDEAL_PYTHON", sys.executable)


@pytest.fixture
def odd(tmp_path):
    ase.io.write(tmp_path / "odd.xyz", odd_frames())
    return tmp_path / "odd.xyz"


def test_the_cases_hold_on_one_rank_and_on_three(run_cases, tmp_path):
    frames = make_frames(300)
    frames += frames[::7]
    frames[5].calc.results["forces"] = np.r_[[[np.nan, 0, 0]], frames[5].positions[1:]]
    frames += [Atoms("H", [[0.0, 0, 0]]), Atoms("H", [[-0.0, 0, 0]])]
    ase.io.write(tmp_path / "frames.xyz", frames)
    with open(tmp_path / "frames.xyz", "a") as file:
        file.write("0\nProperties=species:S:1:pos:R:3\n")
    for ranks in 1, 3:
        run_cases("cases_choosing.py", ranks=ranks, env={"FOLDER": tmp_path})


@pytest.mark.parametrize("ending", ["xyz", "traj", "db", "aselmdb"])
def test_ase_reads_an_export_as_the_original_frames(odd, ending):
    path = odd.with_name(f"out.{ending}")
    shardeal.open(odd, category="kind").save(path)
    assert sorted(os.listdir(odd.parent)) == ["odd.xyz", path.name]
    assert read_entries(path) == read_entries(odd)
    again, first = (shardeal.open(file, category="kind")[4:6] for file in (path, odd))
    assert again.column("total_charge")[0] == -1
    assert again.column("energies", "sum")[1] == first.column("energies", "sum")[1]


def test_atoms_are_not_saved_without_their_cell(odd):
    data = shardeal.open(odd)
    for kept, lost in (["z", "pos"], "cell"), (["z", "pos", "cell"], "periodic"):
        with pytest.raises(shardeal.DataError, match=f"leave out the one with the role {lost}"):
            data.select(*kept).save(odd.with_name("out.h5"))
    data.select("energy").save(odd.with_name("out.h5"))


def test_a_join_gives_a_converted_parts_own_values(tmp_path):
    narrow = shardeal.from_arrays({"energy": np.float32([0.1, 0.7])}, units={"energy": "hartree"})
    (narrow := narrow.in_units()).save(tmp_path / "kept.h5")
    wide = shardeal.from_arrays({"energy": [1.0]})
    joined = shardeal.concat([wide, narrow, shardeal.open(tmp_path / "kept.h5")])
    assert joined.unique("energy").ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize("ending", ["xyz", "db"])
def test_text_stays_text(tmp_path, ending):
    texts = ["300", "T", "1 2", 'a "b" \\', "two\nlines", " é= ", "_JSON 1", "[x", "nan", "\x01"]
    fields = [
        shardeal.Field("z", np.int64, "node"),
        shardeal.Field("pos", np.float64, "node", (3,)),
        shardeal.Field("a name", np.int8, categories=texts),
        shardeal.Field("site", np.int8, "node", categories=["in", "out"]),
    ]
    arrays = {"z": [1] * 11, "pos": np.full((11, 3), 1 / 3), "site": [1] * 11}
    with shardeal.Writer(tmp_path / "in.h5", shardeal.Schema(fields)) as writer:
        writer.append_arrays(arrays | {"a name": np.arange(-1, 10)}, counts={"node": [1] * 11})
    shardeal.open(tmp_path / "in.h5").save(path := tmp_path / f"out.{ending}")
    read = read_entries(path)
    assert [frame.get("a name") for frame in read] == [None, *texts]
    assert read[0]["site"] == ["out"] and read[0]["positions"] == [[1 / 3] * 3]
    if ending == "xyz":
        assert shardeal.open(path, category="a name").categories("a name") == sorted(texts)


def test_labels_reach_ase_under_its_names_and_in_its_units(tmp_path):
    from ase.units import Bohr, Hartree

    arrays = {"numbers": [1, 8], "coords": np.eye(3)[:2], "dft_grad": np.ones((2, 3))}
    data = shardeal.from_arrays(
        arrays | {"total": [2.0], "gap": [3.0], "heat": [4.0], "bonds": [[0, 1]]},
        levels=dict.fromkeys(arrays, "node") | {"bonds": "edge"},
        counts={"node": [2], "edge": [1]},
        roles={"gradient": "dft_grad", "energy": "total"},
        units={"coords": "bohr", "total": "hartree", "gap": "meV", "heat": "K"},
    )
    with pytest.warns(shardeal.Note, match="left out: bonds"):
        data.save(tmp_path / "out.xyz")
    atoms = ase.io.read(tmp_path / "out.xyz")
    assert np.allclose(atoms.positions, np.eye(3)[:2] * Bohr, rtol=1e-12)
    assert np.allclose(atoms.get_forces(), -Hartree / Bohr, rtol=1e-12)
    assert atoms.get_potential_energy() == atoms.info.pop("total") == pytest.approx(2 * Hartree)
    assert atoms.info == {"gap": 0.003, "heat": 4, "heat_units": "K"}


def test_a_killed_export_leaves_the_old_file_and_the_next_tidies_up(launch, script, odd):
    path = odd.with_name("out.traj")
    path.write_text("old")
    text = f"""
import os, shardeal, ase.io.trajectory
ase.io.trajectory.TrajectoryWriter.close = lambda _: os._exit(9)
shardeal.open("{odd}").save("{path}")"""
    launch(*script(text), status=9)
    assert path.read_text() == "old" and len(list(odd.parent.glob("*.partial"))) == 1
    shardeal.open(odd).save(path)
    assert len(read_entries(path)) == 12 and not list(odd.parent.glob("*.partial"))


def test_workers_may_save_the_same_view_but_not_their_own(as_tasks, script, odd):
    words = script("""
import os, time, shardeal
rank, data = shardeal.rank(), shardeal.open("odd.xyz")
for ending in "h5", "xyz", "aselmdb":
    data[::2].save(f"same.{ending}")
    assert os.path.exists(f"same.{ending}")
with data.results("predicted.xyz") as results:
    for batch in data.sampler(batch_size=2):
        results.put(batch, energy=batch.ids / 2)
assert os.path.exists("predicted.xyz")
if rank == 0:
    data[:1].save("first.h5")
    data[:1].save("own.h5")
else:
    while not os.path.exists("own.h5"):
        time.sleep(0.01)
    time.sleep(1)  # so that a time in the file would differ
    data[:1].save("first.h5")
    data[1:2].save("own.h5")
""")
    first, second = as_tasks(2, *words, cwd=odd.parent, status=None)
    assert first.returncode == 0 and "own.h5' was written since this process began" in second.stderr
    assert len(read_entries(odd.with_name("same.aselmdb"))) == 6
    predicted = read_entries(odd.with_name("predicted.xyz"))
    assert [frame["energy"] for frame in predicted] == list(np.arange(12) / 2)


def test_pack_exports_with_the_text_of_its_input(program, odd):
    for name, ranks in ("out.xyz", 3), ("out.aselmdb", None):
        program("pack", odd, "-o", odd.with_name(name), ranks=ranks)
        assert read_entries(odd.with_name(name)) == read_entries(odd)
    table = odd.with_name("table.csv")
    table.write_text("a,b\n1,2\n")
    for source, words, message in [
        (odd, ["x.parquet"], "can't write the ending '.parquet'"),
        (odd, ["x.xyz", "--units", "length=bohr"], "always in angstrom and eV"),
        (table, ["x.xyz"], "needs fields with the roles elements and positions"),
    ]:
        result = program("pack", source, "-o", *words, status=None, cwd=odd.parent)
        assert result.returncode and message in result.stderr
    assert sorted(os.listdir(odd.parent)) == ["odd.xyz", "out.aselmdb", "out.xyz", "table.csv"]


def test_show_prints_samples_by_id(program, tmp_path):
    path = tmp_path / "two.xyz"
    path.write_text("1\nenergy=-1.5 kind=lone\nFe 0 0 0\n2\nenergy=2\nH 0 0 0\nO 0 -0.25 1\n")
    shown = program(
        "show", path, 1, 0, "--category", "kind", "--fields", "kind,energy,pos,z"
    ).stdout
    assert [" ".join(line.split()) for line in shown.splitlines()] == [
        *(
            "sample 1",
            "kind missing",
            "energy 2",
            "node: 2 rows",
            "z pos",
            "H 0 0 0",
            "O 0 -0.25 1",
        ),
        *("sample 0", "kind lone", "energy -1.5", "node: 1 row", "z pos", "Fe 0 0 0"),
    ]
    assert "the id 2 is out of range" in program("show", path, 2, status=2).stderr


def test_the_plot_has_the_elements_in_their_places_and_a_histogram_for_each_field(program, odd):
    from shardeal._exports.plot import _cell_of

    places = {1: (0, 0), 2: (0, 17), 5: (1, 12), 21: (3, 2), 39: (4, 2), 72: (5, 3), 118: (6, 17)}
    assert {z: _cell_of(z) for z in places} == places
    assert len(set(map(_cell_of, range(1, 119)))) == 118
    program("statistics", odd, "--category", "kind", "--plot", path := odd.with_name("odd.svg"))
    hydrogens = sum(entries(frame)["numbers"].count(1) for frame in odd_frames())
    for text in "Og", "energy", "two words", "node rows in a sample", str(hydrogens):
        assert f"<!-- {text} -->" in path.read_text()


def test_the_command_gives_statistics_by_a_field(program, odd):
    words = "statistics", odd, "--category", "kind", "--by", "kind"
    found = json.loads(program(*words, "--json").stdout)["by"]
    bulk = [
        atoms.get_potential_energy() for atoms in odd_frames() if atoms.info.get("kind") == "bulk"
    ]
    assert found["bulk"]["fields"]["energy"]["sum"] == pytest.approx(sum(bulk))
    assert f"kind is bulk in {len(bulk)} samples" in program(*words).stdout


def test_a_notebook_shows_tables():
    data = shardeal.from_arrays({"a<b": np.r_[1.0, 3, np.nan]})
    for shown, cells in [
        (data, ["a<b", "float64", "[sample]"]),
        (data.statistics(), ["a<b", "2", "1", "1", "3", "2"]),
    ]:
        table = ElementTree.fromstring(shown._repr_html_())
        assert table.findtext("caption") == "3 samples"
        assert [cell.text for cell in table.iter("td")][: len(cells)] == cells
