"""A model's name is the dial for a client with no other: `csks[:ALPHA][:grounded][:plain][@COLLECTION]`."""

from collections.abc import Sequence
from dataclasses import dataclass

from csks_core.answering.trust import Alpha, parse_alpha
from csks_core.errors import InvalidInputError
from csks_core.web.server.errors import ApiError

MODEL = "csks"

_GROUNDED, _PLAIN = "grounded", "plain"
_ALPHAS = ("auto", "source", "-1.5", "-0.5", "0", "0.5", "1.5")


@dataclass(frozen=True)
class ModelName:
    """None is what the name leaves open."""

    alpha: Alpha | None = None
    grounded: bool | None = None
    collection: str | None = None
    plain: bool = False  # The message has no footer.


def listed(collections: Sequence[str]) -> list[str]:
    """Few enough for a menu. Any other mixture works too."""
    kinds = (MODEL, f"{MODEL}:{_GROUNDED}")
    searching = (f"{kind}@{collection}" for collection in collections for kind in kinds)
    return [MODEL, *(f"{MODEL}:{option}" for option in (*_ALPHAS, _GROUNDED)), *searching]


def parse_model(model: str) -> ModelName:
    """A name that is not ours is taken as it is, since many clients insist on their own."""
    start, at, collection = model.strip().lower().partition("@")
    if not start.startswith(MODEL):
        return ModelName()
    name, *options = start.split(":")
    alphas = [option for option in options if option not in (_GROUNDED, _PLAIN)]
    try:
        if name != MODEL or alphas[1:] or (at and not collection.strip()):
            raise InvalidInputError
        alpha = parse_alpha(alphas[0]) if alphas else None
        return ModelName(alpha, _GROUNDED in options or None, collection or None, _PLAIN in options)
    except InvalidInputError as error:
        examples = "csks:auto, csks:1.5, csks:grounded or csks:-1@COLLECTION"
        message = f"There is no model named '{model}'. Use csks, or a name such as {examples}."
        raise ApiError(404, message, "model", "model_not_found") from error
