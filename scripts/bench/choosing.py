"""The choosing calls against `statistics`, in CPU seconds on one core, and their peak memory.

shardeal generate crystals --samples 100000 -o small.h5
shardeal generate crystals --samples 1000000 -o large.h5
python scripts/bench/choosing.py small.h5 large.h5
"""

import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

os.environ |= {"SHARDEAL_CACHE": "off", "OMP_NUM_THREADS": "1"}

import shardeal

CALLS: dict[str, Callable[[shardeal.Dataset], object]] = {
    "statistics": lambda data: data.statistics(),
    "max_norm": lambda data: data.column("forces", reduce="max_norm"),
    "with_elements": lambda data: data.with_elements(range(1, 80)),
    "unique": lambda data: data.unique("z", "pos"),
    "stable split": lambda data: data.split(9, 1, stable=True),
    "statistics by z": lambda data: data.statistics(by="z"),
}


def memory(key: str) -> int:
    return 1024 * int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(path: str, call: Callable[[shardeal.Dataset], object]) -> tuple[float, float]:
    with shardeal.open(path) as data:
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        before, start = memory("VmRSS"), time.process_time()
        call(data)
        return time.process_time() - start, (memory("VmHWM") - before) / len(data)


for path in sys.argv[1:]:
    rounds = [{name: measure(path, call) for name, call in CALLS.items()} for _ in range(5)]
    best = {name: min(found[name][0] for found in rounds) for name in CALLS}
    print(f"{path}\n{'':16} seconds  ÷ statistics  bytes a sample")
    for name, seconds in best.items():
        peak = max(found[name][1] for found in rounds)
        print(f"{name:16} {seconds:7.3f} {seconds / best['statistics']:13.2f} {peak:15.0f}")
