"""A stop on the same step for processes that MPI didn't start, through torch.distributed's store.

The store holds one value for a sampler: how many steps are granted, and before which ones to stop.
A process that has used up the granted steps grants a few more. One that wants to stop names the
first step that isn't granted, which nobody can have begun. No process waits for another, so this
can't get in the way of the trainer's collectives, and a sampler that only one process uses works.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from . import workers

_STRIDE = 4  # steps granted at a time, or fewer, since `prefetch` bounds the delay of a stop


class Stop:
    def __init__(self, state: str, settings: Mapping[str, Any]) -> None:
        """Samplers are told apart by their first state and their sizes, and then by their order."""
        sizes = [str(settings.get(name)) for name in ("batch_size", "global_batch", "epochs")]
        self._key = workers.next_key(hashlib.sha256(f"{state}{sizes}".encode()).hexdigest()[:16])
        prefetch = settings.get("prefetch")
        self._stride = _STRIDE if prefetch is None else min(max(int(prefetch), 1), _STRIDE)
        self.state_file = (
            settings.get("state") if str(settings["as_rank"]).startswith("0/") else None
        )
        self._known = ""  # the value in the store, when this process last looked
        self._granted, self._stops = 0, list[int]()
        self._passed = -1  # the last stop that was made
        self.is_requested = False

    def is_due(self, step: int) -> bool:
        """Before this step, counted over all that the sampler has delivered. True only once."""
        is_requested = self.is_requested
        if is_requested:
            self.is_requested = False
        if (is_requested or step >= self._granted) and not self._consult(step, is_requested):
            return is_requested
        is_due = step > self._passed and step in self._stops
        if is_due:
            self._passed = step
        return is_due

    def _wish(self, step: int, is_requested: bool) -> str:
        granted, coming = self._granted, [stop for stop in self._stops if stop > self._passed]
        if is_requested and not coming:
            granted = max(granted, step, self._passed + 1)
            return " ".join(map(str, [granted, *self._stops, granted]))
        if step >= granted and step not in coming:
            granted = step + self._stride
        return " ".join(map(str, [granted, *self._stops]))

    def _consult(self, step: int, is_requested: bool) -> bool:
        """False if there is no store to ask."""
        while True:
            wish = self._wish(step, is_requested)
            found = workers.compare_set(self._key, self._known, wish)
            if found is None:
                return False
            if found == self._known != wish:  # the key is gone, with an earlier process group
                self._known = ""
                continue
            self._known = found
            self._granted, *self._stops = map(int, found.split())
            if found == wish:
                return True
