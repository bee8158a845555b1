"""Queries on the history of questions."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias, get_args

from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.orm import Session

from storage.quotes import ERASED, link_quotes, passages_in
from storage.tables import QuestionRow, UserRow

Via: TypeAlias = Literal["ask", "chat"]
Flag: TypeAlias = Literal["changed", "found_nothing", "abstained", "conflict", "disagreement", "wrong", "marked"]

_FLAGGED: dict[str, ColumnElement[bool]] = {
    **{flag: getattr(QuestionRow, flag).is_(True) for flag in get_args(Flag) if flag != "marked"},
    "marked": QuestionRow.better.is_not(None) | QuestionRow.right_answer.is_not(None) | QuestionRow.wrong,
}


@dataclass(frozen=True)
class LoggedQuestion:
    id: int
    user_id: int
    asked_at: datetime
    better: str | None
    right_answer: str | None
    reply: Any
    wrong: bool
    via: str
    collection: str
    user: str  # empty without an account, or once that is removed


@dataclass(frozen=True, kw_only=True)
class Filter:
    """The entries that fit all that is given."""

    id: int | None = None
    words: str = ""  # each in the conversation, an answer or a document's name
    user_id: int | None = None
    user: str | None = None
    via: Via | None = None
    collection: str | None = None
    not_in: Collection[str] = ()  # collections
    flags: Collection[Flag] = ()
    since: datetime | None = None
    until: datetime | None = None
    before_id: int | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        q = QuestionRow
        equal = [(q.id, self.id), (q.user_id, self.user_id), (q.via, self.via), (q.collection, self.collection)]
        found = [column == value for column, value in equal if value is not None]
        found += [q.folded_text.contains(word, autoescape=True) for word in self.words.casefold().split()]
        found += [_FLAGGED[flag] for flag in self.flags]
        if self.user is not None:
            found.append(q.user_id.in_(select(UserRow.id).where(UserRow.folded_name == self.user.casefold())))
        if self.not_in:
            found.append(q.collection.not_in(self.not_in))
        if self.since:
            found.append(q.asked_at >= self.since.astimezone(UTC))
        if self.until:
            found.append(q.asked_at < self.until.astimezone(UTC))
        return found if self.before_id is None else [*found, q.id < self.before_id]


def log_question(session: Session, question_id: int | None, **columns: Any) -> int:
    """With an id, that entry is brought up to date, unless it has been deleted."""
    if question_id and not session.get(QuestionRow, question_id):
        return question_id
    row = session.merge(QuestionRow(id=question_id, folded_text="", **columns))
    _fold(row)
    session.flush()
    link_quotes(session, row)
    return row.id


def find_questions(session: Session, wanted: Filter, limit: int | None) -> list[LoggedQuestion]:
    """The newest first."""
    query = select(QuestionRow, UserRow.name).outerjoin(UserRow, UserRow.id == QuestionRow.user_id)
    query = query.where(*wanted.conditions()).order_by(QuestionRow.id.desc()).limit(limit)
    return [_logged(row, name or "") for row, name in session.execute(query)]


def count_questions(session: Session, wanted: Filter) -> dict[str, int]:
    """How many there are in `all`, how many were `compared` with the unsteered answer, and how many have each flag."""
    counts = {"all": func.count(QuestionRow.id), "compared": func.count(QuestionRow.changed)}
    flagged = {flag: func.count().filter(condition) for flag, condition in _FLAGGED.items()}
    row = session.execute(select(*counts.values(), *flagged.values()).where(*wanted.conditions())).one()
    return dict(zip([*counts, *flagged], row, strict=True))


def unanswered(session: Session, wanted: Filter, limit: int) -> list[tuple[str, str, int]]:
    """The questions that found nothing or were declined, the commonest first, with their collections and counts."""
    q = QuestionRow
    query = select(func.min(q.question), q.collection, func.count()).group_by(func.lower(q.question), q.collection)
    query = query.where(q.found_nothing | q.abstained, *wanted.conditions())
    rows = session.execute(query.order_by(func.count().desc(), func.max(q.id).desc()).limit(limit))
    return [(question, collection, count) for question, collection, count in rows]


def disputes(session: Session, wanted: Filter) -> Counter[tuple[str, str, str]]:
    """By document, source and kind."""
    q = QuestionRow
    query = select(q.disputed).where(q.conflict | q.disagreement, *wanted.conditions())
    return Counter((document, source, kind) for own in session.scalars(query) for document, source, kind in own)


def mark_question(
    session: Session, question_id: int, better: str | None, right_answer: str | None, wrong: bool
) -> None:
    if row := session.get(QuestionRow, question_id):
        row.better, row.right_answer, row.wrong = better, right_answer, wrong
        _fold(row)


def delete_questions(session: Session, wanted: Filter) -> int:
    deleted = session.connection().execute(delete(QuestionRow).where(*wanted.conditions())).rowcount
    session.info[ERASED] = bool(deleted)
    return deleted


def _fold(row: QuestionRow) -> None:
    texts = [row.question, row.steered, row.unsteered, row.closed_book, row.right_answer or ""]
    texts += [text for turn in row.reply.get("question", {}).get("history", ()) for text in turn]
    texts += dict.fromkeys(passage["document"] for passage in passages_in(row.reply))
    row.folded_text = "\n".join(texts).casefold()


def _logged(row: QuestionRow, user: str) -> LoggedQuestion:
    at, marks = row.asked_at.replace(tzinfo=UTC), (row.better, row.right_answer)
    return LoggedQuestion(row.id, row.user_id, at, *marks, row.reply, row.wrong, row.via, row.collection, user)
