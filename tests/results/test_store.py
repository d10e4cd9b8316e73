"""Records and the results database."""

import errno
import os
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from czsl_bench import BenchError, list_results
from czsl_bench.protocol import compute_metrics
from czsl_bench.results import Store, schema
from synthetic_data import QUICK, run_method


def execute_sql(store, sql):
    with closing(sqlite3.connect(store.path)) as connection, connection:
        return connection.execute(sql).fetchall()


def test_migrations_create_current_schema():
    store = Store()
    store.prepare()
    with sa.create_engine(f"sqlite:///{store.path}", poolclass=sa.NullPool).connect() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_list_results_creates_no_files(results_directory):
    assert list_results().empty
    assert not results_directory.exists()


def test_stored_digests_reproduce_record_metrics(record):
    for split in ("val", "test"):
        assert compute_metrics(record.digests[split]) == record.evaluations[split].metrics
    assert record.digests["test"].image_ids[:2] == ("test-0", "test-1")
    assert record.stages.keys() == {"features", "fit", "scoring"}
    assert record.experiment.compute_run_id(record.seed) == record.id


def test_run_skips_stored_experiment(feature_dataset, built_models, record):
    assert run_method("linear", feature_dataset)[0].finished == record.finished
    assert len(built_models) == 1


def test_record_command_reproduces_run(cli, image_dataset, monkeypatch, tmp_path):
    options = {"semantics": "clip:tiny", "feasibility": "clip:tiny", "top_k": 2, "seed": 7}
    overrides = QUICK | {"preset": "released", "oga": False}
    records = run_method(
        "imax", image_dataset, ["cw", "ow"], overrides=overrides, tag="it's; $x", **options
    )
    monkeypatch.setenv("CZSL_BENCH_HOME", str(tmp_path / "other-home"))
    for record in records:
        assert cli(*shlex.split(record.command)[1:], "--device", "cpu").exit_code == 0
        assert Store().get_record(record.id).evaluations == record.evaluations


def test_add_run_rolls_back_on_write_error(record, tmp_path, monkeypatch):
    def raise_disk_full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = Store(tmp_path / "other")
    store.prepare()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(BenchError, match=r"Cannot write .*safetensors: No space left"):
            store.add_run(record, b"weights")
    assert execute_sql(store, "SELECT id FROM runs UNION SELECT run_id FROM digests") == []
    assert list((store.directory / "checkpoints").iterdir()) == []
    store.add_run(record, b"weights")
    assert store.get_record(record.id).evaluations == record.evaluations


ADD_RUNS_SCRIPT = """
import sys
from pathlib import Path
from czsl_bench.results import Store
record, target = Store().get_record(sys.argv[1]), Store(Path(sys.argv[2]))
print(flush=True)
input()
for run_id in ("shared", sys.argv[3]):
    copy = record.model_copy(update={"id": run_id, "command": sys.argv[3]})
    target.add_run(copy, sys.argv[3].encode())
"""


def test_add_run_is_atomic_with_concurrent_writers(record, tmp_path):
    store = Store(tmp_path / "new")  # They also race to create the database.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", ADD_RUNS_SCRIPT, record.id, store.directory]
    writers = [subprocess.Popen([*command, f"run{n}"], **pipes) for n in range(8)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0] * 8
    assert len(store.list_summaries()) == 9
    for summary in store.list_summaries():
        assert store.get_record(summary.id).digests.keys() == {"val", "test"}
        assert store.get_checkpoint_path(summary.id).read_text() == summary.command


def test_store_rejects_newer_database_without_modifying_it(record):
    store = Store()
    execute_sql(store, "UPDATE alembic_version SET version_num = '9999'")
    before = store.path.read_bytes()
    with pytest.raises(BenchError, match="newer czsl-bench"):
        store.list_summaries()
    assert store.path.read_bytes() == before


def test_run_rejects_invalid_database_before_training(
    feature_dataset, built_models, results_directory
):
    results_directory.mkdir()
    (results_directory / "results.sqlite").write_text("notes " * 99)
    with pytest.raises(BenchError, match="not a database"):
        run_method("linear", feature_dataset)
    assert built_models == []


@pytest.mark.parametrize("text", ["", "%", "' OR 1=1 --"])
def test_get_record_treats_id_as_literal_text(record, text):
    with pytest.raises(BenchError, match="has no run"):
        Store().get_record(text)
