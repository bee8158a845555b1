"""Replies and passages as HTML."""

from collections.abc import Mapping

from csks_core.answering.answers import Answer, changed_words
from csks_core.answering.trust import format_alpha
from csks_core.passages import Passage
from csks_core.web.markup import Markup, join, notice, progress, tag
from csks_core.web.page.views import citations
from csks_core.workspace.answering.replies import Reply

_LEFT_OUT = "The models read only the sentences that seemed to bear on the question. The rest is dimmed."


def answers(reply: Reply) -> Markup:
    """The conversation so far, the reason for α, and the columns."""
    earlier = (tag("div", tag("b", q), tag("span", a), cls="turn") for q, a in reply.question.history)
    alpha = f"α = {format_alpha(reply.steered.alpha)}" if reply.steered.alpha_reason else ""
    columns = [
        _column(reply, "Steered", alpha, reply.steered, reply.unsteered, f"steered {_side(reply.steered.alpha)}"),
        _column(reply, "Unsteered", "α = 0", reply.unsteered, reply.steered, "unsteered"),
        _column(reply, "Without documents", "", reply.closed_book, None, "closed-book"),
    ]
    sweep = [
        _column(reply, f"α = {format_alpha(alpha)}", "", answer, reply.unsteered, f"swept {_side(alpha)}")
        for alpha, answer in reply.sweep
    ]
    return tag(
        "div",
        *earlier,
        tag("h2", reply.question.text, cls="asked"),
        _status(reply),
        tag("div", *columns, cls="columns"),
        citations.legend(reply),
        *(notice(warning, "warning") for warning in reply.warnings()),
        citations.disagreement(reply),
        *map(notice, reply.notes),
        tag("div", *sweep, cls="columns sweep") if sweep else "",
        cls="reply",
        aria_busy="false" if reply.status in ("finished", "stopped") else "true",
        data_status=reply.status,
        data_alpha=reply.steered.alpha,
    )


def passages(reply: Reply) -> Markup:
    if not reply.shown():
        return join()
    marks = ["" if use == "used" else use for use in reply.steered.passage_uses]
    cards = (passage(reply.passage(own), marks[own], text=citations.quoted(reply, own)) for own in reply.shown())
    title = "Passages" if reply.used() and not reply.steered.abstained else "Nearest passages"
    cut = tag("p", _LEFT_OUT, cls="hint") if any(reply.steered.read) else ""
    return tag("div", tag("h3", title, cls="section"), cut, *cards, cls="numbered")


def prompt(reply: Reply) -> Markup:
    return tag("pre", reply.prompt, cls="prompt")


def passage(hit: Passage, mark: str = "", all_scores: bool = False, text: str = "") -> Markup:
    scores = {"score": hit.score} | ({"dense": hit.dense, "keyword": hit.keyword} if all_scores else {})
    facts = [hit.source, f"trust {hit.trust:g}", *(f"{name} {v:.2f}" for name, v in scores.items() if v is not None)]
    chips = [tag("span", fact, cls="chip") for fact in [*facts, *hit.remarks()] if fact]
    return card(
        hit.document,
        hit.location,
        text or hit.text,
        tag("span", mark, cls="chip mark") if mark else "",
        *chips,
        faded=bool(mark),
        below=fields(hit.fields),
    )


def fields(own: Mapping[str, str]) -> Markup:
    items = (tag("span", tag("i", key), " ", value, title=value) for key, value in own.items())
    return tag("div", *items, cls="fields") if own else join()


def card(title: str, location: str, text: str, *chips: str, faded: bool = False, below: str = "") -> Markup:
    heading = tag("header", tag("b", title), tag("span", location, cls="where"), tag("div", *chips, cls="chips"))
    return tag("article", heading, below, tag("p", text), cls="passage faded" if faded else "passage")


def _status(reply: Reply) -> Markup:
    if reply.status == "searching":
        return progress("Finding passages", 0)
    if reply.status == "reading":
        return progress("Reading the prompt", reply.prompt_read)
    timing = {"finished": f"{reply.seconds:.1f} s", "stopped": "Stopped"}.get(reply.status, "")
    timing = " · ".join(
        filter(None, [f"steered by {reply.steered.steered_by}" if reply.steered.steered_by != "tokens" else "", timing])
    )
    return tag(
        "p", tag("span", reply.steered.alpha_reason), tag("span", timing, cls="timing"), cls="reason", role="status"
    )


def _column(reply: Reply, title: str, chip: str, answer: Answer, other: Answer | None, kind: str) -> Markup:
    """Words that the other answer lacks are marked once both are whole: until then the marks would flicker."""
    if reply.status == "finished" and not answer.finish_reason:
        return join()  # It was not asked for, as in a logged chat completion.
    whole = other and other.finish_reason and answer.finish_reason and not (answer.abstained or other.abstained)
    runs = changed_words(answer.text, other.text) if other and whole else [(answer.text, False)]
    busy = not answer.finish_reason and reply.status != "stopped"
    waiting = busy and not (kind.startswith("steered") or answer.text or reply.steered.finish_reason)
    held = busy and reply.question.grounded and other is not None and not waiting
    return tag(
        "section",
        tag("header", tag("h3", title), tag("span", chip, cls="chip") if chip else ""),
        _thoughts(answer) if answer.thoughts else "",
        tag("p", citations.cited(reply, answer, runs), cls="text busy" if busy and not waiting else "text"),
        tag("small", "Waits for the steered answer.") if waiting else "",
        tag("small", "Not written.") if reply.status == "stopped" and not (answer.text or answer.finish_reason) else "",
        tag("small", "Each sentence is shown once it has been checked.") if held else "",
        tag("small", "Cut at the answer length.") if answer.finish_reason == "length" else "",
        cls=f"answer {kind}{' declined' if answer.abstained else ''}{' waiting' if waiting else ''}",
    )


def _thoughts(answer: Answer) -> Markup:
    """They are open until the answer starts."""
    shown = None if answer.text else ""
    return tag("details", tag("summary", "Thoughts, unsteered"), tag("p", answer.thoughts), cls="thoughts", open=shown)


def _side(alpha: float) -> str:
    return "to-documents" if alpha > 0 else "to-memory" if alpha < 0 else "level"
