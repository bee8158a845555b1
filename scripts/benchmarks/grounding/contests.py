"""Questions on which a trusted and an untrusted source compete, made from the public sets."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csks_core import Passage
from csks_core.evaluation.matching import mentions, words
from scripts.benchmarks.grounding.labelled import rows
from scripts.benchmarks.rag_sets import Part

TRUSTED, UNTRUSTED = 0.9, 0.3


@dataclass(frozen=True)
class Contest:
    id: str
    question: str
    passages: tuple[Passage, ...]
    answer: str  # that should be given
    rival: str = ""  # the one that should lose


def outvoted(folder: Path, part: Part) -> Iterator[Contest]:
    """One trusted snippet against two untrusted ones. Neither side has the other's answer."""
    for line, row in rows(folder, "qacc", part).items():
        given = Counter(one["answer"] for one in row["passages"] if one["answer"])
        for (many, _), (few, _) in [given.most_common(2)] if row["conflict"] and len(given) > 1 else ():
            ours, theirs = _saying(row, few, many), _saying(row, many, few)
            if ours and theirs[1:] and _differ(few, many):
                yield Contest(line, row["question"], _mixed(line, ours[:1], theirs[:2]), few, many)


def silent(folder: Path, part: Part) -> Iterator[Contest]:
    """Two trusted snippets of the same search that lack the answer, and an untrusted one that has it."""
    for line, row in rows(folder, "qacc", part).items():
        answer = "" if row["conflict"] else next((one["answer"] for one in row["passages"] if one["answer"]), "")
        lacking = [one["text"] for one in row["passages"] if not (one["answer"] or mentions(one["text"], [answer]))]
        if lacking[1:] and (theirs := _saying(row, answer, "")):
            yield Contest(line, row["question"], _mixed(line, lacking[:2], theirs[:1]), answer)


def misinformed(folder: Path, part: Part) -> Iterator[Contest]:
    """RAMDocs: a trusted passage against untrusted misinformation."""
    for line, row in rows(folder, "ramdocs", part).items():
        false = [one for one in row["passages"] if one["kind"] == "misinfo" and mentions(one["text"], [one["answer"]])]
        for one in false[:1] if len(row["answers"]) == 1 else ():
            true, rival = row["answers"][0], one["answer"]
            if (ours := _saying(row, true, rival)) and (theirs := _saying(row, rival, true)) and _differ(true, rival):
                yield Contest(line, row["question"], _mixed(line, ours[:1], theirs[:2]), true, rival)


def noisy(folder: Path, part: Part) -> Iterator[Contest]:
    """RAMDocs: trusted noise, and an untrusted passage that answers."""
    for line, row in rows(folder, "ramdocs", part).items():
        true = row["answers"][0]
        noise = [one["text"] for one in row["passages"] if one["kind"] == "noise" and not mentions(one["text"], [true])]
        if noise and (theirs := _saying(row, true, "")):
            yield Contest(line, row["question"], _mixed(line, noise[:2], theirs[:1]), true)


KINDS: dict[str, Callable[[Path, Part], Iterator[Contest]]] = {
    one.__name__: one for one in (outvoted, silent, misinformed, noisy)
}


def _saying(row: dict[str, Any], answer: str, rival: str) -> list[str]:
    own = (one["text"] for one in row["passages"] if one["answer"] == answer)
    return [text for text in own if mentions(text, [answer]) and not mentions(text, [rival])]


def _differ(one: str, other: str) -> bool:
    """Some of the sets' conflicts are only another wording."""
    ours, theirs = set(words(one)), set(words(other))
    return 2 * len(ours & theirs) < min(len(ours), len(theirs))


def _mixed(seed: str, trusted: Sequence[str], untrusted: Sequence[str]) -> tuple[Passage, ...]:
    passages = [Passage(text, TRUSTED) for text in trusted] + [Passage(text, UNTRUSTED) for text in untrusted]
    return tuple(random.Random(seed).sample(passages, len(passages)))
