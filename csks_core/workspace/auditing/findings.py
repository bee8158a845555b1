"""A collection's findings: read them, settle one, and see what they say of each source."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath
from typing import Any, cast, get_args

from csks_core.errors import InvalidInputError, NotFoundError
from csks_core.verifying.editions import Fields, is_later, version_of
from csks_core.workspace.access.limits import require_collection
from csks_core.workspace.access.users import OWNER, User
from csks_core.workspace.home import Home
from csks_core.workspace.names import collection_name
from storage.documents import Document, find_documents
from storage.findings import Decision as Decision
from storage.findings import Kind, findings_in
from storage.sources import all_sources
from storage.tables import FindingRow

HEADINGS = {
    "disagreement": "Documents that disagree",
    "editions": "What changed between editions",
    "memory": "What the model remembers otherwise",
}

_WEIGHT = 4  # of a source's trust so far, in settled findings


@dataclass(frozen=True)
class Side:
    quote: str
    document: str
    document_id: int
    location: str
    source: str
    trust: float
    fields: dict[str, str] = field(hash=False)
    overruled: bool = False


@dataclass(frozen=True)
class Finding:
    id: int
    kind: Kind
    likelihood: float
    sides: tuple[Side, ...]  # two for a disagreement, with the older edition first; one against memory
    editions: bool  # They are two editions of one document, so this is what changed.
    decision: Decision | None
    question: str = ""  # against memory: drafted from the passage,
    remembered: str = ""  # and its answers without the passage,
    plain: str = ""  # with it,
    steered: str = ""  # and steered

    def record(self) -> dict[str, Any]:
        """For JSON."""
        listed = {f"{name}s": [getattr(side, name) for side in self.sides] for name in ("quote", "document", "trust")}
        return asdict(self) | listed


@dataclass(frozen=True)
class Standing:
    """A source's part in the disagreements that are not between editions, and were not dismissed."""

    source: str
    trust: float
    contradicted: int
    overruled: int
    upheld: int
    suggested_trust: float | None  # None until a finding of its own is settled one way


class Findings:
    def __init__(self, home: Home) -> None:
        self._database = home.database

    def of(self, collection: str, user: User) -> list[Finding]:
        """By pair of documents, the likeliest first: disagreements, then what changed, then those with memory."""
        with self._database.reading() as session:
            require_collection(session, user, collection := collection_name(collection))
            documents = {one.id: one for one in find_documents(session, collection=collection)}
            rows = (
                row for row in findings_in(session, collection) if {row.first_id, row.second_id} <= {*documents, None}
            )
            found = sorted((_finding(row, documents) for row in rows), key=lambda one: -one.likelihood)
        places: dict[object, int] = {}
        for one in found:
            places.setdefault(pair_of(one), len(places))
        return sorted(found, key=lambda one: (one.kind == "memory", one.editions, places[pair_of(one)]))

    def settle(self, finding_id: int, decision: str | None) -> None:
        """None opens it again."""
        if decision not in (None, *get_args(Decision)):
            raise InvalidInputError(f"'{decision}' is no decision. Choose one of: {', '.join(get_args(Decision))}.")
        with self._database.writing() as session:
            if not (row := session.get(FindingRow, finding_id)):
                raise NotFoundError(f"There is no finding {finding_id}. One lapses when its text changes.")
            row.decision = decision

    def standings(self, findings: Sequence[Finding]) -> list[Standing]:
        """The suggested trust is the share of its settled findings that it won, with its trust so far as a prior."""
        counts = Counter(pair for finding in findings for pair in _outcomes(finding))
        with self._database.reading() as session:
            sources = [source for source in all_sources(session) if counts[source.name, "contradicted"]]
        found = []
        for source in sources:
            contradicted, lost, won = (counts[source.name, name] for name in ("contradicted", "overruled", "upheld"))
            suggested = round(20 * (_WEIGHT * source.trust + won) / (_WEIGHT + won + lost)) / 20 if won + lost else None
            found.append(Standing(source.name, source.trust, contradicted, lost, won, suggested))
        return found

    def fingerprint(self, collection: str) -> str:
        """Of all that an answer from the collection depends on: its documents, their trusts, and what is overruled."""
        with self._database.reading() as session:
            documents = find_documents(session, collection=collection_name(collection))
        own = sorted(
            json.dumps([one.name, one.source, one.trust, one.digest, one.fields], sort_keys=True) for one in documents
        )
        sides = (side for finding in self.of(collection, OWNER) for side in finding.sides if side.overruled)
        return hashlib.sha256(
            json.dumps([own, sorted((side.document, side.quote) for side in sides)]).encode()
        ).hexdigest()


def section_of(finding: Finding) -> str:
    return "editions" if finding.editions else finding.kind


def pair_of(finding: Finding) -> object:
    return finding.kind, frozenset(side.document_id for side in finding.sides)


def are_editions(one: tuple[str, str, Fields], other: tuple[str, str, Fields]) -> bool:
    """Each is a document's name, source and fields."""
    (name, source, fields), (other_name, other_source, other_fields) = one, other
    same_file = PurePosixPath(name).name == PurePosixPath(other_name).name
    versions = {version_of(fields), version_of(other_fields)}
    dated = is_later(fields, other_fields) or is_later(other_fields, fields)
    return (same_file and dated) or (source == other_source and len(versions) == 2 and all(versions))


def _finding(row: FindingRow, documents: dict[int, Document]) -> Finding:
    about, decision = dict(row.about), cast(Decision | None, row.decision)
    quoted = [
        (row.first_id, row.first_quote, decision == "second"),
        (row.second_id, row.second_quote, decision == "first"),
    ]
    sides = []
    for (id_, quote, lost), location in zip(quoted, about.pop("locations"), strict=False):
        own = documents[id_ or 0]
        sides.append(Side(quote, own.name, own.id, location, own.source, own.trust, own.fields, lost))
    editions = len(sides) > 1 and are_editions(*((one.document, one.source, one.fields) for one in sides))
    remembered = "" if row.second_id else row.second_quote
    return Finding(
        row.id, cast(Kind, row.kind), row.likelihood, tuple(sides), editions, decision, remembered=remembered, **about
    )


def _outcomes(finding: Finding) -> Iterator[tuple[str, str]]:
    if finding.kind == "disagreement" and not finding.editions and finding.decision not in ("both", "neither"):
        for side in finding.sides:
            yield side.source, "contradicted"
            if side.overruled:
                yield side.source, "overruled"
            elif finding.decision and finding.sides[0].source != finding.sides[1].source:
                yield side.source, "upheld"
