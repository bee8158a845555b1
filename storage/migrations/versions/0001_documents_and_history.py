"""Sources, documents, passages, the history of questions, and preferences."""

import sqlalchemy as sa
from alembic import op

from storage.column_types import INTEGER

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sources",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("folded_name", sa.Text, nullable=False),
        sa.Column("trust", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_sources"),
        sa.UniqueConstraint("folded_name", name="uq_sources_folded_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "documents",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("collection", sa.Text, nullable=False),
        sa.Column("source_id", INTEGER, sa.ForeignKey("sources.id", name="fk_documents_source_id"), nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("trust", sa.Double),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("embedder", sa.Text, nullable=False),
        sa.Column("passage_tokens", INTEGER, nullable=False),
        sa.Column("passage_count", INTEGER, nullable=False),
        sa.Column("added_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("sections", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_documents"),
        sa.UniqueConstraint("collection", "source_id", "path", name="uq_documents_collection"),
        sa.Index("ix_documents_embedder", "embedder"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "passages",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column(
            "document_id", INTEGER, sa.ForeignKey("documents.id", name="fk_passages_document_id"), nullable=False
        ),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("indexed", sa.Boolean, nullable=False),
        sa.Column("page", INTEGER),
        sa.Column("location", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("embedding", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_passages"),
        sa.Index("ix_passages_document_id", "document_id"),
        sa.Index("ix_passages_fingerprint", "fingerprint"),
        sa.Index("ix_passages_indexed", "indexed", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "removals",
        sa.Column("passage_id", INTEGER, nullable=False, autoincrement=False),
        sa.Column("collection", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("passage_id", name="pk_removals"),
    )
    op.create_table(
        "questions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("asked_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("question", sa.Text, nullable=False),
        sa.Column("alpha", sa.Double, nullable=False),
        sa.Column("steered", sa.Text, nullable=False),
        sa.Column("unsteered", sa.Text, nullable=False),
        sa.Column("closed_book", sa.Text, nullable=False),
        sa.Column("better", sa.Text),
        sa.Column("right_answer", sa.Text),
        sa.Column("folded_text", sa.Text, nullable=False),
        sa.Column("reply", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_questions"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "preferences",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("value", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_preferences"),
    )
