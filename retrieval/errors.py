"""Errors that a user can cause. Each message names the cause and the way out."""


class RetrievalError(Exception):
    """The base of this package's errors."""


class UnreadableFileError(RetrievalError):
    """A file is damaged, empty, locked, too large or of an unknown kind."""


class DamagedIndexError(RetrievalError):
    """An index cannot be opened. The page shows its `message` without the command."""

    command = "`csks reindex` does that."

    def __init__(self, message: str) -> None:
        super().__init__(f"{message} {self.command}")
        self.message = message
