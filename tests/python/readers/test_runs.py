"""The outputs of codes and the sets of structures, against dpdata, ASE and their own files."""

import gzip
import json
import re
import shutil

import numpy as np
import pytest
from reader_inputs import assert_same, cut, make_frames, real_files, rows

dpdata = pytest.importorskip("dpdata")
ase_io = pytest.importorskip("ase.io")

from ase import units  # noqa: E402
from ase.data import atomic_numbers  # noqa: E402

equal = np.testing.assert_array_equal


def close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_holds(packed, system, energy="free_energy"):
    """dpdata turns its cells, so this compares what no rotation changes."""
    assert len(packed[energy]) == len(system)
    close(packed[energy], system["energies"])
    numbers = [atomic_numbers[name.rstrip("12")] for name in system["atom_names"]]
    equal(rows(packed, "z")[-1], np.array(numbers)[system["atom_types"]])
    for own, given in ("pos", "coords"), ("forces", "forces"):
        turned = system[given] @ system["cells"].swapaxes(1, 2)
        close(rows(packed, own) @ packed["cell"].swapaxes(1, 2), turned, 1e-4)
    pressure = np.trace(system["virials"], axis1=1, axis2=2) / np.linalg.det(system["cells"])
    close(np.trace(packed["stress"], axis1=1, axis2=2), -pressure, 1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["vasp-run", "vasp-ml", "vasp-unconverged", "vasp-xml"])
def test_vasps_steps_are_dpdatas_with_ases_energy(pack, real_data, tmp_path, name):
    for path, counts in real_files(real_data, name):
        kind = "xml" if path.suffix == ".xml" else "outcar"
        packed = pack(shutil.copy(path, tmp_path / "any.name"))
        assert len(packed["energy"]) == counts["frames"]
        assert_holds(packed, dpdata.LabeledSystem(path, f"vasp/{kind}"))
        if name in ("vasp-run", "vasp-xml"):
            frames = ase_io.read(path, ":")
            close(packed["energy"], [atoms.get_potential_energy() for atoms in frames], 1e-9)
            close(packed["stress"], [atoms.get_stress(voigt=False) for atoms in frames], 1e-8)
            close(rows(packed, "pos"), [atoms.positions for atoms in frames], 1e-9)
    assert ("did not converge" in pack.notes) == (name == "vasp-unconverged")


def test_run_folders_give_each_step_once(pack, real_data, tmp_path):
    run = real_data / "vasp-run"
    for folder in "a", "b", "c", "waiting":
        (tmp_path / folder).mkdir()
        ase_io.write(tmp_path / folder / "POSCAR", ase_io.read(run / "OUTCAR"))
        (tmp_path / folder / "KPOINTS").write_text("0\n0\nGamma\n1 1 1\n")
    for folder, name in ("a", "OUTCAR"), ("a", "vasprun.xml"), ("b", "OUTCAR"), ("c", "OUTCAR"):
        shutil.copy(run / name, tmp_path / folder)
    (tmp_path / "b/OUTCAR.old.gz").write_bytes(gzip.compress((run / "OUTCAR").read_bytes()))
    cut(shutil.copy(run / "vasprun.xml", tmp_path / "c/vasprun.xml"), 0.1)
    shutil.copy(next((real_data / "vasp-xml").iterdir()), tmp_path / "c/earlier.xml")
    assert np.diff(pack(tmp_path, chunk_bytes=600)["offsets/node"]).tolist() == [8, 8, *[6] * 10, 8]
    shutil.copy(real_data / "espresso/01.out", tmp_path / "waiting")
    pack.refuses(tmp_path, saying=r"don't go together: ase \(.*01.out\), vasp")


def test_a_run_that_was_cut_off_gives_its_whole_steps(pack, real_data, tmp_path):
    (path,) = (real_data / "vasp-xml").iterdir()
    whole = pack(path)["energy"]
    some = pack(cut(shutil.copy(path, tmp_path / "a.xml"), 0.6))["energy"]
    assert 0 < len(some) < 10 and "middle of a step" in pack.notes
    equal(some, whole[: len(some)])
    text = (real_data / "vasp-run/OUTCAR").read_text()
    (tmp_path / "OUTCAR").write_text(re.sub(r"NELM *= +\d+", "NELM = 2", text))
    pack.refuses(tmp_path / "OUTCAR", saying="no samples.* did not converge")


