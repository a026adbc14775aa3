"""Frames with random names, units and gaps, sent through random chains of packs and views.

Beside each data set goes a plain list of what its frames hold, in Å and eV. What an adapter gives
at the chain's end must equal that list, unless the chain is refused.
"""

import collections
import dataclasses
import itertools
import os
import random
import re
import subprocess
import warnings
from pathlib import Path

import h5py
import numpy as np
from ase import units as ase_units
from ase.data import chemical_symbols

import shardeal

ELEMENTS, CUTOFF = [1, 6, 8], 2.0
PROGRAM = Path(shardeal.__file__).parents[2] / "shardeal"
LENGTHS = {"angstrom": 1, "bohr": ase_units.Bohr, "nm": 10}
ENERGIES = {"eV": 1, "hartree": ase_units.Hartree, "kcal/mol": ase_units.kcal / ase_units.mol}
STANDARD = "angstrom", "eV"
# The powers of length and energy.
POWERS = {"pos": (1, 0), "cell": (1, 0), "energy": (0, 1), "forces": (-1, 1), "stress": (-3, 1)}
NAMES = {
    "energy": ["energy", "REF_energy", "E", "dft_energy"],
    "forces": ["forces", "REF_forces", "force", "gradient", "dft_forces"],
    "stress": ["stress", "REF_stress", "virial"],
    "charge": ["charge", "total_charge"],
}
# By role, what a frame loses with that field. It must not lose its cell.
LABELS = {"energy": "energy", "forces": "forces", "gradient": "forces"}
LABELS |= {"stress": "stress", "virial": "stress", "total_charge": "charge"}


def scale(key, units):
    lengths, energies = POWERS.get(key, (0, 0))
    return LENGTHS[units[0]] ** lengths * ENERGIES[units[1]] ** energies


def make_frame(dice, units, shares):
    numbers, count = np.random.default_rng(dice.getrandbits(32)), dice.randint(1, 4)
    frame = {"units": units, "z": numbers.choice(ELEMENTS, count), "pbc": np.zeros(3, bool)}
    frame["pos"] = numbers.uniform(0.1, 0.4, (count, 3)) + np.arange(count)[:, None] * 0.6
    tensor = numbers.normal(size=(3, 3))
    labels = {"energy": numbers.normal(), "forces": numbers.normal(size=(count, 3))}
    labels |= {"charge": dice.randint(-2, 2), "kind": dice.choice(["bulk", "ion", "md", "slab"])}
    if dice.random() < shares["cell"]:
        frame |= {"cell": np.diag(numbers.uniform(3, 4, 3)), "pbc": np.array([True, True, False])}
        labels["stress"] = tensor + tensor.T
    return frame | {key: value for key, value in labels.items() if dice.random() < shares[key]}


def as_stored(frame, key, name):
    values = np.asarray(frame[key]) / scale(key, frame["units"])
    if name == "virial":
        return -values * np.linalg.det(frame["cell"] / scale("cell", frame["units"]))
    if name == "REF_stress":
        return values[[0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]]
    return -values if name == "gradient" else values


def as_text(frame, names, own_flag):
    def words(values):
        return " ".join(map(repr, np.ravel(values).tolist()))

    names = names | {"cell": "Lattice", "pos": "pos"}
    stored = {key: as_stored(frame, key, name) for key, name in names.items() if key in frame}
    columns = [key for key in ("pos", "forces") if key in stored]
    keys = [f'{names[key]}="{words(stored[key])}"' for key in stored if key not in columns]
    keys += ["Properties=species:S:1:" + ":".join(f"{names[key]}:R:3" for key in columns)]
    keys += ['pbc="T T F"'] * ("cell" in frame) + [own_flag, f"serial={len(frame['z'])}"]
    keys += [f"kind={frame['kind']}"] if "kind" in frame else []
    atoms = [
        " ".join([chemical_symbols[z], *(words(stored[key][atom]) for key in columns)])
        for atom, z in enumerate(frame["z"])
    ]
    return "\n".join([str(len(atoms)), " ".join(keys), *atoms, ""])


def pack(*words):
    done = subprocess.run(
        [PROGRAM, "pack", "-q", *map(str, words)], capture_output=True, text=True, timeout=60
    )
    assert done.returncode in (0, 1, 2), done.stderr
    if done.returncode:
        raise shardeal.DataError(done.stderr)


@dataclasses.dataclass
class Link:
    """A file or a data set, what its frames hold, and how it came about."""

    data: object
    frames: list
    story: str


