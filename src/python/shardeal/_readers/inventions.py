"""What ASE makes up where a file doesn't say: elements, energies and occupants."""

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from ase.data import atomic_masses, atomic_numbers
from ase.units import Hartree

from .._base.errors import ArgumentError, DataError
from .frames import told_elements
from .request import Request, head, open_text

_FULL = 0.99  # a refined occupancy is seldom exactly 1
_MASS_TOLERANCE = 0.005  # a bead of 1.0 is no hydrogen, nor a CH2 of 14.027 nitrogen
_UNITS = re.compile(r"(?:ITEM: UNITS\s+|\A.* units = )(real|si|cgs|electron|micro|nano)\b")
_PROTEIN = re.compile(
    r"[NC]?(ALA|ARG|AS[NPH]|CY[SXM]|GL[NUYH]|HI[SDEP]|HS[DEP]|ILE|LEU|LY[SN]|MET|PHE|PRO|SER|THR"
    r"|TRP|TYR|VAL)|ACE|NME|HOH|SOL|WAT|TIP3?|[DR]?[ACGTU][35]?"
)


def refuse_shared_sites(frame: Any, where: str) -> None:
    """ASE fills a disordered site with its commonest element, or with all of its atoms. Sites
    that are full need no record."""
    sites = getattr(frame, "info", {}).get("occupancy")
    sites = list(sites.values()) if isinstance(sites, dict) else []
    if "bfactor" in getattr(frame, "arrays", ()):  # a PDB file, where 0 stands for none given
        sites += [{"": share} for share in frame.arrays.get("occupancy", ()) if share]
    for site in sites:
        shares = [share for share in site.values() if isinstance(share, int | float)]
        if len(site) > 1 or min(shares, default=1) < _FULL:
            raise DataError(
                f"{where}: a site has the partial occupancy {site.get('', site)}, which no list of "
                "atoms can hold; order the structure, or leave it out"
            )
    if sites:
        frame.info.pop("occupancy", None)


def _are_elements(masses: Any) -> bool:
    misses = np.abs(np.unique(masses)[:, np.newaxis] - atomic_masses[1:]).min(axis=1)
    return bool(len(misses) and misses.max() < _MASS_TOLERANCE)


def _counts_of_dump(path: str) -> Iterator[int]:
    """ASE takes the atoms that are there for all."""
    with open_text(path) as file:
        for line in file:
            if line.startswith("ITEM: NUMBER OF ATOMS"):
                yield int(next(file))


def _failures_of_gaussian(path: str) -> Iterator[float]:
    """It prints an energy all the same."""
    with open_text(path) as file:
        for line, following in itertools.pairwise(file):
            if "Convergence criterion not met" in line and "SCF Done:" in following:
                yield float(following.split("=")[1].split()[0].replace("D", "e")) * Hartree


class Undoing:
    """Puts a file's frames back to what it says."""

    def __init__(self, path: str, format: str, request: Request) -> None:
        self._path, self._format = path, format
        self._told = told_elements(request, atomic_numbers)
        is_plain = not format.startswith(("lammps", "protein"))
        self._start = "" if is_plain else head(path).decode(errors="replace")
        units = _UNITS.search(self._start) if format.startswith("lammps") else None
        self.options: dict[str, Any] = {"units": units[1]} if units else {}  # for ASE
        self._counts = _counts_of_dump(path) if format == "lammps-dump-text" else None
        self.has_types = False  # and no elements
        if self._told is not None and not format.startswith("lammps"):
            raise ArgumentError(f"--types is for the files of LAMMPS, and {path} is {format}")

    @functools.cached_property
    def _failures(self) -> set[float]:
        return set(_failures_of_gaussian(self._path))

    def has_converged(self, frame: Any) -> bool:
        if self._format not in ("espresso-out", "gaussian-out"):
            return True
        energy = getattr(frame.calc, "results", {}).get("energy")
        return energy is not None and (
            self._format != "gaussian-out" or energy not in self._failures
        )

    def apply(self, frame: Any) -> None:
        if self._counts and len(frame) < (count := next(self._counts)):
            raise DataError(f"{self._path} is cut off: a frame has {len(frame)} of {count} atoms")
        has_elements = re.search(r"^(ATOM  |HETATM).{70} ?[A-Za-z]", self._start, re.M)
        if self._format.startswith("lammps"):
            self._undo_lammps(frame)
        elif self._format == "gromacs" or (self._format == "proteindatabank" and not has_elements):
            names = zip(frame.arrays["atomtypes"], frame.arrays["residuenames"], strict=True)
            frame.numbers = [self._element(name.strip(), of.strip()) for name, of in names]

    def _element(self, name: str, residue: str) -> int:
        """CA is calcium as an ion, and carbon in a protein."""
        letters = re.sub("[^A-Za-z]", "", name)
        long, short = (atomic_numbers.get(letters[:size].title()) for size in (2, 1))
        is_ion = letters.upper() == residue.strip("+-0123456789").upper()
        if long and (is_ion or not short or not letters.isupper()):
            return int(long)
        if short and (long in (None, short) or _PROTEIN.fullmatch(residue)):
            return int(short)
        raise DataError(
            f"{self._path} names no elements, and the atom '{name}' of '{residue}' doesn't tell "
            "its own; save it with its elements, as PDB or XYZ"
        )

    def _names_elements(self, frame: Any) -> bool:
        table = re.search(r"ITEM: ATOMS (.*)\n([^I]*)\n", self._start)
        columns = table[1].split() if table else []
        if re.search(r"ITEM: ATOMS.* element\s", self._start):
            return True
        if table and "mass" in columns:
            rows = table[2].splitlines()
            return _are_elements([float(row.split()[columns.index("mass")]) for row in rows])
        return _are_elements(frame.arrays.get("masses", ()))

    def _undo_lammps(self, frame: Any) -> None:
        getattr(frame.calc, "results", {}).pop("energy", None)
        if self._told is None and self._names_elements(frame):
            return
        if "momenta" in frame.arrays:
            frame.arrays["velocities"] = frame.get_velocities()
            del frame.arrays["momenta"]
        if "type" not in frame.arrays and re.search(r"ITEM: ATOMS.* mass\s", self._start):
            raise DataError(f"{self._path} has neither types nor the masses of elements")
        types = frame.arrays.setdefault("type", frame.numbers.copy())
        self.has_types = self._told is None
        if self._told is not None:
            if types.max() > len(self._told):
                raise DataError(f"{self._path} has the type {types.max()}, which --types lacks")
            frame.numbers = self._told[types - 1]
            if frame.calc:
                frame.calc.atoms = frame
