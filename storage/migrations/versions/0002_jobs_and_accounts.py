"""Jobs with their results and logs, accounts, and who asked each question."""

import sqlalchemy as sa
from alembic import op

from storage.column_types import INTEGER

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("questions", sa.Column("user_id", INTEGER, nullable=False, server_default="0"))
    op.create_index("ix_questions_user_id", "questions", ["user_id"])
    op.create_table(
        "users",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("folded_name", sa.Text, nullable=False),
        sa.Column("password_hash", sa.Text, nullable=False),
        sa.Column("admin", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_users"),
        sa.UniqueConstraint("folded_name", name="uq_users_folded_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sign_ins",
        sa.Column("token_digest", sa.Text, nullable=False),
        sa.Column("user_id", INTEGER, nullable=False),
        sa.Column("signed_in_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("token_digest", name="pk_sign_ins"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], "fk_sign_ins_user_id", ondelete="CASCADE"),
    )
    op.create_index("ix_sign_ins_user_id", "sign_ins", ["user_id"])
    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("crashes", INTEGER, nullable=False),
        sa.Column("phase", sa.Text, nullable=False),
        sa.Column("share", sa.Double, nullable=False),
        sa.Column("seconds_left", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True)),
        sa.Column("models", sa.JSON, nullable=False),
        sa.Column("spec", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_status", "jobs", ["status"])
    op.create_table(
        "job_results",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("value", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_job_results"),
        sa.UniqueConstraint("job_id", "step", name="uq_job_results_job_id"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], "fk_job_results_job_id", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "job_log",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("logged_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_job_log"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], "fk_job_log_job_id", ondelete="CASCADE"),
    )
    op.create_index("ix_job_log_job_id", "job_log", ["job_id"])
