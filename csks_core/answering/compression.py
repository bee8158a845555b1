"""Extractive compression: of its passages, a question needs only some sentences and rows, and reading takes time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from heapq import nlargest
from itertools import accumulate, pairwise
from typing import Literal, TypeAlias

from csks_core.passages import Passage
from csks_core.settings import Settings
from csks_core.verifying.questions import ParsedQuestion
from csks_text.references import statement_refers_back
from csks_text.structure import Cells
from csks_text.words import Span, sentences, stems

Spans: TypeAlias = tuple[Span, ...]
Scorer: TypeAlias = Callable[[str, Sequence[str]], Sequence[float]]  # the log-odds that each text answers a question

_MARGIN = 5.0  # of log-odds under the best sentence's, within which a sentence is kept
_SURE = 3.0  # Where no sentence has these log-odds, the answer is not in any one of them.
_ENOUGH_WORDS = 0.75  # of the question's, with which a sentence is kept whatever its score
_WORTH_CUTTING = 300  # characters in all
_MOST_CUT = 200_000  # Later passages are left whole.
_MOST_SCORED = 150  # sentences, of those with the most of the question's words
_LONGEST_HEADING = 200

_ROW, _RULE = re.compile(r"[ \t]*\|"), re.compile(r"[ \t|:-]+$")
_CODE = re.compile(r"[ \t]*(```|~~~)")
_ITEM = re.compile(r"[ \t]*([-*•—]|\d\d?[.)])\s")
_OF_THE_WHOLE = re.compile(r"\b(translate|what happened|(all|each) (of )?the|what are)\b", re.IGNORECASE)
_ACROSS_ROWS = re.compile(r"\b(\w{3,}est|most|least|more|less|how many|components?|types?|kinds?|items?)\b", re.I)


@dataclass(eq=False)
class _Unit:
    """A sentence, a block of code or a table's row."""

    span: Span
    text: str
    kind: Literal["heading", "sentence", "code", "row"]
    needs: list["_Unit"] = field(default_factory=list)  # to be understood