def test_a_link_to_a_run_is_no_second_run_and_other_structures_are_not_dropped(
    pack, real_data, tmp_path
):
    shutil.copytree(real_data / "vasp-run", tmp_path / "a")
    (tmp_path / "latest").symlink_to("a")
    (tmp_path / "a/stdout").write_text(" vasp.5.4.4 (build) complex\n POSCAR found\n")
    assert len(pack(tmp_path)["energy"]) == 1 and "middle of a step" not in pack.notes
    ase_io.write(tmp_path / "other.vasp", ase_io.read(tmp_path / "a/OUTCAR"))
    pack.refuses(tmp_path, saying=r"don't go together: ase \(.*other.vasp")


def test_runs_in_one_outcar_have_their_own_elements_and_say_what_they_lack(
    pack, real_data, tmp_path
):
    text = (real_data / "vasp-run/OUTCAR").read_text()
    stopped = text.replace("EDIFF is reached", "hard stop was set")
    runs = text, stopped, text.replace("TOTAL-FORCE", ""), text.replace("PBE Ti", "PBE Zr")
    (tmp_path / "OUTCAR").write_text("".join(runs).replace("\n", " \n"))
    assert pack(tmp_path)["z"][::8].tolist() == [22, 40]
    assert "did not converge" in pack.notes and "NWRITE" in pack.notes
    learned = (real_data / "vasp-ml/OUTCAR.ch4.ml").read_text()
    (tmp_path / "OUTCAR").write_text(learned[: learned.index("- Iteration")])
    pack.refuses(tmp_path, saying="no samples.* learned force field")


def test_a_file_of_ase_that_looks_like_a_table_is_none(pack, real_data, tmp_path):
    frames = ase_io.read(real_data / "vasp-xml/vasprun.h2o.md.10.xml", ":")
    ase_io.write(tmp_path / "XDATCAR", frames)
    assert len(pack(tmp_path / "XDATCAR")["cell"]) == 10


def test_what_gaussian_and_espresso_give_up_on_is_no_sample(pack, real_data, tmp_path):
    step = (
        " Input orientation:\n" + " -\n" * 4 + " 1 2 0 0.0 0.0 {}\n -\n{} SCF Done: E(RHF) = {}\n"
    )
    failure = " >>>>>>>>>> Convergence criterion not met.\n"
    steps = step.format(0.0, "", -2.5) + step.format(1.0, failure, -1.5)
    (tmp_path / "a.log").write_text(f" Entering Gaussian System\n{steps}")
    text = (real_data / "espresso/01.out").read_text()
    (tmp_path / "b.out").write_text(text[: text.index("!    total energy")])
    packed = pack(tmp_path / "a.log", tmp_path / "b.out", "--from", "ase")
    assert packed["energy"].tolist() == [-2.5 * units.Hartree]
    assert re.search("did not converge.*a.log.*b.out", pack.notes)


def test_espressos_output_stands_for_its_input(pack, real_data, tmp_path):
    atoms = ase_io.read(shutil.copy(real_data / "espresso/01.out", tmp_path / "log"))
    ase_io.write(tmp_path / "a.pwi", atoms, pseudopotentials={"C": "c", "H": "h"})
    (tmp_path / "slurm-7.out").write_text("done\n")
    packed = pack(tmp_path)
    assert packed["energy"].tolist() == [atoms.get_potential_energy()]
    equal(packed["forces"], atoms.get_forces())


def test_cp2ks_single_point_and_trajectory(pack, real_data, tmp_path):
    path = real_data / "cp2k-output/cp2k_output"
    single = pack(path)
    assert_holds(single, dpdata.LabeledSystem(path, "cp2k/output"), "energy")
    text = path.read_text()
    more = " *** SCF run NOT converged\n ENERGY| Total -2.0\n *** SCF run converged\n"
    (tmp_path / "md.log").write_text(f"{text}{more} ENERGY| Total -3.0\n")
    pack.refuses(tmp_path / "md.log", saying="3 steps, whose positions are in")
    project = re.search(r"Project name +(\S+)", text)[1]
    for kind, height in ("pos", 0.8), ("frc", 0.01):
        steps = [f"2\n i = {i}, time = 0.0, E = {-i}\nH 0 0 0\nO 0 0 {height}\n" for i in (2, 3)]
        (tmp_path / f"{project}-{kind}-1.xyz").write_text("".join(steps))
    packed = pack(tmp_path)
    close(packed["energy"], [-3 * units.Hartree])
    close(packed["forces"][1], [0, 0, 0.01 * units.Hartree / units.Bohr])
    assert packed["pos"][1].tolist() == [0, 0, 0.8] and packed["z"].tolist() == [1, 8]
    equal(packed["cell"], single["cell"])
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.xyz").write_text("1\n\nH 0 0 0\n")
    pack.refuses(tmp_path, saying="train.xyz belongs to none")


