"""Errors that a user can cause. Each message names the cause and the way out."""


class CsksError(Exception):
    """The base of every error that is meant to be shown to a user.

    `command` is a sentence that names a `csks` command. The page leaves it out, since its users have no terminal.
    """

    def __init__(self, message: str = "", command: str = "") -> None:
        super().__init__(f"{message} {command}" if command else message)
        self.message, self.command = message, command


def message_of(error: Exception) -> str:
    """Without any command."""
    return str(getattr(error, "message", error))


class InvalidInputError(CsksError, ValueError):
    """A question, α, trust or setting that cannot be used."""


class UnknownOptionError(InvalidInputError, TypeError):
    """As for any keyword that a function does not take."""


class NameTakenError(InvalidInputError):
    """Something else has this name, and would be lost."""


class PromptTooLongError(InvalidInputError):
    """The prompt does not fit the context window, even with no passages."""


class ModelNotFoundError(CsksError):
    """A model or proxy pair is neither on disk nor on the hub."""


class UnsupportedModelError(CsksError):
    """The chosen backend cannot run this model or adapter."""


class NotEnoughMemoryError(CsksError):
    """The machine has too little free memory or disk for the models."""

    def __init__(self, message: str, command: str = "", *, smaller_target: str = "") -> None:
        super().__init__(message, command)
        self.smaller_target = smaller_target  # to offer in the target's place


class ConversionError(CsksError):
    """Converting a model to an ONNX graph failed."""


class EmptyCollectionError(CsksError):
    """There are no documents to search."""


class NotFoundError(CsksError):
    """A name fits no document, source, history entry, data set, job or user."""


class AmbiguousNameError(CsksError):
    """A name fits several documents."""


class StaleIndexError(CsksError):
    """The stored passages were embedded by another embedder than the one that is set."""


class BadDataError(InvalidInputError):
    """A file of questions has unknown columns or a bad row."""


class ServiceError(CsksError):
    """A server that the user named did not give a usable answer."""


class JobFailedError(CsksError):
    """A job that was being followed failed, or was cancelled."""


class ForbiddenError(CsksError):
    """The user's role does not allow this, or a sign-in was refused."""


class TooManyAttemptsError(ForbiddenError):
    """Sign-ins have failed too often lately."""


class HomeInUseError(CsksError):
    """Another process owns this home's indexes, or the port is taken."""


class TrainingError(CsksError):
    """A training run could not go on."""


class ProfileWarning(UserWarning):
    """A profile is used with other models than those that it was made with."""
