"""Inputs of the formats that Python reads, and how their libraries read them alone."""

import json
import os
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import ase.db
import atompack
import dpdata
import h5py
import lmdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xarray
from ase.io.jsonio import encode

DISTINCT_ROWS = 200
ROW_GROUP_BYTES = 2**24


class Case(NamedTuple):
    name: str
    ending: str
    rows: int
    write: Callable[[Path, int], None]
    read: Callable[[Path], None]


def molecule(random: np.random.Generator) -> bytes:
    """A row like OMol25's, with 50 atoms on average."""
    atoms = int(random.integers(10, 91))
    data = {f"count_{n}": int(random.integers(500)) for n in range(8)}
    data |= {f"value_{n}": random.normal() for n in range(4)} | {"source": "some/long/path"}
    data |= {f"charges_{n}": random.normal(size=atoms).round(6) for n in range(2 + atoms % 2)}
    data["gap"] = random.random(1 + atoms % 2)
    row = {"numbers": random.integers(1, 84, atoms), "energy": random.normal(), "data": data}
    row |= {name: random.normal(size=(atoms, 3)) for name in ("positions", "forces")}
    row |= {"cell": np.zeros((3, 3)), "pbc": np.zeros(3, bool), "unique_id": "0" * 32}
    return zlib.compress(encode(row).encode())


def write_molecules(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    distinct = [molecule(random) for _ in range(DISTINCT_ROWS)]
    with lmdb.open(str(path), 2**34, subdir=False) as store, store.begin(write=True) as put:
        for row in range(rows):
            put.put(b"%d" % (row + 1), distinct[row % DISTINCT_ROWS])
        put.put(b"nextid", zlib.compress(b"%d" % (rows + 1)))


def read_with_ase(path: Path) -> None:
    for row in ase.db.connect(path, readonly=True, use_lock_file=False).select():
        row.toatoms(add_additional_information=True)


def write_table(path: Path, rows: int, make: Callable[[int], pa.Table]) -> None:
    group = make(min(rows, ROW_GROUP_BYTES * 100 // make(100).nbytes))
    with pq.ParquetWriter(path, group.schema) as writer:
        for first in range(0, rows, len(group)):
            writer.write_table(group.slice(0, rows - first))


def numbers(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    columns = {f"x{n}": random.normal(size=rows) for n in range(10)}
    return pa.table(columns | {f"k{n}": random.integers(0, 10**n, rows) for n in range(6)})


def lists(rows: int) -> pa.Table:
    random = np.random.default_rng(0)
    offsets = np.r_[0, random.integers(10, 91, rows).cumsum()]
    flat = {name: random.normal(size=offsets[-1]).astype("f4") for name in ("pt", "eta", "phi")}
    flat["kind"] = random.integers(0, 30, offsets[-1], "i4")
    columns = {name: pa.ListArray.from_arrays(offsets, values) for name, values in flat.items()}
    return pa.table(columns | {"y": random.normal(size=rows)})


def read_with_pyarrow(path: Path) -> None:
    pq.read_table(path, use_threads=False)


def parquet(name: str, rows: int, make: Callable[[int], pa.Table]) -> Case:
    return Case(name, "parquet", rows, lambda p, n: write_table(p, n, make), read_with_pyarrow)


def outputs(name: str, source: str, rows: int, format: str) -> Case:
    def write(folder: Path, count: int) -> None:
        original = Path(os.environ["SHARDEAL_TEST_DATA"], source)
        for run in range(count):
            (folder / str(run)).mkdir(parents=True)
            shutil.copy(original, folder / str(run))

    def read(folder: Path) -> None:
        for path in folder.glob("*/*"):
            dpdata.LabeledSystem(path, format)

    return Case(name, "runs", rows, write, read)


def write_deepmd(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        file["type.raw"], file["type_map.raw"] = np.arange(50) % 2, np.array([b"O", b"H"])
        for name, width in {"coord": 150, "force": 150, "box": 9, "energy": 1}.items():
            file[f"set.000/{name}.npy"] = random.random((rows, width))


def write_json(path: Path, rows: int) -> None:
    """As MatPES, with 10 atoms in each entry."""
    from pymatgen.core import Structure

    random = np.random.default_rng(0)
    structure = Structure(np.eye(3) * 5, ["Fe", "O"] * 5, random.random((10, 3))).as_dict()
    labels = {"energy": -1.5, "forces": random.random((10, 3)).tolist(), "stress": [0.5] * 6}
    path.write_text(json.dumps([{"matpes_id": "a", "structure": structure} | labels] * rows))


def read_with_pymatgen(path: Path) -> None:
    from pymatgen.core import Structure

    for entry in json.loads(path.read_text()):
        Structure.from_dict(entry["structure"])


def write_atompack(path: Path, rows: int) -> None:
    """The molecules of the ASE-LMDB."""
    few = path.with_suffix(".aselmdb")
    write_molecules(few, DISTINCT_ROWS)
    molecules = []
    for row in ase.db.connect(few, readonly=True, use_lock_file=False).select():
        one = atompack.Molecule.from_arrays(row.positions.astype("f4"), row.numbers.astype("u1"))
        one.energy, one.forces = row.energy, row.forces.astype("f4")
        for name, value in row.data.items():
            if name != "gap":
                one.set_property(name, value, scope="atom" if np.ndim(value) else "molecule")
        molecules.append(one)
    database = atompack.Database(str(path))
    for first in range(0, rows, DISTINCT_ROWS):
        database.add_molecules(molecules[: rows - first])
    database.flush()


def read_with_atompack(path: Path) -> None:
    database = atompack.Database.open(str(path))
    database.get_molecules_flat(list(range(len(database))))


def series(name: str, ending: str, save: Callable[[xarray.Dataset, Path], object]) -> Case:
    def write(path: Path, rows: int) -> None:
        values = np.random.default_rng(0).random((rows, 64, 128), "f4")
        save(xarray.Dataset({"t": (("time", "y", "x"), values)}, {"time": np.arange(rows)}), path)

    return Case(name, ending, 10_000, write, xarray.load_dataset)


CASES = [
    Case("aselmdb", "aselmdb", 20_000, write_molecules, read_with_ase),
    parquet("parquet-numbers", 3_000_000, numbers),
    parquet("parquet-lists", 400_000, lists),
    outputs("outcar", "vasp-ml/OUTCAR.ch4.ml", 500, "vasp/outcar"),
    outputs("vasprun", "vasp-xml/vasprun.h2o.md.10.xml", 300, "vasp/xml"),
    outputs("cp2k", "cp2k-output/cp2k_output", 500, "cp2k/output"),
    Case(
        "deepmd-hdf5",
        "hdf5",
        100_000,
        write_deepmd,
        lambda p: dpdata.LabeledSystem(str(p), "deepmd/hdf5"),
    ),
    Case("pymatgen", "json", 20_000, write_json, read_with_pymatgen),
    Case("atompack", "atp", 100_000, write_atompack, read_with_atompack),
    series(
        "zarr",
        "zarr",
        lambda data, path: data.to_zarr(path, encoding={"t": {"chunks": (50, 64, 128)}}),
    ),
    series("netcdf-classic", "nc", lambda data, path: data.to_netcdf(path, format="NETCDF3_64BIT")),
]
