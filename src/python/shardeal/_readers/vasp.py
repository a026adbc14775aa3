"""The converged steps of VASP's runs, through dpdata. As in ASE, `energy` is that for no smearing,
`free_energy` is the one whose gradient the forces are, and a positive stress is tension."""

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from dpdata.formats.vasp import outcar, xml
from dpdata.periodic_table import ELEMENTS

from .._base.arrays import Array
from .frames import CUT_OFF, KBAR, UNCONVERGED, Frames
from .request import Opener, Request, head, open_inflated, open_text

_USUAL_NAME = re.compile(r"(OUTCAR|vasprun\.xml)(\.(gz|bz2|xz))?")
_GIVEN_UP = re.compile(r"-+ aborting loop (?!because EDIFF is reached)")
_LEARNED = "steps of a learned force field are left out"
_UNWRITTEN = "steps without forces or a cell, as NWRITE = 0 writes them, are left out"
_SAME = 1e-5  # in eV, and in eV per angstrom: the two files round differently


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    """The files in a run's folder may hold the same steps, so they are one input."""
    request.claim(r"[^/]*(CAR|CHG|KPOINTS|EIGENVAL|IBZKPT|PCDAT|REPORT|vasp(in|out|wave)\.h5)")
    folders = defaultdict(list)
    for path in paths:
        folders[os.path.dirname(path)].append(path)
    runs: list[list[str]] = []
    for files in folders.values():
        is_run = any(_USUAL_NAME.fullmatch(os.path.basename(path)) for path in files)
        is_run |= len({".xml" in os.path.basename(path) for path in files}) > 1
        runs += [files] if is_run else [[path] for path in files]
    return [functools.partial(_Run, files, request) for files in runs]


class _Step(NamedTuple):
    arrays: dict[str, Any]
    cell: Array
    pbc: Array
    results: dict[str, Any]

    @property
    def mark(self) -> tuple[float, float]:
        return self.results["free_energy"], np.abs(self.results["forces"]).mean()


def _step(numbers: Array, positions: Any, cell: Any, pressure: Any, **results: Any) -> _Step:
    if pressure is not None:
        results["stress"] = -KBAR * pressure
    arrays = {"numbers": numbers, "positions": np.asarray(positions)}
    return _Step(arrays, np.asarray(cell), np.ones(3, np.bool_), results)


def _numbers(names: Sequence[str], types: Array) -> Array:
    """A potential's name starts with its element, as H1.25 does."""
    return np.array([ELEMENTS.index(re.split("[^A-Za-z]", name)[0]) + 1 for name in names])[types]


def _is_among(mark: tuple[float, float], marks: Array) -> bool:
    return bool(len(marks) and np.abs(marks - mark).max(axis=1).min() < _SAME)


def _energy(element: Any, name: str) -> float:
    return float(element.find(f"energy/i[@name='{name}']").text)


class _Run(Frames):
    word = "step"

    def __init__(self, files: list[str], request: Request) -> None:
        super().__init__(files[0], request)
        self._files = files
        self._is_whole = False  # the last file that was read is XML, to its end

    def frames(self, part: int) -> Iterator[_Step]:
        """XML comes first, since it has more digits."""
        are_xml = {path: b"<modeling>" in head(path) for path in self._files}
        earlier = starts = np.empty((0, 2))  # the marks of all steps; of whole files' first ones
        for self.path in sorted(self._files, key=lambda path: not are_xml[path]):  # noqa: B020
            self.number, self._is_whole = 0, False
            marks: list[tuple[float, float]] = []
            for step in self._of_xml() if are_xml[self.path] else self._of_outcar():
                if not marks and _is_among(step.mark, starts):
                    break
                marks.append(step.mark)
                if not _is_among(marks[-1], earlier):
                    yield step
            earlier = np.vstack([earlier, *marks])
            starts = np.vstack([starts, *marks[: self._is_whole]])

    def _of_outcar(self) -> Iterator[_Step]:
        with open_text(self.path) as file:
            most_iterations = None
            while lines := outcar.get_outcar_block(file):
                if any("ions per type" in line for line in lines):  # runs may be joined in a file
                    names, _, types, most_iterations, _ = outcar.system_info(lines, True)
                    numbers = _numbers(names, types)
                # Between two steps of DFT lie those of a force field that is learned on the fly.
                first = next((n for n, line in enumerate(lines) if "Iteration" in line), 0)
                after = re.search(r"sigma->0\) *= *(\S+) *\n", "".join(itertools.islice(file, 2)))
                if not after or most_iterations is None:
                    if not first and any("ML TOTEN" in line for line in lines):
                        return self.notes.remark(_LEARNED, self.path)
                    return (
                        self.notes.remark(CUT_OFF, self.path) if first or not self.number else None
                    )
                positions, cell, free, forces, pressure, has_converged = outcar.analyze_block(
                    lines[first:], len(types), most_iterations
                )
                if not has_converged or any(map(_GIVEN_UP.match, lines[first:])):
                    self.notes.remark(UNCONVERGED, self.path)
                elif forces and cell:
                    results = {"energy": float(after[1]), "free_energy": free}
                    yield _step(numbers, positions, cell[-3:], pressure, forces=forces, **results)
                else:
                    self.notes.remark(_UNWRITTEN, self.path)
                self.number += 1
            if not self.number:
                self.notes.remark(CUT_OFF, self.path)

    def _of_xml(self) -> Iterator[_Step]:
        free_atoms, most_iterations, applied = None, None, 0.0
        with open_inflated(self.path) as file:
            try:
                for _, element in ElementTree.iterparse(file):
                    if element.tag == "parameters":
                        most_iterations = int(element.findtext(".//i[@name='NELM']", ""))
                        applied = float(element.findtext(".//i[@name='PSTRESS']", 0)) * KBAR
                    elif element.tag == "atominfo":
                        names, types = xml.analyze_atominfo(element)
                        numbers = _numbers(names, np.array(types) - 1)
                    elif element.tag == "varray" and element.get("name") == "selective":
                        free_atoms = np.array([str(row.text).split() for row in element]) == "T"
                    elif element.tag == "calculation":
                        if step := self._of_calculation(element, numbers, most_iterations, applied):
                            if free_atoms is not None and not free_atoms.all():
                                step.arrays["move_mask"] = free_atoms
                            yield step
                        self.number += 1
                        element.clear()
                self._is_whole = True
            except ElementTree.ParseError:
                if file.read(2**16).strip(b"\0"):
                    raise
                self.notes.remark(CUT_OFF, self.path)

    def _of_calculation(
        self, element: Any, numbers: Array, most_iterations: int | None, applied: float
    ) -> _Step | None:
        if element.find("scstep") is None:
            self.notes.remark(_LEARNED, self.path)
            return None
        scaled, cell, free, forces, pressure, has_converged = xml.analyze_calculation(
            element, most_iterations
        )
        if not has_converged:
            self.notes.remark(UNCONVERGED, self.path)
            return None
        free -= applied * abs(np.linalg.det(cell))
        # Before version 6, only the iterations have the right energy for no smearing.
        last = element.findall("scstep")[-1]
        energy = free + _energy(last, "e_0_energy") - _energy(last, "e_fr_energy")
        results = {"energy": energy, "free_energy": free, "forces": forces}
        return _step(numbers, scaled @ cell, cell, pressure, **results)
