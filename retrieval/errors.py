"""Errors that a user can cause. Each message names the cause and the way out."""


class RetrievalError(Exception):
    """The base of this package's errors."""


class UnreadableFileError(RetrievalError):
    """A file is damaged, empty, locked, too large or of an unknown kind."""


class DamagedIndexError(RetrievalError):
    """An index cannot be opened."""
