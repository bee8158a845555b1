"""The order in which passages may answer a question."""

from collections.abc import Iterable, Sequence
from itertools import chain

from csks_core.answering.request import Request
from csks_core.answering.trust import most_trusted
from csks_core.passages import Passage
from csks_core.verifying.citations import AnalysedPassage
from csks_core.verifying.disagreement import apart
from csks_core.verifying.editions import is_later
from csks_core.verifying.questions import ParsedQuestion
from csks_text.words import is_year

_ALIKE = 0.6  # the share of their words that two editions of one passage have in common
_BEST_FEW = 4
_LONGEST = 20_000  # characters of a passage that is only checked, which no prompt's length limits


def rounds(request: Request) -> list[list[int]]:
    """Groups of positions. A grounded answer tries the next when one has no answer; any other has only one.

    Those of the version or period that is named come first, and then the more trusted. A passage's own words can only
    put it behind others that are trusted about as much.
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
            dated = [one for one in group if not _of_another_time(one, group, asked)]
            closest = [one for one in dated if not any(_is_closer(other, one, asked) for other in dated)]
            current = [one for one in closest if not any(_replaces(other, one) for other in closest)] or closest
            found += [current, [one for one in group if one not in current]]
    return [[one.position for one in group] for group in found if group] or [[]]


def best_few(passages: Sequence[Passage], groups: Iterable[list[int]]) -> list[int]:
    """The first of each group."""
    short = ([position for position in group if len(passages[position].text) <= _LONGEST] for group in groups)
    return [*dict.fromkeys(chain.from_iterable(group[:_BEST_FEW] for group in short))][: 2 * _BEST_FEW]


def _of_another_time(source: AnalysedPassage, others: Sequence[AnalysedPassage], asked: ParsedQuestion) -> bool:
    """As last year's table is beside this year's. A small model would take the figure from either."""
    if not asked.times or not _years(source):
        return False
    dated = (other for other in others if other.has_all(asked.times) and _rivals(other, source))
    if not source.has_all(asked.times):
        return any(dated)
    # Both may have the report's own year in their titles.
    return not _years(source) <= asked.stems and any(_years(other) <= asked.stems for other in dated)


def _years(source: AnalysedPassage) -> set[str]:
    return {word.text for word in source.lexicon.words if word.is_number and is_year(word.text)}


def _is_closer(one: AnalysedPassage, other: AnalysedPassage, asked: ParsedQuestion) -> bool:
    """As the row that a question names is, beside the next row of its table."""
    ours, theirs = (own.lexicon.stems & asked.stems for own in (one, other))
    return not apart(one.passage, other.passage) and theirs < ours and _rivals(one, other)


def _replaces(one: AnalysedPassage, other: AnalysedPassage) -> bool:
    """Two editions of a passage would take the room of two passages."""
    return is_later(one.passage.fields, other.passage.fields) and _rivals(one, other)


def _rivals(one: AnalysedPassage, other: AnalysedPassage) -> bool:
    """Whether the first is trusted as much as the other, and says much the same, apart from its numbers."""
    ours, theirs = ({stem for stem in own.lexicon.stems if not stem[0].isdigit()} for own in (one, other))
    return one.passage.trust >= other.passage.trust and len(ours & theirs) >= _ALIKE * len(ours | theirs)
