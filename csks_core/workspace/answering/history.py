"""Past questions: look them up, mark them, and export them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.workspace.access.accounts import OWNER, User
from csks_core.workspace.answering.replies import Reply
from csks_core.workspace.exports import csv_lines
from csks_core.workspace.home import Home
from storage import questions

COLUMNS = ("steered", "unsteered", "closed_book")
REPLY_FORMAT = 1

_REPLY = TypeAdapter(Reply)
_PAGE = 500
_EXPORTED = ("id", "asked_at", "question", "alpha", "alpha_reason", *COLUMNS, "better", "right_answer", "passages")


@dataclass(frozen=True)
class Entry:
    id: int
    asked_at: datetime
    reply: Reply
    better: str | None  # one of COLUMNS
    right_answer: str | None

    def right_answers(self) -> tuple[str, ...]:
        """Those that its mark gives. A typed one may have several spellings, parted by |."""
        better = getattr(self.reply, self.better).text if self.better else ""
        return tuple(filter(None, map(str.strip, self.right_answer.split("|") if self.right_answer else [better])))

    def record(self) -> dict[str, Any]:
        reply = self.reply
        return {
            "id": self.id,
            "asked_at": self.asked_at.isoformat(timespec="seconds"),
            "question": reply.question.text,
            "alpha": reply.alpha,
            "alpha_reason": reply.alpha_reason,
            **{column: getattr(reply, column).text for column in COLUMNS},
            "better": self.better,
            "right_answer": self.right_answer,
            "passages": [asdict(hit) for hit in reply.used()],
        }


class History:
    """An admin sees every entry, and anyone else their own."""

    def __init__(self, home: Home, user: User = OWNER) -> None:
        self._home, self._database, self._user = home, home.database, user

    def of(self, user: User) -> "History":
        return History(self._home, user)

    def log(self, reply: Reply) -> int:
        texts = (reply.steered.text, reply.unsteered.text, reply.closed_book.text)
        stored = {"format": REPLY_FORMAT, **_REPLY.dump_python(reply, mode="json")}
        with self._database.writing() as session:
            return questions.log_question(session, self._user.id, reply.question.text, reply.alpha, texts, stored)

    def find(self, words: str = "", limit: int = 100, before_id: int | None = None) -> list[Entry]:
        asker = None if self._user.admin else self._user.id
        with self._database.reading() as session:
            return list(map(_entry, questions.find_questions(session, asker, words[:500], before_id, limit)))

    def get(self, entry_id: int) -> Entry:
        with self._database.reading() as session:
            logged = questions.get_question(session, entry_id)
        if logged is None or not (self._user.admin or logged.user_id == self._user.id):
            raise NotFoundError("That entry is not in the history. Choose another from the list.")
        return _entry(logged)

    def latest(self) -> Entry:
        """The last of this user's own."""
        with self._database.reading() as session:
            for logged in questions.find_questions(session, self._user.id, "", None, 1):
                return _entry(logged)
        raise NotFoundError("There is no earlier question to follow up. Ask one first.")

    def mark(self, entry_id: int, better: str | None, right_answer: str = "") -> None:
        if better not in (None, *COLUMNS):
            raise InvalidInputError(f"The better answer is '{better}'. Choose one of: {', '.join(COLUMNS)}.")
        self.get(entry_id)
        with self._database.writing() as session:
            questions.mark_question(session, entry_id, better, right_answer.strip() or None)

    def remove(self, entry_id: int) -> None:
        self.get(entry_id)
        with self._database.writing() as session:
            questions.delete_question(session, entry_id)

    def marked(self) -> list[Entry]:
        """The newest first."""
        with self._database.reading() as session:
            asker = None if self._user.admin else self._user.id
            return list(map(_entry, questions.find_questions(session, asker, "", None, None, marked=True)))

    def csv_lines(self, words: str = "") -> Iterator[str]:
        """The entries as CSV, newest first."""
        return csv_lines(_EXPORTED, map(_exported, self._all(words)))

    def _all(self, words: str) -> Iterator[Entry]:
        page = self.find(words, _PAGE)
        while page:
            yield from page
            page = self.find(words, _PAGE, page[-1].id)


def _entry(logged: questions.LoggedQuestion) -> Entry:
    return Entry(logged.id, logged.asked_at, _REPLY.validate_python(logged.reply), logged.better, logged.right_answer)


def _exported(entry: Entry) -> list[object]:
    passages = "\n\n".join(f"[{hit.document}] {hit.text}" for hit in entry.reply.used())
    record = entry.record() | {"passages": passages}
    return [record[name] for name in _EXPORTED]
