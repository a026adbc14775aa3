"""Several data sets as one."""

from collections.abc import Iterable, Mapping
from typing import Any

from .. import _core
from .._base import keywords
from .._base.errors import ArgumentError
from .dataset import Dataset, _adopt


def concat(parts: Iterable[Dataset] | Mapping[str, Dataset], **options: Any) -> Dataset:
    """Collective. Joins a list or a dict of data sets or views, and copies nothing.

    Ids count through the parts' whole data sets in order. The fields are the union of the parts',
    by role and else by name, and `source`, the part's number. A field that some part lacks comes
    with a bool `has_NAME`, and holds NaN or 0 there. The options are those of `open`, and by
    default the first part's.
    """
    keywords.refuse_outside("making", options)
    names = tuple(str(name).encode() for name in parts) if isinstance(parts, Mapping) else None
    views = list(parts.values() if isinstance(parts, Mapping) else parts)
    for view in views:
        if not isinstance(view, Dataset):
            raise TypeError(f"concat joins data sets, such as shardeal.open(path), not {view!r}")
    if not views:
        raise ArgumentError("there is no data set to join")
    handles = tuple(view._handle for view in views)
    made = keywords.make(options) if options else None
    joined = _adopt(views[0]._group, lambda _: _core.dataset_concat(handles, names, made))
    joined._family.inputs = {path for view in views for path in view._family.inputs}
    return joined
