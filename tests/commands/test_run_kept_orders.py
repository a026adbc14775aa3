"""Orders and states of release 2, for data that has since been delivered in another form.

Never make kept/orders.json again: a failure here is a break with users' saved work.
"""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from reference import step_ids

KEPT = json.loads((Path(__file__).parent / "kept" / "orders.json").read_text())


def write_inputs(folder):
    """Large enough for the bytes of a sample to decide the shards and the default blocks."""
    with h5py.File(folder / "packed.nc", "w") as file:
        file["t"] = (np.arange(300 * 9000) % 1009).astype("i2").reshape(300, -1)
        file["t"].attrs.update(scale_factor=0.01, add_offset=280.0, _FillValue=np.int16(7))
    with h5py.File(folder / "flagged.h5", "w") as file:
        size = 400_000
        rows = np.arange(size) * 4 // size
        file["offsets/node"] = np.concatenate([[0], np.cumsum(rows)])
        file["x"] = (np.arange(rows.sum()) % 7).astype("f4")
        file["x"].attrs["level"] = "node"
        file["y"], file["has_y"] = np.ones(size, "f4"), np.arange(size) % 3 > 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("kept"))
    return folder


@pytest.mark.parametrize("kept", KEPT, ids=lambda kept: kept["options"])
def test_a_seed_keeps_its_order_and_a_state_goes_on(jobs, folder, tmp_path, kept):
    """The state was saved after two steps."""

    def steps(more):
        found = jobs.trace(folder / kept["file"], f"{kept['options']} --steps 4 {more}", ranks=2)
        return [step_ids(step) for step in found]

    assert steps("") == kept["steps"]
    (tmp_path / "state").write_bytes(bytes.fromhex(kept["state"]))
    assert steps(f"--state {tmp_path / 'state'}") == kept["steps"][2:]
