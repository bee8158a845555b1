"""The history's entries as HTML."""

from collections.abc import Sequence

from csks_core.answering.trust import format_alpha
from csks_core.web.markup import Markup, acting, action, join, moment, tag
from csks_core.workspace.answering.history import Entry
from csks_core.workspace.names import shortened

TAB_ID = "history"
MARKS = {"steered": "Steered", "unsteered": "Unsteered", "closed_book": "Without documents", "": "No mark"}


def listing(entries: Sequence[Entry], chosen: int | None, with_users: bool) -> Markup:
    """The chosen one is known by its id, since a new question moves every row down."""
    return tag("ul", *(tag("li", _row(entry, entry.id == chosen, with_users)) for entry in entries), cls="entries")


def heading(entry: Entry, with_user: bool) -> Markup:
    searched = [f"in “{entry.collection}”"] if entry.collection else []
    facts = _parted(f"Entry {entry.id}", moment(entry.asked_at), *_by(entry, with_user), *searched)
    delete = action("Delete", "delete", entry.id, "Delete this entry? This cannot be undone.")
    return tag("header", tag("span", facts, cls="hint"), delete, cls="entry-heading")


def _row(entry: Entry, chosen: bool, with_user: bool) -> Markup:
    reply = entry.reply
    better = f"Better: {MARKS[entry.better].lower()}" if entry.better else ""
    mark = "Right answer" if entry.right_answer else better or ("Wrong" if entry.wrong else "")
    chips = [tag("span", own, cls="chip mark") for own in (mark, "Stopped" if reply.status == "stopped" else "") if own]
    facts = _parted(moment(entry.asked_at), *_by(entry, with_user), f"α = {format_alpha(reply.steered.alpha)}")
    return tag(
        "button",
        tag("b", shortened(reply.question.text, 120)),
        tag("span", shortened(reply.steered.text, 120)),
        tag("small", facts, " ", *chips),
        aria_current="true" if chosen else None,
        **acting("choose", entry.id),
    )


def _by(entry: Entry, with_user: bool) -> list[str]:
    by = " ".join(filter(None, [entry.user * with_user, "(API)" if entry.via == "chat" else ""]))
    return [by] if by else []


def _parted(first: str, *others: str) -> Markup:
    return join(first, *(join(" · ", other) for other in others))
