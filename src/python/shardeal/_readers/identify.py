"""What files are, where their names don't tell. ASE knows most, under any name."""

import os
import re
from collections.abc import Sequence

from .._base.errors import DataError, FileError
from .request import head, listing, need

# By their first bytes: a format, or else words for a message.
_UNREAD = ", which no library here reads"
_SIGNS = {
    rb"\A\s*vasp\.\d[\s\S]*(executed on|POTCAR:)|<modeling>": "vasp",
    rb"^ *(CP2K|DBCSR)\| ": "cp2k",
    rb"\AATPK": "atompack",
    rb"\APAR1": "parquet",
    rb"\AARROW1": "arrow",
    rb"\ACDF[\x01\x02\x05](?![\s\S]*AMBER)": "netcdf",
    rb'\A\W*[{[][\s\S]*"(sites"\s*:\s*\[|pymatgen\.)': "pymatgen",
    rb"^BEGIN_CFG": f"MLIP's .cfg{_UNREAD}; convert it to extended XYZ",
    rb"\ALAMMPS \(": "a log of LAMMPS, which has no atoms; give its dump",
    rb"\AGRIB": f"GRIB{_UNREAD}; convert it to netCDF or Zarr",
    rb"\A\x80[\x02-\x05]": "a Python pickle, which is never loaded since that runs code",
    rb"\A(PK\x03\x04[\s\S]*xl/|\xd0\xcf\x11\xe0)": f"a workbook{_UNREAD}; save it as CSV",
}
_ASE_SIGNS = {
    rb"\ASQLite format 3[\s\S]*CREATE TABLE systems": "db",
    rb'\A\s*\{[\s\S]*"(positions|unique_id)"\s*:': "json",
    rb"^ *\d+ +atoms[\s\S]* xlo +xhi": "lammps-data",
    rb"\ANumber of particles": "cfg",
    rb"^ITEM: TIMESTEP\s": "lammps-dump-text",
    rb"^ *_atom_site_fract_x\s": "cif",
}
_UNKNOWN = "of no format that shardeal or ASE knows; if it is a table, give --from csv"
_OTHER_JSON = (
    "JSON without structures at its start. If they come later, give --from pymatgen; if it is a "
    "table, convert it to Parquet or CSV"
)

# ASE takes these endings for its own, but anything may have them.
_ANYONES = {"out", "log", "in", "md", "dat", "data", "json", "db", "cfg", "sys", "config", "com"}
_NO_DATA = re.compile(
    r".*\.(py|ipynb|sh|ya?ml|toml|err|png|jpg|svg|pdf|html|npy|raw|lock)|_.*|.*-lock"
    r"|(INCAR|KPOINTS|POTCAR|CHG|WAVECAR|DOSCAR|EIGENVAL|IBZKPT|OSZICAR|PCDAT|PROCAR|REPORT).*"
)
# ASE's formats by what they hold. The others are single structures.
_OUTPUT = re.compile(r"vasp-(out|xml)|.*-out(put)?|castep-(castep|geom|md)|qbox|cp2k")
_INPUT = re.compile(r"vasp|vasp-xdatcar|.*-in|aims|castep-cell|cp2k-(restart|dcd)|lammps-data")
_SERIES = re.compile(r"db|json|.*traj.*|lammps-dump.*|runnerdata|dlp-history|vasp-xdatcar")


def _match(signs: dict[bytes, str], start: bytes) -> str | None:
    return next((kind for sign, kind in signs.items() if re.search(sign, start, re.M)), None)


def ase_format(path: str) -> str | None:
    """Its name in ASE, or None."""
    formats = need("ase.io.formats")
    name = os.path.basename(formats.get_compression(path)[0])
    ending = os.path.splitext(name)[1][1:].lower()
    by_ending = {"aselmdb": "db", "lammpstrj": "lammps-dump-text", "vasp": "vasp"}.get(ending)
    if name == "geometry.in":
        return "aims"
    if by_ending or ending in ("cif", "traj"):
        return by_ending or ending
    start = head(path)
    if found := _match(_ASE_SIGNS, start):
        return found
    known = [format for format in formats.ioformats.values() if format.can_read]
    for format in known:
        if format.match_name(name) or format.match_magic(start):
            return str(format.name)
    format = formats.extension2format.get(ending, formats.ioformats.get(ending))
    return format.name if format in known and ending not in _ANYONES else None


def _look_at(path: str, named: str) -> tuple[str, str]:
    """A format or words for a message; and for structures, ASE's name for their kind."""
    if not named and _NO_DATA.fullmatch(os.path.basename(path)):
        return _UNKNOWN, ""
    try:
        format = named or _match(_SIGNS, start := head(path)) or "ase" * bool(start) or "empty"
        if format != "ase":
            return format, {"vasp": "vasp-out", "cp2k": "cp2k"}.get(format, "")
        kind = ase_format(path) or ""
    except FileError as lack:
        return named or f"of no format that shardeal knows by itself; {lack}", ""
    except Exception as error:
        return named or f"unreadable: {error}", ""
    if not kind and re.match(rb"\s*[{[]", head(path)):
        return _OTHER_JSON, ""
    return {"vasp-out": "vasp", "vasp-xml": "vasp", "": _UNKNOWN}.get(kind, "ase"), kind


def identify(paths: Sequence[str], formats: Sequence[str], *, is_told: bool) -> list[str]:
    """`formats` are what the names tell. What a run started from is no sample beside its steps."""
    found = dict(zip(paths, map(_look_at, paths, formats), strict=True))
    runs = {os.path.dirname(path) for path, (_, kind) in found.items() if _OUTPUT.fullmatch(kind)}
    of_cp2k = {os.path.dirname(path) for path, (_, kind) in found.items() if kind == "cp2k"}
    prepared = {os.path.dirname(path) for path in paths if path.endswith(".inp")}
    groups: dict[str, str] = {}
    for path, (format, kind) in found.items():
        is_single = not (_OUTPUT.fullmatch(kind) or _SERIES.fullmatch(kind))
        folder, name = os.path.split(path)
        is_input = _INPUT.fullmatch(kind) and (kind != "vasp" or "CAR" in name)
        is_start = is_input or (is_single and folder in runs)
        if format == "ase" and runs and is_start and not is_told:
            found[path] = "what a run starts from or ends with, beside its steps", ""
        elif format == "ase":
            groups.setdefault("single structures" if is_single else kind, path)
        elif format == "xyz" and of_cp2k and folder not in of_cp2k | prepared and not is_told:
            raise DataError(
                f"the input has runs of CP2K, and {path} belongs to none. Name the files that you "
                "mean, or their format with --from"
            )
    if len(groups) > 1 and not is_told:
        kinds = listing(f"{kind} ({path})" for kind, path in groups.items())
        raise DataError(
            f"the input has kinds of structures that may not go together: {kinds}. Name the files "
            "that you mean; or give --from ase to take them all"
        )
    return [found[path][0] for path in paths]
