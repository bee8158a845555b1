"""Queries on the history of questions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from storage.tables import QuestionRow


@dataclass(frozen=True)
class LoggedQuestion:
    id: int
    user_id: int
    asked_at: datetime
    better: str | None
    right_answer: str | None
    reply: Any


def log_question(
    session: Session, user_id: int, question: str, alpha: float, answers: tuple[str, str, str], reply: Any
) -> int:
    row = QuestionRow(user_id=user_id, question=question, alpha=alpha, reply=reply)
    row.steered, row.unsteered, row.closed_book = answers
    _fold(row)
    session.add(row)
    session.flush()
    return row.id


def find_questions(
    session: Session, user_id: int | None, words: str, before_id: int | None, limit: int | None, marked: bool = False
) -> list[LoggedQuestion]:
    """The newest entries that have all of the words, in the question or an answer."""
    query = select(QuestionRow).order_by(QuestionRow.id.desc()).limit(limit)
    query = query.where(*(QuestionRow.folded_text.contains(word, autoescape=True) for word in words.casefold().split()))
    if user_id is not None:
        query = query.where(QuestionRow.user_id == user_id)
    if marked:
        query = query.where(QuestionRow.better.is_not(None) | QuestionRow.right_answer.is_not(None))
    if before_id is not None:
        query = query.where(QuestionRow.id < before_id)
    return [_logged(row) for row in session.scalars(query)]


def get_question(session: Session, question_id: int) -> LoggedQuestion | None:
    row = session.get(QuestionRow, question_id)
    return _logged(row) if row else None


def mark_question(session: Session, question_id: int, better: str | None, right_answer: str | None) -> None:
    if row := session.get(QuestionRow, question_id):
        row.better, row.right_answer = better, right_answer
        _fold(row)


def delete_question(session: Session, question_id: int) -> None:
    session.execute(delete(QuestionRow).where(QuestionRow.id == question_id))


def _fold(row: QuestionRow) -> None:
    texts = [row.question, row.steered, row.unsteered, row.closed_book, row.right_answer or ""]
    row.folded_text = "\n".join(texts).casefold()


def _logged(row: QuestionRow) -> LoggedQuestion:
    return LoggedQuestion(
        row.id, row.user_id, row.asked_at.replace(tzinfo=UTC), row.better, row.right_answer, row.reply
    )