class Compressor:
    """The reranker loads when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._recent = lru_cache(16)(partial(compressed, self._score))

    def __call__(self, question: str, earlier: Sequence[str], passages: Sequence[Passage]) -> list[Spans | None]:
        within = sum(size <= _MOST_CUT for size in accumulate(len(passage.text) for passage in passages))
        bare = tuple(
            Passage(one.text, structure=one.structure) for one in passages[:within]
        )  # Scores vary as one types.
        return [*self._recent(question, tuple(earlier[-1:]), bare), *[None] * (len(passages) - within)]

    def _score(self, question: str, texts: Sequence[str]) -> list[float]:
        from csks_core.models.encoders.loading import encoder_for

        self._reranker = encoder_for(self._settings, "reranker")  # It is shared for as long as someone holds it.
        return list(map(float, self._reranker.score(question, texts)))


def compressed(score: Scorer, question: str, earlier: Sequence[str], given: Sequence[Passage]) -> list[Spans | None]:
    """For each passage, the spans to read, or None for all of it. Each keeps its heading and its best sentence.

    An open question keeps everything. So does one in another language, where nothing tells whether it is open.
    """
    asked = ParsedQuestion(question, earlier)
    narrow = asked.english and asked.stems and not (asked.open or _OF_THE_WHOLE.search(question))
    if not narrow or sum(len(passage.text) for passage in given) < _WORTH_CUTTING:
        return [None] * len(given)
    layouts = [passage.layout() for passage in given]
    # A row's cells belong together.
    passages = [[] if own.kind == "row" else list(_units(one.text)) for one, own in zip(given, layouts, strict=True)]
    prose = [unit for units in passages for unit in units if unit.kind in ("sentence", "code")]
    shares = {unit: len(stems(unit.text) & asked.stems) / len(asked.stems) for unit in prose}
    scored = nlargest(_MOST_SCORED, prose, key=shares.__getitem__)
    odds = dict(zip(scored, score(asked.text, list(map(_in_context, scored))), strict=True))
    best = max(odds.values(), default=_SURE)
    rows = [_rows_asked_for(units, own.rows, asked) for units, own in zip(passages, layouts, strict=True)]
    if best < _SURE and not any(rows):
        return [None] * len(given)
    bearing = {unit for unit, own in odds.items() if own >= best - _MARGIN or shares[unit] >= _ENOUGH_WORDS}
    bearing |= {after for before, after in pairwise(prose) if odds.get(before) == best}  # It often finishes the answer.
    found = []
    for units, named in zip(passages, rows, strict=True):
        own = [unit for unit in units if unit in odds]
        chosen = [*bearing.intersection(own), *nlargest(1, own, key=odds.__getitem__)]
        found.append(_spans(units, [*chosen, *(named or (unit for unit in units if unit.kind == "row"))]))
    return found


def joined(text: str, spans: Spans | None) -> str:
    """What the models read."""
    if spans is None:
        return text
    gaps = ("\n" if "\n" in text[end:start] else " " for (_, end), (start, _) in pairwise(spans))
    return "".join(gap + text[start:end] for gap, (start, end) in zip(["", *gaps], spans, strict=True))


def _units(text: str) -> Iterator[_Unit]:
    heading: list[_Unit] = []
    before = lead = item = None
    for start, end, kind in _pieces(text):
        unit = _Unit((start, end), text[start:end], kind, list(heading))
        alone = text[end : end + 1] == "\n" and text[start - 1 : start] in ("", "\n")
        if kind == "sentence" and alone and _is_heading(unit.text, first=before is None):
            unit.kind, unit.needs, heading = "heading", heading[:1], [*heading[:1], unit]
        elif before and (kind == "code" or _ITEM.match(unit.text) or (kind == "row" and before.kind != "row")):
            if lead and lead.text.endswith(":"):  # What it announces belongs to it.
                lead.needs.append(unit)
            unit.needs += [lead] if lead else []
        elif before and kind == "sentence" and statement_refers_back(unit.text, within=4):
            unit.needs.append(before)
        if _ITEM.match(unit.text) or text[start - 1 : start] == "\n":
            item = unit if _ITEM.match(unit.text) else None
        elif item and item not in unit.needs:  # A list item's first sentence names what the rest is about.
            unit.needs.insert(len(heading), item)
        if kind == "sentence" and not item:
            lead = unit
        yield (before := unit)


def _pieces(text: str) -> Iterator[tuple[int, int, Literal["sentence", "code", "row"]]]:
    """Each starts with its bullet or its indent."""
    done = 0
    for start, end in sentences(text):
        line = text.rfind("\n", done, start) + 1 or (done and start)
        if end <= done:
            continue
        if _ROW.match(text, line):
            end = stop if (stop := text.find("\n", start)) >= 0 else len(text)
            following = text[end + 1 : end + 2000].partition("\n")[0]
            end += 1 + len(following) if "|" in following and _RULE.match(following) else 0
        yield line, end, "row" if _ROW.match(text, line) else "code" if _CODE.match(text, line) else "sentence"
        done = end


def _is_heading(line: str, first: bool) -> bool:
    return line.startswith("#") or (first and len(line) <= _LONGEST_HEADING and not line.endswith((".", ":")))


def _in_context(unit: _Unit) -> str:
    """As the reranker reads it: after its heading, and the sentence that it refers to."""
    return " ".join(one.text for one in (*unit.needs, unit) if one.span <= unit.span)


def _rows_asked_for(units: Sequence[_Unit], cells: Sequence[Cells], asked: ParsedQuestion) -> list[_Unit]:
    """The rows that the question names, with their headers, or none where the whole table may be needed."""
    rows = [unit for unit in units if unit.kind == "row"]
    if len(rows) != len(cells):
        return []
    labels = [stems(own[0]) for own in cells]
    headers = {
        number
        for number, own in enumerate(cells)
        if not (own[0] and any(own[1:])) or "\n" in rows[number].text or all(map(_is_period, filter(None, own[1:])))
    }
    body = [number for number in range(len(rows)) if number not in headers]
    if _ACROSS_ROWS.search(asked.text) or not any(labels[n] and labels[n] <= asked.stems for n in body):
        return []
    named = headers | {number for number in body if labels[number] & asked.stems}
    return [rows[number] for number in sorted(named)]


def _is_period(cell: str) -> bool:
    return bool(re.search(r"(?<![\d,.])(19|20)\d\d(?![\d.])", cell)) or not re.search(r"\d", cell)


def _spans(units: Sequence[_Unit], chosen: list[_Unit]) -> Spans | None:
    """Those of the chosen units and of all that they need, where neighbours are one."""
    kept = set[_Unit]()
    while chosen:
        if (unit := chosen.pop()) not in kept:
            kept.add(unit)
            chosen += unit.needs
    if not kept or len(kept) == len(units):
        return None
    spans: list[Span] = []
    for before, unit in zip([None, *units], units, strict=False):
        if unit in kept:
            spans.append((spans.pop()[0] if before in kept else unit.span[0], unit.span[1]))
    return tuple(spans)