def make_file(dice, path):
    units = dice.choice([STANDARD] * 2 + [("bohr", "hartree"), ("nm", "kcal/mol")])
    shares = {key: dice.choice([0, 0.6, 0.6, 1]) for key in (*NAMES, "cell", "kind")}
    frames = [make_frame(dice, units, shares) for _ in range(dice.randint(3, 6))]
    held = set().union(*frames)
    names = {key: dice.choice(choices) for key, choices in NAMES.items() if key in held}
    own_flag = f"has_{names['energy']}=F" if "energy" in held and dice.random() < 0.3 else ""
    text, first = path.with_suffix(".xyz"), path.with_suffix(".0.h5")
    text.write_text("".join(as_text(frame, names, own_flag) for frame in frames))
    words = ["--category", "kind"] * ("kind" in held)
    roles = [f"{key}={name}" for key, name in names.items() if "dft" in name]
    words += ["--roles", ",".join(roles)] if roles and dice.random() < 0.9 else []
    pack(text, "-o", first, *words)
    if units != STANDARD:
        record_units(first, names, units)
    return Link(first, frames, f"file({names}, {units}, {own_flag}, {words})")


def record_units(path, names, units):
    with h5py.File(path, "a") as file:
        file["pos"].attrs["units"] = units[0]
        if "energy" in names:
            file[names["energy"]].attrs["units"] = units[1]
        if "forces" in names and "energy" not in names:
            file[names["forces"]].attrs["units"] = f"{units[1]}/{units[0]}"
        if "stress" in names and "energy" not in names:
            per_volume = "" if names["stress"] == "virial" else f"/{units[0]}^3"
            file[names["stress"]].attrs["units"] = units[1] + per_volume


def choose_fields(dice, schema, frames):
    """Some fields without their flags, and what the frames are left with."""
    flags = {field.presence for field in schema.values()}
    fields = [name for name in schema if name not in flags and name != "source"]
    needed = {schema.roles["elements"], schema.roles["positions"], "serial"}
    atoms = {schema.roles.get("cell"), schema.roles.get("periodic")}
    kept = [n for n in fields if n in needed or dice.random() < (0.97 if n in atoms else 0.8)]
    # A look-alike stays, since only the frames' maker knows what it holds.
    kept += [name for name in fields if name not in kept and name.startswith("dft")]
    lost = {LABELS.get(schema[name].role, name) for name in fields if name not in kept}
    if "stress" in lost:
        kept = [name for name in kept if LABELS.get(schema[name].role) != "stress"]
    lost -= {"cell", "pbc"}
    dice.shuffle(kept)
    return kept, [{key: v for key, v in frame.items() if key not in lost} for frame in frames]


def converted(frames, units):
    return [frame | {"units": units} for frame in frames]


