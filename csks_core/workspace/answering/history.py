"""Past questions: log them, look them up, mark them, and export them."""

import logging
import math
import re
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy.orm import Session

from csks_core.answering.request import well_formed
from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.evaluation.marking import holds
from csks_core.passages import Passage
from csks_core.workspace.access.limits import closed_to
from csks_core.workspace.access.users import User
from csks_core.workspace.answering.replies import COLUMNS, Reply
from csks_core.workspace.answering.reply_format import as_stored, from_stored
from csks_core.workspace.exports import csv_lines
from csks_core.workspace.home import Home
from csks_core.workspace.names import collection_name, user_name
from storage import questions
from storage.errors import StorageError
from storage.questions import Filter as Filter
from storage.questions import Flag as Flag
from storage.questions import Via as Via

NO_ANSWER = "no answer"  # as a file of questions says it
MAX_RIGHT_ANSWER = 10_000  # characters

NOT_LOGGED = "This answer could not be kept in the history. The disk may be full."

_LOGGED_EVERY = 1.0  # seconds
_PAGE = 500
_EXPORTED = (
    *("id", "asked_at", "question", "alpha", "alpha_reason", *COLUMNS, "better", "right_answer", "passages"),
    *("abstained", "citations", "disagreement", "conflict", "wrong", "user", "via", "collection"),
    *("status", "earlier_turns", "sweep", "documents", "pages", "sources", "trusts", "set_aside", "models"),
)


@dataclass(frozen=True)
class Entry:
    id: int
    asked_at: datetime
    reply: Reply
    better: str | None  # one of COLUMNS
    right_answer: str | None
    wrong: bool = False  # The steered answer is, by its mark.
    via: str = "ask"  # or `chat`, for a chat completion
    collection: str = ""  # that was searched
    user: str = ""

    @property
    def unanswerable(self) -> bool:
        """Whether its mark says that the documents have no answer: in those words, or by preferring to decline."""
        if self.right_answer:
            return self.right_answer.casefold().rstrip(".") == NO_ANSWER
        return bool(self.better and getattr(self.reply, self.better).abstained)

    def right_answers(self) -> tuple[str, ...]:
        """Those that its mark gives. A typed one may have several spellings, parted by |."""
        if self.unanswerable:
            return ()
        better = getattr(self.reply, self.better).text if self.better else ""
        return tuple(filter(None, map(str.strip, self.right_answer.split("|") if self.right_answer else [better])))

    def record(self) -> dict[str, Any]:
        reply = self.reply
        return {
            "id": self.id,
            "asked_at": self.asked_at.isoformat(timespec="seconds"),
            **{name: getattr(self, name) for name in ("user", "via", "collection")},
            "question": reply.question.text,
            "status": reply.status,
            "models": reply.models,
            **{name: getattr(reply.steered, name) for name in ("alpha", "alpha_reason", "low_trust", "conflict")},
            **{column: getattr(reply, column).text for column in COLUMNS},
            **{name: getattr(self, name) for name in ("better", "right_answer", "wrong")},
            "passages": [asdict(hit) for hit in reply.used()],
            "set_aside": [asdict(hit) for hit in reply.used("set aside")],
            "notes": reply.notes,
            **reply.checks(),
            "unsteered_citations": reply.quotes(reply.unsteered.citations),
        }


