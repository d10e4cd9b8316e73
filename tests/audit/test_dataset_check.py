"""`dataset check`, and the dataset faults that make a run raise an error."""

import json
import shutil

import pytest
import torch
from PIL import Image

from czsl_bench import BenchError, check_dataset, load_dataset
from czsl_bench.audit import scans
from czsl_datasets.standard_layout import METADATA, PAIR_LISTS
from synthetic_data import run_method

TRAIN_IMAGE, TEST_IMAGE = "images/train-red-hat-0.png", "images/test-blue-hat-1.png"


def rewrite_metadata(directory, transform_row):
    torch.save(
        [transform_row(row) for row in torch.load(directory / METADATA)], directory / METADATA
    )


def append_pair(directory, split, pair):
    with (directory / PAIR_LISTS / f"{split}_pairs.txt").open("a") as file:
        file.write(pair)


def make_split_override(image_prefix, split):
    return lambda row: row | {"set": split} if row["image"].startswith(image_prefix) else row


ERRORS = {
    "missing": (
        lambda root: (root / TEST_IMAGE).unlink(),
        "missing",
        "test-blue-hat-1.png (row 22) in test",
    ),
    "empty": (
        lambda root: (root / TEST_IMAGE).write_bytes(b""),
        "unreadable",
        "test-blue-hat-1.png (row 22)",
    ),
    "copied": (
        lambda root: shutil.copy(root / TRAIN_IMAGE, root / TEST_IMAGE),
        "leak",
        "(row 1) in train = test-blue",
    ),
    "converted": (
        lambda root: Image.open(root / TRAIN_IMAGE).save(root / TEST_IMAGE, "BMP"),
        "leak",
        "(row 22) in test",
    ),
    "listed twice": (
        lambda root: rewrite_metadata(
            root, lambda row: row | {"image": row["image"].replace("test-red", "val-red")}
        ),
        "leak",
        "val-red-hat-0.png (row 7) in val = val-red-hat-0.png (row 15) in test",
    ),
    "unseen pair in train": (
        lambda root: rewrite_metadata(root, make_split_override("test-blue-hat-0", "train")),
        "unscorable",
        "(row 21)",
    ),
    "no unseen": (
        lambda root: rewrite_metadata(root, make_split_override("val-red-shoe", "NA")),
        "unscorable",
        "no image of an unseen",
    ),
}
WARNINGS = {
    "no image": (
        lambda root: append_pair(root, "val", "green shoe"),
        "empty-pair",
        "green shoe in val",
    ),
    "untrained": (
        lambda root: append_pair(root, "test", "pink hat"),
        "untrained",
        "the attribute pink",
    ),
    "repeat": (
        lambda root: shutil.copy(root / TRAIN_IMAGE, root / TRAIN_IMAGE.replace("0", "1")),
        "repeat",
        "(row 2)",
    ),
    "unlisted": (
        lambda root: rewrite_metadata(root, make_split_override("val-red-shoe-0", "test")),
        "no-candidate",
        "(row 13)",
    ),
}


def test_check_dataset_reports_counts_and_no_findings_for_valid_dataset(image_dataset, cli):
    report = check_dataset(image_dataset)
    assert (report.sizes, report.findings) == ({"attributes": 3, "objects": 2}, [])
    assert report.counts.values.tolist() == [
        ["train", 3, 0, 6, 0],
        ["val", 3, 1, 6, 2],
        ["test", 3, 1, 6, 2],
    ]
    assert "ready to run" in cli("dataset", "check", image_dataset).stdout


@pytest.mark.parametrize("name", ERRORS | WARNINGS)
def test_check_dataset_detects_injected_fault(image_dataset, cli, name):
    inject_fault, finding_kind, expected_item = (ERRORS | WARNINGS)[name]
    check_dataset(image_dataset)  # Cached scans of the valid files must not hide the fault.
    inject_fault(image_dataset)
    result = cli("dataset", "check", image_dataset, "--json")
    items_by_kind = {
        finding["kind"]: finding["items"] for finding in json.loads(result.stdout)["findings"]
    }
    assert expected_item in items_by_kind[finding_kind][0]
    assert result.exit_code == (name in ERRORS)
    if name in ERRORS:
        with pytest.raises(BenchError) as error:
            run_method("clip", image_dataset)
        assert expected_item in str(error.value)
    else:
        assert expected_item in " ".join(
            run_method("clip", image_dataset)[0].experiment.dataset.blemishes
        )


def test_run_scans_images_once_and_test_images_only_when_scored(image_dataset, monkeypatch):
    scanned_paths, scan = [], scans._scan
    monkeypatch.setattr(scans, "_scan", lambda path: scanned_paths.append(path) or scan(path))
    run_method("clip", image_dataset, val_only=True)
    assert len(scanned_paths) == 14
    assert not any("images/test-" in path for path in scanned_paths)
    run_method("clip", image_dataset)
    assert len(scanned_paths) == len(set(scanned_paths)) == 22

    monkeypatch.delattr(Image, "open")
    run_method("clip", image_dataset, seed=1)
    assert len(scanned_paths) == sum(map(len, load_dataset(image_dataset).samples.values()))
