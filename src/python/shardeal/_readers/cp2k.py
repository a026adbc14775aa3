"""CP2K's output, through dpdata: a single point, or the steps of the trajectory beside it."""

import functools
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from dpdata.formats.cp2k import output
from dpdata.periodic_table import ELEMENTS

from .._base.errors import DataError
from .frames import UNCONVERGED, Frames
from .request import Opener, Request, open_text

_FACT = re.compile(
    r" *(CELL\| Periodicity|GLOBAL\| (?:Project name|Run type)|MD\| Ensemble [Tt]ype) +(\S+)"
)


def inputs(paths: Sequence[str], request: Request) -> list[Opener]:
    trajectories = request.claim(r".*-(pos|frc)-1\.xyz")
    return [functools.partial(_Output, path, trajectories, request) for path in paths]


def _xyz(path: str) -> Iterator[tuple[str, list[list[str]]]]:
    """The comment and the atoms' lines of each whole frame."""
    with open_text(path) as file:
        for count in map(int, file):
            comment, *lines = itertools.islice(file, count + 1)
            if len(lines) == count and lines[-1].endswith("\n"):
                yield comment, [line.split() for line in lines]


class _Output(Frames):
    word = "step"

    def __init__(self, path: str, trajectories: list[str], request: Request) -> None:
        super().__init__(path, request)
        self._trajectories = trajectories
        self._facts: dict[str, str] = {}
        self._numbers: list[int] = []  # a kind may have any name, and dpdata gives only that
        self._cells: list[list[str]] = []
        self._energies: dict[float, bool] = {}  # each, and whether its iterations converged

    def _survey(self) -> None:
        has_converged = True
        with open_text(self.path) as file:
            for line in file:
                if "SCF run" in line:
                    has_converged = "NOT" not in line
                elif "Z(eff)" in line:
                    rows = itertools.takewhile(str.strip, itertools.dropwhile(str.isspace, file))
                    self._numbers = [int(row.split()[3]) for row in rows]
                elif "|" not in line:
                    continue
                elif "ENERGY| Total" in line:
                    self._energies[float(line.split()[-1])] = has_converged
                elif line.startswith(" CELL| Vector"):
                    self._cells = [*self._cells[-2:], line.split()[4:7]]
                elif fact := _FACT.match(line):
                    self._facts[fact[1].split()[1]] = fact[2]

    def frames(self, part: int) -> Iterator[Any]:
        self._survey()
        pbc = np.array([axis in self._facts.get("Periodicity", "XYZ") for axis in "XYZ"])
        stem = os.path.join(os.path.dirname(self.path), self._facts.get("Project", ""))
        positions, forces = f"{stem}-pos-1.xyz", f"{stem}-frc-1.xyz"
        if positions in self._trajectories:
            has_forces = forces in self._trajectories
            steps = self._joined(positions, forces) if has_forces else self._logged(positions)
        elif len(self._energies) > 1:
            raise DataError(
                f"{self.path} has {len(self._energies)} steps, whose positions are in {positions}; "
                "give the folder with both"
            )
        else:
            steps = self._single_point()
        energies, converged = np.array(list(self._energies)), list(self._energies.values())
        for numbers, points, cell, energy, pushes, virial in steps:
            misses = np.abs(energies * output.AU_TO_EV - energy)
            if misses.min(initial=1) < 1e-5 and converged[misses.argmin()]:
                results = {"energy": float(energy), "forces": pushes}
                if virial is not None:
                    results["stress"] = -virial[0] / abs(np.linalg.det(cell))
                yield {"numbers": numbers, "positions": points}, cell, pbc, results
            self.number += 1
        if not all(converged):
            self.notes.remark(UNCONVERGED, self.path)

    def _single_point(self) -> Iterator[tuple[Any, ...]]:
        if any(self._energies.values()):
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

    def _joined(self, positions: str, forces: str) -> Iterator[tuple[Any, ...]]:
        if {self._facts.get("Ensemble", "")[:2], self._facts.get("Run")} & {"NP", "MS", "CELL_OPT"}:
            raise DataError(f"{self.path}: the cell changes, and {positions} doesn't have it")
        cell = np.array(self._cells, float)
        for (comment, atoms), (other, pushes) in zip(_xyz(positions), _xyz(forces), strict=False):
            if comment.split(",")[0] != other.split(",")[0]:
                raise DataError(f"{positions} and {forces} have different steps: {comment.strip()}")
            numbers = np.array([ELEMENTS.index(atom[0]) + 1 for atom in atoms])
            points, values = (
                np.array([row[1:4] for row in rows], float) for rows in (atoms, pushes)
            )
            energy = float(comment.rpartition("=")[2]) * output.AU_TO_EV
            yield numbers, points, cell, energy, values * output.AU_TO_EV_EVERY_ANG, None
