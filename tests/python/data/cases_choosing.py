"""Filters, reductions, stable splits and saving against numpy and ASE. Every rank of a job runs
these, and test_choosing.py starts the jobs."""

import functools
import os
import re
import struct
import types
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.units import Bohr, Hartree
from sample_choices import entries, make_frames, read_entries
from sample_graphs import make_graphs, write_with_h5py

import shardeal

pytestmark = pytest.mark.filterwarnings("ignore::shardeal.Note")

RANK, RANKS = shardeal.rank(), shardeal.ranks()
FOLDER = Path(os.environ["FOLDER"])
FRAMES = [entries(atoms) for atoms in ase.io.read(FOLDER / "frames.xyz", ":", parallel=False)]
VIEWS = {
    "whole": lambda data: data,
    "part": lambda data: data.split(3, 1, seed=5)[0][::-1],
    "repeated": lambda data: data.subset(np.random.default_rng(1).integers(0, len(FRAMES), 500)),
}


@functools.cache
def opened():
    return shardeal.open(FOLDER / "frames.xyz", category="kind", timeout=60)


def from_arrays(**arrays):
    return shardeal.from_arrays({n: np.array_split(a, RANKS)[RANK] for n, a in arrays.items()})


def written(name, frames, **options):
    shardeal.write(FOLDER / name, frames if RANK == 0 else [], **options)
    return shardeal.open(FOLDER / name)


@pytest.fixture(params=VIEWS)
def view(request):
    return VIEWS[request.param](opened())


def ids_where(view, test):
    return [id for id in view.ids.tolist() if test(FRAMES[id])]


def neighbour_counts(frame, cutoff):
    pos, cell = np.array(frame["positions"]), np.array(frame["cell"])
    shifts = np.mgrid[-2:3, -2:3, :1].reshape(3, -1).T @ cell if cell.any() else np.zeros((1, 3))
    distances = np.linalg.norm(pos[:, None, None] - pos[None, :, None] - shifts, axis=-1)
    return (distances < cutoff).sum(axis=(1, 2)) - 1


def test_reductions_equal_numpys(view):
    oracles = {"sum": np.sum, "mean": np.mean, "min": np.min, "max": np.max}
    oracles["max_norm"] = lambda rows: np.linalg.norm(rows.reshape(len(rows), -1), axis=1).max()
    for field, key in ("forces", "forces"), ("z", "numbers"), ("positions", "positions"):
        rows = [FRAMES[id].get(key) for id in view.ids]
        counts = view.column(field, reduce="count")
        assert counts.dtype == np.int64 and counts.tolist() == [len(own or ()) for own in rows]
        for name, oracle in oracles.items():
            nothing = 0 if name == "sum" else np.nan
            expected = [
                oracle(np.array(r)) if r else np.nan if r is None else nothing for r in rows
            ]
            np.testing.assert_allclose(view.column(field, reduce=name), expected, atol=1e-14)


def test_filters_equal_comprehensions(view):
    hows = {"within": set.issubset, "exactly": set.__eq__, "all": set.issuperset}
    for how, test in (hows | {"any": set.intersection}).items():
        expected = ids_where(view, lambda frame, test=test: test(set(frame["numbers"]), {1, 8}))
        assert view.with_elements(["H", 8], how=how).ids.tolist() == expected
    assert view.with_elements("U", "any").ids.tolist() == ids_where(
        view, lambda f: 92 in f["numbers"]
    )
    expected = ids_where(view, lambda frame: frame.get("kind") in ("two words", "bulk"))
    assert view.where("kind", "two words", "bulk").ids.tolist() == expected
    assert (
        view.where("kind", [view.categories("kind").index("bulk"), "two words"]).ids.tolist()
        == expected
    )
    assert view.where("group", np.r_[0, 7.5, 3]).ids.tolist() == ids_where(
        view, lambda f: f.get("group") in (0, 3)
    )


def test_where_compares_in_the_fields_own_type():
    data = from_arrays(
        x=np.float32([0.1, -0.0, np.nan]), n=np.uint64([2**64 - 1, 2**53 + 1, 2**53])
    )
    assert data.where("x", 0.1, 0).ids.tolist() == [0, 1]
    assert data.where("n", 2**64 - 1, 2**53 + 1).ids.tolist() == [0, 1]


