"""Threads that each use handles of their own. cases_ranks.py has the same on several ranks."""

from sample_graphs import SIZE

THREADS = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import shardeal
from sample_graphs import INDEXES, LEVELS, check_batch, make_graphs

sys.setswitchinterval(1e-5)
graphs, barrier = make_graphs(), threading.Barrier(4)

def start(_):
    barrier.wait()
    return shardeal.open(sys.argv[1])

def sample(view):
    count = 0
    for seed in range(6):
        for batch in view.sampler(batch_size=5, shuffle="block", block=2, window=8, seed=seed):
            check_batch(batch, graphs)
            count += len(batch)
        check_batch(view[[1, 0]][0], graphs, view.ids[1:2])
    return count // 6

def write(number):
    for _ in range(3):
        path = f"{sys.argv[2]}/{number}.h5"
        shardeal.write(path, graphs[number:], levels=LEVELS, indexes=INDEXES)
        check_batch(shardeal.open(path)[0], graphs, [number])
        mapped = shardeal.open(path, field="ends=offsets/node:sample")
        assert len(mapped) == len(graphs) - number + 1
        for _ in range(20):
            shardeal.open(path).close()
    return 0

with ThreadPoolExecutor(5) as pool:
    data, *_ = pool.map(start, range(4))
    futures = [pool.submit(sample, view) for view in data.split(1, 1, 1)]
    futures += [pool.submit(write, number) for number in range(2)]
    print(sum(future.result() for future in futures))
"""


def test_threads_start_mpi_and_read_and_write_at_once(launch, script, graph_file, tmp_path):
    result = launch(*script(THREADS), graph_file, tmp_path)
    assert result.stdout == f"{SIZE}\n"
    assert all(line.startswith(("survey [", "pack [")) for line in result.stderr.splitlines())
