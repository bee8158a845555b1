"""The overview of the history, as HTML."""

from csks_core.web.markup import Markup, acting, empty, join, table, tag
from csks_core.wording import counted
from csks_core.workspace.answering.history import Entry
from csks_core.workspace.monitoring.overview import Overview
from csks_core.workspace.names import shortened


def overview_of(found: Overview) -> Markup:
    counts = found.counts
    if not counts["all"]:
        return empty(
            "No questions in this period", "Those from the page, the command line and the API are counted here."
        )
    figures = [
        _figure("Changed by steering", counts["changed"], counts["compared"], "compared answer"),
        _figure("Found no passage", counts["found_nothing"], counts["all"]),
        _figure("Declined", counts["abstained"], counts["all"]),
        _figure("Memory disagreed", counts["conflict"], counts["all"]),
        _figure("Documents disagreed", counts["disagreement"], counts["all"]),
        _figure("Marked wrong", counts["wrong"], counts["marked"], "marked answer"),
    ]
    unanswered = [[f"{one.times:,}", _short(one.question), one.collection] for one in found.unanswered]
    disputed = [[one.document, one.source, f"{one.with_memory:,}", f"{one.with_documents:,}"] for one in found.disputed]
    wrong = list(map(_marked_wrong, found.wrong))
    return join(
        tag("div", *figures, cls="columns sweep"),
        _list("Questions that found nothing, or were declined", ["Times", "Question", "Collection"], unanswered),
        _list("Documents most often in conflict", ["Document", "Source", "With memory", "With others"], disputed),
        _list("Answers marked wrong", ["Id", "Question", "Steered answer", "Right answer"], wrong),
    )


def _marked_wrong(entry: Entry) -> list[str]:
    right = " | ".join(entry.right_answers()) or entry.right_answer or ""
    question = tag("button", _short(entry.reply.question.text), cls="figure", **acting("open", entry.id))
    return [str(entry.id), question, *map(_short, (entry.reply.steered.text, right))]


def _figure(title: str, count: int, among: int, which: str = "question") -> Markup:
    share = tag("p", f"{count / among:.0%}" if among else "–", cls="asked")
    behind = tag("small", f"{count:,} of {counted(among, which)}")
    return tag("section", tag("header", tag("h3", title)), share, behind, cls="answer")


def _list(title: str, header: list[str], rows: list[list[str]]) -> Markup:
    listed = table(header, rows, "words names") if rows else tag("p", "None.", cls="hint")
    return tag("div", tag("h3", title, cls="section"), listed, cls="changes")


def _short(text: str) -> str:
    return shortened(text, 200)
