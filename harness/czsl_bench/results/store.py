"""The results directory: a SQLite database of records, and a checkpoint for each."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from czsl_bench.data.constants import Split
from czsl_bench.protocol.digest import Digest
from czsl_bench.results.record import Experiment, Record, Summary
from czsl_bench.results.schema import REVISION, digests, runs
from czsl_bench.utils.errors import BenchError, format_items
from czsl_bench.utils.files import atomic_write, get_results_directory, wrap_write_errors

_LOCK_TIMEOUT_SECONDS = 120


class Store:
    """Safe for use by several processes. Reading creates no files."""

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory or get_results_directory()
        self.path = self.directory / "results.sqlite"
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(self.path)),
            # `_transaction` issues BEGIN itself: the driver would run schema changes outside it.
            connect_args={"timeout": _LOCK_TIMEOUT_SECONDS, "isolation_level": None},
            poolclass=sa.NullPool,
        )

    def get_checkpoint_path(self, run_id: str) -> Path:
        return self.directory / "checkpoints" / f"{run_id}.safetensors"

    def prepare(self) -> None:
        """Create the database, to fail early if it cannot be written."""
        with self._transaction(write=True):
            pass

    def select_pending(self, run_ids: Sequence[str]) -> list[str]:
        """The ids that it lacks. If there are any, raise now if it cannot be written."""
        if pending := [run_id for run_id in run_ids if run_id not in self]:
            self.prepare()
        return pending

    def add_run(self, record: Record, checkpoint: bytes) -> None:
        """Store `record` and `checkpoint` atomically. An existing run is left unchanged."""
        with self._transaction(write=True) as connection:
            if not connection.scalar(sa.select(runs.c.id).where(runs.c.id == record.id)):
                _insert_record(connection, record)
                # Before the commit, so that no record lacks its file. A retry overwrites an orphan.
                with atomic_write(self.get_checkpoint_path(record.id)) as file:
                    file.write(checkpoint)

    def merge(self, records: Iterable[tuple[str, Record]]) -> list[str]:
        """Add (origin, record) items, or none if one conflicts. Return the new ids."""
        added = []
        with self._transaction(write=True) as connection:
            for origin, record in records:
                stored = _parse_digests(connection.execute(_build_digest_query(record.id)))
                if not stored:
                    _insert_record(connection, record)
                    added.append(record.id)
                elif stored.keys() != record.digests.keys() or not all(
                    digest.equals(record.digests[split]) for split, digest in stored.items()
                ):
                    raise BenchError(
                        f"{origin} conflicts with another record of run {record.id}: the same "
                        "experiment and seed, with other scores. Nothing was added. Leave one "
                        "out, `results delete` it, or run it under another --tag."
                    )
        return added

    def amend(self, run_id: str, **fields: Any) -> None:
        """Update `fields` of a summary. They must not affect its id."""
        record = self.get_summary(run_id).model_copy(update=fields).model_dump_json()
        with self._transaction(write=True) as connection:
            connection.execute(runs.update().where(runs.c.id == run_id).values(record=record))

    def delete(self, ids: Sequence[str]) -> None:
        with self._transaction(write=True) as connection:
            for run_id in ids:
                connection.execute(digests.delete().where(digests.c.run_id == run_id))
                connection.execute(runs.delete().where(runs.c.id == run_id))
        for run_id in ids:
            self.get_checkpoint_path(run_id).unlink(missing_ok=True)

    def __contains__(self, run_id: object) -> bool:
        return bool(self._select(sa.select(runs.c.id).where(runs.c.id == run_id)))

    def list_ids(self) -> list[str]:
        return [row.id for row in self._select(sa.select(runs.c.id))]

    def list_summaries(
        self,
        method: str | None = None,
        dataset: str | None = None,
        setting: str | None = None,
        backbone: str | None = None,
        tag: str | None = None,
    ) -> list[Summary]:
        """Return the runs that match every filter that is not None, oldest first."""
        filters = {"method": method, "dataset": dataset, "setting": setting, "backbone": backbone}
        conditions = (runs.c[key] == value for key, value in filters.items() if value is not None)
        matches = self._select_summaries(*conditions)
        return [summary for summary in matches if tag in (None, summary.experiment.tag)]

    def get_summary(self, run_id: str) -> Summary:
        (summary,) = self._select_summaries(runs.c.id == run_id)
        return summary

    def list_seed_runs(self, experiment: Experiment) -> list[Summary]:
        return self._select_summaries(runs.c.experiment == experiment.key)

    def _select_summaries(self, *conditions: sa.ColumnElement[bool]) -> list[Summary]:
        query = sa.select(runs.c.record).where(*conditions).order_by(runs.c.finished, runs.c.id)
        return [Summary.model_validate_json(row.record) for row in self._select(query)]

    def get_record(self, run: str) -> Record:
        """Return the record whose id is, or starts with, `run`."""
        summary = self.get_summary(self.resolve_id(run))
        rows = self._select(_build_digest_query(summary.id))
        return Record(**dict(summary), digests=_parse_digests(rows))

    def resolve_id(self, prefix: str) -> str:
        """Return the unique run id that starts with `prefix`."""
        if prefix in self:
            return prefix
        ids = self.list_ids()
        match [run_id for run_id in ids if prefix and run_id.startswith(prefix)]:
            case [match_id]:
                return match_id
            case []:
                hint = "".join(f" Did you mean {i}?" for i in get_close_matches(prefix, ids, n=1))
                raise BenchError(f"{self.path} has no run {prefix!r}.{hint} See `results list`.")
            case matches:
                raise BenchError(f"Several runs start with {prefix!r}: {format_items(matches)}.")

    def _select(self, query: sa.Executable) -> list[Any]:
        if not self.path.exists():
            return []
        with self._transaction(write=False) as connection:
            if _get_revision(connection) == REVISION:
                return list(connection.execute(query))
        with self._transaction(write=True) as connection:
            return list(connection.execute(query))

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[sa.Connection]:
        """Open a transaction. With `write`, wait for the lock and then migrate the schema."""
        try:
            with wrap_write_errors(self.path), self._engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                if write and _get_revision(connection) != REVISION:
                    self._migrate(connection)
                yield connection
        except sa.exc.DatabaseError as error:
            raise BenchError(f"Cannot use the database {self.path}: {error.orig}.") from error

    def _migrate(self, connection: sa.Connection) -> None:
        from alembic import command, config, util

        alembic_config = config.Config(attributes={"connection": connection})
        alembic_config.set_main_option("script_location", "czsl_bench.results:migrations")
        try:
            command.upgrade(alembic_config, "head")
        except util.CommandError as error:
            raise BenchError(
                f"{self.path} is from a newer czsl-bench. Upgrade to read it."
            ) from error


def _insert_record(connection: sa.Connection, record: Record) -> None:
    experiment = record.experiment
    row = {
        "id": record.id,
        "experiment": experiment.key,
        "method": experiment.method.name,
        "dataset": experiment.dataset.name,
        "backbone": experiment.backbone.name,
        "setting": experiment.setting,
        "seed": record.seed,
        "finished": record.finished,
        "record": record.model_dump_json(),
    }
    blobs = [
        {"run_id": record.id, "split": split, "npz": digest.to_bytes()}
        for split, digest in record.digests.items()
    ]
    connection.execute(runs.insert(), row)
    connection.execute(digests.insert(), blobs)


def _build_digest_query(run_id: str) -> sa.Executable:
    return sa.select(digests).where(digests.c.run_id == run_id).order_by(digests.c.split.desc())


def _parse_digests(rows: Iterable[Any]) -> dict[Split, Digest]:
    return {row.split: Digest.from_bytes(row.npz) for row in rows}


def _get_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
