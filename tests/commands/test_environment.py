"""What the program tells a site's staff."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A string that is all one name in capitals, in a file that reads the environment.
NAME = re.compile(r'"([A-Z][A-Z0-9]{2,}|[A-Z][A-Z0-9]*_\w*[A-Za-z])"')


def test_the_manual_and_the_docs_list_each_variable_that_is_read(shardeal):
    texts = [path.read_text() for end in ("c", "py") for path in (ROOT / "src").rglob(f"*.{end}")]
    readers = [text for text in texts if re.search(r"getenv\b|os\.environ", text)]
    read = {name for text in readers for name in NAME.findall(text)}
    assert {"TERM", "OMP_NUM_THREADS", "SLURM_LOCALID", "OMPI_MCA_ess"} < read

    manual = shardeal("--manual").stdout.split(".SH ENVIRONMENT\n")[1].split("\n.SH")[0]
    in_manual = set(", ".join(re.findall(r"^\.B\n\\&(.*)", manual, re.M)).split(", "))
    page = (ROOT / "docs/installing.md").read_text().split("## Environment\n")[1].split("\n## ")[0]
    in_docs = set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\| [^|]*", page, re.M))))
    not_read, read_by_hdf5 = {"PATH", "PMI2_Init", "SC_CLK_TCK"}, {"HDF5_PLUGIN_PATH"}
    assert in_manual == in_docs == read - not_read | read_by_hdf5


def test_the_version_names_the_mpi_and_the_hdf5(shardeal):
    own, mpi, hdf5 = shardeal("--version").stdout.splitlines()
    assert re.fullmatch(r"shardeal \d+\.\d+\.\d+", own)
    assert re.fullmatch(r"MPI: [ -~]*MPI[ -~]*\d\.\d[ -~]*", mpi)
    assert re.fullmatch(r"HDF5: \d+\.\d+\.\d+", hdf5)
