"""Limits on collections, accounts' own sources and identities, the history's flags, moves, and marks of changes."""

import re
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import op

from storage.column_types import INTEGER

revision = "0006"
down_revision = "0005"

_FLAGS = ("wrong", "found_nothing", "abstained", "conflict", "disagreement")
_ROWS_AT_ONCE = 1000


def upgrade() -> None:
    op.add_column("users", sa.Column("own_source", sa.Text, nullable=False, server_default=""))
    op.add_column("users", sa.Column("identity", sa.Text))
    op.create_index("ix_users_identity", "users", ["identity"], unique=True)
    op.execute("UPDATE users SET own_source = name || '''s uploads'")
    op.create_table(
        "limits",
        sa.Column("collection", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("collection", name="pk_limits"),
    )
    op.create_table(
        "members",
        sa.Column("collection", sa.Text, nullable=False),
        sa.Column("user_id", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("collection", "user_id", name="pk_members"),
        sa.ForeignKeyConstraint(["collection"], ["limits.collection"], "fk_members_collection", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], "fk_members_user_id", ondelete="CASCADE"),
    )
    op.create_table(
        "moves",
        sa.Column("source_id", INTEGER, nullable=False),
        sa.Column("document_id", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("source_id", "document_id", name="pk_moves"),
        sa.ForeignKeyConstraint(["source_id"], ["sources.id"], "fk_moves_source_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], "fk_moves_document_id", ondelete="CASCADE"),
    )
    op.create_index("ix_moves_document_id", "moves", ["document_id"])
    op.create_table(
        "changes",
        sa.Column("table_name", sa.Text, nullable=False),
        sa.Column("mark", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("table_name", name="pk_changes"),
    )
    op.add_column("questions", sa.Column("via", sa.Text, nullable=False, server_default="ask"))
    op.add_column("questions", sa.Column("collection", sa.Text, nullable=False, server_default=""))
    op.add_column("questions", sa.Column("changed", sa.Boolean))
    for name in _FLAGS:
        op.add_column("questions", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("questions", sa.Column("disputed", sa.JSON, nullable=False, server_default="[]"))
    op.create_index("ix_questions_via", "questions", ["via", "asked_at"])
    _describe_old_questions()


def _describe_old_questions() -> None:
    """In Python, since PostgreSQL cannot look into JSON that holds a NUL."""
    connection, last = op.get_bind(), 0
    table = sa.Table("questions", sa.MetaData(), autoload_with=connection)
    change = table.update().where(table.c.id == sa.bindparam("row"))
    query = table.select().order_by(table.c.id).limit(_ROWS_AT_ONCE)
    while rows := connection.execute(query.where(table.c.id > last)).all():
        if changes := [_described(row) for row in rows if isinstance(row.reply, dict) and "question" in row.reply]:
            connection.execute(change, changes)
        last = rows[-1].id


def _described(row: Any) -> dict[str, Any]:
    reply, asked = row.reply, row.reply["question"]
    searched = asked.get("context") is None and asked.get("documents") is None
    typed = unicodedata.normalize("NFC", asked.get("collection", ""))
    collection = " ".join("".join(c if c.isprintable() else " " for c in typed).split()).lower() or "default"
    used = [cited["hit"] for cited in reply.get("passages", ()) if cited["use"] == "used"]
    leading = sorted(used, key=lambda hit: -hit["trust"])[: bool(reply.get("conflict"))]
    compared = row.alpha and reply.get("status") == "finished"
    missed = row.right_answer and not any(
        one.strip().casefold() in row.steered.casefold() for one in row.right_answer.split("|") if one.strip()
    )
    return {
        "row": row.id,
        "collection": collection if searched else "",
        "changed": _words(row.steered) != _words(row.unsteered) if compared else None,
        "wrong": row.better != "steered" and bool(row.better or missed),
        "found_nothing": searched and not used,
        "conflict": bool(reply.get("conflict")),
        "disputed": [[hit["document"], hit["source"], "conflict"] for hit in leading],
    }


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
