"""shardeal run --cutoff: the edges are ASE's, and those that pack would store."""

import itertools

import h5py
import numpy as np
import pytest
import reference
from ase import Atoms
from ase.neighborlist import neighbor_list

PLACES = [("", {}), ("--shared-memory off --threads 2", {"ranks": 3})]


def in_order(edges):
    return edges[np.lexsort(edges.T[::-1])]


def check_against_ase(data, cutoff):
    def values(name, number, default=None):
        return data.fields[name].samples[number] if name in data.fields else default

    for number in range(data.size):
        cell = values("cell", number, np.zeros(9)).reshape(3, 3)
        pbc = values("pbc", number, cell.any(axis=1)).ravel()
        atoms = Atoms(positions=values("pos", number), cell=cell, pbc=np.resize(pbc, 3))
        expected = np.column_stack(neighbor_list("ijS", atoms, cutoff))
        found = np.c_[values("edge_index", number), values("edge_shift", number)]
        assert np.array_equal(in_order(found), in_order(expected)), f"sample {number}"


@pytest.fixture
def check(shardeal, jobs, tmp_path):
    """Each batch must hold what pack stores, in the same order, and that must be what ASE finds."""

    def check(path, cutoff, places):
        stored = tmp_path / f"stored-{cutoff}-{path.name}"
        shardeal("pack", path, "-o", stored, "--cutoff", cutoff)
        data = reference.read(stored)
        check_against_ase(data, cutoff)
        for options, where in places:
            jobs.trace(path, f"--cutoff {cutoff} --batch-size 16 {options}", data, **where)
        return data.rows["edge"].sum()

    return check


def write_frames(path, frames, dtype):
    data = reference.Data(len(frames), {"node": np.array([len(atoms) for atoms in frames])})
    data.add("pos", np.concatenate([atoms.positions for atoms in frames]).astype(dtype), "node")
    data.add("cell", np.stack([atoms.cell.array for atoms in frames]).astype(dtype))
    data.add("pbc", np.stack([atoms.pbc for atoms in frames]))
    return data.write(path)


def drawn_frames(rng, cutoff):
    """Skewed cells from tiny to wide, with atoms outside them, and pairs exactly at the cutoff."""
    for pbc in itertools.product([False, True], repeat=3):
        for count, side in ((1, 0.4), (3, 0.7), (rng.integers(5, 40), 1.5), (70, 4)):
            cell = (
                cutoff
                * side
                * (np.diag(rng.uniform(0.7, 1.4, 3)) + rng.uniform(-0.25, 0.25, (3, 3)))
            )
            yield Atoms(positions=rng.uniform(-1, 2, (count, 3)) @ cell, cell=cell, pbc=pbc)
        corners = np.array(list(itertools.product([0, cutoff / 2], repeat=3)))
        yield Atoms(positions=corners, cell=cutoff * np.eye(3), pbc=pbc)
    cell = 6 * cutoff * np.eye(3)  # with enough atoms for the grid
    yield Atoms(positions=rng.random((600, 3)) @ cell, cell=cell, pbc=[True, True, False])


@pytest.mark.parametrize(("cutoff", "dtype"), [(3.25, "f4"), (6, "f8")])
def test_drawn_cells_have_ases_edges(check, tmp_path, cutoff, dtype):
    frames = list(drawn_frames(np.random.default_rng(int(cutoff)), cutoff))
    assert check(write_frames(tmp_path / "a.h5", frames, dtype), cutoff, PLACES) > 3000


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_two_atoms_at_one_place_are_refused_by_name(shardeal, tmp_path, dtype):
    """Rounding leaves their edge a length above 0 in float32."""
    cell = np.array([[4.1, 0, 0], [1.3, 5.7, 0], [0.2, 0.9, 33.3]])
    fractions = np.array([[0.5, 0.5, 0.5], [0.1, 0.2, 0.3], [1.1, -0.8, 1.3]])
    frames = [Atoms(scaled_positions=fractions[:count], cell=cell, pbc=True) for count in (2, 3)]
    path = write_frames(tmp_path / "a.h5", frames, dtype)
    for command in (
        ["run", "--batch-size", 2],
        ["run", "--max-rows", "edge=99", "--max-neighbours", 1],
        ["pack", "-o", tmp_path / "b.h5"],
    ):
        said = shardeal(*command, path, "--cutoff", 5, status=1).stderr
        assert "sample 1" in said and "atoms 1 and 2 are at the same place" in said


def test_real_files_have_ases_edges(check, shardeal, real_data, tmp_path):
    """One job runs the frames of all files. ASE is slow, so of a long file it gets a selection."""
    frames = []
    for path in sorted(real_data.glob("xyz-*/*.xyz")):
        packed = tmp_path / f"{path.stem}.h5"
        shardeal("pack", path, "-o", packed)
        with h5py.File(packed) as file:
            positions = np.split(file["pos"][:], file["offsets/node"][1:-1])
            for number in range(0, len(positions), 1 + len(positions) // 30):
                box = {name: file[name][number] for name in ("cell", "pbc") if name in file}
                if len(np.unique(positions[number], axis=0)) == len(positions[number]):
                    frames.append(Atoms(positions=positions[number], **box))
    assert check(write_frames(tmp_path / "all.h5", frames, "f8"), 6, PLACES) > 50_000


def test_stored_edges_give_the_triplets_of_made_ones(shardeal, jobs, tmp_path):
    frames = [a for a in drawn_frames(np.random.default_rng(0), 3) if len(a) == 3]
    atoms, stored = write_frames(tmp_path / "a.h5", frames, "f8"), tmp_path / "b.h5"
    shardeal("pack", atoms, "-o", stored, "--cutoff", 3)
    data, triplets = reference.read(stored), []
    columns = (data.fields[name].samples for name in ("edge_index", "edge_shift"))
    for pairs, shifts in zip(*columns, strict=True):
        meet = pairs[:, None, 0] == pairs[None, :, 1]
        turn_back = pairs[:, None, 1] == pairs[None, :, 0]
        turn_back &= (shifts[:, None] == -shifts[None]).all(axis=2)
        triplets.append(np.argwhere(meet & ~turn_back)[:, ::-1].astype(np.int32))
    data.rows["triplet"] = np.array([len(found) for found in triplets])
    data.add("triplet_index", np.concatenate(triplets), "triplet", ["edge"])
    assert data.rows["triplet"].sum() > 1000
    jobs.trace(stored, "--triplets --batch-size 3 --cost triplet", data)
    jobs.trace(atoms, "--triplets --batch-size 3 --cost triplet --cutoff 3", data)


def test_a_run_on_a_budget_of_made_edges_follows_its_plan(shardeal, jobs, tmp_path):
    path = tmp_path / "crystals.h5"
    shardeal("generate", "crystals", "-o", path, "--samples", 300)
    options = "--cutoff 6 --max-rows edge=60000 --cost edge"
    assert jobs.trace(path, options, ranks=4) == jobs.plan(path, options, ranks=4)
    jobs.refusal(path, "--cutoff 60 --batch-size 8", "sample", "neighbours", ranks=2)
