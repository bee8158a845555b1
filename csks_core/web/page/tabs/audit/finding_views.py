"""Findings as HTML, with what they say of each source, and the test set that is drafted from them."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from csks_core.answering.answers import changed_words
from csks_core.web.markup import Markup, action, download, empty, join, table, tag
from csks_core.web.routes import dataset_path
from csks_core.wording import counted
from csks_core.workspace.auditing.findings import HEADINGS, Finding, Side, Standing, pair_of, section_of

PAGE = 50

_DECIDED = {"first": "settled", "second": "settled", "both": "both hold", "neither": "not a conflict"}


def findings(found: Sequence[Finding], page: int) -> Markup:
    if not found:
        return empty("No findings here", "Those of a running audit appear as they are found.")
    start, parts = PAGE * min(max(int(page) - 1, 0), (len(found) - 1) // PAGE), []
    for section, own in groupby(found[start : start + PAGE], section_of):
        parts.append(tag("h3", HEADINGS[section], cls="section"))
        for _, pair in groupby(own, pair_of):
            same = list(pair)
            title = tag("header", tag("b", " and ".join(side.document for side in same[0].sides)))
            parts.append(tag("article", title, *map(_finding, same), cls="passage"))
    more = f"Findings {start + 1:,} to {min(start + PAGE, len(found)):,} of {len(found):,}."
    return join(*parts, tag("p", more, cls="hint") if len(found) > PAGE else "")


def standings(own: Sequence[Standing]) -> Markup:
    def suggestion(one: Standing) -> str:
        if one.suggested_trust in (None, one.trust):
            return ""
        return action(f"Set to {one.suggested_trust:g}", "trust", [one.source, one.suggested_trust])

    rows = [[one.source, str(one.contradicted), str(one.overruled), f"{one.trust:g}", suggestion(one)] for one in own]
    return table(["Source", "Contradicted", "Overruled", "Trust", "Suggested"], rows, "words") if own else join()


def test_set(name: str, records: Sequence[Mapping[str, Any]]) -> Markup:
    rows = [
        [
            join(tag("b", str(row.get("question", ""))), tag("div", str(row.get("quote", "")), cls="hint")),
            str(row.get("answer", "")),
            action("Strike", "strike", [name, row.get("question")], disabled=len(records) == 1),
        ]
        for row in records
    ]
    about = "A model wrote these. Strike any that is wrong or unclear, and then test or calibrate on the set."
    summary = tag("summary", tag("b", f"{name}: {counted(len(records), 'model-written question')}"))
    body = tag("p", about, " ", download("Download", dataset_path(name)), cls="hint")
    return tag(
        "details",
        summary,
        body,
        table(["Question, and its quote", "Answer", ""], rows, "words"),
        cls="passage",
        open="",
    )


def _finding(finding: Finding) -> Markup:
    quotes = [side.quote for side in finding.sides] + [finding.remembered]
    sides = [_side(finding, place, side, quotes[1 - place]) for place, side in enumerate(finding.sides)]
    asked = join()
    if finding.kind == "memory":
        holds = "" if finding.decision else action("The model is right", "settle", [finding.id, "second"])
        sides.append(tag("div", tag("span", "The model's memory", cls="where"), tag("p", finding.remembered), holds))
        answers = {"Asked": finding.question, "Plain": finding.plain, "Steered": finding.steered}
        asked = tag("dl", *(join(tag("dt", label), tag("dd", text)) for label, text in answers.items()))
    if finding.decision:
        choices = [
            tag("span", _DECIDED[finding.decision], cls="chip mark"),
            action("Undo", "settle", [finding.id, None]),
        ]
    else:
        choices = [
            action(label, "settle", [finding.id, own])
            for label, own in (("Both hold", "both"), ("Not a conflict", "neither"))
        ]
    return tag(
        "div",
        tag("div", *sides, cls="sides"),
        asked,
        tag("div", *choices, cls="chips"),
        cls="finding",
        data_finding=finding.id,
    )


def _side(finding: Finding, place: int, side: Side, other: str) -> Markup:
    facts = [side.document, side.location, side.fields.get("version", ""), f"{side.source}, trust {side.trust:g}"]
    runs = changed_words(" ".join(side.quote.split()), other)
    quote = tag("p", *(tag("b", text) if differs and finding.kind != "memory" else text for text, differs in runs))
    holds = "" if finding.decision else action("This one holds", "settle", [finding.id, ("first", "second")[place]])
    mark = tag("span", "overruled", cls="chip failed") if side.overruled else ""
    return tag(
        "div",
        tag("span", " · ".join(filter(None, facts)), cls="where"),
        quote,
        holds,
        mark,
        cls="overruled" * side.overruled,
    )
