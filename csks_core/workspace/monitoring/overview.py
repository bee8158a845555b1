"""What the history says of how well CSKS is doing, for an admin."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.history import Entry, Filter, History
from csks_core.workspace.home import Home
from storage import questions

_LISTED = 10


@dataclass(frozen=True)
class Unanswered:
    question: str
    collection: str
    times: int


@dataclass(frozen=True)
class Disputed:
    document: str
    source: str
    with_memory: int
    with_documents: int


@dataclass(frozen=True)
class Overview:
    counts: dict[str, int]  # `all`, those `compared` with the unsteered answer, and those with each flag
    unanswered: list[Unanswered]  # They found no relevant passage, or were declined.
    disputed: list[Disputed]
    wrong: list[Entry]


def overview(home: Home, days: int | None) -> Overview:
    """Of the last so many days, or of all. Each list has the commonest, or the newest."""
    wanted = Filter(since=datetime.now(UTC) - timedelta(days) if days else None)
    with home.database.reading() as session:
        counts, times = questions.count_questions(session, wanted), questions.disputes(session, wanted)
        unanswered = [Unanswered(*row) for row in questions.unanswered(session, wanted, _LISTED)]
    documents = sorted({(document, source) for document, source, _ in times})
    disputed = [Disputed(*one, times[*one, "conflict"], times[*one, "disagreement"]) for one in documents]
    disputed.sort(key=lambda one: -one.with_memory - one.with_documents)
    wrong = History(home, OWNER).find(limit=_LISTED, since=wanted.since, flags=["wrong"])
    return Overview(counts, unanswered, disputed[:_LISTED], wrong)
