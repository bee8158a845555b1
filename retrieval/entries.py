"""What the indexes know of a passage beside its terms and vector, and how a search is limited by that."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Entry(NamedTuple):
    """The ids of a passage, its source and its document."""

    id: int
    source: int
    document: int


class Within(NamedTuple):
    """Only the passages of these sources, or of these documents."""

    field: Literal["source", "document"]
    ids: Sequence[int]
