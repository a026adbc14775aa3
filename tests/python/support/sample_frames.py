"""Small molecules with labels that are hard on statistics: large, nearly equal, or missing."""

import numpy as np

SIZE = 1300
CUTS = [0, 200, 200, 1290, SIZE]  # where the files start
LEVELS = {"z": "node", "pos": "node", "forces": "node"}
ELEMENTS = {0: -0.5, 1: -13.6, 6: -1029.9, 8: -2042.6, 35: -70045.3}
WIDE = (5, 7)


def frames():
    """The arrays, and each sample's atoms."""
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 9, SIZE)
    z = rng.choice(list(ELEMENTS), counts.sum()).astype(np.uint8)
    energy = np.add.reduceat([ELEMENTS[n] for n in z], np.cumsum(counts) - counts)
    energy += rng.normal(0, 0.1, SIZE)
    energy[10::17] = np.nan
    arrays = {
        "z": z,
        "pos": rng.uniform(0, 4, (len(z), 3)).astype(np.float32),
        "forces": rng.normal(0, 2, (len(z), 3)),
        "has_forces": rng.random(SIZE) < 0.8,
        "energy": energy,
        "has_energy": np.arange(SIZE) % 11 != 0,
        "deep": -1e5 + rng.normal(0, 1e-3, SIZE),
        "image": np.where(rng.random((SIZE, *WIDE)) < 0.1, np.nan, rng.random((SIZE, *WIDE))),
        "group": 2**60 + rng.integers(0, 400, SIZE),
        "has_group": rng.random(SIZE) < 0.7,
        "label": rng.choice(4, SIZE, p=[0.7, 0.2, 0.09, 0.01]).astype(np.float32),
    }
    return arrays, counts


def take(whole, ids):
    arrays, counts = whole
    ids, starts = np.asarray(ids, np.int64), np.cumsum(counts) - counts
    rows = np.repeat(starts[ids] - np.cumsum(counts[ids]), counts[ids])
    rows += np.repeat(counts[ids], counts[ids]) + np.arange(len(rows))
    return {name: of[rows if name in LEVELS else ids] for name, of in arrays.items()}, counts[ids]


def neighbour_counts(whole, sample, cutoff):
    pos = take(whole, [sample])[0]["pos"].astype(np.float64)
    return np.sum(np.linalg.norm(pos[:, None] - pos, axis=2) < cutoff, axis=1) - 1
