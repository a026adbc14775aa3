"""What fields mean, through every view and writer. Every rank of one job runs these."""

import itertools
import os
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest

import shardeal
from shardeal import ArgumentError, DataError, StateError

FOLDER, NUMBERS = Path(os.environ["FOLDER"]), itertools.count()
BOHR, HARTREE = 0.52917721, 27.211386
POS = np.arange(24.0).reshape(8, 3) ** 1.5 / 20
ATOMS = {"z": np.array([1, 8] * 4), "pos": POS}  # four samples, as all of the following
ENERGY, HAS = np.array([1.0, 2, 0, 4]), np.array([True, True, False, True])
CELL = np.tile(9 * np.eye(3), (4, 1, 1))
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(params=["auto", "off"])
def opened(request):
    return lambda *paths, **options: shardeal.open(*paths, shared_memory=request.param, **options)


def made(fill):
    """A new path, which rank 0 has passed to `fill`."""
    path = FOLDER / f"{next(NUMBERS)}.h5"
    with shardeal.together():
        if shardeal.rank() == 0:
            fill(path)
    return path


def stored(arrays, units=None, categories=None):
    """A file that records no roles and no flags. Beside `pos`, 8 rows are those of the atoms."""

    def fill(path):
        with h5py.File(path, "w") as file:
            for name, values in arrays.items():
                file[name] = values
                if "pos" in arrays and len(values) == 8:
                    file[name].attrs["level"] = "node"
            if "pos" in arrays:
                file["offsets/node"] = np.arange(0, 9, 2)
            for name, text in (units or {}).items():
                file[name].attrs["units"] = text
            for name, names in (categories or {}).items():
                file[f"shardeal_strings/categories/{name}"] = names

    return made(fill)


def whole(data, **options):
    return data.sampler(**options).fetch(data.ids)


def near(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-12)


# Roles


def test_usual_names_give_roles_and_the_user_overrules_them(opened):
    path = stored(ATOMS | {"REF_energy": ENERGY, "dft_energy": -ENERGY, "force": POS})
    usual = {"elements": "z", "positions": "pos", "energy": "REF_energy", "forces": "force"}
    assert opened(path).roles == usual
    chosen = opened(path, roles={"energy": "dft_energy", "forces": None})
    assert chosen.roles == {"elements": "z", "positions": "pos", "energy": "dft_energy"}
    assert chosen.select("z", e="dft_energy").roles == {"elements": "z", "energy": "e"}
    for roles, saying in [
        ({"enrgy": "z"}, "unknown role 'enrgy'"),
        ({"energy": "e"}, "unknown field 'e'"),
        ({"energy": "pos"}, "'pos' can't have the role energy"),
    ]:
        with pytest.raises(ArgumentError, match=saying):
            opened(path, roles=roles)


@pytest.mark.parametrize(
    ("names", "saying"), [(["energy", "E"], "both 'E' and 'energy'"), (["my_energy"], "looks like")]
)
def test_a_role_in_doubt_is_an_error_only_where_it_is_needed(names, saying):
    data = shardeal.open(stored(ATOMS | dict.fromkeys(names, ENERGY)))
    assert len(whole(data, cutoff=3)) == 4
    with pytest.raises(DataError, match=saying):
        data.fit_references()


def test_a_setting_of_a_calculation_looks_like_no_charge():
    schema = shardeal.open(stored(ATOMS | {"mix_charge_amp": ENERGY, "net_spin": ENERGY})).schema
    assert schema.field_for("total_charge") is None
    with pytest.raises(DataError, match="'net_spin' looks like"):
        schema.field_for("spin")


