"""Random chains of packs and views, into ASE's atoms. Each framework's cases run them too."""

import numpy as np
from sample_graphs import need

need("ase")

from ase.stress import voigt_6_to_full_3x3_stress  # noqa: E402
from chains import try_chains  # noqa: E402


def held_by_atoms(batch):
    for role in "energy", "forces", "stress":
        batch.spec.schema.field_for(role)  # to_ase alone makes no result of a label in doubt
    found = {key: [] for key in ("z", "pos", "cell", "pbc", "energy", "forces", "stress")}
    for atoms in batch.to_ase():
        results = atoms.calc.results if atoms.calc else {}
        own = {"z": atoms.numbers, "pos": atoms.positions, "cell": atoms.cell, "pbc": atoms.pbc}
        own["energy"] = results.get("energy", np.nan)
        own["forces"] = results.get("forces", atoms.positions * np.nan)
        own["stress"] = voigt_6_to_full_3x3_stress(results.get("stress", np.full(6, np.nan)))
        for key, values in own.items():
            found[key] += np.ravel(values).tolist()
    return found


def test_atoms_hold_what_the_frames_had_or_the_chain_is_refused(program, tmp_path):
    try_chains(tmp_path, held_by_atoms, 40)
