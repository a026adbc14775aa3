"""CP2K's output, through dpdata: a single point, or the steps of the trajectory beside it."""

import bisect
import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from dpdata.formats.cp2k import output
from dpdata.periodic_table import ELEMENTS

from .._base.arrays import Array
from .._base.errors import DataError
from .frames import CUT_OFF, KBAR, UNCONVERGED, Frames
from .request import Opener, Request, open_text

_FACT = re.compile(
    r" *(CELL\| Periodicity|GLOBAL\| (?:Project name|Run type)|MD\| Ensemble [Tt]ype) +(\S+)"
)
_STRESS = re.compile(r" STRESS\| \w+ stress tensor \[(\w+)\]")
_IN_KBAR = {"GPa": 10, "kbar": 1, "MPa": 1e-2, "bar": 1e-3, "atm": 1.01325e-3, "Pa": 1e-8}
_SAME = 1e-5  # in eV
_UNTOLD = "steps that no output beside them has are left out, since they may not have converged"


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    """A restart adds an output to the same trajectory, so the outputs beside one are one input."""
    trajectories = request.claim(r".*-((pos|frc)-1\.xyz|1\.cell)")
    folders, runs = set(map(os.path.dirname, trajectories)), defaultdict(list)
    for path in paths:
        runs[folder if (folder := os.path.dirname(path)) in folders else path].append(path)
    return [functools.partial(_Run, files, trajectories, request) for files in runs.values()]


def _xyz(path: str) -> Iterator[tuple[str, list[list[str]]]]:
    """The comment and the atoms' lines of each whole frame."""
    with open_text(path) as file:
        for count in map(int, file):
            comment, *lines = itertools.islice(file, count + 1)
            if len(lines) == count and lines[-1].endswith("\n"):
                yield comment, [line.split() for line in lines]


def _cells_by_step(path: str) -> dict[int, Array]:
    with open_text(path) as file:
        return {int(row[0]): row[2:11].reshape(3, 3) for row in np.loadtxt(file, ndmin=2)}


class _Run(Frames):
    word = "step"

    def __init__(self, files: list[str], trajectories: list[str], request: Request) -> None:
        super().__init__(files[0], request)
        self._files, self._trajectories = files, trajectories

    def frames(self, part: int) -> Iterator[Any]:
        """A step is known by its energy."""
        told: set[float] = set()
        untold: dict[float, str] = {}
        for self.path in self._files:  # noqa: B020
            log = _Output(self.path)
            pbc = np.array([axis in log.facts.get("Periodicity", "XYZ") for axis in "XYZ"])
            for self.number, step in enumerate(log.steps(self._trajectories)):  # noqa: B020
                numbers, points, cell, energy, forces, virial = step
                if (own := log.find(energy)) is None:
                    untold[energy] = log.positions
                    continue
                if log.has_converged[own] and energy not in told:
                    results = {"energy": float(energy), "forces": forces}
                    if own in log.pressures:
                        results["stress"] = -log.pressures[own]
                    elif virial is not None:
                        results["stress"] = -virial[0] / abs(np.linalg.det(cell))
                    yield {"numbers": numbers, "positions": points}, cell, pbc, results
                told.add(energy)
            if not all(log.has_converged.values()):
                self.notes.remark(UNCONVERGED, self.path)
            elif not log.has_converged:
                self.notes.remark(CUT_OFF, self.path)
        for energy in untold.keys() - told:
            self.notes.remark(_UNTOLD, untold[energy])