@pytest.mark.parametrize("fields", [None, ["pos", "REF_energy", "gradient"]])
def test_files_join_by_role_whichever_name_is_chosen(opened, fields):
    a = stored(ATOMS | {"energy": ENERGY, "has_energy": HAS, "forces": POS})
    b = stored(ATOMS | {"REF_energy": -ENERGY, "gradient": POS})
    data = opened(a, b, missing="fill", fields=fields)
    energy, forces = ("REF_energy", "gradient") if fields else ("energy", "forces")
    batch = whole(data)
    near(batch[energy], [*ENERGY, *-ENERGY])
    assert batch[f"has_{energy}"].tolist() == [*HAS, *[True] * 4]
    assert data.schema[forces].role == "forces"
    near(batch[forces], [*POS, *-POS])


def test_a_chosen_label_is_in_doubt_beside_a_file_with_only_a_look_alike():
    paths = [stored(ATOMS | {name: ENERGY}) for name in ("energy", "dft_energy")]
    for fields in None, ["z", "pos", "energy"]:
        with pytest.raises(DataError, match="role energy"):
            shardeal.open(paths, missing="fill", fields=fields).schema.field_for("energy")


def test_the_forms_of_a_role_join(opened):
    fixed = np.arange(8) % 3 == 0
    a = opened(stored(ATOMS | {"stress": np.tile(np.arange(1.0, 7), (4, 1)), "fixed": fixed}))
    b = opened(stored(ATOMS | {"REF_stress": CELL, "move_mask": fixed}))
    batch = whole(shardeal.concat([a, b]))
    near(batch["stress"], [[[1, 6, 5], [6, 2, 4], [5, 4, 3]]] * 4 + [*CELL])
    assert batch["fixed"].tolist() == [*fixed, *~fixed]


def test_edges_and_atoms_are_refused_once_the_cell_is_left_out():
    path = stored(ATOMS | {"cell": CELL})
    view = shardeal.open(path).select("z", "pos")
    for data in view, shardeal.open(path, fields=["z", "pos"]), shardeal.concat([view, view]):
        with pytest.raises(DataError, match="leave out the one with the role cell"):
            data.sampler(cutoff=3)
        with pytest.raises(DataError, match="leave out the one with the role cell"):
            whole(data).to_ase()


# Units


def test_a_view_converts_each_role_by_its_powers(opened):
    arrays = ATOMS | {"energy": ENERGY, "forces": POS, "stress": CELL, "gap": ENERGY}
    data = opened(stored(arrays, {"energy": "Hartree"}), units={"pos": "bohr"})
    view = data.in_units()
    factors = {"pos": BOHR, "energy": HARTREE, "forces": HARTREE / BOHR, "gap": 1}
    for same in view, shardeal.concat([view]), data.in_units("nm", "meV").in_units():
        batch = whole(same)
        for name, factor in (factors | {"stress": HARTREE / BOHR**3}).items():
            near(batch[name], arrays[name] * factor)
        near(same.column("energy"), ENERGY * HARTREE)
        near(same.statistics()["forces"].mean, POS.mean() * HARTREE / BOHR)
    assert view.units["forces"] == "eV/angstrom"
    near(whole(data.in_units(energy="eV"))["forces"], POS * HARTREE)
    near(whole(view.windows(e=("energy", [0, 1])))["e"][0], ENERGY[:2] * HARTREE)
    near(whole(view.assign(energy=ENERGY).in_units(energy="meV"))["energy"], ENERGY * 1000)
    near(whole(data.select("forces").in_units())["forces"], POS * HARTREE / BOHR)
    near(sum(view.fit_references().values()), ENERGY.mean() * HARTREE)


def test_edges_are_found_in_the_views_units():
    data = shardeal.open(stored(ATOMS), units={"pos": "nm"})
    distances = np.linalg.norm(POS[::2] - POS[1::2], axis=1)
    for view, cutoff in (data, 1.2), (data.in_units(), 1.2), (data.in_units(), 12):
        expected = 2 * np.sum(distances * (1 if view is data else 10) < cutoff)
        assert view.statistics(cutoff=cutoff).mean_neighbours * 8 == expected
        assert len(whole(view, cutoff=cutoff)["edge_shift"]) == expected


