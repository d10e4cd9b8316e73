"""The database's tables. A change here needs a migration in `migrations/versions`."""

import sqlalchemy as sa

REVISION = "0001"
"""The newest migration. A database that has it opens without importing Alembic."""

metadata = sa.MetaData()

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    # These repeat parts of `record`, for people who query the file themselves.
    sa.Column("experiment", sa.Text, nullable=False),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("backbone", sa.Text, nullable=False),
    sa.Column("setting", sa.Text, nullable=False),
    sa.Column("seed", sa.Integer, nullable=False),
    sa.Column("finished", sa.DateTime, nullable=False),
    sa.Column("record", sa.Text, nullable=False),
)

digests = sa.Table(
    "digests",
    metadata,
    sa.Column("run_id", sa.Text, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("split", sa.Text, primary_key=True),
    sa.Column("npz", sa.LargeBinary, nullable=False),
)