def test_unique_keeps_the_first_of_each_set(view):
    for fields, keys in [
        (("z", "pos"), ("numbers", "positions")),
        (("kind", "z"), ("kind", "numbers")),
        (("forces",), ("forces",)),
        ((), ("numbers", "positions", "energy")),
    ]:
        firsts = {}
        for id in view.ids.tolist():
            text = str([FRAMES[id].get(key) or None for key in keys])
            firsts.setdefault(text.replace("-0.0,", "0.0,"), id)
        assert view.unique(*fields).ids.tolist() == list(firsts.values())


def test_statistics_by_a_field_of_the_samples_are_those_of_its_parts(view):
    found = view.select("energy", "forces", "z", "pos", "cell", "pbc").statistics(
        1.5, {"forces": 1}, by="kind"
    )
    assert list(found) == view.categories("kind")
    for kind, own in found.items():
        alone = view.where("kind", kind).statistics(1.5, {"forces": 1})
        assert (own.samples, own.rows) == (alone.samples, alone.rows)
        assert own.mean_neighbours_of_connected == alone.mean_neighbours_of_connected
        for name, summary in own.items():
            np.testing.assert_array_equal(summary.histogram.counts, alone[name].histogram.counts)
            for figure in "count", "missing", "min", "mean", "std":
                assert np.allclose(
                    getattr(summary, figure), getattr(alone[name], figure), rtol=1e-12
                )


@pytest.mark.parametrize("most", [None, 1])
def test_statistics_by_element_are_those_of_its_atoms(view, most):
    found = view.statistics(cutoff=1.5, max_neighbours=most, by="z")
    assert list(found) == [1, 6, 8, 26, 92]
    frames = [FRAMES[id] for id in view.ids if FRAMES[id]["numbers"]]
    z = np.concatenate([frame["numbers"] for frame in frames])
    forces = np.concatenate(
        [f.get("forces") or np.full((len(f["numbers"]), 3), np.nan) for f in frames]
    )
    edges = np.concatenate([neighbour_counts(frame, 1.5) for frame in frames])
    edges = np.minimum(edges, most or 99)
    for element, own in found.items():
        energies = [f.get("energy", np.nan) for f in frames if element in f["numbers"]]
        assert own.samples == len(energies) and own["energy"].mean == pytest.approx(
            np.nanmean(energies)
        )
        assert own["forces"].rms == pytest.approx(np.nanmean(forces[z == element] ** 2) ** 0.5)
        assert own["forces"].missing == np.isnan(forces[z == element]).sum()
        assert own.rows == {"node": sum(z == element), "edge": edges[z == element].sum()}
        assert own.mean_neighbours_of_connected == edges[(z == element) & (edges > 0)].mean()


def test_mistakes_are_named():
    data = opened()
    for call, message in [
        (lambda: data.with_elements(["H", "CO"]), "unknown element 'CO'"),
        (lambda: data.with_elements([119]), "unknown element '119'"),
        (lambda: data.with_elements([]), "is empty"),
        (lambda: data.with_elements("H", how="some"), "not 'some'"),
        (lambda: data.where("kind", "Bulk"), "no category 'Bulk'; it has: a .quote., bulk"),
        (lambda: data.where("kind", 4), "no category '4'"),
        (lambda: data.where("group", "bulk"), "has no category 'bulk'"),
        (lambda: data.where("z", 1), "'z' doesn't have one number"),
        (lambda: data.column("energy", reduce="max"), "'energy' has no level"),
        (lambda: data.column("z", reduce="median"), "unknown reduction 'median'"),
        (lambda: data.unique("z", "poss"), "poss"),
        (lambda: data.split(1, 1, stable=True, stratify="group"), "stable or stratify"),
        (lambda: data.statistics(by="energy"), "only integers"),
        (lambda: data.statistics(by="pbc"), "one number in a row"),
        (lambda: data.folds(1), "two or more"),
        (lambda: data.save(FOLDER / "out.csv"), "the ending '.csv'"),
        (lambda: written("out.xyz", make_frames(1)), "this writes HDF5"),
        (lambda: data[:5].save(FOLDER / "frames.xyz"), "both an input and the output"),
    ]:
        with pytest.raises(shardeal.ArgumentError, match=message):
            call()


def test_an_empty_selection_says_which_step_emptied_it():
    data = opened()
    for empty, step in [
        (
            data.with_elements("Xe", "any").where("group", 3).unique(),
            "with_elements any Xe left none",
        ),
        (shardeal.concat([data.where("group", 99)])[:], "where 'group' is 99 left none of 346"),
        (data[data.column("z", "count") > 9].split(1, 1, stable=True)[0], "the mask"),
    ]:
        assert len(empty) == len(empty.column("z", "sum")) == 0 and step in repr(empty)
        with pytest.raises(shardeal.DataError, match=step):
            empty.sampler(batch_size=1)
        for name in "empty.h5", "empty.xyz":
            with pytest.raises(shardeal.DataError, match=step):
                empty.save(FOLDER / name)
    assert any("Xe left none" in note for note in data.notes) and not list(FOLDER.glob("empty*"))


