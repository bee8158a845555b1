"""Whether an answer that should be complete was written from all that there is."""

from collections.abc import Sequence
from typing import TypeVar

from csks_core.answering.answers import Answer
from csks_core.wording import counted
from csks_text.questions import counts, enumerates

T = TypeVar("T")


def evenly(items: Sequence[T], count: int) -> list[T]:
    """So many of them, from the first to the last."""
    return [items[place] for place in sorted({round(n * (len(items) - 1) / max(count - 1, 1)) for n in range(count)})]


def partial(question: str, answer: Answer) -> str:
    """A sentence for the user, or none. A count that a passage states is complete, whatever else was left unread."""
    used = answer.passages_with("used")
    if whole := [passage for passage in used if passage.via == "document"]:
        total = sum({passage.document_id: passage.out_of for passage in answer.passages}.values())
        read = f"{len(whole):,} of {counted(total, 'passage')}"
        return f"This is partial: it rests on {read}, taken evenly from start to end." if len(whole) < total else ""
    stated = counts(question) and any(one.supported or one.unchecked for one in answer.citations)
    if stated or not enumerates(question) or any(passage.via == "table" for passage in used):
        return ""
    unread = answer.passages_with("beyond k") + answer.passages_with("dropped")
    if unread or any(passage.layout().kind == "row" for passage in used):
        return f"This may be partial: it rests on only {counted(len(used), 'passage')}, and there are more."
    return ""
