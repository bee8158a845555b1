"""Passages that say word for word what another says, under the same heading or another."""

from collections.abc import Iterable, Sequence

from csks_core.passages import Passage
from csks_core.verifying.editions import version_of
from csks_text.questions import enumerates
from csks_text.words import stems


def copies(passages: Sequence[Passage], among: Iterable[int], question: str) -> set[int]:
    """All but the first of the most trusted. One whose heading has more of the question's words is no copy.

    Nor is any under another heading where the question counts or lists: ten products may have the same warranty.
    """
    asked, listing, found = stems(question), enumerates(question), set[int]()
    covered: dict[object, set[str]] = {}
    for position in sorted(among, key=lambda position: -passages[position].trust):
        heading, body = _parts(passage := passages[position])
        key, named = (body, heading if listing else "", version_of(passage.fields)), stems(heading) & asked
        if key in covered and named <= covered[key] and not (listing and passage.layout().kind == "row"):
            found.add(position)
        covered[key] = covered.get(key, set()) | named
    return found


def _parts(passage: Passage) -> tuple[str, str]:
    first, _, rest = passage.text.strip().casefold().partition("\n")
    headed = rest and (passage.structure.headings if passage.structure else first.startswith("#"))
    return (first, " ".join(rest.split())) if headed else ("", " ".join(passage.text.casefold().split()))
