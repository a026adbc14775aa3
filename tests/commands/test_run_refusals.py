"""Bad input gives one message that names the cause, the same exit status on every rank, no hang."""

import h5py
import numpy as np
import pytest
import reference
from jobs import RANK

OPTIONS = "--batch-size 4"
MODES = pytest.mark.parametrize("options", [OPTIONS, f"{OPTIONS} --shuffle block"])


def replace(path, name, change):
    with h5py.File(path, "r+") as file:
        values, attributes = change(file[name][:]), dict(file[name].attrs)
        del file[name]
        file.create_dataset(name, data=values).attrs.update(attributes)


def test_a_missing_file(jobs, graph_file):
    missing = graph_file.with_name("missing.h5")
    jobs.refusal([graph_file, missing], OPTIONS, missing, "No such file", ranks=3)


def test_a_file_that_is_cut_off(jobs, graph_file):
    whole = graph_file.read_bytes()
    for ranks, length in (3, len(whole) - 1), (None, len(whole) // 2), (None, 20), (None, 0):
        graph_file.write_bytes(whole[:length])
        jobs.refusal(graph_file, OPTIONS, graph_file, ranks=ranks)


def test_a_file_that_is_not_hdf5(jobs, tmp_path):
    (tmp_path / "noise.h5").write_bytes(np.random.default_rng(0).bytes(5000))
    jobs.refusal(tmp_path / "noise.h5", OPTIONS, "noise.h5", "HDF5", ranks=3)
    jobs.refusal(tmp_path, OPTIONS, tmp_path)


@MODES
def test_falling_offsets(jobs, graph_file, options):
    with h5py.File(graph_file, "r+") as file:
        file["offsets/node"][91] = file["offsets/node"][90] - 1
    jobs.refusal(graph_file, options, graph_file, "node", "90", ranks=3)


@pytest.mark.parametrize(("place", "value"), [(0, 1), (0, -1), (50, 2**62), (-1, 2**40)])
def test_offsets_that_leave_the_rows(jobs, graph_file, place, value):
    with h5py.File(graph_file, "r+") as file:
        file["offsets/edge"][place] = value
    jobs.refusal(graph_file, OPTIONS, graph_file, "edge")


@MODES
@pytest.mark.parametrize("too_low", [False, True])
def test_an_index_out_of_range(jobs, graphs, graph_file, options, too_low):
    sample = np.flatnonzero(graphs.rows["edge"])[-3]
    value = -2 if too_low else graphs.rows["node"][sample]
    with h5py.File(graph_file, "r+") as file:
        file["edge_index"][file["offsets/edge"][sample], 1] = value
    naming = [graph_file, "edge_index", f"sample {sample}"]
    jobs.refusal(graph_file, options, *naming, ranks=None if too_low else 3)


@pytest.mark.parametrize("name", ["x", "importance", "offsets/edge"])
def test_fields_of_unequal_length(jobs, graph_file, name):
    replace(graph_file, name, lambda values: values[:-1])
    jobs.refusal(graph_file, OPTIONS, graph_file, name.split("/")[-1], ranks=2)


def test_files_that_disagree(jobs, graphs, graph_file):
    other = graphs.write(graph_file.with_name("other.h5"))
    replace(other, "x", lambda values: values[:, :2])
    jobs.refusal([graph_file, other], OPTIONS, other, "x", ranks=2)
    graphs.only("x", "y", "edge_index").write(other)
    jobs.refusal([graph_file, other], OPTIONS, "other.h5", "importance")
    jobs.refusal([other, graph_file], OPTIONS, ".h5", "importance")


def test_a_later_format(jobs, graph_file):
    with h5py.File(graph_file, "r+") as file:
        file.attrs["shardeal_format"] = 2
    jobs.refusal(graph_file, OPTIONS, graph_file, "format")


def test_an_unknown_field(jobs, graph_file):
    jobs.refusal(graph_file, f"{OPTIONS} --fields x,charge", "charge", exits=2, ranks=3)


def test_a_batch_size_of_0(jobs, graph_file):
    jobs.refusal(graph_file, "--batch-size 0", "batch-size", exits=2, ranks=3)


@pytest.mark.parametrize(
    ("options", "naming"),
    [
        ("", "batch-size"),
        ("--batch-size 4 --global-batch 8", "global-batch"),
        ("--max-rows node=50 --tail drop", "tail"),
        ("--max-rows node=50 --static-shapes", "sample"),
        ("--max-rows atom=50", "atom"),
        ("--batch-size 4 --cost volume", "volume"),
        ("--batch-size 4 --shuffle local --cost edge", "cost"),
    ],
)
def test_options_that_do_not_combine(jobs, graph_file, options, naming):
    jobs.refusal(graph_file, options, naming, exits=2)


def test_dropping_all_samples(jobs, graph_file):
    jobs.refusal(graph_file, "--batch-size 51 --tail drop", "drop", "101", exits=(1, 2), ranks=2)


def test_a_sample_over_the_budget(jobs, tmp_path):
    data = reference.Data(100, {"node": np.where(np.arange(100) == 77, 31, 3)})
    data.add("x", np.zeros(data.rows["node"].sum()), "node")
    path = data.write(tmp_path / "one-large.h5")
    jobs.refusal(path, "--max-rows node=30", "sample 77", "node", "skip-oversized", ranks=3)


@pytest.mark.parametrize("setting", ["--seed 1", "--tail keep", "--fields y"])
def test_settings_that_differ_between_ranks(jobs, graph_file, setting):
    before = f'[ {RANK} = 2 ] && set -- "$@" {setting}'
    jobs.refusal(graph_file, OPTIONS, setting[2:].split()[0], "rank", before=before, ranks=3)


@pytest.mark.parametrize("hosts", [None, 2])
@pytest.mark.parametrize("theirs", ["none", "shorter", "other values"])
def test_a_file_that_some_ranks_lack_or_have_in_another_version(jobs, tmp_path, hosts, theirs):
    for half in "01":
        (tmp_path / half).mkdir()
    data = reference.graphs(100)
    data.write(tmp_path / "0/data.h5")
    if theirs != "none":
        data.write(tmp_path / "1/data.h5", stop=99 if theirs == "shorter" else None)
    if theirs == "other values":
        replace(tmp_path / "1/data.h5", "y", lambda values: values + 1)
    before = f'cd "{tmp_path}/$(({RANK} / 2))"'
    jobs.refusal("data.h5", OPTIONS, "data.h5", "rank 2", before=before, ranks=4, hosts=hosts)
