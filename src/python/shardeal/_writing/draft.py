"""What a writer and a file of results share."""

from types import TracebackType

from .._base.errors import note
from .._launching.handles import Resource


class Draft(Resource):
    """Nothing appears at the path before `commit`, which a `with` block calls unless it raises."""

    _is_settled = False  # by a commit, or by an exception that says why there is none

    def _commit(self) -> None:
        raise NotImplementedError

    def _give_up(self, error: BaseException) -> None:
        """Must not wait for ranks that may be anywhere."""
        raise NotImplementedError

    def commit(self) -> None:
        """Collective. Puts the file in its place."""
        self._is_settled = True
        self._commit()

    def close(self) -> None:
        """Collective. Discards the file unless it was committed."""
        if not self._is_settled and self._group.rank == 0:
            note("the file is closed without commit(), so it is discarded")
        self._is_settled = True
        super().close()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if error is not None:
                self._give_up(error)
            elif not self._is_settled:
                self.commit()
        finally:
            self._is_settled = True
            super().__exit__(kind, error, traceback)