def test_forces_follow_the_units_of_an_energy_that_gets_its_role_later():
    path = stored(ATOMS | {"dft_energy": ENERGY, "forces": POS}, {"dft_energy": "hartree"})
    view = shardeal.open(path).select("pos", "forces", energy="dft_energy").in_units()
    near(whole(view)["forces"], POS * HARTREE)


def test_no_field_follows_the_units_of_another_part_or_a_spare_energy():
    ours = shardeal.open(stored(ATOMS | {"energy": ENERGY, "forces": POS}))
    theirs = shardeal.open(stored(ATOMS | {"dft_energy": ENERGY}, {"dft_energy": "hartree"}))
    joined = shardeal.concat([theirs, ours])
    joined.save(saved := made(lambda _: None))
    for view in joined, shardeal.open(saved):
        batch = whole(view[4:].in_units())
        near(batch["energy"], ENERGY)
        near(batch["forces"], POS)
    both = {"energy": ENERGY, "dft_energy": ENERGY, "forces": POS}
    view = shardeal.open(stored(ATOMS | both, {"dft_energy": "hartree"}))
    near(whole(view.select("dft_energy", "forces").in_units())["forces"], POS)


def test_other_units_do_not_join():
    a, b = (stored(ATOMS | {"energy": ENERGY}, units) for units in ({}, {"energy": "kJ/mol"}))
    for join in (
        lambda: shardeal.open(a, b),
        lambda: shardeal.open(a, b, missing="fill"),
        lambda: shardeal.concat([shardeal.open(a), shardeal.open(b)]),
    ):
        with pytest.raises(DataError, match=r"'kJ/mol' in .* but 'eV'"):
            join()
    with pytest.raises(ArgumentError, match="'furlong' is no known unit of length"):
        shardeal.open(a).in_units(length="furlong")


# Presence and categories


def test_a_flag_follows_its_field(opened):
    path = stored({"y": ENERGY, "has_y": HAS, "x": ENERGY})
    data = opened(path)
    for view, name in [
        (opened(path, fields=["y"]), "y"),
        (data.select("y"), "y"),
        (data.select(label="y"), "label"),
        (shardeal.concat([data.select("y")]), "y"),
        (data.windows(now=("y", [0])), "now"),
    ]:
        assert view.schema[name].presence == f"has_{name}"
        assert whole(view)[f"has_{name}"].ravel().tolist() == HAS.tolist()
    assert data.select(label="y").statistics()["label"].mean == pytest.approx(7 / 3)
    assert list(data.select("x").schema) == ["x"]
    assert sorted(data.assign(y=ENERGY).schema) == ["x", "y"]
    assert data.assign(has_y=~HAS, y=ENERGY).statistics()["y"].count == 1


def test_categories_get_one_list(opened):
    a = stored({"kind": np.int8([0, 1, -1])}, categories={"kind": ["md", "slab"]})
    b = stored({"kind": np.int8([1, 0])}, categories={"kind": ["bulk", "md"]})
    for data in opened(a, b), opened(a, b, missing="fill"), shardeal.concat(map(opened, [a, b])):
        assert data.categories("kind") == ["bulk", "md", "slab"]
        assert whole(data)["kind"].tolist() == data.column("kind").tolist() == [1, 2, -1, 1, 0]
    assert whole(opened(a, stored({"x": [1]}), missing="fill"))["kind"][-1] == -1
    with pytest.raises(DataError, match=r"codes of categories .* but plain numbers"):
        opened(a, stored({"kind": np.int8([0])}))


