"""Runs and their digests."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    names = ("experiment", "method", "dataset", "backbone", "setting")
    op.create_table(
        "runs",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in names),
        sa.Column("seed", sa.Integer, nullable=False),
        sa.Column("finished", sa.DateTime, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
    )
    run = sa.ForeignKey("runs.id", ondelete="CASCADE")
    op.create_table(
        "digests",
        sa.Column("run_id", sa.Text, run, primary_key=True),
        sa.Column("split", sa.Text, primary_key=True),
        sa.Column("npz", sa.LargeBinary, nullable=False),
    )
