"""`cache list` and `cache clear`."""

import json

from filelock import FileLock

import archive_server
from archive_server import make_archives
from czsl_bench import (
    CacheEntry,
    list_cache,
)
from synthetic_data import run_method


def test_cache_clear_removes_entries_and_keeps_user_files(
    mirror, shrink_benchmark, cli, cache_directory
):
    mirror.files = make_archives("cgqa", *shrink_benchmark("cgqa"))
    run_method("clip", "cgqa")
    archive_server.write_files(
        cache_directory, {"features/user/a.npy": b"", "datasets/user/a.npy": b"", "a.npy": b""}
    )
    rows = [json.loads(line) for line in cli("cache", "list", "--json").stdout.splitlines()]
    assert [row["kind"] for row in rows] == ["datasets", "features", "scans"]
    assert all(row["bytes"] > 60 * 64 * 2 for row in rows)
    # Features are stored per backbone, and shared between datasets.
    for row, expected in zip(rows, ["cgqa", "tiny features", "cgqa"], strict=True):
        assert expected in row["content"]
    assert "Did you mean 'cgqa'" in cli("cache", "clear", "cqga").stderr

    with FileLock(CacheEntry("features", rows[1]["name"]).lock_path):
        assert "--all removes the downloads" in cli("cache", "clear").stderr
    assert list_cache()["name"].tolist() == ["cgqa", rows[1]["name"]]
    cli("cache", "clear", "--all")
    assert list_cache().empty
    assert len(list(cache_directory.rglob("*.npy"))) == 3
