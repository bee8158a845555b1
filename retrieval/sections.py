"""What a reader makes of a file."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Section:
    """Text that a passage never reaches beyond: a page, the prose under a heading, or a table's row."""

    text: str
    heading: str = ""  # repeated in each of its passages
    page: int | None = None
    location: str = ""  # for a person: "page 3", "slide 2", "Prices, row 14"
    is_row: bool = False  # each line is "header: value"


@dataclass(frozen=True)
class Content:
    sections: list[Section]
    warnings: list[str] = field(default_factory=list)
