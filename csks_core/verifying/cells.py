"""Whether a figure was taken from the wrong cell of a table, which is a small model's commonest slip."""

from collections.abc import Iterator, Set

from csks_text.structure import Structure, is_amount
from csks_text.words import stems

_OF_ANY_COLUMN = stems("year period fiscal ended amount value")  # A merged header has them over one column alone.


def is_misplaced(structure: Structure, said: Set[str], asked: Set[str]) -> bool:
    """Whether the figures stand in cells, and another's labels have all that theirs have of the question, and more."""
    cells = [(stems(cell), labels & asked - _OF_ANY_COLUMN) for cell, labels in _amounts(structure)]
    ours = [labels for figure, labels in cells if figure & said]
    return bool(ours) and all(any(labels < other for _, other in cells) for labels in ours)


def _amounts(structure: Structure) -> Iterator[tuple[str, set[str]]]:
    """Each with the words of its column and, where there are other rows to tell it from, of its row."""
    for row in structure.rows:
        names = stems(" ".join(cell for cell in row if not is_amount(cell))) if structure.rows[1:] else set()
        yield from ((cell, names | stems(column)) for column, cell in structure.named_cells(row) if is_amount(cell))
