"""Commands take what `pack` takes, through the cache."""

import contextlib
import json
import os
import re
import signal
import time

import pytest


def frames(count, energy=0):
    return "".join(f"2\nenergy={energy + n} kind=a\nH 0 0 0\nO 0 0 1\n" for n in range(count))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDEAL_CACHE", str(tmp_path / "deep/cache"))
    return tmp_path / "deep/cache"


@pytest.fixture
def source(tmp_path):
    (tmp_path / "a.xyz").write_text(frames(10))
    return tmp_path / "a.xyz"


@pytest.fixture
def look(shardeal, cache):
    """The mean energy, and whether the input was packed."""

    def run(*words, **where):
        done = shardeal("statistics", *words, "--json", **where)
        mean = json.loads(done.stdout)["fields"]["energy"]["mean"]
        return mean, len(re.findall(r"pack \[#+\] 100%", done.stderr))

    return run


def test_an_input_is_packed_once_and_again_when_it_changes(look, source, cache):
    assert look(source, ranks=3) == (4.5, 1)
    assert look(source.name, cwd=source.parent) == look(source, ranks=2) == (4.5, 0)
    before = source.stat()
    source.write_text(frames(10).replace("energy=0", "energy=5"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert look(source) == (5, 1)
    assert len(list(cache.glob("*.h5"))) == 1 and cache.stat().st_mode & 0o077 == 0


def test_a_folder_follows_its_files(look, tmp_path):
    folder = tmp_path / "set"
    folder.mkdir()
    (folder / "a.xyz").write_text(frames(1))
    assert [look(folder), look(f"{folder}/")] == [(0, 1), (0, 0)]
    (folder / "b.xyz").write_text(frames(1, 2))
    assert look(folder) == (1, 1)
    (folder / "a.xyz").unlink()
    assert look(folder) == (2, 1)


def test_every_command_takes_the_formats_options(shardeal, source, cache):
    def fields(*words):
        return json.loads(shardeal("inspect", source, "--json", *words).stdout)["fields"]

    assert "kind" not in fields() and fields("--category", "kind")["kind"]["categories"] == 1
    for command in ["run"], ["plan", "--ranks", 1]:
        words = source, "--batch-size", 5, "--cutoff", 2, "--from", "xyz", "--json"
        assert json.loads(shardeal(*command, *words).stdout)["steps"] == 2
    assert "--label is for" in shardeal("inspect", source, "--label", "a", status=2).stderr


@pytest.mark.parametrize("damage", ["cut", "overwritten", "removed", "without a stamp"])
def test_a_damaged_entry_only_costs_time(look, source, cache, damage):
    look(source)
    (entry,) = cache.glob("*.h5")
    if damage == "cut":
        os.truncate(entry, 100)
    elif damage == "overwritten":
        entry.write_bytes(bytes(entry.stat().st_size))
    else:
        (entry if damage == "removed" else entry.with_suffix(".stamp")).unlink()
    assert look(source) == (4.5, 1)


def test_a_kill_leaves_nothing_that_is_trusted(shardeal, look, source, cache):
    source.write_text(frames(400_000))
    with shardeal.start("inspect", source) as process:
        while not list(cache.glob("*.partial")):
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(signal.SIGKILL)
        process.communicate()
    assert not list(cache.glob("*.h5"))
    assert look(source) == (199_999.5, 1)
    assert sorted(path.suffix for path in cache.iterdir()) == [".h5", ".pass", ".stamp"]


def test_processes_side_by_side_pack_once(shardeal, source, cache):
    source.write_text(frames(100_000))
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(shardeal.start("inspect", source)) for _ in range(3)]
        outputs = [process.communicate(timeout=100) for process in processes]
    assert all("100,000 samples" in out for out, _ in outputs)
    assert sum("pack [#" in err for _, err in outputs) == 1


@pytest.mark.parametrize("place", ["off", "/proc/cache", "a.xyz/below"])
def test_without_a_cache_the_ways_out_are_named(shardeal, source, place):
    where = {"env": {"SHARDEAL_CACHE": place}, "cwd": source.parent}
    message = shardeal("inspect", source, status=1, ranks=2, **where).stderr
    assert len(re.findall("Set SHARDEAL_CACHE .* shardeal pack", message)) == 1
    shardeal("pack", source, "-o", source.with_suffix(".h5"), **where)
    shardeal("inspect", source.with_suffix(".h5"), **where)


def test_a_full_cache_is_named(launch, build_folder, source, cache):
    source.write_text(frames(20_000))
    command = f"ulimit -f 1024; exec {build_folder}/shardeal inspect {source}"
    message = launch("sh", "-c", command, status=1).stderr
    assert re.search("too large.* Set SHARDEAL_CACHE .* shardeal pack", message), message


def test_ranks_that_see_different_folders_are_told(launch, build_folder, source, tmp_path):
    command = f"cd $(mktemp -d -p {tmp_path}) && exec {build_folder}/shardeal inspect {source}"
    done = launch("sh", "-c", command, env={"SHARDEAL_CACHE": "own"}, ranks=2, status=1)
    assert re.search("rank 1: .*doesn't see the cache 'own'.* SHARDEAL_CACHE", done.stderr)


def test_the_command_lists_and_clears_only_entries(shardeal, look, source, cache):
    assert shardeal("cache").stdout.split() == ["0", "B", "in", str(cache)]
    look(source)
    (cache / "mine.h5").touch()
    entry, total = shardeal("cache").stdout.splitlines()
    assert re.search(r"KiB .* a\.xyz-[0-9a-f]{16}\.h5$", entry) and total.endswith(str(cache))
    assert "removed" in shardeal("cache", "--clear", ranks=2).stdout
    assert [path.name for path in cache.iterdir()] == ["mine.h5"]
    assert look(source) == (4.5, 1)


def test_the_cache_may_lie_in_the_input(look, source):
    where = {"env": {"SHARDEAL_CACHE": source.parent / "cache"}}
    assert [look(source.parent, **where), look(source.parent, **where)] == [(4.5, 1), (4.5, 0)]
