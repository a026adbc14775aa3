"""What the tests of `pack` for text share."""

import csv
import re

import h5py
import numpy as np

STRINGS = "shardeal_strings/"


class Packed(dict):
    """A packed file's arrays and lists of strings by path, and what the command printed."""

    def __init__(self, path, process):
        self.notes, self.stdout, self.attributes = process.stderr, process.stdout, {}
        with h5py.File(path) as file:
            file.visititems(self.take)

    def take(self, name, item):
        if name.startswith(STRINGS) and isinstance(item, h5py.Dataset):
            self[name.removeprefix(STRINGS)] = [text.decode() for text in item[()]]
        elif isinstance(item, h5py.Dataset):
            self[name] = item[()]
            self.attributes[name] = {
                key: value.decode() if isinstance(value, bytes) else value
                for key, value in item.attrs.items()
            }

    def samples(self, field, level):
        return np.split(self[field], self[f"offsets/{level}"][1:-1])


class Packer:
    """Runs `pack` in a folder of its own. A source is a path, or a pair of a name and contents."""

    def __init__(self, shardeal, folder):
        self.shardeal, self.folder, self.output = shardeal, folder, folder / "packed.h5"

    def write(self, name, contents):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    def run(self, source, *options, **where):
        path = self.write(*source) if isinstance(source, tuple) else source
        self.output.unlink(missing_ok=True)
        return self.shardeal("pack", path, *options, "-o", self.output, **where)

    def __call__(self, source, *options, **where):
        return Packed(self.output, self.run(source, *options, **where))

    def shared(self, source, *options, ranks=3, chunk_bytes=4096):
        """Packs alone, and checks that ranks that share small chunks give the same."""
        alone = self(source, *options)
        together = self(source, *options, "--chunk-bytes", chunk_bytes, ranks=ranks)
        assert_same(together, alone)
        assert notes_of(together) == notes_of(alone) and together.stdout == alone.stdout
        return alone

    def refuses(self, source, *options, saying, status=1, **where):
        message = self.run(source, *options, status=status, **where).stderr
        assert len(re.findall(saying, message)) == 1, message
        assert not self.output.exists() and not list(self.folder.glob("*.partial"))


def notes_of(packed):
    return re.findall("note: .*", packed.notes)


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, err_msg=name, strict=True)


def true_counts(real_data, folder, name):
    """The counts that SOURCES.tsv gives for the file whose name ends in `name`."""
    with open(real_data / "SOURCES.tsv", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        (row,) = (row for row in rows if row["set"] == folder and row["file"].endswith(name))
    pairs = re.findall(r"(\w+)=(\d+)", row["ground_truth"])
    return {key: int(value) for key, value in reversed(pairs)}