def test_writers_record_what_fields_mean():
    meaning = {"roles": {"energy": "u"}, "units": {"u": "hartree"}}
    own = range(4)[shardeal.rank() :: shardeal.ranks()]
    samples = [{"n": n, "u": 1.0 + n} if HAS[n] else {"n": n} for n in own]
    shardeal.write(path := made(id), samples, missing="fill", **meaning)
    data = shardeal.open(path)
    with data.results(predicted := made(id)) as results:
        for batch in data.sampler(batch_size=2):
            results.put(batch, u=batch["u"])
    for found in data, shardeal.open(predicted):
        assert (found.roles, found.units) == (meaning["roles"], meaning["units"])
    assert data.schema["u"].presence == "has_u"
    assert data.statistics()["u"].count == 3


# Series


def series(times, latitudes=(10, 20), since="days since 2000-01-01"):
    def fill(path):
        with netCDF4.Dataset(path, "w") as file:
            for name, values in {"time": times, "lat": latitudes}.items():
                file.createDimension(name, len(values))
                file.createVariable(name, "f8", (name,))[:] = values
            file["time"].units = since
            file.createVariable("t", "f4", ("time", "lat"))[:] = np.outer(times, [1, 1])

    return made(fill)


def test_other_grids_and_time_units_do_not_open_as_one():
    first = series([0, 1, 2])
    assert len(shardeal.open(first, series([3, 4, 5]))) == 6
    with pytest.raises(DataError, match=r"'t'.*another grid.*lat"):
        shardeal.open(first, series([3, 4, 5], latitudes=(20, 10)))
    with pytest.raises(DataError, match=r"'time'.*'days since 2001-01-01'"):
        shardeal.open(first, series([0, 1, 2], since="days since 2001-01-01"))


@pytest.mark.parametrize("fields", [None, ["t"]])
@pytest.mark.parametrize(
    ("times", "anchors"),
    [
        ([0, 31, 59, 90, 120], [0, 1, 2, 3]),  # months
        ([0, 1, 2, 4, 5], [0, 1, 3]),
        ([0, 1, 1, 2, 0, 1], [0, 2, 4]),
    ],
)
def test_no_window_spans_a_gap_or_a_step_back(opened, fields, times, anchors):
    path = series(times)
    assert opened(path, fields=fields).windows(x=("t", [0, 1])).ids.tolist() == anchors
    untimed = opened(path, fields=fields, roles={"time": None})
    assert len(untimed.windows(x=("t", [0, 1]))) == len(times) - 1


@pytest.mark.parametrize("name", ["time", "timestamp"])
def test_nanoseconds_are_not_rounded(name):
    times = 1_700_000_000_123_456_789 + 100 * np.array([0, 1, 2, 4, 5, 6, 7])
    path = stored({"x": np.zeros(7), name: times, f"has_{name}": np.arange(7) != 5})
    assert shardeal.open(path).windows(w=("x", [0, 1])).ids.tolist() == [0, 1, 3]


def test_windows_are_refused_where_the_time_is_out_of_reach():
    path = series([0, 1, 2, 4, 5])
    untimed = shardeal.open(stored({"t": ENERGY}))
    for data in (
        shardeal.concat([shardeal.open(path).select("t")]),
        shardeal.open(path, fields=["t"], missing="fill"),
        untimed.assign(time=ENERGY).select("t"),
    ):
        with pytest.raises(DataError, match="leave out the one with the role time"):
            data.windows(x=("t", [0, 1]))
    joined = shardeal.concat([shardeal.open(path).select("t")], roles={"time": None})
    assert len(joined.windows(x=("t", [0, 1]))) == 4


def test_files_out_of_order_share_no_window():
    data = shardeal.open(series([3, 4, 5]), series([0, 1, 2]), series([3, 4, 5]))
    view = data.windows(x=("t", [0, 1]), across_files=True)
    assert view.ids.tolist() == [0, 1, 3, 4, 5, 6, 7]


