"""`open` takes what `pack` takes."""

import signal
import subprocess

import numpy as np
import pytest
from reader_inputs import make_frames

import shardeal

ase_io = pytest.importorskip("ase.io")
pytestmark = pytest.mark.filterwarnings("ignore::shardeal.Note")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch, program):
    monkeypatch.setenv("SHARDEAL_CACHE", str(tmp_path / ".cache"))


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_real_sets_open_with_their_counts(run_cases, real_data, ranks):
    run_cases("cases_open.py", ranks=ranks)


def test_the_keywords_are_those_of_opening_and_of_the_format(tmp_path, capfd):
    frames = make_frames(6)
    ase_io.write(tmp_path / "a.traj", frames)
    with pytest.warns(shardeal.Note, match="text is left out: kind"):
        shardeal.open(tmp_path / "a.traj")
    assert "pack [####" in capfd.readouterr().err
    options = {"category": "kind", "drop": ["spin", "levels"], "roles": {"stress": None}}
    data = shardeal.open(tmp_path / "a.traj", from_="ase", **options)
    assert "kind" in data.schema and "spin" not in data.schema and "stress" not in data.roles
    assert data.column("energy").tolist() == [atoms.get_potential_energy() for atoms in frames]
    with pytest.raises(shardeal.ArgumentError, match="--separator is for the format csv"):
        shardeal.open(tmp_path / "a.traj", separator=";")
    with pytest.raises(shardeal.FileError, match=r"absent\.xyz: No such file"):
        shardeal.open(tmp_path / "absent.xyz")


def test_a_folder_of_hdf5_is_opened_where_it_lies(tmp_path):
    for number in 10, 2:
        shardeal.write(tmp_path / f"{number}.h5", [{"y": number}])
    assert shardeal.open(tmp_path).column("y").tolist() == [2, 10]
    assert not (tmp_path / ".cache").exists()


def test_a_state_outlives_the_cache(tmp_path, monkeypatch):
    ase_io.write(tmp_path / "a.xyz", make_frames())
    sampler = shardeal.open(tmp_path / "a.xyz").sampler(batch_size=4)
    next(sampler)
    monkeypatch.setenv("SHARDEAL_CACHE", str(tmp_path / "another"))
    later = shardeal.open(tmp_path / "a.xyz").sampler(batch_size=4)
    later.load_state_dict(sampler.state_dict())
    np.testing.assert_array_equal(next(later)["pos"], next(sampler)["pos"])


def test_the_energy_in_a_trajectory_of_cp2k_is_in_hartree(tmp_path):
    (tmp_path / "w-pos-1.xyz").write_text("1\n i = 0, time = 0.000, E = -1.0\nH 0 0 0\n")
    data = shardeal.open(tmp_path / "w-pos-1.xyz").in_units(length="angstrom", energy="eV")
    assert data[0]["E"].tolist() == pytest.approx([-27.211386])


WAITING = """
import fcntl, pathlib, sys, shardeal
shardeal.open(sys.argv[1])
(stamp,) = pathlib.Path(sys.argv[2]).glob("*.stamp")
held = open(stamp, "w")
fcntl.flock(held, fcntl.LOCK_EX)
print(flush=True)
shardeal.open(sys.argv[1])
"""


def test_ctrl_c_ends_the_wait_for_another_process(script, tmp_path):
    ase_io.write(tmp_path / "a.xyz", make_frames(2))
    words = *script(WAITING), tmp_path / "a.xyz", tmp_path / ".cache"
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1].endswith(b"KeyboardInterrupt\n")
