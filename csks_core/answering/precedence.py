"""The order in which passages may answer a question."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import PurePath

from csks_core.answering.request import Request
from csks_core.answering.trust import most_trusted
from csks_core.passages import Passage
from csks_core.verifying.editions import Named, is_later, is_later_version, speaks_for_itself, version_of
from csks_core.verifying.evidence import AnalysedPassage

_ALIKE = 0.6  # the share of their words that two editions of one passage have in common
_BEST_FEW = 4
_LONGEST = 20_000  # characters of a passage that is only checked, which no prompt's length limits


def rounds(request: Request) -> list[list[int]]:
    """Groups of positions. An answer comes from the first, unless that has none.

    Those of the version that is named come first. A question with one short answer goes to the more trusted before the
    less, and any other to all at once. Among equals, those of the period that is named come first, and an older edition
    comes after the newer unless the question compares them.
    """
    passages, named = request.passages, Named() if request.parsed.compares else request.parsed.named
    usable = [position for position in request.readable if not named.rules_out(passages[position].fields)]
    fitting = [one for one in usable if speaks_for_itself(passages[one]) and named.fits(passages[one].fields)]
    versioned = [position for position in fitting if named.is_version(passages[position].fields)]
    if not request.options.grounded:  # It cannot decline, so it reads the documents without a version too.
        first, *later = list(_tiers(request, _newest(request, usable))) or [[]]
        first = sorted({*first, *most_trusted(passages, versioned)})
        return [first, *([position for position in tier if position not in first] for tier in later)]
    found = []
    for left in (versioned, [position for position in usable if position not in versioned]):
        for tier in _tiers(request, left):
            ahead = [one for one in most_trusted(passages, tier) if one in fitting]
            for group in (ahead, [one for one in tier if one not in ahead]):
                found += [current := _newest(request, group), [one for one in group if one not in current]]
    return list(filter(None, found)) or [[]]


def _tiers(request: Request, left: list[int]) -> Iterator[list[int]]:
    while tier := most_trusted(request.passages, left) if request.weighs_trust and request.parsed.narrow else left:
        yield tier
        left = [position for position in left if position not in tier]


def _newest(request: Request, group: list[int]) -> list[int]:
    """Dates alone tell editions apart only where an answer can fall back on the older: invoices are alike too."""
    if request.parsed.compares:
        return group
    own = [AnalysedPassage(one, request.passages[one]) for one in group if request.passages[one].fields]
    later, asked = is_later if request.options.grounded else is_later_version, request.parsed

    def is_replaced(one: AnalysedPassage) -> bool:
        old = one.passage
        newer = [other for other in own if other.passage.trust >= old.trust and later(other.passage.fields, old.fields)]
        if asked.named.fits(old.fields):
            return False
        # A later version that leaves some of the question's words to this passage may be another product's.
        versions = [other.lexicon.stems for other in newer if is_later_version(other.passage.fields, old.fields)]
        covered = versions and asked.stems & one.lexicon.stems <= set().union(*versions)
        return bool(covered) or any(_replaces(other, one) for other in newer)

    def edition(one: AnalysedPassage) -> object:
        return (version, one.passage.source) if (version := version_of(one.passage.fields)) else one

    # With one passage goes the rest of its edition, but for what is titled with a subject that no other edition has.
    replaced = set(filter(is_replaced, own))
    editions = set(map(edition, replaced))
    lacking = asked.stems.difference(
        *(one.lexicon.stems | one.label.stems for one in own if edition(one) not in editions)
    )
    alike = (one for one in own if edition(one) in editions and lacking.isdisjoint(one.title_stems | one.label.stems))
    outdated = {one.position for one in (*replaced, *alike)}
    return [position for position in group if position not in outdated] or group


def best_few(passages: Sequence[Passage], groups: Iterable[list[int]]) -> list[int]:
    """The first of each group."""
    short = ([position for position in group if len(passages[position].text) <= _LONGEST] for group in groups)
    return [*dict.fromkeys(chain.from_iterable(group[:_BEST_FEW] for group in short))][: 2 * _BEST_FEW]


def _replaces(later: AnalysedPassage, earlier: AnalysedPassage) -> bool:
    """Whether it is another version of the same file or says much the same."""
    new, old = later.passage, earlier.passage
    same_file = new.document and PurePath(new.document).name == PurePath(old.document).name
    if same_file and is_later_version(new.fields, old.fields):
        return True
    ours, theirs = ({stem for stem in own.lexicon.stems if not stem[0].isdigit()} for own in (later, earlier))
    return len(ours & theirs) >= _ALIKE * len(ours | theirs)
