"""What a reader makes of a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from csks_text.structure import Kind
from retrieval.errors import UnreadableFileError

MAX_SECTIONS = 500_000
MAX_CELLS = 20_000_000
MAX_HEADING = 120  # characters; anything longer is prose
HEADING_SEPARATOR = " › "

T = TypeVar("T")


@dataclass(frozen=True)
class Section:
    """Text that a passage never reaches beyond: a page, the prose under a heading, or a table's row."""

    text: str
    heading: str = ""  # the title and the path of headings, which each of its passages repeats
    page: int | None = None
    location: str = ""  # for a person: "page 3", "slide 2", "Prices, row 14"
    kind: Kind = "prose"  # A table is never cut, and code only between its definitions.
    table: int | None = None  # the same for a table and its rows; `readers.tidy` numbers them from 1
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


@dataclass(frozen=True)
class Content:
    sections: list[Section]
    warnings: list[str] = field(default_factory=list)
    title: str = ""  # the document's own, which `readers.tidy` puts at the head of each section's heading
    fields: dict[str, str] = field(default_factory=dict)  # front matter, or an e-mail's date, sender and subject


def heading_path(*headings: str) -> str:
    """From the outermost in, each once."""
    parts = (part for heading in headings for part in heading.split(HEADING_SEPARATOR) if part)
    return HEADING_SEPARATOR.join(dict.fromkeys(parts))


def listed(items: Sequence[object]) -> str:
    """The first few, for a warning."""
    return ", ".join(str(item)[:MAX_HEADING] for item in items[:10]) + (
        f" and {len(items) - 10:,} more" if items[10:] else ""
    )


def within_limit(rows: Iterable[T], counts: Callable[[T], object] = lambda _: True) -> Iterator[T]:
    """Refuses a file as soon as it has too many, and not once all of it is in memory."""
    counted = 0
    for row in rows:
        check_sections(counted := counted + bool(counts(row)))
        yield row


def check_sections(count: int) -> None:
    if count > MAX_SECTIONS:
        raise UnreadableFileError(f"The file is too large: it has over {MAX_SECTIONS:,} rows or sections. Split it.")


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise UnreadableFileError(f"The file is too large: it has over {MAX_CELLS:,} cells. Split it.")
