"""Downloads of benchmarks from a local mirror, and the extraction of their archives."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import archive_server
from archive_server import ARCHIVE_NAMES, SPLITS_ARCHIVE, make_archives, make_tar, make_zip
from czsl_bench import (
    BenchError,
    clear_cache,
    fetch,
    load_dataset,
    load_record,
)
from czsl_datasets.benchmarks.registry import BENCHMARKS

RUN_ARGUMENTS = (
    "run",
    "--method",
    "imax",
    "--setting",
    "ow",
    "--backbone",
    "tiny",
    "--set",
    "epochs=1",
)
CGQA_DOWNLOAD = BENCHMARKS["cgqa"].download


def list_data_files(directory):
    return sorted(
        p.name for p in directory.rglob("*") if p.is_file() and p.suffix in (".zip", ".jpg", ".tmp")
    )


@pytest.mark.parametrize(
    ("name", "prefix"), [*((name, "") for name in ARCHIVE_NAMES), ("cgqa", "cgqa/")]
)
def test_benchmark_is_downloaded_and_run_from_empty_cache(
    name, prefix, mirror, shrink_benchmark, cli, cache_directory
):
    mirror.files = make_archives(name, *shrink_benchmark(name), prefix)
    result = cli(*RUN_ARGUMENTS, "--dataset", name, "--json")
    assert result.exit_code == 0, result.stderr
    experiment = load_record(json.loads(result.stdout)["id"]).experiment
    assert (experiment.dataset.name, experiment.config["preset"]) == (name, name)
    assert experiment.dataset.blemishes == ()
    offsets = [
        result.stderr.index(heading)
        for heading in ("Device:", "Downloads:", "Disk:", "Terms:", "Epoch")
    ]
    assert offsets == sorted(offsets)
    assert not list(cache_directory.rglob("*.zip"))

    assert cli("dataset", "fetch", name).stdout == f"{cache_directory / 'datasets' / name}\n"
    assert sorted(mirror.requests) == sorted(mirror.files)


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHIVE_NAMES)
def test_benchmark_is_downloaded_with_real_pair_lists_and_counts(name, mirror, shared_data, cli):
    pair_files = (shared_data / "splits" / name).glob("*/*_pairs.txt")
    pair_lists = {
        p.name.partition("_")[0]: list(map(str.split, p.read_text().splitlines()))
        for p in pair_files
    }
    mirror.files = make_archives(
        name, *archive_server.make_benchmark_files(name, pair_lists, BENCHMARKS[name].image_counts)
    )
    result = cli(*RUN_ARGUMENTS, "--dataset", name, "--json")
    print(result.output)
    assert json.loads(result.stdout)["dataset"] == name


@pytest.mark.parametrize(
    ("inject_fault", "message"),
    [
        (lambda mirror: mirror.files.clear(), "answered 404"),
        (lambda mirror: mirror.files.update({"cgqa.zip": b"\n<!DOCTYPE html>"}), "is a web page"),
        (lambda mirror: mirror.files.update({"cgqa.zip": b""}), "cut short"),
        (lambda mirror: vars(mirror).update(truncated_file="cgqa.zip"), "was cut off"),
        (
            lambda mirror: vars(mirror).update(
                truncated_file="cgqa.zip", sends_content_length=False
            ),
            "cut short",
        ),
        (lambda mirror: mirror.files.update({"cgqa.zip": make_zip({"a": b""})}), "another archive"),
        (lambda mirror: mirror.files.update({"cgqa.zip": make_zip({"images/a": b""})}), "It lacks"),
    ],
)
def test_fetch_reports_and_discards_invalid_download(
    inject_fault, message, mirror, shrink_benchmark, cli, cache_directory
):
    valid_files = make_archives("cgqa", *shrink_benchmark("cgqa"))
    mirror.files = dict(valid_files)
    inject_fault(mirror)
    result = cli("dataset", "fetch", "cgqa")
    assert result.exit_code == 1
    assert message in result.stderr
    assert f"put it at {cache_directory / 'downloads' / 'cgqa.zip'}" in result.stderr
    assert not list_data_files(cache_directory)
    assert not (cache_directory / "datasets/cgqa").exists()

    mirror.files, mirror.truncated_file = valid_files, None
    assert load_dataset("cgqa").benchmark == "cgqa"


def test_fetch_reports_unreachable_server(cache_directory, monkeypatch):
    with archive_server.serve() as server:
        monkeypatch.setenv("CZSL_BENCH_MIRROR", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(BenchError, match="could not be reached"):
        fetch(CGQA_DOWNLOAD)


def test_benchmark_download_rejects_missing_images_or_other_dataset(mirror, shrink_benchmark):
    split_files, images = shrink_benchmark("cgqa")
    mirror.files = make_archives("cgqa", split_files, dict(list(images.items())[:100]))
    with pytest.raises(BenchError, match="lacks 80 of its 180 images"):
        load_dataset("cgqa")
    split_files[next(iter(split_files))] += b"\nnew thing"
    mirror.files = make_archives("cgqa", split_files, images)
    with pytest.raises(BenchError, match="does not hold cgqa: it has 4 attributes and 3 objects"):
        load_dataset("cgqa")


def test_fetch_keeps_completed_archive_when_next_fails(mirror, shrink_benchmark):
    files = make_archives("mit-states", *shrink_benchmark("mit-states"))
    mirror.files = {SPLITS_ARCHIVE: files[SPLITS_ARCHIVE]}
    with pytest.raises(BenchError, match=r"release_dataset\.zip answered 404"):
        load_dataset("mit-states")
    mirror.files = files
    assert load_dataset("mit-states").benchmark == "mit-states"
    assert mirror.requests.count(SPLITS_ARCHIVE) == 1


def test_fetch_uses_and_never_deletes_manual_download(mirror, shrink_benchmark, cache_directory):
    archive_server.write_files(cache_directory / "downloads", {"cgqa.zip": b"<html>"})
    with pytest.raises(BenchError, match=r"downloads/cgqa\.zip is a web page"):
        load_dataset("cgqa")
    assert (cache_directory / "downloads/cgqa.zip").exists()
    archive_server.write_files(
        cache_directory / "downloads", make_archives("cgqa", *shrink_benchmark("cgqa"))
    )
    assert load_dataset("cgqa").benchmark == "cgqa"
    clear_cache(downloads=True)
    assert (mirror.requests, list_data_files(cache_directory)) == ([], ["cgqa.zip"])


def test_fetch_accepts_directory_as_mirror(
    cache_directory, shrink_benchmark, tmp_path, monkeypatch
):
    mirror_directory = archive_server.write_files(
        tmp_path / "mirror", make_archives("cgqa", *shrink_benchmark("cgqa"))
    )
    monkeypatch.setenv("CZSL_BENCH_MIRROR", str(mirror_directory))
    assert load_dataset("cgqa").benchmark == "cgqa"
    assert list_data_files(mirror_directory) == ["cgqa.zip"]


@pytest.mark.parametrize("name", ["images/../../out.jpg", "/out.jpg", "images/..\\..\\out.jpg"])
def test_fetch_rejects_member_outside_output_directory(name, mirror, tmp_path):
    mirror.files["cgqa.zip"] = make_zip({"images/a.jpg": b"", name: b""})
    with pytest.raises(BenchError, match="outside its directory"):
        fetch(CGQA_DOWNLOAD)
    assert not list_data_files(tmp_path)


def test_fetch_does_not_follow_symlink_in_archive(mirror, tmp_path):
    members = {"mit-states/metadata_x/out.jpg": b""}
    mirror.files[SPLITS_ARCHIVE] = make_tar(
        members, links=[("mit-states/metadata_x", str(tmp_path))]
    )
    download = BENCHMARKS["mit-states"].download
    output_directory = fetch(replace(download, archives=download.archives[:1]))
    assert list(tmp_path.rglob("out.jpg")) == [output_directory / "metadata_x/out.jpg"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_zip({"images/a.jpg": bytes(10**6)}), "unpacks to more than 100.0 kB"),
        (make_zip({f"images/{n}.jpg": b"" for n in range(50)}), "unpacks to more than"),
        (bytes(10**6), "is larger than"),
    ],
    ids=["large", "many", "oversized"],
)
def test_fetch_enforces_size_limits(content, message, mirror, cache_directory):
    mirror.files["cgqa.zip"] = content
    small_archive = replace(CGQA_DOWNLOAD.archives[0], size=1000, unpacked=100_000)
    with pytest.raises(BenchError, match=message):
        fetch(replace(CGQA_DOWNLOAD, archives=(small_archive,)))
    assert not list_data_files(cache_directory)


FETCH_SCRIPT = """
from czsl_bench import fetch
from czsl_datasets.benchmarks.registry import BENCHMARKS
print(len(list(fetch(BENCHMARKS["cgqa"].download).glob("images/*"))))
"""


def test_fetch_downloads_once_for_two_processes(mirror, shrink_benchmark):
    mirror.files, mirror.delay_seconds = make_archives("cgqa", *shrink_benchmark("cgqa")), 1
    processes = [
        subprocess.Popen([sys.executable, "-c", FETCH_SCRIPT], stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    assert [int(process.communicate()[0]) for process in processes] == [180, 180]
    assert mirror.requests == ["cgqa.zip"]


def test_run_reports_config_errors_and_resource_estimate_before_download(mirror, cli, monkeypatch):
    command = ("run", "--method", "imax", "--dataset", "cgqa", "--setting", "ow", "--device", "cpu")
    assert "Unknown key 'epoch'" in cli(*command, "--set", "epoch=1").stderr
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**10))
    stderr = cli(*command).stderr
    for expected in (
        "cgqa 1.5 GB",
        "clip-vit-l14 1.7 GB",
        "features 15.5 GB",
        "days",
        "clip-vit-b32",
    ):
        assert expected in stderr
    assert "Error: 18.5 GB is needed" in stderr
    assert mirror.requests == []