class Chain:
    def __init__(self, dice, files, folder):
        self.dice, self.files = dice, files
        self.paths = (folder / f"{number}.h5" for number in itertools.count())

    def some_files(self, more):
        """Mostly in one set of units."""
        first = self.dice.choice(self.files)
        alike = [f for f in self.files if f.frames[0]["units"] == first.frames[0]["units"]]
        others = alike if self.dice.random() < 0.9 else self.files
        links = [first, *self.dice.choices(others, k=self.dice.choice(more))]
        frames = [frame for link in links for frame in link.frames]
        return Link([link.data for link in links], frames, " + ".join(x.story for x in links))

    def pack(self, link):
        path, frames, words = next(self.paths), link.frames, []
        if self.dice.random() < 0.4:
            with shardeal.open(link.data) as data:
                kept, frames = choose_fields(self.dice, data.schema, frames)
            words += ["--fields", ",".join(kept)]
        if self.dice.random() < 0.5:
            units = self.some_units()
            words += ["--units", "length={},energy={}".format(*units)]
            frames = converted(frames, units)
        pack(*link.data, "-f", "-o", path, *words)
        return Link([path], frames, f"pack({link.story}, {words})")

    def open(self):
        link = (
            self.pack(self.some_files([0] * 9 + [1]))
            if self.dice.random() < 0.12
            else self.some_files([0, 0, 1, 2])
        )
        options = {"missing": "fill", "shared_memory": self.dice.choice(["auto", "off"])}
        data, frames = shardeal.open(link.data, **options), link.frames
        if self.dice.random() < 0.3:
            options["fields"], frames = choose_fields(self.dice, data.schema, frames)
            data = shardeal.open(link.data, **options)
        return Link(data, frames, f"open({link.story}, {options})")

    def some_units(self):
        return self.dice.choice(list(LENGTHS)), self.dice.choice(list(ENERGIES))

    def in_units(self, link, units=None):
        units = units or self.some_units()
        story = f"{link.story}.in_units{units}"
        return Link(link.data.in_units(*units), converted(link.frames, units), story)

    def select(self, link):
        schema = link.data.schema
        kept, frames = choose_fields(self.dice, schema, link.frames)
        renamed = {}
        for name in [name for name in kept if schema[name].role and self.dice.random() < 0.3]:
            usual = NAMES.get(schema[name].role, [])[:2] if name in schema.roles.values() else []
            usual = [other for other in usual if other not in kept]
            new_name = self.dice.choice([f"my_{name}", *usual])
            if new_name not in renamed:
                renamed[new_name] = name
                kept.remove(name)
        story = f"{link.story}.select({kept}, {renamed})"
        return Link(link.data.select(kept, **renamed), frames, story)

    def assign(self, link):
        """New energies for all frames, in the units of the old."""
        name = link.data.roles.get("energy")
        if name is None:
            return link
        units = next((f["units"] for f in link.frames if "energy" in f), link.frames[0]["units"])
        values = np.array([self.dice.gauss(0, 1) for _ in link.frames])
        values = values.reshape(-1, *link.data.schema[name].shape)
        frames = [
            frame | {"energy": value.item() * scale("energy", units), "units": units}
            for frame, value in zip(link.frames, values, strict=True)
        ]
        return Link(link.data.assign(**{name: values}), frames, f"{link.story}.assign({name})")

    def concat(self, link):
        links = [link, self.views(self.open(), self.dice.randint(0, 1))]
        self.dice.shuffle(links)
        if self.dice.random() < 0.85:
            units = self.some_units()
            links = [self.in_units(part, units) for part in links]
        parts = [part.data for part in links]
        parts = [part.select([name for name in part.schema if name != "source"]) for part in parts]
        story = f"concat({links[0].story}, {links[1].story})"
        return Link(shardeal.concat(parts), links[0].frames + links[1].frames, story)

    def windows(self, link):
        windows = {"ahead": ("serial", [0, 1])}
        if (name := link.data.roles.get("energy")) and self.dice.random() < 0.6:
            windows |= {"later": (name, [1]), self.dice.choice([name, "energy"]): (name, [0])}
        view = link.data.windows(**windows)
        by_id = dict(zip(link.data.ids.tolist(), link.frames, strict=True))
        return Link(view, [by_id[i] for i in view.ids.tolist()], f"{link.story}.windows({windows})")

    def views(self, link, count):
        for step in self.dice.choices(
            [self.select, self.assign, self.concat, self.in_units], k=count
        ):
            link = step(link)
        return link

    def run(self):
        link = self.views(self.open(), self.dice.randint(0, 4))
        link = self.windows(link) if self.dice.random() < 0.3 else link
        return self.in_units(link, STANDARD) if self.dice.random() < 0.9 else link


def check_kinds(link, batch):
    names = link.data.categories("kind") if "kind" in link.data else None
    found = [names[code] if code >= 0 else None for code in batch["kind"]] if names else []
    assert found == [frame.get("kind") for frame in link.frames if names]
    assert names or not any("kind" in frame for frame in link.frames)


def check(link, batch, found):
    """`found` has an array for each key, with NaN for a missing label."""
    check_kinds(link, batch)
    lengths = {frame["units"][0] for frame in link.frames}
    energies = {f["units"][1] for f in link.frames if f.keys() & {"energy", "forces", "stress"}}
    assert len(lengths) == 1 and len(energies) <= 1, "mixed units"
    for key, values in found.items():
        expected = []
        for frame in link.frames:
            sizes = {"energy": 1, "forces": frame["pos"].size, "stress": 9}
            lacking = (
                np.full(sizes[key], np.nan) if key in sizes else np.zeros(9 if key == "cell" else 1)
            )
            expected += np.ravel(
                frame.get(key, lacking) / np.float64(scale(key, frame["units"]))
            ).tolist()
        values = np.ravel(np.asarray(values, np.float64))
        np.testing.assert_allclose(values, expected, rtol=1e-9, atol=1e-12, err_msg=key)


def try_chains(folder, adapt, count):
    """`adapt` gives what a batch holds for a framework. SHARDEAL_CHAINS asks for more chains."""
    count, refusals = int(os.environ.get("SHARDEAL_CHAINS", count)), collections.Counter()
    for seed in range(count):
        dice = random.Random(seed)
        if seed % 40 == 0:
            files = [make_file(dice, folder / f"file{seed}_{number}") for number in range(8)]
        try:
            with warnings.catch_warnings(action="ignore", category=shardeal.Note):
                link = Chain(dice, files, folder).run()
                cutoff = CUTOFF / scale("pos", link.frames[0]["units"])
                batch = link.data.sampler(cutoff=cutoff, prefetch=0).fetch(link.data.ids)
            found = adapt(batch)
        except (shardeal.DataError, shardeal.ArgumentError) as error:
            refusals[re.sub(r"/\S+\.h5|'\w+'|\d+", "_", str(error))[:100]] += 1
            continue
        try:
            check(link, batch, found)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {link.story}") from error
    print(f"{count} chains, {refusals.total()} refused:", *refusals.most_common(), sep="\n")
    assert refusals.total() < 0.4 * count