class _Output:
    """With what dpdata doesn't give."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.facts: dict[str, str] = {}
        self.has_converged: dict[float, bool] = {}  # by energy
        self.pressures: dict[float, Array] = {}  # by energy, as version 8 and later print them
        self._numbers: list[int] = []  # a kind may have any name, and dpdata gives only that
        self._cells: list[list[str]] = []
        self._is_old_dynamics = False  # the only log of several steps that dpdata reads
        with open_text(path) as file:
            self._survey(file)
        self._energies = sorted(self.has_converged)
        self._stem = os.path.join(os.path.dirname(path), self.facts.get("Project", ""))
        self.positions = f"{self._stem}-pos-1.xyz"

    def _survey(self, file: Iterator[str]) -> None:
        has_converged, energy = True, 0.0
        for line in file:
            if "SCF run" in line or "SCF loop FAILED" in line:
                has_converged = "NOT" not in line and "FAILED" not in line
            elif "Z(eff)" in line:
                rows = itertools.takewhile(str.strip, itertools.dropwhile(str.isspace, file))
                self._numbers = [int(row.split()[3]) for row in rows]
            elif "|" not in line:
                self._is_old_dynamics |= line.startswith(" ENSEMBLE TYPE")
            elif "ENERGY| Total" in line:
                energy = float(line.split()[-1]) * output.AU_TO_EV
                self.has_converged[energy] = has_converged
            elif line.startswith(" CELL| Vector"):
                self._cells = [*self._cells[-2:], line.split()[4:7]]
            elif fact := _FACT.match(line):
                self.facts[fact[1].split()[1]] = fact[2]
            elif unit := _STRESS.match(line):
                tensor = [row.split()[2:] for row in itertools.islice(file, 1, 4) if "\n" in row]
                if len(tensor) == 3:
                    self.pressures[energy] = np.array(tensor, float) * _IN_KBAR[unit[1]] * KBAR

    def find(self, energy: float) -> float | None:
        """The same energy, with the digits that it has here."""
        place = bisect.bisect(self._energies, energy)
        near = self._energies[max(place - 1, 0) : place + 1]
        own = min(near, key=lambda other: abs(other - energy), default=np.inf)
        return own if abs(own - energy) < _SAME else None

    def steps(self, trajectories: list[str]) -> Iterator[tuple[Any, ...]]:
        forces, count = f"{self._stem}-frc-1.xyz", len(self._energies)
        is_single = self.positions not in trajectories or "ENERGY" in self.facts.get("Run", "")
        if not count or (count == 1 and is_single):
            return self._single_point()
        if self.positions not in trajectories:
            raise DataError(
                f"{self.path} has {count} steps, whose positions are in {self.positions}; "
                "give the folder with both"
            )
        if forces in trajectories:
            run, cells = self.facts.get("Run"), f"{self._stem}-1.cell"
            if run != "CELL_OPT" and self.facts.get("Ensemble", "")[:2] not in ("NP", "MS"):
                return self._joined(forces, None)
            if run == "MD" and cells in trajectories:
                return self._joined(forces, _cells_by_step(cells))
            if not self._is_old_dynamics:
                raise DataError(
                    f"{self.path}: the cell changes, and {self.positions} doesn't have it. For "
                    f"dynamics, MOTION/PRINT/CELL writes {cells}"
                )
        if not self._is_old_dynamics:
            raise DataError(
                f"{self.path}: there is no {forces}, and dpdata takes the forces from the output "
                "only for dynamics before CP2K 8. MOTION/PRINT/FORCES writes that file"
            )
        return self._logged(self.positions)

    def _single_point(self) -> Iterator[tuple[Any, ...]]:
        if any(self.has_converged.values()):
            *_, cells, points, energies, forces, virial = output.get_frames(self.path)
            yield np.array(self._numbers), points[0], cells[0], energies[0], forces[0], virial

    def _logged(self, positions: str) -> Iterator[tuple[Any, ...]]:
        _, atoms = next(_xyz(positions))
        numbers = np.array([ELEMENTS.index(atom[0]) + 1 for atom in atoms])
        for step in output.Cp2kSystems(self.path, positions):
            if step["forces"].shape != step["coords"].shape:
                raise DataError(f"{self.path} has no forces, and no -frc-1.xyz lies beside it")
            labels = step["energies"][0], step["forces"][0], step.get("virials")
            yield numbers, step["coords"][0], step["cells"][0], *labels

    def _joined(self, forces: str, cells: dict[int, Array] | None) -> Iterator[tuple[Any, ...]]:
        positions, cell = self.positions, np.array(self._cells, float)
        for (comment, atoms), (other, pushes) in zip(_xyz(positions), _xyz(forces), strict=False):
            if comment.split(",")[0] != other.split(",")[0]:
                raise DataError(f"{positions} and {forces} have different steps: {comment.strip()}")
            if cells is not None:
                if (step := int(re.split("[=,]", comment)[1])) not in cells:
                    raise DataError(f"{self._stem}-1.cell lacks the step {step} of {positions}")
                cell = cells[step]
            numbers = np.array([ELEMENTS.index(atom[0]) + 1 for atom in atoms])
            points, values = (
                np.array([row[1:4] for row in rows], float) for rows in (atoms, pushes)
            )
            energy = float(comment.rpartition("=")[2]) * output.AU_TO_EV
            yield numbers, points, cell, energy, values * output.AU_TO_EV_EVERY_ANG, None