def test_cp2ks_restarted_dynamics_give_each_step_once_with_cell_and_stress(pack, tmp_path):
    def log(*steps):
        text = " CP2K| version\n GLOBAL| Project name p\n GLOBAL| Run type MD\n"
        text += " MD| Ensemble type NPT_F\n"
        for i in steps:
            text += " *** SCF run converged\n" + "  outer SCF loop FAILED to converge\n" * (i == 4)
            text += (
                f" ENERGY| Total {-i}\n STRESS| Analytical stress tensor [bar]\n STRESS| x y z\n"
            )
            text += f" STRESS| x {i}E+04 0 0\n" * 3
        return text

    (tmp_path / "1.log").write_text(log(1, 2))
    (tmp_path / "2.log").write_text(log(2, 3, 4))
    for kind in "pos", "frc":
        steps = [f"1\n i = {i}, time = 0.0, E = {-i}\nH 0 0 0\n" for i in (1, 2, 2, 3, 4, 5)]
        (tmp_path / f"p-{kind}-1.xyz").write_text("".join(steps))
    pack.refuses(tmp_path, saying="the cell changes.*p-1.cell")
    cells = "".join(f"{i} 0.0 {i} 0 0 0 9 0 0 0 9 81\n" for i in range(1, 6))
    (tmp_path / "p-1.cell").write_text(f"# Step\n{cells}")
    packed = pack(tmp_path)
    assert packed["cell"][:, 0, 0].tolist() == [1, 2, 3] and "no output beside them" in pack.notes
    close(packed["stress"][:, 0, 0], np.array([-1, -2, -3]) * units.GPa, 1e-9)
    (tmp_path / "p-frc-1.xyz").unlink()
    pack.refuses(tmp_path, saying="there is no .*p-frc-1.xyz")


HEAD = "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n" + "0 5\n" * 3


@pytest.mark.parametrize(
    ("columns", "labels", "words", "elements"),
    [
        ("type", ["1", "2"], [], None),
        ("type", ["2", "1"], ["--types", "Si,O"], [8, 14]),
        ("element", ["Si", "O"], [], [14, 8]),
        ("type mass", ["1 28.0855", "2 15.9994"], [], [14, 8]),
        ("type mass", ["1 1.0", "2 14.027"], [], None),
    ],
)
def test_lammps_gives_no_element_or_energy_that_it_lacks(
    pack, tmp_path, columns, labels, words, elements
):
    atoms = "".join(f"{n} {label} {n} 0 0 0 0 3\n" for n, label in enumerate(labels, 1))
    (tmp_path / "md").write_text(f"{HEAD}ITEM: ATOMS id {columns} x y z fx fy fz\n{atoms}" * 2)
    packed = pack(tmp_path / "md", *words)
    assert "energy" not in packed and packed["forces"][:, 2].tolist() == [3] * 4
    if elements:
        assert packed["z"].tolist() == elements * 2
    else:
        assert "z" not in packed and packed["type"].tolist() == [1, 2] * 2
        assert "--types" in pack.notes


def test_a_dump_has_the_units_that_it_names_and_all_its_atoms(pack, tmp_path):
    frame = f"{HEAD}ITEM: ATOMS id type x y z fx fy fz\n1 1 0 0 0 0 0 1\n"
    (tmp_path / "md").write_text(f"ITEM: UNITS\nreal\n{frame}2 1 0 0 1 0 0 1\n", newline="\r\n")
    close(pack(tmp_path / "md")["forces"][:, 2], units.kcal / units.mol)
    (tmp_path / "md").write_text(f"{frame}2 1 0 0 1 0 0 1\n{frame}")
    pack.refuses(tmp_path / "md", saying="cut off: a frame has 1 of 2 atoms")


def test_the_names_of_a_proteins_atoms_are_no_metals(pack, tmp_path):
    def write(*atoms):
        place = "       0.000   0.000   0.000  1.00  0.00"
        lines = [f"ATOM      1 {name:4} {of:3} A   1{place}\n" for name, of in atoms]
        (tmp_path / "a.pdb").write_text("".join(lines))
        return tmp_path / "a.pdb"

    assert pack(write((" CA", "ALA"), ("HG1", "THR"), ("CA", "CA")))["z"].tolist() == [6, 1, 20]
    pack.refuses(write(("CL1", "LIG")), saying="'CL1' of 'LIG' doesn't tell")