def parts_of(data, *weights, **options):
    """Each place's part."""
    found = {
        id: k
        for k, part in enumerate(data.split(*weights, stable=True, **options))
        for id in part.ids
    }
    return [found[id] for id in data.ids]


def mix(x):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        x = (x ^ x >> shift) * factor % 2**64
    return x ^ x >> 31


def fold(*words, hash=0):
    for word in words:
        hash = mix(hash ^ mix((word + 0x9E3779B97F4A7C15) % 2**64))
    return hash


def of_text(text):
    data = text.encode()
    return fold(
        *(int.from_bytes(data[i : i + 8], "little") for i in range(0, len(data), 8)), len(data)
    )


def part_by_the_rule(values, seed, parts):
    lot = 0
    for key, numbers in values.items():
        for place, x in enumerate(np.float32(numbers).ravel().tolist()):
            word = int(x) if x.is_integer() else struct.unpack("Q", struct.pack("d", x))[0]
            lot += fold(word, hash=(of_text(key) + place * 0x9E3779B97F4A7C15) % 2**64) if x else 0
    return fold(lot, hash=fold(seed, 2, 3)) * parts >> 64


def test_a_stable_split_never_changes():
    keys = {"elements": "numbers", "positions": "positions", "cell": "cell"}
    structures = [{role: frame[key] for role, key in keys.items()} for frame in FRAMES]
    assert parts_of(opened(), *[1] * 10, seed=7) == [part_by_the_rule(s, 7, 10) for s in structures]
    table = from_arrays(x=np.arange(-4, 8) / 3, n=np.arange(12) // 2)
    assert parts_of(table, *[1] * 10) == [2, 3, 4, 1, 4, 5, 8, 6, 2, 2, 2, 1]
    assert parts_of(table, 5, 0, 3, 2, by="n", seed=1) == [2, 2, 2, 2, 0, 0, 0, 0, 0, 0, 0, 0]
    assert parts_of(
        opened().where("kind", "bulk", "slab").unique("kind"), *[1] * 50, by="kind"
    ) == [18, 27]


def test_no_sample_moves_another_between_stable_parts():
    frames, random = make_frames(400, seed=1), np.random.default_rng(2)
    everything = written("all.h5", frames)
    for by in None, "group":
        parts = np.array(parts_of(everything, 6, 3, 1, by=by))
        for round in range(4):
            lists = [random.integers(0, 400, random.integers(1, 200)) for _ in range(2)]
            files = [
                written(f"{by}{round}{k}.h5", [frames[i] for i in own], cast=cast)
                for k, (own, cast) in enumerate(zip(lists, [None, "float32"], strict=True))
            ]
            joined = shardeal.concat([files[0], files[1].assign(new=lists[1])])
            order = random.permutation(len(joined))[10:]
            expected = parts[np.concatenate(lists)[order]].tolist()
            assert parts_of(joined[order].in_units(length="bohr"), 6, 3, 1, by=by) == expected
    sizes = [len(part) for part in from_arrays(x=np.arange(20000)).split(6, 3, 1, stable=True)]
    assert np.allclose(sizes, [12000, 6000, 2000], atol=4 * 70)


def test_other_data_goes_by_its_values_and_the_names_of_its_categories():
    rows = [f"{i % 7},{i / 4},{'abc'[i % 3]}" for i in range(60)]
    with shardeal.together():
        if RANK == 0:
            (FOLDER / "few.csv").write_text("\n".join(["n,x,kind", *rows[1::3], *rows[2::3]]))
            (FOLDER / "all.csv").write_text(
                "\n".join(["n,x,kind", *rows[1::3], *rows[2::3], *rows[::3]])
            )
    few, every = (shardeal.open(FOLDER / name, label="kind") for name in ("few.csv", "all.csv"))
    assert few.categories("y") != every.categories("y")[:2]
    assert parts_of(few, 1, 1) == parts_of(every.assign(w=np.arange(60)), 1, 1)[:40]


@pytest.mark.parametrize("how", [{}, {"by": "group"}, {"stratify": "kind"}, {"stable": True}])
def test_folds_hold_out_each_part_of_a_split(view, how):
    folds, parts = view.folds(3, seed=4, **how), view.split(1, 1, 1, seed=4, **how)
    for (train, valid), part in zip(folds, parts, strict=True):
        assert sorted(valid.ids) == sorted(part.ids)
        assert sorted([*train.ids, *valid.ids]) == sorted(view.ids)


def assert_same(saved, view):
    assert dict(saved.schema) == dict(view.schema) and saved.cutoff == view.cutoff
    for name, field in view.schema.items():
        for meaning in "units", "presence", "categories":
            assert getattr(saved.schema[name], meaning) == getattr(field, meaning)
    assert saved.roles == view.roles
    ours, theirs = saved.fetch(saved.ids), view.fetch(view.ids)
    for name in view.schema:
        np.testing.assert_array_equal(ours[name], theirs[name])
    for level in view.schema.levels:
        assert ours.ptr[level].tolist() == theirs.ptr[level].tolist()


def test_a_saved_view_opens_as_it_was(view):
    view.save(FOLDER / "view.xyz")
    exported = read_entries(FOLDER / "view.xyz")
    assert str([sorted(f.items()) for f in exported]) == str(
        [sorted(FRAMES[id].items()) for id in view.ids]
    )
    changed = view.assign(w=view.ids / 2).in_units(length="bohr", energy="hartree")
    changed.save(FOLDER / "view.h5", gzip=1)
    assert_same(shardeal.open(FOLDER / "view.h5"), changed)


def test_a_join_joins_again_and_so_does_its_file():
    data = opened()
    joined = shardeal.concat([data[:2], data[2:5]])
    for ending in "h5", "xyz":
        joined.save(FOLDER / f"joined.{ending}")
    for part in joined, *(shardeal.open(FOLDER / f"joined.{e}") for e in ("h5", "xyz")):
        again = shardeal.concat([data[5:6].select("z", "pos"), part])
        assert again.column("source").tolist() == [0, 1, 1, 1, 1, 1]
    assert again.column("source_number").tolist() == [0, 0, 0, 1, 1, 1]
    with pytest.raises(shardeal.DataError, match="has a field 'source'"):
        shardeal.concat([joined.assign(source=np.arange(5))])


def test_indices_windows_edges_and_arrays_are_saved_too():
    with shardeal.together():
        if RANK == 0:
            write_with_h5py(FOLDER / "graphs.h5", make_graphs())
    series = from_arrays(x=np.arange(90000.0), y=np.zeros(90000, np.int8))  # several rounds
    for view in [
        shardeal.open(FOLDER / "graphs.h5")[::-3],
        written("edges.h5", make_frames(20), cutoff=3)[5:],
        series.windows(past=("x", [-2, 0]))[::-1],
    ]:
        view.save(FOLDER / "saved.h5")
        assert_same(shardeal.open(FOLDER / "saved.h5"), view)


def test_results_lie_beside_their_structures_and_labels():
    view = opened().where("kind", "bulk", "slab").in_units(energy="meV")
    with view.results(FOLDER / "predicted.xyz", levels={"forces": "node"}) as results:
        for batch in view.sampler(batch_size=7):
            results.put(
                batch, energy=1000.0 * batch.ids, forces=1000 * batch["pos"], doubt=-batch.ids
            )
    for id, frame in zip(view.ids, read_entries(FOLDER / "predicted.xyz"), strict=True):
        expected = {
            f"REF_{key}" if key in ("energy", "forces") else key: v for key, v in FRAMES[id].items()
        }
        expected |= {"id": id, "doubt": -id, "energy": id, "forces": expected["positions"]}
        assert frame.keys() == expected.keys() and frame.pop("kind") == expected["kind"]
        for key, value in frame.items():
            np.testing.assert_allclose(value, expected[key], rtol=1e-14)
    with pytest.raises(shardeal.ArgumentError, match="'w' on the level 'edge'"):
        view.results(FOLDER / "predicted.db", levels={"w": "edge"})
    with view.results(FOLDER / "cropped.xyz", levels={"q": "node"}) as results:
        for batch in view.sampler(batch_size=50, crop={"node": 1}):
            results.put(batch, q=batch["z"])
        with pytest.raises(shardeal.DataError, match="other rows than its atoms"):
            results.commit()
    with shardeal.together():
        pass
    assert [path.name for path in FOLDER.glob("cropped*")] == ["cropped.xyz.h5"]


def test_a_failed_export_leaves_the_old_file():
    frames = make_frames(3)
    frames[2].info["Lattice"] = 1
    good, bad = (
        written(f"{name}.h5", own) for name, own in [("good", frames[:2]), ("bad", frames)]
    )
    good.save(FOLDER / "kept.xyz")
    with pytest.raises(shardeal.DataError, match="'Lattice'"):
        bad.save(FOLDER / "kept.xyz")
    with pytest.raises(shardeal.FileError, match="nowhere"):
        good.save(FOLDER / "nowhere" / "kept.db")
    assert len(read_entries(FOLDER / "kept.xyz")) == 2 and not list(FOLDER.glob("*.partial"))


def test_the_manuals_accumulation_equals_one_large_step():
    """Each term is linear in a parameter of its own, so its gradient is its mean."""

    class Term(np.ndarray):
        def backward(self):
            gradient[:] += self

    def local_means(batch):
        means = [np.mean(batch[name] ** 2) if len(batch) else 0 for name in ("energy", "pos")]
        return np.diag(means).view(Term)

    data, gradient, steps = opened()[:101], np.zeros(2), []
    optimizer = types.SimpleNamespace(
        step=lambda: steps.append(gradient.copy()), zero_grad=lambda: gradient.fill(0)
    )
    page = Path(__file__).parents[3].joinpath("docs/losses.md").read_text()
    (loop,) = re.findall(r"```python\n(waiting = .*?)```", page, re.S)
    sampler = data.sampler(global_batch=10, seed=3, cost="node")
    exec(loop, {"sampler": sampler, "local_means": local_means, "optimizer": optimizer})
    averaged = shardeal.from_arrays({"steps": [steps], "rank": [RANK]}).column("steps").mean(axis=0)
    for step, shares in zip(averaged, data.plan(1, global_batch=40, seed=3), strict=True):
        frames = [FRAMES[id] for id in shares[0].ids]
        energy = np.mean([frame["energy"] ** 2 for frame in frames])
        pos = np.mean(np.concatenate([frame["positions"] for frame in frames]) ** 2)
        assert np.allclose(step, [energy, 10 * pos], rtol=1e-13)


def test_the_manuals_steps_on_real_files(real_data):
    import h5py

    def converted(values, factor):
        """SPICE's float32 stays that, and is then widened by the join."""
        return (factor * values.astype(float)).astype(np.float32).astype(float)

    source, mine = (
        real_data / "h5-spice/SPICE-1.1.4_n2.hdf5",
        real_data / "xyz-botnet/train_eth_meth.xyz",
    )
    frames = [
        (a.numbers, a.positions, a.get_forces()) for a in ase.io.read(mine, ":", parallel=False)
    ]
    with h5py.File(source, locking=False) as file:
        for group in file.values():
            rows = zip(group["conformations"], group["dft_total_gradient"], strict=True)
            z = group["atomic_numbers"][:]
            frames += [(z, converted(x, Bohr), converted(g, -Hartree / Bohr)) for x, g in rows]
    paths = [
        "z=atomic_numbers:node",
        "pos=conformations:sample,node",
        "g=dft_total_gradient:sample,node",
    ]
    spice = shardeal.open(source, groups="/*", field=paths, roles={"gradient": "g"})
    spice = spice.in_units(length="angstrom", energy="eV")
    data = shardeal.concat([shardeal.open(mine), spice.with_elements(["H", "C", "N", "O"])]).unique(
        "z", "pos"
    )
    firsts = {}
    for id, (z, pos, _) in enumerate(frames):
        if id < 1300 or set(z) <= {1, 6, 7, 8}:
            firsts.setdefault((z.tobytes(), (pos + 0.0).tobytes()), id)
    assert data.ids.tolist() == list(firsts.values())
    largest = data.column("forces", reduce="max_norm")
    assert np.allclose(
        largest, [np.linalg.norm(frames[id][2], axis=1).max() for id in data.ids], rtol=1e-12
    )
    valid = data[largest < 4].split(9, 1, stable=True)[1]
    cells = data.column("cell")
    assert valid.ids.tolist() == [
        id
        for id, force, cell in zip(data.ids, largest, np.nan_to_num(cells), strict=True)
        if force < 4
        and part_by_the_rule(
            {"elements": frames[id][0], "positions": frames[id][1], "cell": cell}, 0, 10
        )
        == 9
    ]
    valid.save(FOLDER / "valid.xyz")
    for id, saved in zip(valid.ids, read_entries(FOLDER / "valid.xyz"), strict=True):
        assert np.allclose(saved["forces"], frames[id][2], rtol=1e-12)
    again = shardeal.open(FOLDER / "valid.xyz").split(9, 1, stable=True)
    assert list(map(len, again)) == [0, len(valid)] and valid.ids[-1] >= 1300
