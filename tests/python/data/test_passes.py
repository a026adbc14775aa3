"""Statistics, columns and splits on one rank and on three."""

import json

import h5py
import numpy as np
from sample_frames import CUTS, LEVELS, frames, take


def write_files(folder):
    for number in range(len(CUTS) - 1):
        arrays, counts = take(frames(), range(CUTS[number], CUTS[number + 1]))
        with h5py.File(folder / f"{number}.h5", "w") as file:
            file["offsets/node"] = np.r_[0, np.cumsum(counts)]
            for name, values in arrays.items():
                file[name] = values
                if name in LEVELS:
                    file[name].attrs["level"] = LEVELS[name]


def test_the_cases_hold_and_agree_on_one_rank_and_on_three(run_cases, tmp_path):
    write_files(tmp_path)
    run_cases("cases_passes.py", env={"FOLDER": tmp_path})
    run_cases("cases_passes.py", ranks=3, env={"FOLDER": tmp_path})
    alone, *three = (
        json.loads((tmp_path / f"{name}.json").read_text())
        for name in ("0-of-1", "0-of-3", "1-of-3", "2-of-3")
    )
    assert three[0] == three[1] == three[2]
    assert three[0]["exact"] == alone["exact"]
    assert np.allclose(three[0]["sums"], alone["sums"], rtol=1e-13, atol=0)
