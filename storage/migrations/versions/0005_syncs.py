"""The folders that sources follow, and what is known of each of their files."""

import sqlalchemy as sa
from alembic import op

from storage.column_types import INTEGER

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "syncs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("source_id", INTEGER, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("collection", "folder", "prefix")),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("include_code", "watched")),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("fields", "mounts", "notes")),
        sa.Column("job_id", INTEGER),
        sa.Column("synced_at", sa.DateTime(timezone=True)),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_syncs"),
        sa.UniqueConstraint("source_id", "collection", "prefix", name="uq_syncs_source_id"),
        sa.ForeignKeyConstraint(["source_id"], ["sources.id"], "fk_syncs_source_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], "fk_syncs_job_id", ondelete="SET NULL"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "synced_files",
        sa.Column("sync_id", INTEGER, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "stamp", "digest")),
        sa.Column("added", sa.JSON, nullable=False),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("sync_id", "name", name="pk_synced_files"),
        sa.ForeignKeyConstraint(["sync_id"], ["syncs.id"], "fk_synced_files_sync_id", ondelete="CASCADE"),
    )
