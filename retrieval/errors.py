"""Errors that a user can cause. Each message names the cause and the way out."""


class RetrievalError(Exception):
    """The base of this package's errors."""


class UnreadableFileError(RetrievalError):
    """A file is damaged, empty, locked, too large or of an unknown kind."""


class EmptyFileError(UnreadableFileError):
    """A file was read whole, and has no text."""


class DamagedIndexError(RetrievalError):
    """An index cannot be opened. The page shows its `message` without the command."""

    def __init__(self, message: str, command: str = "") -> None:
        super().__init__(f"{message} {command}".strip())
        self.message, self.command = message, command
