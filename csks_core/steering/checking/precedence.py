"""The order in which passages may answer a grounded question."""

from collections.abc import Sequence
from itertools import compress

from csks_core.steering.checking.citations import Source
from csks_core.steering.checking.disagreement import apart
from csks_core.steering.checking.editions import Named, is_later
from csks_core.steering.checking.literals import is_year
from csks_core.steering.checking.questions import Asked
from csks_core.steering.trust import trusted_enough

_ALIKE = 0.6  # the share of their words that two editions of one passage have in common


def rounds(sources: Sequence[Source], asked: Asked, named: Named) -> list[list[int]]:
    """Groups of positions. The next is tried when one has no answer.

    Those of the version or period that is named come first, and then the more trusted. A passage's own words can only
    put it behind others that are trusted about as much.
    """
    usable = [one for one in sources if not named.rules_out(one.passage.fields)]
    fitting = [one for one in usable if named.fits(one.passage.fields)]
    found: list[list[Source]] = []
    for left in (fitting, [one for one in usable if one not in fitting]):
        while left:
            group = list(compress(left, trusted_enough(one.passage.trust for one in left)))
            left = [one for one in left if one not in group]
            dated = [one for one in group if not _of_another_time(one, group, asked)]
            closest = [one for one in dated if not any(_is_closer(other, one, asked) for other in dated)]
            current = [one for one in closest if not any(_replaces(other, one) for other in closest)] or closest
            found += [current, [one for one in group if one not in current]]
    return [[one.position for one in group] for group in found if group] or [[]]


def _of_another_time(source: Source, others: Sequence[Source], asked: Asked) -> bool:
    """As last year's table is beside this year's. A small model would take the figure from either."""
    if not asked.times or not _years(source):
        return False
    dated = (other for other in others if other.has_all(asked.times) and _rivals(other, source))
    if not source.has_all(asked.times):
        return any(dated)
    # Both may have the report's own year in their titles.
    return not _years(source) <= asked.stems and any(_years(other) <= asked.stems for other in dated)


def _years(source: Source) -> set[str]:
    return {word.text for word in source.lexicon.words if word.is_number and is_year(word.text)}


def _is_closer(one: Source, other: Source, asked: Asked) -> bool:
    """As the row that a question names is, beside the next row of its table."""
    ours, theirs = (own.lexicon.stems & asked.stems for own in (one, other))
    return not apart(one.passage, other.passage) and theirs < ours and _rivals(one, other)


def _replaces(one: Source, other: Source) -> bool:
    """Two editions of a passage would take the room of two passages."""
    return is_later(one.passage.fields, other.passage.fields) and _rivals(one, other)


def _rivals(one: Source, other: Source) -> bool:
    """Whether the first is trusted as much as the other, and says much the same, apart from its numbers."""
    ours, theirs = ({stem for stem in own.lexicon.stems if not stem[0].isdigit()} for own in (one, other))
    return one.passage.trust >= other.passage.trust and len(ours & theirs) >= _ALIKE * len(ours | theirs)
