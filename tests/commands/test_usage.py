"""The program's frame: arguments, help, the man page, exit statuses and stdout."""

import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
COMMANDS = ["generate", "pack", "inspect", "show", "statistics", "run", "plan", "cache"]


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("shardeal: ")]


def options_in(help_text):
    return set(re.findall(r"^  (?:-\w, )?--([a-z-]+)", help_text, re.MULTILINE))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("usage") / "table.h5"
    with h5py.File(path, "w") as file:
        file["x"] = np.arange(100)
    return path


@pytest.fixture(scope="module")
def helps(shardeal):
    return {command: shardeal(command, "--help").stdout for command in COMMANDS}


@pytest.fixture
def ranks_with(launch, build_folder):
    """Starts one rank for each list of arguments. Returns the result, and each rank's status."""

    def run(*argument_lists):
        report = ["sh", "-c", '"$@"; echo "status $?"', "sh", build_folder / "shardeal"]
        words = [word for own in argument_lists for word in (":", "-n", 1, *report, *own)]
        result = launch(*words[3:], ranks=1)
        return result, [int(status) for status in re.findall(r"status (\d+)", result.stdout)]

    return run


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "no command"),
        ("rnu", "did you mean 'run'?"),
        ("gen", "did you mean 'generate'?"),
        ("--verison", "did you mean '--version'?"),
        ("xyzzy", "see 'shardeal --help'"),
        ("help xyzzy", "unknown command 'xyzzy'"),
        ("run", "run needs FILE..."),
        ("run a --batchsize 4", "did you mean --batch-size?"),
        ("run a --batch_size=4", "--batch_size; did you mean --batch-size?"),
        ("run a -seed 4", "did you mean --seed?"),
        ("run a --xyzzy", "see 'shardeal run --help'"),
        ("run a --batch-size", "--batch-size needs a value"),
        ("run a --trace --json", "--trace needs a value"),
        ("run a --trace=", "--trace needs a value"),
        ("run a --json=1", "--json takes no value"),
        ("run a --batch-size 0", "batch-size"),
        ("run a --tail dorp", "dorp"),
        ("run a --cast x=int8 --cast y=int8", "--cast is given twice"),
        ("run a --batch-size 1 --step-seconds nan", "--step-seconds needs a number"),
        ("plan a --batch-size 1", "plan needs --ranks P"),
        ("plan a --batch-size 1 --ranks 0", "--ranks needs a whole number from 1"),
        ("plan a --batch-size 1 --ranks 2 --epochs forever", "give --steps"),
        ("generate mol", "generate needs --output"),
        ("generate mol cat -o a", "unexpected argument 'cat'"),
        ("generate mole -o a", "did you mean 'mol'?"),
        ("generate xyzzy -o a", "mol, cat, table, tokens"),
        ("generate mol -output a", "did you mean --output?"),
        ("generate mol -o a --samples 1e3", "not '1e3'"),
        ("generate mol -o a --samples 99999999999999999999", "--samples needs"),
        ("generate mol -o a --seed -1", "--seed needs"),
        ("generate mol -o a --gzip 10", "--gzip needs"),
        ("generate mol -o a --batch-size 4", "unknown option --batch-size"),
    ],
)
def test_bad_usage_is_one_line_that_names_the_cause(shardeal, tmp_path, arguments, cause):
    result = shardeal(*arguments.split(), status=2, cwd=tmp_path)
    assert result.stdout == "" and not list(tmp_path.iterdir())
    assert len(result.stderr.splitlines()) == 1 and cause in result.stderr


def test_values_may_be_attached_and_the_last_one_counts(shardeal, table, tmp_path):
    shutil.copy(table, tmp_path / "--odd.h5")
    arguments = ["--batch-size", 50, "--json", "--batch-size=10", "-q", "--", "--odd.h5"]
    result = shardeal("run", *arguments, cwd=tmp_path)
    assert json.loads(result.stdout)["steps"] == 10 and result.stderr == ""
    shardeal("generate", "-oout.h5", "tokens", "--samples=2", cwd=tmp_path)
    assert (tmp_path / "out.h5").exists()


def test_help_and_version_start_no_mpi(shardeal, helps):
    broken = {"OMPI_MCA_pml": "none-such"}
    assert re.match(r"shardeal \d+\.\d+\.\d+\n", shardeal("--version", env=broken).stdout)
    listed = shardeal("--help", env=broken).stdout.split("Commands:\n")[1].split("\n\n")[0]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == COMMANDS
    assert shardeal("help", "run", env=broken).stdout == helps["run"]
    assert shardeal("run", "--xyzzy", "-h", env=broken).stdout == helps["run"]