def test_cifs_join_their_table(pack, real_data, tmp_path):
    folder = shutil.copytree(real_data / "cif-cgcnn", tmp_path / "set")
    table = [line.split(",") for line in (folder / "id_prop.csv").read_text().split()]
    packed = pack(folder)
    assert packed["y"].tolist() == [float(target) for _, target in table]
    for (name, _), own in zip(table, rows(packed, "pos"), strict=True):
        equal(own, ase_io.read(folder / f"{name}.cif").positions)
    (folder / "id_prop.csv").write_text("\ufeffid;gap;\r\n9000046.cif;2,5;\r\n1000041;;\r\n")
    packed = pack(folder)
    equal(packed["y"], [2.5, np.nan])
    assert packed["has_y"].tolist() == [True, False] and "1000050.cif" in pack.notes
    (folder / "id_prop.csv").write_text("1000041,1\n7,2\n")
    pack.refuses(folder, saying="id_prop.csv:2: there is no structure '7'")
    (folder / "id_prop.csv").write_text(f"1000041,{2**53 + 1}\n")
    pack.refuses(folder, saying="more digits than float64")


def test_a_shared_site_is_refused(pack, tmp_path):
    sites = "".join(f"_atom_site_{k}\n" for k in ("type_symbol", "fract_x", "fract_y", "fract_z"))
    cell = "".join(f"_cell_length_{k} 3\n" for k in "abc")
    cell += "".join(f"_cell_angle_{k} 90\n" for k in ("alpha", "beta", "gamma"))
    (tmp_path / "a.cif").write_text(
        f"data_a\n{cell}loop_\n{sites}_atom_site_occupancy\nFe 0 0 0 .5\nNi 0 0 0 .5\n"
    )
    pack.refuses(tmp_path / "a.cif", saying="a.cif, frame 0: a site has the partial occupancy")


def test_a_trajectory_beside_its_start_is_refused(pack, tmp_path):
    frames = [atoms for atoms in make_frames(6) if atoms.pbc.all()]
    ase_io.write(tmp_path / "md.traj", frames)
    ase_io.write(tmp_path / "POSCAR", frames[0])
    pack.refuses(tmp_path, saying=r"single structures \(.*POSCAR\), traj")
    assert len(pack(tmp_path, "--from", "ase")["cell"]) == len(frames) + 1


@pytest.mark.parametrize(
    ("name", "contents", "saying"),
    [
        ("train.cfg", b"BEGIN_CFG\n Size\n 1\nEND_CFG\n", "is MLIP's .cfg"),
        ("log.lammps", b"LAMMPS (2 Aug 2023)\nStep Temp\n0 1\n", "is a log of LAMMPS"),
        ("era5", b"GRIB\0\0", "is GRIB"),
        ("a.json", b'{"a": [1, 2]}', "is JSON without structures"),
        ("a.out", b"some words\nand then many more of them\n", "no format that shardeal or ASE"),
    ],
)
def test_what_cant_be_read_is_called_what_it_is(pack, tmp_path, name, contents, saying):
    (tmp_path / name).write_bytes(contents)
    pack.refuses(tmp_path / name, saying=saying)


def structure(*elements, occupancy=1):
    sites = [
        {"species": [{"element": element, "occu": occupancy}], "abc": [0, 0, n / 2]}
        for n, element in enumerate(elements)
    ]
    return {"@module": "pymatgen.core.structure", "lattice": {"matrix": CELL}, "sites": sites}


CELL = [[3, 0, 0], [0, 3, 0], [1, 0, 4]]
PRESSURE = [[10, 60, 50], [60, 20, 40], [50, 40, 30]]  # in kbar


