"""What a recipe is to a training job: texts that a model must write first, and then the examples that they make."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from csks_core.errors import BadDataError
from csks_core.evaluation.items import Item
from csks_core.training.examples import Example
from csks_core.work import Work

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from csks_core.evaluation.building.builder import Writer

MIN_QUESTIONS = 20
HELD_OUT = 20  # at most, and at most a fifth

T = TypeVar("T")


class Tools(NamedTuple):
    writer: "Writer"
    embed: "Callable[[Sequence[str]], NDArray[np.float32]]"  # to unit vectors


class Material(NamedTuple):
    examples: list[Example]
    held_out: list[Item]  # to score the pair on


class Recipe(Protocol):
    def to_write(self) -> int:
        """How many pieces of writing it needs."""

    def write(self, number: int, tools: Tools) -> Work[list[str]]:
        """One piece's texts, or none if they failed their checks."""

    def stand_in(self, number: int) -> list[str]:
        """Texts about as long as that piece's will be, for an estimate."""

    def material(self, written: Sequence[list[str]]) -> Material:
        """From the first pieces, or all of them."""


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
