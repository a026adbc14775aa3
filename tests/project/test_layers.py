"""Each folder uses only what lies below it, no files call each other in a circle, and the library
leaves the process to its caller."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ["base", "plan", "geometry", "derive", "batch", "cluster", "hdf5", "source", "store"]
LIBRARY += ["dataset", "sampler", "results", "statistics", "choosing"]
SAMPLER = ["setup", "feed", "pipeline"]  # its subfolders, likewise from the lowest

# The folders of src whose headers each folder may include, besides its own and the public ones.
MAY_INCLUDE = {f"src/{folder}": LIBRARY[:place] for place, folder in enumerate(LIBRARY)} | {
    "src/geometry": ["base"],
    "src/import": [],
    "src/launch": [],
    "src/fortran": [],
    "src/cli": ["import", "launch"],
    "src/python": ["import", "launch"],
    "examples": [],
    "include": [],
}
MAY_INCLUDE_HDF5 = {"src/hdf5", "src/import", "src/cli"}

MPI = r"P?MPI_.*|ompi_.*"
HDF5 = r"H5.*"
FILES = r"f?open(at)?(64)?|f?read|f?write|rename|unlink"
OPENMP = r"GOMP_.*|__kmpc_.*|omp_.*"
MAY_NOT_CALL = {
    "base": [MPI, HDF5],
    "plan": [MPI, HDF5, FILES, OPENMP],
    "derive": [MPI, HDF5, FILES],
    "batch": [MPI, HDF5, FILES],
    "cluster": [HDF5],
    "hdf5": [],
    "source": [HDF5],
    "store": [HDF5],
    "dataset": [HDF5],
    "sampler": [HDF5],
    "statistics": [HDF5],
    "choosing": [HDF5],
    "results": [HDF5],
    "geometry": [MPI, HDF5, FILES],
}
THE_CALLERS_OWN = (
    r"abort|_?exit|__assert_fail|(__)?v?printf(_chk)?|puts|putchar|perror|stdout|stderr|signal"
    r"|sigaction|setenv|chdir|MPI_(Abort|Init|Init_thread|Finalize)|ompi_mpi_comm_world"
)


def includes(folder):
    """Yields each file of a folder with each header that it includes."""
    files = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".c", ".h", ".cpp")]
    assert files
    for path in files:
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.M):
            yield path, header


def folder_of(path, header):
    """The folder of src that holds a header, or None."""
    for candidate in (path.parent / header, ROOT / "src" / header):
        if candidate.is_file() and candidate.resolve().is_relative_to(ROOT / "src"):
            return candidate.resolve().relative_to(ROOT / "src").parts[0]
    return None


def test_every_folder_has_its_rules():
    folders = {f"src/{path.name}" for path in (ROOT / "src").iterdir() if path.is_dir()}
    assert folders <= set(MAY_INCLUDE)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_a_folder_includes_only_what_it_may(folder):
    allowed = {None, Path(folder).name, *MAY_INCLUDE[folder]}
    assert [pair for pair in includes(folder) if folder_of(*pair) not in allowed] == []


@pytest.mark.parametrize("folder", sorted(set(MAY_INCLUDE) - MAY_INCLUDE_HDF5))
def test_hdf5s_headers_stay_in_their_folders(folder):
    assert [pair for pair in includes(folder) if re.match(r"hdf5\.h|H5", pair[1])] == []


@pytest.mark.parametrize("folder", LIBRARY)
def test_a_folder_calls_only_what_it_may(folder, launch, build_folder):
    objects = build_folder / "CMakeFiles" / "shardeal_objects.dir"
    forbidden = re.compile("|".join([*MAY_NOT_CALL[folder], THE_CALLERS_OWN]))
    sources = [path.relative_to(ROOT) for path in (ROOT / "src" / folder).rglob("*.c")]
    listing = launch("nm", "-uA", *(f"{source}.o" for source in sources), cwd=objects).stdout
    assert [line for line in listing.splitlines() if forbidden.fullmatch(line.split()[-1])] == []


COLLECTIVE = re.compile(
    r"\bMPI_I?(all\w+|barrier|bcast|exscan|gather\w*|reduce\w*|scan|scatter\w*|neighbor\w+"
    r"|comm_(?:split|dup|create)\w*)(?=\()",
    re.IGNORECASE,
)


def test_the_program_leaves_collectives_to_the_library():
    """A raw one has no time-out, and doesn't agree on a failure first."""
    found = {
        path.relative_to(ROOT).as_posix(): set(COLLECTIVE.findall(path.read_text()))
        for folder in ("import", "cli")
        for path in (ROOT / "src" / folder).rglob("*.[ch]")
    }
    assert {path: calls for path, calls in found.items() if calls} == {}


@pytest.mark.parametrize("place", range(len(SAMPLER)))
def test_a_part_of_the_sampler_includes_only_lower_parts(place):
    allowed = tuple(f"sampler/{part}/" for part in SAMPLER[: place + 1])
    headers = [header for _, header in includes(f"src/sampler/{SAMPLER[place]}")]
    assert [h for h in headers if h.startswith("sampler/") and not h.startswith(allowed)] == []


@pytest.mark.parametrize(
    ("header", "owner"), [("dataset/root.h", "src/dataset"), ("source/files/list.h", "src/source")]
)
def test_an_inside_stays_in_its_folder(header, owner):
    users = [path for path, included in includes("src") if included == header]
    assert users
    assert [path for path in users if not path.is_relative_to(ROOT / owner)] == []


def test_no_headers_include_each_other_in_a_circle():
    uses = {}
    for path, header in includes("src"):
        uses.setdefault(str(path.relative_to(ROOT / "src")), set()).add(header)
    graphlib.TopologicalSorter(uses).prepare()


def test_no_files_of_the_library_call_each_other_in_a_circle(launch, build_folder):
    objects = build_folder / "CMakeFiles" / "shardeal_objects.dir"
    sources = [path for folder in LIBRARY for path in (ROOT / "src" / folder).rglob("*.c")]
    names = [f"{source.relative_to(ROOT)}.o" for source in sources]
    listing = launch("nm", "-gAP", *names, cwd=objects).stdout
    symbols = [line.split()[:3] for line in listing.splitlines()]
    homes = {name: file for file, name, kind in symbols if kind != "U"}
    calls = {}
    for file, name, kind in symbols:
        if kind == "U" and name in homes:
            calls.setdefault(file, set()).add(homes[name])
    assert len(calls) > len(sources) / 2
    graphlib.TopologicalSorter(calls).prepare()