def test_the_parts_of_a_split_share_steps_only_if_asked():
    data = shardeal.open(series(range(20))).assign(run=np.arange(20) // 5)
    view = data.windows(x=("t", [0, 1]))
    for split in lambda: view.split(1, 1), lambda: view.sampler(split=[1, 1], part=0):
        with pytest.raises(ArgumentError, match="share steps"):
            split()
    assert sum(map(len, view.split(1, 1, overlap=True))) == 19
    by_run = data.windows(x=("t", [0, 1]), by="run")
    assert [len(part) for part in by_run.split(1, 1, by="run")] == [8, 8]


def test_values_that_were_never_written_are_nan_or_refused(opened):
    def holed(fill_value):
        def fill(path):
            with h5py.File(path, "w") as file:
                file.create_dataset("y", (4,), "f4", chunks=(2,), fillvalue=fill_value)[:2] = 1

        return made(fill)

    near(whole(opened(holed(np.nan)))["y"], [1, 1, np.nan, np.nan])
    near(whole(opened(holed(7), unwritten="fill"))["y"], [1, 1, 7, 7])
    with pytest.raises(DataError, match="never written"):
        opened(holed(7))


# Rotation and references


def test_every_role_with_a_direction_turns_with_the_atoms(opened):
    tensor = np.array([[1.0, 6, 5], [6, 2, 4], [5, 4, 3]])
    arrays = ATOMS | {"cell": CELL, "gradient": POS[::-1], "REF_dipole": POS[:4]}
    arrays |= {"virial": np.tile(tensor, (4, 1, 1))}
    view = opened(stored(arrays)).windows(dipoles=("REF_dipole", [0, 1]))
    batch = whole(view, rotate=True)
    for place, turn in enumerate(batch["cell"] / 9):
        atoms = slice(2 * place, 2 * place + 2)
        assert not np.allclose(turn, np.eye(3))
        near(batch["pos"][atoms], POS[atoms] @ turn)
        near(batch["gradient"][atoms], POS[::-1][atoms] @ turn)
        near(batch["dipoles"][place], POS[place : place + 2] @ turn)
        near(batch["virial"][place], turn.T @ tensor @ turn)


def test_an_element_without_a_labelled_sample_has_no_reference():
    numbers = np.array([1, 1, 1, 8, 6, 6, 8, 8])
    arrays = {"numbers": numbers, "pos": POS, "E": [-2.0, -9, 0, -16], "has_E": HAS}
    data = shardeal.open(stored(arrays))
    references = data.fit_references()
    assert references == pytest.approx({1: -1, 8: -8})
    near(whole(data[:2], references={"E": references})["E"], [0, 0])
    with pytest.raises(DataError, match=r"element 6"):
        whole(data.assign(E=ENERGY), references={"E": references})


# States


@pytest.mark.parametrize("missing", ["refuse", "fill"])
def test_a_state_knows_its_files_places_and_contents(opened, missing):
    """No sample differs at which the fingerprint looks."""
    values = np.zeros((3, 100))
    values[:, 5] = 1, 2, 3
    a, b, c = (stored({"x": row}) for row in values)
    state = opened(a, b, missing=missing).sampler(batch_size=2).state_dict()
    copy = stored({"x": values[0]})
    opened(copy, b, missing=missing).sampler(batch_size=2).load_state_dict(state)
    for paths in (b, a), (a, c):
        with pytest.raises(StateError, match="another data set"):
            opened(paths, missing=missing).sampler(batch_size=2).load_state_dict(state)


def test_a_state_knows_the_values_of_arrays_however_the_ranks_share_them():
    def sampler(values, own):
        return shardeal.from_arrays({"x": values[own]}).sampler(batch_size=2)

    values, own = np.zeros(100), np.array_split(np.arange(100), shardeal.ranks())[shardeal.rank()]
    state = sampler(values, own).state_dict()
    sampler(values, slice(0 if shardeal.rank() else 100)).load_state_dict(state)
    values[5] = 1
    with pytest.raises(StateError, match="another data set"):
        sampler(values, own).load_state_dict(state)
