"""What audits have found and have read, and which syncs start one."""

import sqlalchemy as sa
from alembic import op

from storage.column_types import INTEGER

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    sides = ("first_quote", "second_quote", "first_fingerprint", "second_fingerprint")
    op.create_table(
        "findings",
        sa.Column("id", INTEGER, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("key", "kind", *sides)),
        sa.Column("first_id", INTEGER, nullable=False),
        sa.Column("second_id", INTEGER),
        sa.Column("likelihood", sa.Double, nullable=False),
        sa.Column("about", sa.JSON, nullable=False),
        sa.Column("decision", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_findings"),
        sa.UniqueConstraint("key", name="uq_findings_key"),
        sa.ForeignKeyConstraint(["first_id"], ["documents.id"], "fk_findings_first_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["second_id"], ["documents.id"], "fk_findings_second_id", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    for column in ("first_id", "second_id", "decision"):
        op.create_index(f"ix_findings_{column}", "findings", [column])
    op.create_table(
        "audited",
        sa.Column("document_id", INTEGER, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "fingerprint")),
        sa.PrimaryKeyConstraint("document_id", "kind", "fingerprint", name="pk_audited"),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], "fk_audited_document_id", ondelete="CASCADE"),
    )
    op.add_column("syncs", sa.Column("audits", sa.Boolean, nullable=False, server_default=sa.false()))
