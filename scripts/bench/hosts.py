"""The parts of scripts/benchmark that run on test hosts."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import median

import h5py
from machine import OWN_CORES, Machine, SkippedError, on_hosts
from parts import Row, against, paired

TCP_PAYLOAD = 1448 / 1514  # of an Ethernet frame
ID_BYTES = 8
RANKS_A_HOST = 4
PAIR = r"(?m)^E\t(\d+)\t(\d+)\t\d+ bytes\t\d+ msgs sent\t([\d,]*\d)"
BALLOT_BITS = 9  # on mol, only the vote's messages have from 256 to 511 bytes


def exchange(machine: Machine) -> Iterator[Row]:
    launcher = [*on_hosts(2), *OWN_CORES, "--mca", "osc", "sm,pt2pt"]
    options = ["--funneled", "--seconds", machine.seconds(0.5)]
    cases = machine.bench(machine.data("mol"), "exchange", *options, launcher=launcher)
    what = "mol, two hosts over TCP"
    yield against(what, cases, "exchange", "MPI_Alltoallv", least=0.7)
    yield against(what, cases, "exchange", "16-step MPI_Alltoallv")
    yield against(what, cases, "exchange", "per-sample MPI_Get", least=20)


def overlap(machine: Machine) -> Iterator[Row]:
    options = ["--seconds", machine.seconds(1.5)]
    cases = machine.bench(machine.data("mol"), "overlap", *options, launcher=on_hosts(2, 1000))
    share = cases["sleeping trainer"]["median"]
    yield Row(
        "mol, two hosts at 1 Gbit/s: a trainer's time not waiting", share, "share", least=0.98
    )


def model(machine: Machine) -> Iterator[Row]:
    """The links set the pace: a host gets (H - 1) / H of its samples from the others."""
    path, megabits = machine.data("mol"), 200
    with h5py.File(path) as file:
        fields = [item for item in file.values() if isinstance(item, h5py.Dataset)]
        sample_bytes = sum(field.nbytes for field in fields) / len(file["y"]) + ID_BYTES
    link = megabits * 1e6 / 8 * TCP_PAYLOAD
    for hosts, ranks in ((2, 1), (2, 4), (4, 1), (4, 2), (6, 1), (8, 1)):
        expected = hosts * link / (sample_bytes * (hosts - 1) / hosts)
        steps = round(expected * machine.seconds(2) / (128 * hosts * ranks))
        options = ["--batch-size", 128, "--threads", 1, "--epochs", "forever", "--steps", steps]
        runs = [
            machine.figures("run", path, *options, launcher=on_hosts(hosts, megabits, ranks))
            for _ in range(machine.repeats)
        ]
        rate = median(run["samples_per_second"] for run in runs)
        what = f"mol, {hosts} hosts of {ranks} at {megabits} Mbit/s"
        least = 0.9 if hosts * ranks == 2 else None  # more ranks wait for a core
        yield Row(what, rate, "samples/s", "the cost model", expected, rate / expected, least)


def run_on_two_hosts(machine: Machine, steps: int) -> tuple[float, Counter[int]]:
    """Samples a second, and the messages between the hosts by the bits of their length, as Open MPI
    counts them. Those inside collectives count too."""
    counts = machine.folder / "messages"
    settings = {"": "ob1,monitoring", "_monitoring_enable": 1, "_monitoring_enable_output": 3}
    launcher = list(on_hosts(2, ranks=RANKS_A_HOST))
    for name, value in (settings | {"_monitoring_filename": counts}).items():
        launcher += ["--mca", f"pml{name}", value]
    options = ["--batch-size", 128, "--epochs", "forever", "--steps", steps]
    run = machine.figures("run", machine.data("mol"), *options, launcher=launcher)
    messages: Counter[int] = Counter()
    for path in machine.folder.glob(f"{counts.name}.*"):
        for sender, receiver, by_bits in re.findall(PAIR, path.read_text()):
            if int(sender) // RANKS_A_HOST != int(receiver) // RANKS_A_HOST:
                messages.update(dict(enumerate(map(int, by_bits.split(",")))))
    return run["samples_per_second"], messages


def steady_figures(machine: Machine) -> tuple[float, float, float]:
    """Samples a second; and a step's messages, without the vote's and with them. The start's are
    taken off."""
    steps = 200 if machine.quick else 2500
    (_, start), (rate, whole) = (run_on_two_hosts(machine, count) for count in (1, 1 + steps))
    messages = whole - start
    return rate, (messages.total() - messages[BALLOT_BITS]) / steps, messages.total() / steps


def partners(machine: Machine) -> Iterator[Row]:
    if not machine.other_build:
        raise SkippedError("it needs --against BUILD")
    other = dataclasses.replace(machine, build=machine.other_build)
    runs = [(steady_figures(machine), steady_figures(other)) for _ in range(machine.repeats)]
    rates, exchanged, all_messages = zip(*(zip(*run, strict=True) for run in runs), strict=True)
    what, baseline = f"mol, 2 hosts of {RANKS_A_HOST}", "the other build"
    yield paired(what, "samples/s", baseline, rates, least=1)
    yield paired(
        f"{what}: the exchange's messages in a step", "count", baseline, exchanged, most=0.25
    )
    yield paired(f"{what}: the same with the vote's", "count", baseline, all_messages, most=0.25)


PARTS: dict[str, Callable[[Machine], Iterator[Row]]] = {
    "exchange": exchange,
    "overlap": overlap,
    "model": model,
    "partners": partners,
}
