"""From the relevant passages to those that a prompt should have: nothing twice, and no thought cut short."""

import re
from collections.abc import Callable, Sequence

from csks_core.workspace.corpus.search import Hit


def without_repeats(hits: Sequence[Hit]) -> list[Hit]:
    """A whole table says all that its rows do, so it takes the place of the best of them."""
    kept: dict[str, Hit] = {}
    for hit in hits:
        whole = next((other for other in hits if _is_row_of(hit, other)), hit)
        kept.setdefault(whole.id, whole)
    return list(kept.values())


def with_neighbours(hits: Sequence[Hit], room: int, neighbours: Callable[[Hit], list[Hit]]) -> list[Hit]:
    """Up to `room` more passages, for the best hits first. Each goes beside its hit, in the document's order."""
    result = list(hits)
    for hit in hits:
        for neighbour in neighbours(hit) if room > 0 else ():
            if room > 0 and all(neighbour.text != other.text for other in result):
                result.insert(result.index(hit) + ((neighbour.position or 0) > (hit.position or 0)), neighbour)
                room -= 1
    return result


def _is_row_of(row: Hit, table: Hit) -> bool:
    """A row's last line ends in a cell, and a table has its cells between bars."""
    if row.document_id != table.document_id:
        return False
    cell = row.text.rpartition("\n")[2].rpartition(": ")[2]
    return cell in map(str.strip, re.findall(r"\|([^|\n]*)", table.text)) and _words(row) < _words(table)


def _words(hit: Hit) -> set[str]:
    return set(re.findall(r"\w+", hit.text))
