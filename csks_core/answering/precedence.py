"""The order in which passages may answer a question."""

from collections.abc import Iterable, Sequence
from itertools import chain

from csks_core.answering.request import Request
from csks_core.answering.trust import most_trusted
from csks_core.passages import Passage
from csks_core.verifying.editions import is_later
from csks_core.verifying.evidence import AnalysedPassage

_ALIKE = 0.6  # the share of their words that two editions of one passage have in common
_BEST_FEW = 4
_LONGEST = 20_000  # characters of a passage that is only checked, which no prompt's length limits


def rounds(request: Request) -> list[list[int]]:
    """Groups of positions. A grounded answer tries the next when one has no answer; any other has only one.

    Those of the version or period that is named come first, and then the more trusted. An older edition of a passage
    comes after the newer.
    """
    if not request.options.grounded:
        return [request.trusted if request.weighs_trust else request.readable]
    passages, asked = request.passages, request.parsed
    usable = [position for position in request.readable if not asked.named.rules_out(passages[position].fields)]
    fitting = [position for position in usable if asked.named.fits(passages[position].fields)]
    found = []
    for left in (fitting, [position for position in usable if position not in fitting]):
        while tier := most_trusted(passages, left):
            left = [position for position in left if position not in tier]
            group = [AnalysedPassage(position, passages[position]) for position in tier]
            current = [one for one in group if not any(_replaces(other, one) for other in group)] or group
            found += [current, [one for one in group if one not in current]]
    return [[one.position for one in group] for group in found if group] or [[]]


def best_few(passages: Sequence[Passage], groups: Iterable[list[int]]) -> list[int]:
    """The first of each group."""
    short = ([position for position in group if len(passages[position].text) <= _LONGEST] for group in groups)
    return [*dict.fromkeys(chain.from_iterable(group[:_BEST_FEW] for group in short))][: 2 * _BEST_FEW]


def _replaces(one: AnalysedPassage, other: AnalysedPassage) -> bool:
    """Whether the first is a later edition of the other, and is trusted as much. Both would take the room of two."""
    if one.passage.trust < other.passage.trust or not is_later(one.passage.fields, other.passage.fields):
        return False
    ours, theirs = ({stem for stem in own.lexicon.stems if not stem[0].isdigit()} for own in (one, other))
    return len(ours & theirs) >= _ALIKE * len(ours | theirs)
