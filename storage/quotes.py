"""The copies of documents' text in the history. They are found by their fields, so a reply of any format will do."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from storage.tables import DocumentRow, QuestionRow, QuotedRow

ERASED = "erased"  # in a session's `info`, once it has deleted text that must not linger on the disk


def passages_in(reply: Any) -> list[dict[str, Any]]:
    return [one for one in _objects(reply) if one.keys() >= {"text", "trust", "document"}]


def link_quotes(session: Session, row: QuestionRow) -> None:
    """A document may have been deleted while its answer was being written."""
    ids = {one.get("document_id") for one in passages_in(row.reply)} - {None}
    present = set(session.scalars(select(DocumentRow.id).where(DocumentRow.id.in_(ids))))
    session.execute(delete(QuotedRow).where(QuotedRow.question_id == row.id))
    session.add_all(QuotedRow(document_id=id_, question_id=row.id) for id_ in present)
    if gone := ids - present:
        _erase(row, lambda passage: passage.get("document_id") in gone)


def erase_quotes(session: Session, document_id: int, name: str) -> None:
    """A passage that was stored without its document's id is known by the name."""

    def is_its(passage: dict[str, Any]) -> bool:
        return bool(passage["document_id"] == document_id if "document_id" in passage else passage["document"] == name)

    for question_id in session.scalars(select(QuotedRow.question_id).filter_by(document_id=document_id)).all():
        _erase(session.get_one(QuestionRow, question_id), is_its)
        session.flush()
    session.info[ERASED] = True


def _erase(row: QuestionRow, is_gone: Callable[[dict[str, Any]], bool]) -> None:
    reply, texts = copy.deepcopy(row.reply), set[tuple[str, str]]()
    for passage in filter(is_gone, passages_in(reply)):
        texts.add((passage["document"], passage["text"]))
        passage.update(text="", location="", structure=None, fields={}, overruled=[], removed=True)
    for one in _objects(reply):
        if one.get("quote") and any(one.get("document") == name and one["quote"] in text for name, text in texts):
            one.update({key: type(one[key])() for key in one.keys() & {"quote", "quote_start", "quote_end", "answer"}})
    row.reply = reply | {"prompt": ""}


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(inner)