def test_the_help_and_the_docs_list_the_same_options(helps):
    table_rows = (DOCS / "options.md").read_text().split("## What combines")[0]
    sampler = set(re.findall(r"^\| `([a-z-]+)", table_rows, re.MULTILINE))
    page = (DOCS / "commands.md").read_text()
    for command in ("generate", "run", "plan"):
        own, _, shared = helps[command].partition("Sampler options")
        assert options_in(shared) == (set() if command == "generate" else sampler)
        section = page.split(f"## {command}\n")[1].split("\n## ")[0]
        documented = set(re.findall(r"^\| `(?:-\w, )?--([a-z-]+)", section, re.MULTILINE))
        assert options_in(own) - {"help", "quiet", "from"} == documented, command


def test_the_man_page_has_every_word_of_the_help(build_folder, helps):
    def words(text):
        return {word.rstrip(":") for word in text.replace('"', "").split()}

    roff = (build_folder / "shardeal.1").read_text()
    for escape, text in [(r"\&", ""), (r"\-", "-"), (r"\(aq", "'"), (r"\e", "\\")]:
        roff = roff.replace(escape, text)
    assert words(" ".join(helps.values())) <= words(roff)


def test_a_job_prints_once(shardeal, helps):
    assert shardeal("run", "--help", ranks=3).stdout == helps["run"]
    result = shardeal("run", "a", "--batchsize", 4, ranks=3, status=2)
    assert messages(result) == ["shardeal: unknown option --batchsize; did you mean --batch-size?"]


@pytest.mark.parametrize(
    ("other", "status", "cause"),
    [
        ("run DATA --batch-size 4 --xyzzy", 2, "unknown option --xyzzy"),
        ("run DATA --batch-size 0", 2, "batch-size"),
        ("run DATA --batch-size 4 --step-seconds x", 2, "--step-seconds"),
        ("run DATA --batch-size 5", 1, "batch-size"),
        ("run DATA --batch-size 4 --json", 1, "--json differs"),
        ("run DATA DATA --batch-size 4", 1, "FILE... differs"),
        ("plan DATA --batch-size 4 --ranks 2", 1, "the command differs"),
        ("run --help", 1, "the command differs"),
    ],
)
def test_one_odd_rank_ends_all_with_one_message(ranks_with, table, other, status, cause):
    usual = ["run", table, "--batch-size", 4]
    odd = [table if word == "DATA" else word for word in other.split()]
    result, statuses = ranks_with(usual, odd, usual)
    assert statuses == [status] * 3
    (message,) = messages(result)
    assert "rank 1" in message and cause in message


def test_ranks_may_differ_in_their_own_options(ranks_with, table):
    usual = ["run", table, "--batch-size", 10]
    _, statuses = ranks_with(usual, [*usual, "--threads", 2, "--step-seconds", 0.001])
    assert statuses == [0, 0]


def test_a_closed_pipe_is_a_quiet_failure(shardeal, table):
    reader, writer = os.pipe()
    os.close(reader)
    for arguments in (["run", "--help"], ["run", table, "--batch-size", 4, "-q"]):
        assert shardeal(*arguments, stdout=writer, status=1).stderr == ""
    os.close(writer)


def test_a_full_stdout_is_an_error(shardeal, table):
    with open("/dev/full", "w") as full:
        result = shardeal("run", table, "--batch-size", 4, "--json", "-q", stdout=full, status=1)
    assert result.stderr == "shardeal: can't write to stdout: No space left on device\n"


def test_names_reach_the_terminal_as_plain_text(shardeal, build_folder, tmp_path):
    path = os.fsencode(tmp_path) + "/é\x1b[2J\x9b\u202e".encode() + b"\x9b\xff.h5"
    command = [build_folder / "shardeal", "generate", "tokens", "--samples", "2", "-o", path]
    written = subprocess.run(command, capture_output=True, check=True, timeout=60)
    assert "/é?[2J????.h5: 2 samples" in written.stdout.decode()
    refused = shardeal("run", os.fsdecode(path + b"x"), "--batch-size", 1, status=1)
    assert "/é?[2J????.h5x" in refused.stderr


def test_a_terminal_gets_one_progress_line_that_is_redrawn(shardeal, table):
    screen, terminal = pty.openpty()
    arguments = ["run", table, "--batch-size", 10, "--step-seconds", 0.04]
    shardeal(*arguments, stderr=terminal, env={"TERM": "xterm"})
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    percentages = [int(number) for number in re.findall(r"\r\x1b\[Krun \[.{20}\] +(\d+)%", shown)]
    assert len(percentages) > 2 and percentages == sorted(percentages) and percentages[-1] == 100
    assert shown.count("\n") == 1
    assert "\x1b" not in shardeal(*arguments).stderr
