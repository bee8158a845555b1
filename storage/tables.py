"""The tables. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import JSON, DateTime, ForeignKey, Index, MetaData, UniqueConstraint, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from storage.column_types import INTEGER, AnyText


def _now() -> datetime:
    return datetime.now(UTC)


class Table(DeclarativeBase):
    # SQLite can alter only constraints that have names.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map = {int: INTEGER, str: AnyText, datetime: DateTime(timezone=True), Any: JSON}  # noqa: RUF012


class SourceRow(Table):
    __tablename__ = "sources"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)  # "Wiki" and "wiki" are one source
    trust: Mapped[float]
    addresses: Mapped[Any] = mapped_column(server_default="[]")  # domains and prefixes that it claims


class DocumentRow(Table):
    __tablename__ = "documents"
    __table_args__ = (UniqueConstraint("collection", "source_id", "path"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    collection: Mapped[str]
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id"))
    path: Mapped[str]
    trust: Mapped[float | None]  # overrides the source's
    digest: Mapped[str]  # of the file
    origin: Mapped[str] = mapped_column(server_default="", index=True)  # that file's whole path, unless it was uploaded
    embedder: Mapped[str] = mapped_column(index=True)
    passage_tokens: Mapped[int]
    passage_count: Mapped[int]
    added_at: Mapped[datetime] = mapped_column(default=_now)
    sections: Mapped[Any] = mapped_column(deferred=True)  # the text as read, so that it can be split again
    reader_version: Mapped[int] = mapped_column(server_default="1")
    warnings: Mapped[Any] = mapped_column(server_default="[]")  # what its reader could not read, or left out
    file_fields: Mapped[Any] = mapped_column(server_default="{}")  # the file's own, such as its front matter
    given_fields: Mapped[Any] = mapped_column(server_default="{}")  # a user's, which win; an empty one hides the file's


class MoveRow(Table):
    """A source that a document was moved out of. Its file, added there again, is still that document's."""

    __tablename__ = "moves"

    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True)
    document_id: Mapped[int] = mapped_column(
        ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True, index=True
    )


