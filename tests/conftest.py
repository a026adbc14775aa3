"""Fixtures of all the tests that are written in Python.

CTest names the build folder in SHARDEAL_BUILD and the launcher in SHARDEAL_MPIEXEC. When pytest is
started by hand they default to build/ and mpiexec.
"""

import atexit
import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
WITH_HOSTS = ROOT / "scripts" / "with-hosts"
MPIEXEC = os.environ.get("SHARDEAL_MPIEXEC", "mpiexec")
SKIPPED = 77  # the exit status that CTest reports as skipped
SLOWDOWN = 4 if os.environ.get("SHARDEAL_SANITIZE") else 1


def pytest_configure():
    for line in (ROOT / "tests" / "environment").read_text().splitlines():
        if line and not line.startswith("#"):
            os.environ.setdefault(*line.split("=", 1))
    # See with-tmpdir. An MPI in this process outlives the test that starts it, and so must this.
    os.environ["TMPDIR"] = tempfile.mkdtemp(prefix="")
    os.environ["SHARDEAL_CACHE"] = os.path.join(os.environ["TMPDIR"], "cache")
    atexit.register(shutil.rmtree, os.environ["TMPDIR"], ignore_errors=True)


def pytest_sessionfinish(session, exitstatus):
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    nothing_failed = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
    if nothing_failed and outcomes.get("skipped") and not outcomes.get("passed"):
        session.exitstatus = SKIPPED


def end(process):
    """Ends a process and its group. A launcher gets the time to end its ranks first."""
    for how in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, how)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)


@functools.cache
def why_no_hosts():
    trial = subprocess.run([WITH_HOSTS, "true"], capture_output=True, text=True)
    return trial.stderr if trial.returncode == SKIPPED else None


def launcher_words(ranks=None, hosts=None, shm="2g", rate=""):
    """What comes before a command to run it on `ranks` ranks, in equal runs on `hosts` test hosts
    with that size of /dev/shm and that link rate."""
    if not hosts:
        return [MPIEXEC, "-n", ranks] if ranks else []
    if why_no_hosts():
        pytest.skip(why_no_hosts())
    counts = [ranks // hosts + (host < ranks % hosts) for host in range(hosts)]
    places = ",".join(f"h{host + 1}:{count}" for host, count in enumerate(counts))
    cluster = [WITH_HOSTS, "--hosts", hosts, "--shm", shm, "--rate", rate]
    return [*cluster, MPIEXEC, "--host", places, "-n", ranks]


class Launcher:
    """Runs a command, whose arguments may be paths or numbers. It takes the keywords of
    launcher_words and of Popen."""

    tmpdir = None  # the current test's

    def __init__(self, *command):
        self.command = command

    @contextlib.contextmanager
    def start(self, *arguments, env=None, **options):
        """Yields the running Popen, and ends it afterwards. `env` adds to the environment."""
        where = {key: options.pop(key) for key in {"ranks", "hosts", "shm", "rate"} & set(options)}
        words = [str(word) for word in (*launcher_words(**where), *self.command, *arguments)]
        environment = os.environ | {"TMPDIR": self.tmpdir or os.environ["TMPDIR"]}
        environment |= {name: str(value) for name, value in (env or {}).items()}
        if where.get("ranks") and "ASAN_OPTIONS" in environment:
            # Telling MPI's leaks from ours is slow, so only lone runs and the C tests do it.
            environment["ASAN_OPTIONS"] += ":detect_leaks=0:fast_unwind_on_malloc=1"
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = pipes | {"text": True, "errors": "replace"} | options
        with subprocess.Popen(words, env=environment, start_new_session=True, **options) as process:
            try:
                yield process
            finally:
                end(process)

    def __call__(self, *arguments, status=0, timeout=60, **options):
        """Returns the CompletedProcess. Fails the test on a hang, or on an exit status other than
        `status` (None takes any)."""
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout * SLOWDOWN)
                expected = status in (None, process.returncode)
                problem = None if expected else f"exit status {process.returncode}, not {status}"
            except subprocess.TimeoutExpired as expired:
                stdout, stderr = expired.stdout, expired.stderr
                problem = f"still running after {expired.timeout} s"
        if problem:
            pytest.fail(f"{shlex.join(process.args)}: {problem}\n{stdout}\n{stderr}")
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@pytest.fixture(autouse=True)
def own_tmpdir():
    """The programs that a test launches have a TMPDIR of their own."""
    with tempfile.TemporaryDirectory(prefix="", ignore_cleanup_errors=True) as Launcher.tmpdir:
        yield
    Launcher.tmpdir = None


@pytest.fixture(scope="session")
def build_folder():
    return Path(os.environ.get("SHARDEAL_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def launch():
    """Runs any program: launch(sys.executable, script, ranks=2)."""
    return Launcher()


@pytest.fixture(scope="session")
def shardeal(build_folder):
    """Runs the program: shardeal("run", path, "--batch-size", 4, ranks=3, status=1).stderr."""
    return Launcher(build_folder / "shardeal")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's data files."""
    if not os.environ.get("SHARDEAL_TEST_DATA"):
        pytest.skip("SHARDEAL_TEST_DATA is not set")
    return Path(os.environ["SHARDEAL_TEST_DATA"]).resolve()
