"""The web addresses that each source claims."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("sources", sa.Column("addresses", sa.JSON, nullable=False, server_default="[]"))
