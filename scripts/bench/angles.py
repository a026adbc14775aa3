#!/usr/bin/env python3
"""Usage: angles.py FILE

Times graphs with angles, at 6 Å and 3 Å, beside CHGNet's own converter. FILE has structures that
ASE reads. Both run on one core, and the ratio is the median of repeats that take turns.
"""

import os
import sys
from statistics import median

import ase.io
from chgnet.graph import CrystalGraphConverter
from forms import seconds_of
from pymatgen.io.ase import AseAtomsAdaptor

import shardeal

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
structures = [AseAtomsAdaptor.get_structure(atoms) for atoms in ase.io.read(sys.argv[1], ":")]
convert = CrystalGraphConverter(atom_graph_cutoff=6, bond_graph_cutoff=3, algorithm="fast")
options = {"cutoff": 6, "angles": 3, "threads": 1, "prefetch": 0, "epochs": 10**9}
sampler = shardeal.open(sys.argv[1]).sampler(batch_size=len(structures), **options)
works = (lambda: next(sampler)), (lambda: [convert(structure) for structure in structures])
rounds = [[seconds_of(work, 0.2) for work in works] for _ in range(5)]
ours, theirs = (len(structures) / median(times) for times in zip(*rounds, strict=True))
print(f"shardeal {ours:,.0f} /s, CHGNet {theirs:,.0f} /s: {median(b / a for a, b in rounds):.0f}")
