"""Ways to start `shardeal run` and `shardeal plan`, and to watch their ranks."""

import contextlib
import itertools
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import reference

RANK = "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-0}}"  # for a shell that a launcher has started


def words(options):
    """Turns "--seed 1" into its words, and passes lists through."""
    return options.split() if isinstance(options, str) else list(options)


def wait_for(condition, process, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, f"the job has ended: {process.communicate()}"
        assert time.monotonic() < deadline, "the job makes no progress"
        time.sleep(0.01)


def process_file(pid, name):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def kilobytes(pid, name, key):
    lines = process_file(pid, name).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


@contextlib.contextmanager
def paused(pids):
    """A shared page's PSS moves between ranks as they map it, so a sum needs them at rest."""

    def send(how):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)

    send(signal.SIGSTOP)
    try:
        while any(re.search(r"State:\s+[RSD]", process_file(pid, "status")) for pid in pids):
            time.sleep(0.001)
        yield
    finally:
        send(signal.SIGCONT)


class Jobs:
    """`files` is a path or a list of them, `options` a text or a list of words, and `where` holds
    the keywords of the fixture `launch`. `before` is shell code that each rank runs first."""

    def __init__(self, launch, program, folder):
        self.launch, self.program = launch, program
        self.folders = (folder / f"job-{number}" for number in itertools.count())

    def command(self, name, files, options, before=None, after='exec "$@"'):
        paths = files if isinstance(files, list) else [files]
        shell = ["sh", "-c", f"{before}\n{after}", "sh"] if before else []
        return [*shell, self.program, name, *paths, *words(options)]

    def run(self, files, options, before=None, **where):
        return self.launch(*self.command("run", files, options, before), **where)

    def trace(self, files, options, data=None, **where):
        """Returns the steps of a run. With `data`, checks each of its batches."""
        folder = next(self.folders)
        dump = ["--dump", folder] if data else []
        self.last = self.run(files, [*words(options), "--trace", folder, *dump], **where)
        return reference.check_batches(folder, data) if data else reference.read_trace(folder)

    def plan(self, files, options, ranks):
        folder = next(self.folders)
        options = [*words(options), "--ranks", ranks, "--trace", folder]
        self.last = self.launch(*self.command("plan", files, options))
        return reference.read_trace(folder)

    def refusal(self, files, options, *naming, exits=1, before=":", **where):
        """Checks that every rank exits with `exits` (or one of them), after one message that
        holds all the words of `naming`. Returns the message."""
        command = self.command("run", files, options, before, '"$@"; echo "exit $?"')
        result = self.launch(*command, **where)
        allowed = [[f"exit {code}"] * (where.get("ranks") or 1) for code in np.atleast_1d(exits)]
        assert result.stdout.splitlines() in allowed, result
        lines = [line for line in result.stderr.splitlines() if "warning:" not in line.lower()]
        assert len(lines) == 1, result.stderr
        for word in naming:
            assert str(word) in lines[0]
        return lines[0]

    def start(self, files, options, **where):
        """As launch.start. The ranks' process ids are then there for `pids`."""
        self.pid_folder = next(self.folders)
        self.pid_folder.mkdir()
        command = self.command("run", files, options, f'echo $$ >"$PID_FOLDER/{RANK}"')
        return self.launch.start(*command, env={"PID_FOLDER": self.pid_folder}, **where)

    def pids(self, process, ranks):
        paths = [self.pid_folder / str(rank) for rank in range(ranks)]
        wait_for(lambda: all(path.exists() and path.read_text() for path in paths), process)
        return [int(path.read_text()) for path in paths]

    def stop(self, files, options, trace, after_steps, how, victim, ranks):
        """Signals one rank once the trace has grown by `after_steps`. The job must exit with 75."""

        def lines():
            path = trace / "rank-0.jsonl"
            return path.read_text().count("\n") if path.exists() else 0

        goal = lines() + after_steps
        options = [*words(options), "--trace", trace, "--step-seconds", 0.02]
        with self.start(files, options, ranks=ranks) as process:
            pid = self.pids(process, ranks)[victim]
            wait_for(lambda: lines() >= goal, process)
            os.kill(pid, how)
            _, stderr = process.communicate(timeout=120)
        assert process.returncode == 75, stderr

    def peak_memory(self, files, options, file, key, ranks):
        """The largest sum over the ranks of a figure of /proc/PID/FILE, in bytes."""
        peak, deadline = 0, time.monotonic() + 300
        with self.start(files, options, ranks=ranks) as process:
            pids = self.pids(process, ranks)
            while process.poll() is None and time.monotonic() < deadline:
                with paused(pids):
                    peak = max(peak, sum(kilobytes(pid, file, key) for pid in pids))
                time.sleep(0.05)
            _, stderr = process.communicate(timeout=1)
        assert process.returncode == 0, stderr
        return 1024 * peak
