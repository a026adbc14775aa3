"""Files that change after a data set was opened. Every rank of one job runs these."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import shardeal

pytestmark = pytest.mark.filterwarnings("ignore:.*values lie in other files")

RANK = shardeal.rank()
SIZE, WIDTH = 4000, 64  # 1 MiB, most of it far from the stretches that a version is hashed from
X = np.repeat(np.arange(1, SIZE + 1, dtype="f4")[:, None], WIDTH, 1)
PLACE = SIZE // 2 + 77
SMALL = {"global_batch": 90, "window": 180, "prefetch": 1}


def on_rank_0(action, *arguments):
    wait_for_all()
    if RANK == 0:
        action(*arguments)
    wait_for_all()


def wait_for_all():
    """The first call closes what an exception has left open, and the second waits for that."""
    for _ in range(2):
        shardeal.from_arrays({"x": [RANK]}).close()


@pytest.fixture
def folder(request):
    made = Path(os.environ["FOLDER"]) / request.node.name
    made.mkdir(exist_ok=True)
    return made


def write(path, x=X):
    with h5py.File(path, "w") as file:
        file["x"], file["weight"] = x, np.abs(x[:, 0])


def edit(path):
    """Changes the sign of one value in the middle."""
    at = path.read_bytes().index(X[PLACE].tobytes())
    with path.open("r+b") as file:
        file.seek(at)
        file.write((-X[PLACE, 0]).tobytes())


def other_version(path):
    other = path.with_name("other")
    shutil.copy(path, other)
    edit(other)
    return other


def replace_with_the_same_time(path):
    shutil.copystat(path, other := other_version(path))
    other.replace(path)


CHANGES = {
    "cut": lambda path: os.truncate(path, path.stat().st_size // 3),
    "edited": edit,
    "overwritten": lambda path: shutil.copyfile(other_version(path), path),
    "replaced": replace_with_the_same_time,
}


def check(batch):
    np.testing.assert_array_equal(batch["x"], X[batch.ids])


def in_windows(shuffle, **options):
    def read(data, change):
        with data.sampler(shuffle=shuffle, epochs=2, **SMALL, **options) as sampler:
            check(next(sampler))
            change()
            for batch in sampler:
                check(batch)

    return read


def late(data, change):
    change()
    for batch in data.sampler(global_batch=SIZE):
        check(batch)


def table(data, change):
    change()
    assert len(data.where("weight")) == SIZE


def fetching(data, change):
    check(data[3])
    change()
    check(data.fetch([PLACE, SIZE - 1]))


TOO_SMALL = "640K"  # for a third of the data
READS = {
    "block": (in_windows("block", block=20), None),
    "unshuffled": (in_windows(False), TOO_SMALL),
    "late": (late, None),
    "table": (table, None),
    "fetch": (fetching, TOO_SMALL),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("way", READS)
def test_a_change_is_noticed_before_its_values_are_delivered(folder, way, change):
    path, (read, memory) = folder / "data.h5", READS[way]
    on_rank_0(write, path)
    with shardeal.open(path, memory=memory) as data:
        if change == "replaced" and way in ("block", "unshuffled", "fetch"):
            read(data, lambda: on_rank_0(CHANGES[change], path))  # the old one is still open
        else:
            with pytest.raises(shardeal.Error, match=r"data.h5"):
                read(data, lambda: on_rank_0(CHANGES[change], path))


def test_one_of_several_files_is_replaced_while_another_is_read(folder):
    paths = [folder / "first.h5", folder / "second.h5"]
    on_rank_0(lambda: (write(paths[0], X[:2000]), write(paths[1], X[2000:])))
    with (
        shardeal.open(paths) as data,
        pytest.raises(shardeal.DataError, match=r"second.h5.*opened"),
    ):
        READS["block"][0](data, lambda: on_rank_0(CHANGES["replaced"], paths[1]))


@pytest.mark.parametrize("way", READS)
def test_a_change_of_mode_or_a_new_hard_link_is_no_change(folder, way):
    path, (read, memory) = folder / "data.h5", READS[way]
    on_rank_0(write, path)
    with shardeal.open(path, memory=memory) as data:
        read(data, lambda: on_rank_0(lambda: (path.chmod(0o400), os.link(path, folder / "twin"))))


def test_each_rank_may_have_its_own_copy(folder, monkeypatch):
    own = folder / str(RANK)
    own.mkdir()
    on_rank_0(virtual, folder / "data.h5", folder / "values")
    for name in "data.h5", "values", "head":
        shutil.copy(folder / name, own)
    monkeypatch.chdir(own)
    with shardeal.open("data.h5") as data:
        READS["block"][0](data, lambda: None)
        late(data, lambda: None)


def test_a_state_goes_on_with_a_moved_file(folder):
    on_rank_0(write, folder / "data.h5")
    with shardeal.open(folder / "data.h5").sampler(shuffle="block", block=20, **SMALL) as first:
        next(first)
        state = first.state_dict()
        on_rank_0(shutil.copy, folder / "data.h5", folder / "copy.h5")
        on_rank_0(os.rename, folder / "data.h5", folder / "moved.h5")
        rest = [batch.ids.tolist() for batch in first]
    for name in "copy.h5", "moved.h5":
        with shardeal.open(folder / name).sampler(shuffle="block", block=20, **SMALL) as second:
            second.load_state_dict(state)
            assert [batch.ids.tolist() for batch in second] == rest


# Each of these writes a file whose array x has its values, or most of them, in `values`.


def external_link(path, values):
    write(values)
    with h5py.File(path, "w") as file:
        file["x"] = h5py.ExternalLink(values.name, "x")


def virtual(path, values):
    write(head := values.with_name("head"), X[:1000])
    write(values, X[1000:])
    layout = h5py.VirtualLayout(X.shape, "f4")
    layout[:1000] = h5py.VirtualSource(head.name, "x", (1000, WIDTH))
    layout[1000:] = h5py.VirtualSource(values.name, "x", (SIZE - 1000, WIDTH))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("x", layout)


def link_to_virtual(path, values):
    virtual(path.with_name("between.h5"), values)
    with h5py.File(path, "w") as file:
        file["x"] = h5py.ExternalLink("between.h5", "x")


def external_storage(path, values):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=X, external=[(values, 0, X.nbytes)])


@pytest.mark.parametrize("make", [external_link, virtual, link_to_virtual, external_storage])
@pytest.mark.parametrize("way", ["block", "late"])
def test_the_files_that_a_file_leads_to_are_watched(folder, make, way):
    path, values, (read, _) = folder / "data.h5", folder / "values.bin", READS[way]
    for change in None, os.remove, *CHANGES.values():
        on_rank_0(make, path, values)
        with shardeal.open(path) as data:
            if not change:
                read(data, lambda: on_rank_0(values.chmod, 0o600))
                continue
            with pytest.raises(shardeal.DataError, match=r"data.h5.*values.bin.*opened"):
                read(data, lambda: on_rank_0(change, values))  # noqa: B023


def test_linked_offsets_are_watched_in_any_of_several_files(folder):
    def write_part(number, offsets):
        with h5py.File(folder / f"offsets-{number}.h5", "w") as file:
            file["node"] = offsets

    def write_all():
        for number in range(4):
            write_part(number, [0, 1, 4])
            with h5py.File(folder / f"{number}.h5", "w") as file:
                file.create_dataset("x", data=np.arange(4)).attrs["level"] = "node"
                file["offsets"] = h5py.ExternalLink(f"offsets-{number}.h5", "/")

    on_rank_0(write_all)
    for number in range(4):
        with shardeal.open([folder / f"{k}.h5" for k in range(4)]) as data:
            on_rank_0(write_part, number, [0, 2, 4])
            with pytest.raises(shardeal.DataError, match=f"offsets-{number}.h5"):
                data.load()


def test_the_numbered_sources_of_a_virtual_array_are_watched(folder):
    def write_all():
        for number, part in enumerate(np.split(X, 2)):
            write(folder / f"part-{number}.h5", part)
        rows, endless = SIZE // 2, h5py.h5s.UNLIMITED
        space = h5py.h5s.create_simple(X.shape, (endless, WIDTH))
        space.select_hyperslab((0, 0), (endless, 1), (rows, 1), (rows, WIDTH))
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_virtual(space, b"part-%b.h5", b"x", h5py.h5s.create_simple((rows, WIDTH)))
        with h5py.File(folder / "data.h5", "w") as file:
            h5py.h5d.create(file.id, b"x", h5py.h5t.NATIVE_FLOAT, space, creation).close()

    on_rank_0(write_all)
    with shardeal.open(folder / "data.h5") as data:
        late(data, lambda: None)
    with shardeal.open(folder / "data.h5") as data:
        on_rank_0(edit, folder / "part-1.h5")
        with pytest.raises(shardeal.DataError, match=r"part-1\.h5"):
            data.load()


def test_a_source_matters_only_to_the_rows_that_lie_in_it(folder):
    on_rank_0(virtual, folder / "data.h5", folder / "values")
    with shardeal.open(folder / "data.h5", memory=TOO_SMALL) as data:
        on_rank_0(os.utime, folder / "head")
        check(data[1000])
        with pytest.raises(shardeal.DataError, match=r"head"):
            data[999]


def test_one_sample_of_data_larger_than_the_cap_is_read_alone(folder):
    on_rank_0(write, folder / "data.h5")
    with shardeal.open(folder / "data.h5", memory=TOO_SMALL) as data:
        with pytest.raises(shardeal.Error, match=r"doesn't fit"):
            data.load()
        for place in 1, -1, PLACE:
            np.testing.assert_array_equal(data[place]["x"], X[[place]])
        with data.sampler() as fetcher:
            check(fetcher.fetch([PLACE]))
            assert 0 < fetcher.statistics.bytes_read < X.nbytes / 100
