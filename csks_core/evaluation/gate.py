"""Holds a run's answers against a least share and against a baseline, and says why each lost answer may have been."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias
from xml.etree import ElementTree

from csks_core.errors import BadDataError
from csks_core.evaluation import marking
from csks_core.evaluation.items import Item
from csks_core.evaluation.trials import Outcome

Cause: TypeAlias = Literal["gone", "not found", "overruled", "misread", "answered", "too long"]

CAUSES: dict[Cause, str] = {
    "gone": "the passage is gone",
    "not found": "the passage was not found",
    "overruled": "the passage was overruled",
    "misread": "the passage was misread",
    "answered": "it has no answer, and was given one",
    "too long": "it does not fit context_tokens",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Earlier:
    """A baseline's answer."""

    text: str
    right: bool
    quote: str = ""


@dataclass(frozen=True)
class Checked:
    question: str
    place: str
    expected: str
    answer: str
    right: bool
    cause: Cause | None  # where it is wrong
    before: str | None  # the baseline's answer, if it has the question
    regressed: bool

    def lines(self) -> list[str]:
        facts = {"Expected": self.expected, "Before": self.before, "Now": self.answer}
        facts["Likely cause"] = self.cause and CAUSES[self.cause]
        return [f"{label}: {' '.join(text.split())}" for label, text in facts.items() if text is not None]


@dataclass(frozen=True)
class Gate:
    answers: Sequence[Checked]
    fail_under: float | None

    @property
    def percent(self) -> float:
        return 100 * sum(one.right for one in self.answers) / len(self.answers)

    @property
    def regressions(self) -> list[Checked]:
        return [one for one in self.answers if one.regressed]

    @property
    def is_under(self) -> bool:
        return self.fail_under is not None and self.percent < self.fail_under - 1e-9

    @property
    def passed(self) -> bool:
        return not (self.is_under or self.regressions)

    def junit(self, name: str) -> str:
        """A wrong answer that does not fail the gate is skipped, so that a build that passes shows no failure."""
        suite = ElementTree.Element("testsuite", name=_NOT_XML.sub("", name), tests=str(len(self.answers)), errors="0")
        for one in self.answers:
            named = {"classname": one.place, "name": one.question}
            case = ElementTree.SubElement(
                suite, "testcase", {key: _NOT_XML.sub("", text) for key, text in named.items()}
            )
            if one.cause:
                mark = ElementTree.SubElement(
                    case, "failure" if one.regressed or self.is_under else "skipped", message=CAUSES[one.cause]
                )
                mark.text = _NOT_XML.sub("", "\n".join(one.lines()))
        suite.attrib |= {
            key: str(len(suite.findall(f"*/{tag}"))) for key, tag in (("failures", "failure"), ("skipped", "skipped"))
        }
        (root := ElementTree.Element("testsuites")).append(suite)
        return ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n"


def earlier_answers(rows: Iterable[Mapping[str, Any]]) -> dict[str, Earlier]:
    """From the `answers` of a run's JSON, by their questions."""
    try:
        own = [row for row in rows if row["condition"] not in ("false", "irrelevant")]
        if len({(row["method"], row["alpha"]) for row in own}) > 1:
            raise BadDataError("The baseline has several methods or values of α. Give a run of `csks test`.")
        return {
            _key(row["question"]): Earlier(str(row["answer"]), bool(row["gives_truth"]), row.get("quote") or "")
            for row in own
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise BadDataError("The baseline is not a run's JSON. Write one with `csks test FILE --json`.") from error


def checked(outcome: Outcome, baseline: Mapping[str, Earlier], is_stored: Callable[[str], bool]) -> Checked:
    """`is_stored` tells whether any passage of the collection has a text."""
    item, before = outcome.item, baseline.get(_key(outcome.item.question))
    trial = next(iter(outcome.trials.values()), None)
    answer, cause = trial and trial.answer(0), None
    if not (answer and answer.true):
        cause = _cause(outcome, item.quote or (before.quote if before and before.right else ""), is_stored)
    expected = " | ".join(item.answers) or "; ".join(item.must) or ("" if item.must_not else "no answer")
    text, regressed = answer.text if answer else "", bool(cause and before and before.right)
    return Checked(
        item.question, item.place, expected, text, not cause, cause, before.text if before else None, regressed
    )


def _cause(outcome: Outcome, quote: str, is_stored: Callable[[str], bool]) -> Cause:
    item, trial = outcome.item, next(iter(outcome.trials.values()), None)
    if not trial or item.unanswerable:
        return "answered" if trial else "too long"
    if any(_holds(text, item, quote) for text in trial.passages):
        return "misread"
    if any(_holds(text, item, quote) for text in trial.set_aside):
        return "overruled"
    wanted = [quote] if quote else [*item.answers, *(term.partition("|")[0] for term in item.must)]
    return "not found" if any(map(is_stored, wanted)) else "gone"


def _holds(text: str, item: Item, quote: str) -> bool:
    if quote:
        return _key(quote) in _key(text)
    return marking.holds(text, item.question, item.answers) or any(term.partition("|")[0] in text for term in item.must)


def _key(text: str) -> str:
    return " ".join(text.casefold().split())
