"""A document's fields, warnings and reader, and each passage's place among its neighbours."""

import sqlalchemy as sa
from alembic import op

from storage.column_types import INTEGER

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("documents", sa.Column("reader_version", INTEGER, nullable=False, server_default="1"))
    op.add_column("documents", sa.Column("warnings", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("documents", sa.Column("file_fields", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("documents", sa.Column("given_fields", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("passages", sa.Column("position", INTEGER, nullable=False, server_default="0"))
    op.add_column("passages", sa.Column("starts_mid_thought", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("passages", sa.Column("ends_mid_thought", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE passages SET position = numbered.number "
        "FROM (SELECT id, row_number() OVER (PARTITION BY document_id ORDER BY id) AS number FROM passages) "
        "AS numbered WHERE numbered.id = passages.id"
    )
    op.drop_index("ix_passages_document_id", "passages")
    op.create_index("ix_passages_document_id", "passages", ["document_id", "position"])