def test_mptrj_and_matpes_give_the_same_labels(pack, tmp_path):
    common = {"structure": structure("Fe", "O"), "bandgap": None}
    forces = [[0, 0, 1.5], [0, 0, -1.5]]
    step = common | {"uncorrected_total_energy": -7.5, "force": forces, "stress": PRESSURE}
    (tmp_path / "mptrj.json").write_text(
        json.dumps({f"mp-{n}": {"0": step, "1": step} for n in range(3000)})
    )
    entry = common | {"matpes_id": "a", "energy": -7.5, "forces": forces}
    entry["stress"] = [10, 20, 30, 40, 50, 60]
    (tmp_path / "matpes.json.gz").write_bytes(gzip.compress(json.dumps([entry] * 6000).encode()))
    (tmp_path / "matpes.jsonl").write_text(f"{json.dumps(entry)}\n" * 6000)
    packed = pack(tmp_path / "mptrj.json", chunk_bytes=10**5)
    assert packed["energy"].tolist() == [-7.5] * 6000 and packed["z"][:2].tolist() == [26, 8]
    assert packed["pos"][1].tolist() == [0.5, 0, 2] and packed["forces"][:2].tolist() == forces
    close(packed["stress"][0], np.multiply(PRESSURE, -0.1 * units.GPa), 1e-9)
    for name in "matpes.json.gz", "matpes.jsonl":
        assert_same(pack(tmp_path / name), packed)
    pack.refuses(cut(tmp_path / "mptrj.json", 0.9), saying=r"mptrj.json, entry 5\d\d\d: damaged")


def test_json_gives_no_stress_or_site_that_it_doesnt_tell(pack, tmp_path):
    path = tmp_path / "a.json"
    path.write_text(json.dumps({"structure": structure("Si"), "stress": PRESSURE}))
    assert "stress" not in (packed := pack(path)) and packed["raw_stress"].tolist() == [PRESSURE]
    path.write_text(json.dumps(structure("Si", "Si")))
    assert pack(path)["offsets/node"].tolist() == [0, 2]
    path.write_text(json.dumps([structure("Si"), structure("Si", occupancy=0.5)]))
    pack.refuses(path, saying="entry 1: a site has the partial occupancy")


def test_json_loses_no_label_unsaid_and_a_line_is_one_entry(pack, tmp_path):
    path, one = tmp_path / "a.json", structure("Si")
    for table in {"data": [[one, 1.5], [one, 2.5]]}, {"structures": [one, one], "gaps": [1, 2]}:
        path.write_text(json.dumps(table))
        pack.refuses(path, saying="labels lie apart from its structures")
    lines = {"input": {"structure": one}, "structure": one}, {"gap": 1, "last": {"structure": one}}
    path.write_text("\n".join(map(json.dumps, lines)))
    assert len(pack(path)["z"]) == 2 and "left out: gap" in pack.notes


def test_real_json(pack, real_data):
    ((path, counts),) = real_files(real_data, "pymatgen-json")
    packed, entries = pack(path, chunk_bytes=10**4), json.loads(path.read_text())
    assert (len(packed["energy"]), len(packed["z"])) == (counts["frames"], counts["atoms"])
    for number, entry in enumerate(entries):
        assert packed["energy"][number] == entry["outputs"]["energy"]
        assert rows(packed, "forces")[number].tolist() == entry["outputs"]["forces"]
        scaled = [site["abc"] for site in entry["structure"]["sites"]]
        close(rows(packed, "pos")[number], scaled @ packed["cell"][number], 1e-9)


def test_what_a_molecule_of_atompack_lacks_is_not_zero(pack, tmp_path):
    atompack = pytest.importorskip("atompack")
    database, frames = atompack.Database(str(tmp_path / "a.atp")), make_frames(30)
    for n, atoms in enumerate(frames):
        one = atompack.Molecule.from_arrays(atoms.positions.astype("f"), atoms.numbers.astype("u1"))
        if n % 3:
            one.energy, one.forces = n % 3 - 1.0, atoms.positions.astype("f") * (n % 3 - 1)
            one.set_property("charge", n % 2)
        one.set_property("levels", np.array([n, 0.5]))
        one.set_property("q", np.full(len(atoms), 0.25), scope="atom")
        one.cell, one.pbc = atoms.cell.array, tuple(map(bool, atoms.pbc))
        database.add_molecule(one)
    database.flush()
    packed = pack(tmp_path / "a.atp", chunk_bytes=600)
    equal(packed["energy"], [np.nan, 0, 1] * 10)
    for name in "energy", "forces", "charge":
        assert packed[f"has_{name}"].tolist() == [False, True, True] * 10
    equal(rows(packed, "forces")[29], frames[29].positions)
    equal(packed["pbc"], [atoms.pbc for atoms in frames])
    equal(packed["z"], np.concatenate([atoms.numbers for atoms in frames]))
    assert packed["levels"][7].tolist() == [7, 0.5] and packed["q@level"] == "node"
    pack.refuses(cut(tmp_path / "a.atp", 0.5), saying="a.atp is cut off")
