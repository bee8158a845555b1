"""What the two recipes share. A recipe has a model write some texts first, and then makes examples of them.

`to_write` counts the pieces of writing. `write` gives one piece's texts, or none if they failed their checks, and
`stand_in` gives texts of about that length, for an estimate. `material` takes the first pieces, or all of them.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from csks_core.errors import BadDataError
from csks_core.evaluation.items import Item
from csks_core.training.examples import Example

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from csks_core.evaluation.building.builder import TextGenerator

MIN_QUESTIONS = 20
HELD_OUT = 20  # at most, and at most a fifth

T = TypeVar("T")


class Tools(NamedTuple):
    generate: "TextGenerator"
    embed: "Callable[[Sequence[str]], NDArray[np.float32]]"  # to unit vectors


class Material(NamedTuple):
    examples: list[Example]
    held_out: list[Item]  # to score the pair on


def split(shuffled: Sequence[T]) -> tuple[list[T], list[T]]:
    """Those to train on, and those to hold out."""
    kept = len(shuffled) - min(HELD_OUT, len(shuffled) // 5)
    return list(shuffled[:kept]), list(shuffled[kept:])


def require_enough(count: int, what: str) -> None:
    if count < MIN_QUESTIONS:
        raise BadDataError(
            f"There is too little data: {count:,} {what}. A pair needs at least {MIN_QUESTIONS}, and does better with "
            "hundreds. Add more."
        )
