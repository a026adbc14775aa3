"""Small inputs of the formats that Python reads, and what packed files hold."""

import csv
import re
import struct
import sys
from pathlib import Path

import h5py
import numpy as np


class Packer:
    """A test's first command with `chunk_bytes`, and its first damaged input, also run on three
    ranks."""

    def __init__(self, program, folder):
        self.program, self.folder, self.notes = program, folder, ""
        self.output = folder / "packed.h5"
        self.tried = set()  # statuses

    def run(self, words, status, **where):
        self.output.unlink(missing_ok=True)
        where["env"] = {"SHARDEAL_PYTHON": sys.executable} | where.get("env", {})
        return self.program("pack", *words, "-q", "-o", self.output, status=status, **where)

    def __call__(self, *words, chunk_bytes=None):
        alone = self.run(words, 0)
        self.notes, found = alone.stderr, contents(self.output)
        if chunk_bytes and 0 not in self.tried:
            self.tried.add(0)
            shared = self.run([*words, "--chunk-bytes", chunk_bytes], 0, ranks=3)
            assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
            assert_same(contents(self.output), found)
        return found

    def refuses(self, *words, saying, status=1, **where):
        self.notes = self.run(words, status, **where).stderr
        assert re.search(saying, self.notes), self.notes
        if "damaged" in saying and status not in self.tried:
            self.tried.add(status)
            message = self.run(words, status, ranks=3, **where).stderr
            assert len(re.findall(saying, message)) == 1, message
        assert list(self.folder.iterdir()) == []


def rows(packed, name):
    return np.split(packed[name], packed[f"offsets/{packed[f'{name}@level']}"][1:-1])


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    return path


def real_files(real_data, *sets):
    with open(real_data / "SOURCES.tsv", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            if row["set"] in sets:
                counts = re.findall(r"(\w+)=(\d+)", row["ground_truth"])
                yield real_data / row["set"] / row["file"], {key: int(n) for key, n in counts}


def contents(path):
    """A packed file's arrays, and its lists of strings, by path."""
    found = {}

    def take(name, item):
        if isinstance(item, h5py.Dataset) and name.startswith("shardeal_strings/"):
            found[name.partition("/")[2]] = item.asstr()[:].tolist()
        elif isinstance(item, h5py.Dataset):
            found[name] = item[()]
            if level := item.attrs.get("level"):
                found[f"{name}@level"] = level if isinstance(level, str) else level.decode()

    with h5py.File(path) as file:
        file.visititems(take)
    return found


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, err_msg=name, strict=True)


def make_frames(count=40):
    """With values that text holds exactly, and labels and constraints that only some have."""
    import ase
    from ase.calculators.singlepoint import SinglePointCalculator
    from ase.constraints import FixAtoms

    random = np.random.default_rng(0)

    def numbers(*shape):
        return random.integers(0, 512, shape) / 128

    frames = []
    for number in range(count):
        size = 1 + number % 5
        atoms = ase.Atoms(random.integers(1, 80, size), numbers(size, 3))
        results = {"energy": -1e5 - number / 8, "forces": numbers(size, 3)}
        if number % 3:
            atoms.cell, atoms.pbc = np.eye(3) * 6 + numbers(3, 3) / 4, [True, True, number % 2]
            results["stress"] = numbers(6)
        if number % 4 == 1:
            atoms.set_constraint(FixAtoms([0]))
            atoms.set_tags(np.arange(size) + 1)
        if number % 7 == 2:
            results |= {"charges": numbers(size), "dipole": numbers(3)}
        atoms.info = {"spin": number % 2 + 1, "kind": "ab"[number % 2] + "é" * (number == 5)}
        atoms.info["levels"] = numbers(2 + number % 2)
        if number == count - 1:
            atoms.info["rare"] = True
        atoms.calc = SinglePointCalculator(atoms, **results)
        frames.append(atoms)
    return frames


def write_database(path, frames):
    """A number or a text goes into the row's pairs, and an array into its data."""
    import ase.db

    with ase.db.connect(path) as database:
        for atoms in frames:
            data = {
                key: value for key, value in atoms.info.items() if np.ndim(value) or key == "more"
            }
            pairs = {key: value for key, value in atoms.info.items() if key not in data}
            database.write(atoms, pairs, data)
    return path


def write_megatron(prefix, sequences, bounds=None, code=8, dtype="<u2", modes=b""):
    bounds = range(len(sequences) + 1) if bounds is None else bounds
    lengths = np.array([len(sequence) for sequence in sequences], "<i4")
    offsets = (np.cumsum(lengths) - lengths) * np.dtype(dtype).itemsize
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(sequences), len(bounds))
    tables = (lengths, offsets.astype("<i8"), np.array(bounds, "<i8"))
    Path(f"{prefix}.idx").write_bytes(header + b"".join(map(bytes, tables)) + modes)
    np.concatenate(sequences).astype(dtype).tofile(f"{prefix}.bin")
    return Path(f"{prefix}.bin")


def write_system(folder, types, names, sets, periodic=True):
    """One of DeePMD's. Each set is a dict of arrays."""
    folder.mkdir(parents=True)
    np.savetxt(folder / "type.raw", types, "%d")
    (folder / "type_map.raw").write_text("\n".join(names))
    if not periodic:
        (folder / "nopbc").touch()
    for number, arrays in enumerate(sets):
        (folder / f"set.{number:03}").mkdir()
        for name, values in arrays.items():
            np.save(folder / f"set.{number:03}" / name, values)
    return folder
