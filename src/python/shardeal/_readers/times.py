"""Times have one unit, so that files which count in different units agree."""

import numpy as np

from .._base.arrays import Array
from .._base.errors import DataError
from .._columns.table import Table

_TIMES = "these times are stored as nanoseconds, counted from 1970 if they have a date"


def nanoseconds(times: Array, name: str, table: Table) -> Array:
    """NumPy's datetime64 or timedelta64, as int64."""
    exact = times.astype(f"{times.dtype.kind}8[ns]")
    if not (exact.astype(times.dtype) == times).all():
        raise DataError(
            f"{table.where(0)} or after: '{name}' has a time that is NaT, or that int64 can't "
            "count in nanoseconds (outside the years 1678 to 2261); give it to --drop or --category"
        )
    table.remark(_TIMES, name)
    table.set_units(name, "nanoseconds" + " since 1970-01-01" * (times.dtype.kind == "M"))
    return exact.astype(np.int64)