class History:
    """An admin sees every entry. Anyone else sees their own, but for those from a collection that is closed to them."""

    def __init__(self, home: Home, user: User) -> None:
        self._home, self._database, self._user = home, home.database, user

    def log(self, reply: Reply, via: Via = "ask") -> int:
        """As a new entry, or in the place of the one that it names."""
        texts = {column: getattr(reply, column).text for column in COLUMNS} | {"question": reply.question.text}
        columns = texts | _described(reply) | {"user_id": self._user.id, "alpha": reply.steered.alpha, "via": via}
        with self._database.writing() as session:
            return questions.log_question(session, reply.history_id, reply=as_stored(reply), **columns)

    def logging(self, replies: Iterator[Reply], via: Via) -> Generator[Reply, None, None]:
        """The same replies. One that a user watches is logged as it grows, so that not even a kill loses it.

        An answer is never lost because it cannot be logged, as on a full disk.
        """
        reply, entry_id, failed, due = None, None, False, 0.0 if via == "ask" else math.inf
        try:
            for reply in replies:
                reply = replace(reply, history_id=entry_id)
                if (finished := reply.status == "finished") or time.monotonic() >= due:
                    due = time.monotonic() + _LOGGED_EVERY
                    try:
                        entry_id = self.log(reply if finished else replace(reply, status="stopped"), via)
                    except StorageError as error:
                        logging.getLogger(__name__).warning("%s", error)
                        reply, due = replace(reply, notes=(*reply.notes, NOT_LOGGED)), math.inf
                yield (reply := replace(reply, history_id=entry_id))
        except Exception:
            failed = True
            raise
        finally:
            with suppress(StorageError, NotFoundError):
                if reply and reply.status != "finished" and (reply.steered.text or (entry_id and not failed)):
                    self.log(replace(reply, status="stopped"), via)
                elif failed and entry_id:
                    self.remove(entry_id)

    def find(self, words: str = "", limit: int | None = 100, **fitting: Any) -> list[Entry]:
        """The newest first. `fitting` holds other fields of a `Filter`."""
        with self._database.reading() as session:
            wanted = self._own(session, Filter(words=well_formed(words[:500]), **fitting))
            return list(map(_entry, questions.find_questions(session, wanted, limit)))

    def get(self, entry_id: int) -> Entry:
        for entry in self.find(id=entry_id or 0):
            return entry
        raise NotFoundError("That entry is not in the history. Choose another from the list.")

    def latest(self) -> Entry:
        """The last that this user asked in the page or with a command."""
        for entry in self.find(limit=1, user_id=self._user.id, via="ask"):
            return entry
        raise NotFoundError("There is no earlier question to follow up. Ask one first.")

    def mark(self, entry_id: int, better: str | None, right_answer: str = "", wrong: bool | None = None) -> None:
        """Unless `wrong` says, the steered answer is wrong where another is better, or it lacks the right answer."""
        if better not in (None, *COLUMNS):
            raise InvalidInputError(f"The better answer is '{better}'. Choose one of: {', '.join(COLUMNS)}.")
        if len(right_answer) > MAX_RIGHT_ANSWER:
            raise InvalidInputError(f"The right answer is too long. Keep it to {MAX_RIGHT_ANSWER:,} characters.")
        if wrong and better == "steered":
            raise InvalidInputError("The steered answer is marked both as wrong and as the better one. Choose one.")
        entry = replace(self.get(entry_id), better=better, right_answer=well_formed(right_answer.strip()) or None)
        if better and not getattr(entry.reply, better).text and entry.via == "chat":
            raise InvalidInputError(f"This entry has no {better} answer. Give the right answer instead.")
        if wrong is None:
            asked, said = entry.reply.question.text, entry.reply.steered.text
            missed = entry.right_answer and not holds(said, asked, entry.right_answers())
            wrong = (
                not entry.reply.steered.abstained
                if entry.unanswerable
                else better != "steered" and bool(better or missed)
            )
        with self._database.writing() as session:
            questions.mark_question(session, entry_id, better, entry.right_answer, wrong)

    def remove(self, entry_id: int) -> None:
        self.remove_all(id=self.get(entry_id).id)

    def remove_all(self, **fitting: Any) -> int:
        """Those that fit these fields of a `Filter`. Returns how many."""
        with self._database.writing() as session:
            return questions.delete_questions(session, self._own(session, Filter(**fitting)))

    def marked(self) -> list[Entry]:
        """The newest first."""
        return self.find(limit=None, flags=["marked"])

    def csv_lines(self, words: str = "", **fitting: Any) -> Iterator[str]:
        """The entries as CSV, newest first."""
        return csv_lines(_EXPORTED, map(_exported, self._all(words, fitting)))

    def _all(self, words: str, fitting: dict[str, Any]) -> Iterator[Entry]:
        page = self.find(words, _PAGE, **fitting)
        while page:
            yield from page
            page = self.find(words, _PAGE, **fitting, before_id=page[-1].id)

    def _own(self, session: Session, wanted: Filter) -> Filter:
        collection, user = wanted.collection, wanted.user
        wanted = replace(wanted, collection=collection and collection_name(collection), user=user and user_name(user))
        if self._user.admin:
            return wanted
        return replace(wanted, user_id=self._user.id, not_in=closed_to(session, self._user))


def _described(reply: Reply) -> dict[str, Any]:
    """What the history is filtered and counted by."""
    question, used = reply.question, reply.used()
    steered, unsteered = (re.findall(r"\w+", own.text.casefold()) for own in (reply.steered, reply.unsteered))
    compared = reply.steered.alpha and reply.steered.finish_reason and reply.unsteered.finish_reason
    leading = sorted(used, key=lambda hit: -hit.trust)[:1] if reply.steered.conflict else []
    disputed = [(hit.document, hit.source, "conflict") for hit in leading]
    disputed += [(claim.document, claim.source, "disagreement") for claim in reply.steered.disagreement]
    return {
        "collection": collection_name(question.collection) if question.searches else "",
        "changed": steered != unsteered if compared else None,
        "found_nothing": question.searches and not used,
        "abstained": reply.steered.abstained,
        "conflict": reply.steered.conflict,
        "disagreement": bool(reply.steered.disagreement),
        "disputed": list(dict.fromkeys(disputed)),
    }


def _entry(logged: questions.LoggedQuestion) -> Entry:
    named = {name: getattr(logged, name) for name in ("better", "right_answer", "wrong", "via", "collection", "user")}
    return Entry(logged.id, logged.asked_at, from_stored(logged.reply), **named)


def _exported(entry: Entry) -> list[object]:
    """`documents`, `pages`, `sources` and `trusts` each have a line for every passage that was read, in order."""
    reply, used = entry.reply, entry.reply.used()
    record = entry.record() | {
        "passages": _passages(used),
        "citations": "\n".join(reply.citation_lines()),
        "disagreement": "\n".join(reply.disagreement_lines()),
        "earlier_turns": "\n\n".join(f"Q: {asked}\nA: {answer}" for asked, answer in reply.question.history),
        "sweep": "\n".join(f"α = {alpha:g}: {' '.join(answer.text.split())}" for alpha, answer in reply.sweep),
        "documents": "\n".join(" ".join(hit.document.split()) for hit in used),
        "pages": "\n".join(str(hit.page or "") for hit in used),
        "sources": "\n".join(" ".join(hit.source.split()) for hit in used),
        "trusts": "\n".join(f"{hit.trust:g}" for hit in used),
        "set_aside": _passages(reply.used("set aside")),
    }
    return [record[name] for name in _EXPORTED]


def _passages(hits: list[Passage]) -> str:
    return "\n\n".join(f"[{hit.document}] {hit.text}" for hit in hits)
