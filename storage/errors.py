"""Errors that a user can cause."""


class StorageError(Exception):
    """The database cannot be used. The message names the cause and the way out."""


class NewerDataError(StorageError):
    """A later release wrote it."""
