"""Whether a figure was taken from the wrong cell of a table, which is a small model's commonest slip."""

import re
from collections.abc import Iterator, Set

from csks_core.steering.checking.literals import is_year
from csks_core.steering.checking.wording import stems

_AMOUNT = re.compile(r"[^\w]{0,4}\d[\d.,'’ ]*[^\w]{0,3}")
_OF_ANY_COLUMN = stems("year period fiscal ended amount value")  # A merged header has them over one column alone.


def is_misplaced(text: str, said: Set[str], asked: Set[str]) -> bool:
    """Whether the figures stand in cells, and another's labels have all that theirs have of the question, and more."""
    cells = [(stems(cell), labels & asked - _OF_ANY_COLUMN) for cell, labels in _cells(text)]
    ours = [labels for figure, labels in cells if figure & said]
    return bool(ours) and all(any(labels < other for _, other in cells) for labels in ours)


def _cells(text: str) -> Iterator[tuple[str, set[str]]]:
    """Each amount with the words that label it, in a table between bars or in a row's lines of names and values."""
    columns: dict[int, set[str]] = {}
    in_body = False
    for line in text.splitlines():
        if "|" not in line:
            name, _, value = line.rpartition(": ")
            yield from [(value, stems(name))] * bool(name and _is_amount(value))
            continue
        # Columns are counted from the right, since a header may have no cell above the rows' names.
        row = dict(enumerate(reversed(line.strip().removesuffix("|").split("|"))))
        amounts = {column: cell for column, cell in row.items() if _is_amount(cell)}
        names = stems(" ".join(cell for column, cell in row.items() if column not in amounts))
        yield from ((cell, names | columns.get(column, set())) for column, cell in amounts.items())
        if not (in_body := in_body or bool(amounts)):
            for column, cell in row.items():
                columns.setdefault(column, set()).update(stems(cell))


def _is_amount(cell: str) -> bool:
    return bool(_AMOUNT.fullmatch(cell.strip())) and not is_year(cell.strip())
