"""shardeal bench: which cases it measures, and its arithmetic. No test here depends on a speed."""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path
from statistics import median

import pytest

BRIEF = ["--seconds", 0.002, "--repeats", 3]
HAS_TWO_CORES = len(os.sched_getaffinity(0)) > 1
THREADS = {case: {"one core"} for case in ("2 threads", "no flags") if HAS_TWO_CORES}


def checked(result):
    """Checks each median against the repeats. Returns {data: {case: its baselines}}."""
    results = json.loads(result.stdout)["results"]
    rates = {(entry["data"], entry["case"]): entry["repeats"] for entry in results}
    found = {}
    for entry in results:
        assert len(entry["repeats"]) == 3 and min(entry["repeats"]) > 0
        assert entry["median"] == median(entry["repeats"])
        assert entry["unit"] != "share" or entry["median"] <= 1
        for baseline, ratio in entry["ratios"].items():
            pairs = zip(entry["repeats"], rates[entry["data"], baseline], strict=True)
            assert ratio == median(own / other for own, other in pairs)
        found.setdefault(entry["data"], {})[entry["case"]] = set(entry["ratios"])
    return found


@pytest.fixture(scope="module")
def shardeal(shardeal, build_folder):
    return type(shardeal)(build_folder / "bench" / "shardeal")


@pytest.fixture(scope="module")
def mol(shardeal, tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "mol.h5"
    shardeal("generate", "mol", "-o", path, "--samples", 2000)
    return path


def test_without_a_file_it_measures_all_workloads_and_leaves_nothing(shardeal, tmp_path):
    result = shardeal("bench", *BRIEF, "--samples", 100, "--json", cwd=tmp_path)
    cases = THREADS | {
        "memcpy": set(),
        "one core": {"memcpy"},
        "80% split": {"one core"},
        "uniform draw": {"one core"},
        "H5Dread": set(),
        "open and load": {"H5Dread"},
    }
    expected = dict.fromkeys(["mol", "cat", "tokens"], cases)
    expected |= dict.fromkeys(["crystals", "clusters"], cases | {"counting": {"one core"}})
    gathers = {"gather": set(), "tuned gather": set()}
    expected["table"] = cases | gathers | {"one core": {"memcpy", *gathers}}
    assert checked(result) == expected
    assert "mpirun -np 2 shardeal bench" in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_interrupt_removes_the_generated_file(shardeal, tmp_path):
    with shardeal.start("bench", "--samples", 100, "--repeats", 99, cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob("*.h5")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 1
        assert "interrupted" in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_a_job_measures_one_rank_and_then_all(shardeal, mol):
    parts = ["--parts", "ranks,exchange,overlap", "--funneled"]
    result = shardeal("bench", mol, *BRIEF, *parts, "--json", ranks=2)
    cases = checked(result)[str(mol)]
    assert cases["2 ranks"] == {"one core"} and "memcpy" not in cases
    assert cases["exchange"] >= {"MPI_Alltoallv", "16-step MPI_Alltoallv"}
    assert ("per-sample MPI_Get" in cases["exchange"]) != ("no figure for" in result.stderr)
    assert "sleeping trainer" in cases


def test_two_hosts_add_the_exchange(shardeal, mol):
    result = shardeal("bench", mol, *BRIEF, "--json", ranks=2, hosts=2)
    assert json.loads(result.stdout)["hosts"] == 2
    assert {"exchange", "sleeping trainer"} <= checked(result)[str(mol)].keys()


def test_block_shuffle_and_planner(shardeal, mol):
    options = ["--parts", "block,plan", "--memory", "256M", "--plan-ranks", 8, "--cost", "edge"]
    result = shardeal("bench", mol, *BRIEF, *options, "--json")
    cases = checked(result)[str(mol)]
    assert cases["cached block shuffle"] == {"cached read"}
    assert ("cold block shuffle" in cases) != ("no cold figures" in result.stderr)
    assert {"order", "rank of 8", "rank of 8, by cost"} <= cases.keys()


def test_a_spill_is_set_against_random_reads(shardeal, mol, tmp_path):
    options = ["--parts", "spill", "--spill", tmp_path, "--memory", "256M", "--json"]
    cases = checked(shardeal("bench", mol, *BRIEF, *options))[str(mol)]
    assert cases == {"spill": {"random reads"}, "random reads": set()}
    assert not list(tmp_path.iterdir())


def test_the_text_has_a_line_for_each_case(shardeal, mol):
    lines = shardeal("bench", mol, *BRIEF, "--parts", "core").stdout.splitlines()
    assert len(lines) == 3 and "2,000 samples" in lines[0]
    assert lines[2].split()[:2] == ["one", "core"] and lines[2].endswith(" x memcpy")


def test_a_failure_on_the_rank_that_measures_ends_the_job(shardeal, mol):
    result = shardeal("bench", mol, *BRIEF, "--cost", "absent", ranks=2, status=None)
    assert result.returncode != 0 and "absent" in result.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--parts cores", "did you mean 'core'?"),
        ("--parts core --workloads mol,dog", "unknown workload 'dog'"),
        ("--epochs 2", "bench takes no --epochs"),
        ("a --samples 5", "doesn't go with a FILE"),
    ],
)
def test_bad_usage_is_named(shardeal, line, words):
    assert words in shardeal("bench", *line.split(), status=2).stderr


def test_the_script_prints_a_table(launch, build_folder, tmp_path):
    script = Path(__file__).resolve().parents[2] / "scripts" / "bench" / "table.py"
    options = ["--build", build_folder, "--folder", tmp_path, "--quick"]
    lines = launch(sys.executable, "-B", script, *options, "planner").stdout.splitlines()
    assert [line.count("|") for line in lines[2:]] == [6] * 6 and "16,384" in lines[-3]
    assert not list(tmp_path.iterdir())


def test_the_chart_is_drawn_from_a_printed_table(launch, tmp_path):
    script = Path(__file__).resolve().parents[2] / "scripts" / "bench" / "chart.py"
    table = tmp_path / "table.md"
    table.write_text(
        "| mol, one core | 1.2 M/s | numpy: 600 k/s | 2 | ≥ 10, **missed** |\n"
        "| mol, 2 threads | 2 M/s | one core: 1.2 M/s | 1.7 | |\n"
        "| crystals, to_mace | 30 k/s | vesin: 6 k/s | 5 | 13% |\n",
        encoding="utf-8",
    )
    bars = re.findall(r'width="([\d.]+)" height="17"', launch(sys.executable, script, table).stdout)
    assert [float(bars[0]) / float(bar) for bar in bars] == [1, 2, 1, 5]
