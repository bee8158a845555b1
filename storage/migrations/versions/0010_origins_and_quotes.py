"""Where a document's file was, which entries of the history quote it, and the syncs that were removed."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from storage.column_types import INTEGER, AnyText

revision = "0010"
down_revision = "0009"

_AT_ONCE = 500


def upgrade() -> None:
    op.add_column("documents", sa.Column("origin", sa.Text, nullable=False, server_default=""))
    op.create_index("ix_documents_origin", "documents", ["origin"])
    op.add_column("syncs", sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()))
    quoted = op.create_table(
        "quoted",
        *(sa.Column(name, INTEGER, nullable=False) for name in ("document_id", "question_id")),
        sa.PrimaryKeyConstraint("document_id", "question_id", name="pk_quoted"),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], "fk_quoted_document_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["question_id"], ["questions.id"], "fk_quoted_question_id", ondelete="CASCADE"),
    )
    op.create_index("ix_quoted_question_id", "quoted", ["question_id"])

    connection, named = op.get_bind(), dict[tuple[str, str], list[int]]()
    for id_, collection, path in connection.execute(sa.text("SELECT id, collection, path FROM documents")):
        named.setdefault((collection, path), []).append(id_)
    present = {id_ for ids in named.values() for id_ in ids}
    columns = {"id": INTEGER, "collection": AnyText, "folded_text": AnyText, "reply": sa.JSON}
    q, last = sa.table("questions", *(sa.column(*one) for one in columns.items())), 0  # type: ignore[arg-type]
    while rows := connection.execute(sa.select(q).where(q.c.id > last).order_by(q.c.id).limit(_AT_ONCE)).all():
        links, texts, last = list[dict[str, int]](), list[dict[str, Any]](), rows[-1].id
        for id_, collection, folded, reply in rows:
            hits = [one["hit"] for one in reply.get("passages", ())] or reply.get("steered", {}).get("passages", ())
            ids = {one.get("document_id") for one in hits}
            # The first release knew a passage's document only by its name.
            ids.update(*(named.get((collection, one["document"]), ()) for one in hits if "document_id" not in one))
            links += [{"document_id": document, "question_id": id_} for document in ids & present]
            more = [text for turn in reply.get("question", {}).get("history", ()) for text in turn]
            more += dict.fromkeys(one["document"] for one in hits)
            texts += [{"row": id_, "text": "\n".join([folded, *more]).casefold()}] if more else []
        if links:
            connection.execute(quoted.insert(), links)
        if texts:
            connection.execute(
                q.update().where(q.c.id == sa.bindparam("row")).values(folded_text=sa.bindparam("text")), texts
            )