class PassageRow(Table):
    """Never changed but for `indexed`, and an id is never used again, so an index is either right or behind."""

    __tablename__ = "passages"
    __table_args__ = (
        Index(None, "indexed", "id"),
        Index(None, "document_id", "position"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id"))
    fingerprint: Mapped[str] = mapped_column(index=True)
    indexed: Mapped[bool] = mapped_column(default=False)
    page: Mapped[int | None]
    location: Mapped[str]
    text: Mapped[str]
    embedding: Mapped[bytes]  # little-endian float32
    position: Mapped[int] = mapped_column(server_default="0")  # in its document, from 1
    starts_mid_thought: Mapped[bool] = mapped_column(server_default=false())  # It goes on from the one before it.
    ends_mid_thought: Mapped[bool] = mapped_column(server_default=false())
    structure: Mapped[Any] = mapped_column(server_default="{}")  # its kind, headings, table, labels and cells


class RemovalRow(Table):
    """A deleted passage that the indexes may still hold."""

    __tablename__ = "removals"

    passage_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    collection: Mapped[str]


class QuestionRow(Table):
    """It holds copies of its passages, until their documents are deleted."""

    __tablename__ = "questions"
    __table_args__ = (Index(None, "via", "asked_at"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    asked_at: Mapped[datetime] = mapped_column(default=_now)
    question: Mapped[str]
    alpha: Mapped[float]
    steered: Mapped[str]
    unsteered: Mapped[str]
    closed_book: Mapped[str]
    better: Mapped[str | None]  # which of those three a user marked
    right_answer: Mapped[str | None]
    folded_text: Mapped[str]  # what a search reads; SQLite folds only ASCII itself
    reply: Mapped[Any]  # everything: the options, the models, the passages and the reason for α
    user_id: Mapped[int] = mapped_column(server_default="0", index=True)  # 0: asked without an account
    via: Mapped[str] = mapped_column(server_default="ask")  # or "chat", for a chat completion
    collection: Mapped[str] = mapped_column(server_default="")  # that was searched, if any
    wrong: Mapped[bool] = mapped_column(server_default=false())  # A user marked the steered answer so.
    # The rest are read from `reply`, for filters and counts.
    changed: Mapped[bool | None]  # Its words are not the unsteered answer's. None: they were not compared.
    found_nothing: Mapped[bool] = mapped_column(server_default=false())  # No passage of the collection was relevant.
    abstained: Mapped[bool] = mapped_column(server_default=false())
    conflict: Mapped[bool] = mapped_column(server_default=false())  # with the target's memory
    disagreement: Mapped[bool] = mapped_column(server_default=false())  # between documents
    disputed: Mapped[Any] = mapped_column(server_default="[]")  # [document, source, one of those two names] for each


class QuotedRow(Table):
    """A document whose text an entry of the history holds."""

    __tablename__ = "quoted"

    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True)
    question_id: Mapped[int] = mapped_column(
        ForeignKey("questions.id", ondelete="CASCADE"), primary_key=True, index=True
    )


class PreferenceRow(Table):
    __tablename__ = "preferences"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[Any]


class ChangeRow(Table):
    """It is about this database, and is no part of a copy of its data."""

    __tablename__ = "changes"

    table_name: Mapped[str] = mapped_column(primary_key=True)
    mark: Mapped[str]  # random, and new at each write to that table


class UserRow(Table):
    """An id is never used again, so a new account never sees a removed one's history."""

    __tablename__ = "users"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]  # empty for one who signs in at a provider
    admin: Mapped[bool]
    own_source: Mapped[str] = mapped_column(server_default="")  # a name that no source had when the account was made
    identity: Mapped[str | None] = mapped_column(index=True, unique=True)  # the provider, and its id for them


class LimitRow(Table):
    """A collection that only admins and its members may use. It stays limited when its last member goes."""

    __tablename__ = "limits"

    collection: Mapped[str] = mapped_column(primary_key=True)


class MemberRow(Table):
    __tablename__ = "members"

    collection: Mapped[str] = mapped_column(ForeignKey("limits.collection", ondelete="CASCADE"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)


class SignInRow(Table):
    __tablename__ = "sign_ins"

    token_digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    signed_in_at: Mapped[datetime] = mapped_column(default=_now)


class ApiKeyRow(Table):
    __tablename__ = "api_keys"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    label: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    ending: Mapped[str]  # its last characters, by which its owner tells it from their others
    created_at: Mapped[datetime] = mapped_column(default=_now)


class JobRow(Table):
    __tablename__ = "jobs"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    title: Mapped[str]
    status: Mapped[str] = mapped_column(default="queued", index=True)
    attempt: Mapped[int] = mapped_column(default=1)  # A retry raises it, and an earlier attempt can then write nothing.
    crashes: Mapped[int] = mapped_column(default=0)  # of the worker, since the last result
    phase: Mapped[str] = mapped_column(default="")
    share: Mapped[float] = mapped_column(default=0.0)
    seconds_left: Mapped[float | None]
    error: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=_now)
    ended_at: Mapped[datetime | None]
    models: Mapped[Any]  # the settings that choose them
    spec: Mapped[Any] = mapped_column(deferred=True)  # what to do
    reported_to: Mapped[int | None]  # the user whose page shows it, until they dismiss it


class JobResultRow(Table):
    """A step may run twice after a crash, but has one row."""

    __tablename__ = "job_results"
    __table_args__ = (UniqueConstraint("job_id", "step"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    step: Mapped[str]
    value: Mapped[Any]


class JobLogRow(Table):
    __tablename__ = "job_log"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    logged_at: Mapped[datetime] = mapped_column(default=_now)
    text: Mapped[str]


class SyncRow(Table):
    """A folder that a source follows."""

    __tablename__ = "syncs"
    __table_args__ = (UniqueConstraint("source_id", "collection", "prefix"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"))
    collection: Mapped[str]
    folder: Mapped[str]
    prefix: Mapped[str]  # begins the name of each of its documents
    include_code: Mapped[bool]
    audits: Mapped[bool] = mapped_column(server_default=false())  # A run that changes anything starts an audit.
    removed: Mapped[bool] = mapped_column(server_default=false())  # It is kept to know its documents, if it comes back.
    watched: Mapped[bool]  # by whichever server or worker runs the jobs
    fields: Mapped[Any]  # given to each of its documents
    mounts: Mapped[Any]  # the folders in it that were mount points, named as its documents are
    notes: Mapped[Any]  # on the files that the last run could not read, and the documents that it left
    job_id: Mapped[int | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"))  # its latest
    synced_at: Mapped[datetime | None]
    error: Mapped[str | None]  # that stopped the last run


class SyncedFileRow(Table):
    __tablename__ = "synced_files"

    sync_id: Mapped[int] = mapped_column(ForeignKey("syncs.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)  # its document's
    stamp: Mapped[str]  # its inode, size and times: while they stay, it is not opened again
    digest: Mapped[str]  # of the file that had that stamp
    added: Mapped[Any]  # The document is the sync's to remove only if its digest is one of these.
    error: Mapped[str | None]  # why the file with that digest could not be read


class FindingRow(Table):
    """Two quotes that disagree, or one that the target's memory does. It lasts while its documents have its quotes."""

    __tablename__ = "findings"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)  # of its documents and quotes, in either order
    kind: Mapped[str]
    first_quote: Mapped[str]
    second_quote: Mapped[str]  # or the answer from memory
    first_fingerprint: Mapped[str]  # of the quote's passage, whose copies are overruled with it
    second_fingerprint: Mapped[str]
    first_id: Mapped[int] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), index=True)
    second_id: Mapped[int | None] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), index=True)
    likelihood: Mapped[float]
    about: Mapped[Any]  # the quotes' places, and any question with its answers
    decision: Mapped[str | None] = mapped_column(index=True)


class AuditedRow(Table):
    """A passage that an audit has read for one kind of finding."""

    __tablename__ = "audited"

    document_id: Mapped[int] = mapped_column(ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str] = mapped_column(primary_key=True)
