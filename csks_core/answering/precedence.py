"""The order in which passages may answer a question."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import PurePath

from csks_core.answering.request import Request
from csks_core.answering.trust import most_trusted
from csks_core.passages import Passage
from csks_core.verifying.editions import Named, is_later, is_later_version, speaks_for_itself
from csks_core.verifying.evidence import AnalysedPassage

_ALIKE = 0.6  # the share of their words that two editions of one passage have in common
_BEST_FEW = 4
_LONGEST = 20_000  # characters of a passage that is only checked, which no prompt's length limits


def rounds(request: Request) -> list[list[int]]:
    """Groups of positions. A grounded answer tries the next when one has no answer; any other reads only the first.

    Those of the version that is named come first, and then the more trusted. Among equals, those of the period that is
    named come first, and the older edition of a passage comes after the newer unless the question compares them.
    """
    passages, named = request.passages, Named() if request.parsed.compares else request.parsed.named
    usable = [position for position in request.readable if not named.rules_out(passages[position].fields)]
    fitting = [one for one in usable if speaks_for_itself(passages[one]) and named.fits(passages[one].fields)]
    versioned = [position for position in fitting if named.is_version(passages[position].fields)]
    if not request.options.grounded:  # It cannot fall back, so it reads the documents without a version too.
        trusted = {*most_trusted(passages, usable), *most_trusted(passages, versioned)}
        return [_newest(request, sorted(trusted) if request.weighs_trust else usable)]
    found = []
    for left in (versioned, [position for position in usable if position not in versioned]):
        while tier := most_trusted(passages, left):
            left = [position for position in left if position not in tier]
            for group in ([one for one in tier if one in fitting], [one for one in tier if one not in fitting]):
                found += [current := _newest(request, group), [one for one in group if one not in current]]
    return list(filter(None, found)) or [[]]


def _newest(request: Request, group: list[int]) -> list[int]:
    """Dates alone tell editions apart only where an answer can fall back on the older: invoices are alike too."""
    if request.parsed.compares:
        return group
    own = [AnalysedPassage(position, request.passages[position]) for position in group]
    later = is_later if request.options.grounded else is_later_version

    def is_replaced(one: AnalysedPassage) -> bool:
        newer = (other for other in own if other.passage.fields and later(other.passage.fields, one.passage.fields))
        return not request.parsed.named.fits(one.passage.fields) and any(_replaces(other, one) for other in newer)

    return [one.position for one in own if not (one.passage.fields and is_replaced(one))] or group


def best_few(passages: Sequence[Passage], groups: Iterable[list[int]]) -> list[int]:
    """The first of each group."""
    short = ([position for position in group if len(passages[position].text) <= _LONGEST] for group in groups)
    return [*dict.fromkeys(chain.from_iterable(group[:_BEST_FEW] for group in short))][: 2 * _BEST_FEW]


def _replaces(later: AnalysedPassage, earlier: AnalysedPassage) -> bool:
    """Whether it is trusted as much, and is another version of the same file or says much the same."""
    new, old = later.passage, earlier.passage
    if new.trust < old.trust:
        return False
    same_file = new.document and PurePath(new.document).name == PurePath(old.document).name
    if same_file and is_later_version(new.fields, old.fields):
        return True
    ours, theirs = ({stem for stem in own.lexicon.stems if not stem[0].isdigit()} for own in (later, earlier))
    return len(ours & theirs) >= _ALIKE * len(ours | theirs)
