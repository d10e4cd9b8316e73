"""Local copies of the benchmarks: directory layouts, warnings and variants."""

import io
import pickle
import unicodedata

import numpy as np
import pytest
import torch

import archive_server
import czsl_bench
from archive_server import encode_image, prefix_names, write_files
from czsl_bench import SPLITS, BenchError, load_dataset
from czsl_bench.audit import validate_dataset
from czsl_datasets.benchmarks.ao_clevr import DEFAULT_PICKLE, PICKLE_DIRECTORY
from czsl_datasets.benchmarks.registry import BENCHMARKS
from czsl_datasets.standard_layout import METADATA, PAIR_LISTS
from czsl_leaderboard.site import build_site
from synthetic_data import run_method, write_image_dataset


def rename_members(images, transform):
    return {transform(name): content for name, content in images.items()}


def to_reorganised_mit_path(name):
    return name.removeprefix("release_dataset/").replace(" ", "_", 1)


def group_zappos_by_pair(split_files, images):
    rows = torch.load(io.BytesIO(split_files[METADATA]), weights_only=False)[:-1]
    return {f"images/{r['image']}": images[f"ut-zap50k-images/{r['_image']}"] for r in rows}


def rename_zappos_root(images):
    return rename_members(images, lambda name: name.replace("ut-zap50k-images", "_images"))


LAYOUTS = {
    "mit-states": [
        lambda split_files, images: images,
        lambda split_files, images: prefix_names("../", images),
        lambda split_files, images: rename_members(
            images, lambda name: name.removeprefix("release_dataset/")
        ),
        lambda split_files, images: rename_members(images, to_reorganised_mit_path),
        lambda split_files, images: rename_members(
            images, lambda name: name.replace(":", "_").replace("?", "_")
        ),
        lambda split_files, images: rename_members(
            images, lambda name: unicodedata.normalize("NFD", to_reorganised_mit_path(name))
        ),
    ],
    "ut-zappos": [
        lambda split_files, images: images,
        lambda split_files, images: prefix_names("../", images),
        lambda split_files, images: rename_zappos_root(images),
        group_zappos_by_pair,
        # A partial conversion to pair directories.
        lambda split_files, images: (
            rename_zappos_root(images)
            | dict(list(group_zappos_by_pair(split_files, images).items())[:70])
        ),
        lambda split_files, images: rename_members(
            images, lambda name: name.replace("Co./", "Co/")
        ),
    ],
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_benchmark_is_identical_and_unmodified_in_every_layout(name, shrink_benchmark, tmp_path):
    split_files, images = shrink_benchmark(name)
    identities = set()
    for index, layout in enumerate(LAYOUTS[name]):
        root = write_files(tmp_path / f"{index}" / "any name", split_files)
        write_files(root, layout(split_files, images))
        modification_times = {path: path.stat().st_mtime_ns for path in root.parent.rglob("*")}
        for path in (root, root.parent):
            validated = validate_dataset(load_dataset(path))
            assert (validated.dataset.name, validated.warnings) == (name, ()), index
            identities.add((validated.fingerprint, *validated.contents.values()))
        assert modification_times == {
            path: path.stat().st_mtime_ns for path in root.parent.rglob("*")
        }
    assert len(identities) == 1


@pytest.fixture
def cgqa_directory(shrink_benchmark, tmp_path):
    split_files, images = shrink_benchmark("cgqa")
    return write_files(tmp_path / "cgqa", split_files | images)


def test_benchmark_with_warnings_records_them_and_keeps_its_name(cgqa_directory, tmp_path):
    (intact_record,) = run_method("clip", cgqa_directory)
    (cgqa_directory / "images/179.jpg").unlink()
    write_files(cgqa_directory, {"images/120.jpg": encode_image(0)})
    (record,) = run_method("clip", cgqa_directory)
    dataset = record.experiment.dataset
    assert (dataset.name, dataset.fingerprint) == (
        "cgqa",
        intact_record.experiment.dataset.fingerprint,
    )
    assert dataset.blemishes == (
        "Missing images (1): 179.jpg (row 180) in test.",
        "Pictures in more than one split (1): 0.jpg (row 1) in train = 120.jpg (row 121) in test.",
    )
    assert len(record.digests["test"].labels) == 59
    (table,) = build_site().parent.glob("table-*")
    assert "179.jpg" in table.read_text("utf-8")

    czsl_bench.rescore(record.id, save_scores=tmp_path / "scores.npy")
    external_metrics = czsl_bench.evaluate(tmp_path / "scores.npy", cgqa_directory, "cw")
    assert external_metrics.auc[0] == pytest.approx(record.evaluation.metrics["auc"])
    assert czsl_bench.evaluate(np.zeros((60, 6)), cgqa_directory, "cw").dataset[0] == "cgqa"


def test_run_prints_warning_counts_and_dataset_check_prints_image_names(cgqa_directory, cli):
    for name in ("179.jpg", "178.jpg"):
        write_files(cgqa_directory, {f"images/{name}": encode_image(0)})
    result = cli(
        "run",
        "--method",
        "clip",
        "--dataset",
        cgqa_directory,
        "--backbone",
        "tiny",
        "--setting",
        "cw",
    )
    assert "cgqa: Pictures in more than one split: 1. `czsl-bench dataset check`" in result.stderr
    assert "179.jpg" not in result.stderr
    assert "179.jpg" in cli("dataset", "check", cgqa_directory).stdout


def test_benchmark_with_small_count_mismatch_has_warning(shrink_benchmark, tmp_path):
    split_files, images = shrink_benchmark("cgqa", counts=(61, 60, 59))
    validated = validate_dataset(load_dataset(write_files(tmp_path / "copy", split_files | images)))
    assert validated.dataset.name == validated.dataset.benchmark == "cgqa"
    assert "61, 60 and 59 images" in validated.warnings[0]


def delete_images(root):
    for n in range(20):
        (root / f"images/{n}.jpg").unlink()


def delete_metadata_rows(root):
    torch.save(torch.load(root / METADATA)[20:], root / METADATA)


def replace_test_pairs(root):
    (root / PAIR_LISTS / "test_pairs.txt").write_text("c0 o0\nc1 o0")


@pytest.mark.parametrize(
    "modify_benchmark", [delete_images, delete_metadata_rows, replace_test_pairs]
)
def test_modified_benchmark_runs_under_variant_name(cgqa_directory, modify_benchmark):
    write_files(
        cgqa_directory, {"images/120.jpg": encode_image(30)}
    )  # A duplicate that the standard benchmark tolerates.
    standard_fingerprint = load_dataset(cgqa_directory).fingerprint
    modify_benchmark(cgqa_directory)
    dataset = run_method("clip", cgqa_directory)[0].experiment.dataset
    assert dataset.name.startswith("cgqa-variant-")
    assert (dataset.benchmark, dataset.fingerprint == standard_fingerprint) == (None, False)
    assert "not the standard cgqa" in dataset.blemishes[0]


def test_validate_dataset_rejects_benchmark_with_many_training_images_in_test(cgqa_directory):
    rows = torch.load(cgqa_directory / METADATA)
    torch.save([*rows, *(row | {"set": "test"} for row in rows[:20])], cgqa_directory / METADATA)
    with pytest.raises(BenchError, match=r"more than one split \(20\)"):
        validate_dataset(load_dataset(cgqa_directory))


def test_load_dataset_identifies_first_cgqa_release_as_variant(tmp_path):
    seen = [(f"a{n % 453}", f"o{n}") for n in range(870)]
    pair_lists = {"train": seen, "val": [("a1", "o0")], "test": [("a2", "o0")]}
    split_files, _ = archive_server.make_benchmark_files("cgqa", pair_lists, (1, 1, 1))
    assert load_dataset(write_files(tmp_path / "old", split_files)).name.startswith("cgqa-variant-")


def test_validate_dataset_rejects_benchmark_without_images(shrink_benchmark, tmp_path):
    with pytest.raises(BenchError, match=r"Missing images \(180\)"):
        validate_dataset(load_dataset(write_files(tmp_path / "copy", shrink_benchmark("cgqa")[0])))


@pytest.mark.parametrize("name", archive_server.ARCHIVE_NAMES)
def test_load_dataset_identifies_real_pair_lists_in_any_order(name, shared_data, tmp_path):
    paths = {
        split: shared_data / "splits" / name / PAIR_LISTS / f"{split}_pairs.txt" for split in SPLITS
    }
    pair_lists = {split: path.read_text().splitlines()[::-1] for split, path in paths.items()}
    rows = [
        dict(zip(("attr", "obj"), pair_lists[split][0].split(), strict=True), image=n, set=split)
        for split, count in zip(SPLITS, BENCHMARKS[name].image_counts, strict=True)
        for n in range(count)
    ]
    members = {f"{PAIR_LISTS}/{s}_pairs.txt": "\n".join(pair_lists[s] * 2).encode() for s in SPLITS}
    dataset = load_dataset(write_files(tmp_path / "copy", members | {METADATA: pickle.dumps(rows)}))
    assert (dataset.name, dataset.benchmark, dataset.notes) == (name, name, ())


def make_pair_lists(attr_count, obj_count):
    seen = [(f"a{n % attr_count}", f"o{n % obj_count}") for n in range(max(attr_count, obj_count))]
    return {"train": seen, "val": [seen[0], ("a1", "o0")], "test": [seen[0], ("a2", "o0")]}


def test_vaw_parses_plus_separator_and_defaults_to_top_3(tmp_path):
    pair_lists = {
        s: [(f"very {a}+", o) for a, o in pairs] for s, pairs in make_pair_lists(440, 541).items()
    }
    split_files, images = archive_server.make_benchmark_files("cgqa", pair_lists, (2, 2, 2))
    rows = [
        row | {"attr": row["attr"].rstrip("+")}
        for row in torch.load(io.BytesIO(split_files[METADATA]))
    ]
    root = write_files(tmp_path / "copy", split_files | images | {METADATA: pickle.dumps(rows)})
    (record,) = run_method("clip", root)
    assert (record.experiment.dataset.name, record.experiment.top_k) == ("vaw-czsl", 3)
    assert record.digests["test"].vocabulary.attrs[0] == "very a0"
    assert run_method("clip", root, top_k=1)[0].experiment.top_k == 1


def test_clothing16k_is_identified_by_either_directory_name(tmp_path, monkeypatch, cache_directory):
    split_files, images = archive_server.make_benchmark_files(
        "cgqa", make_pair_lists(9, 8), (9, 2, 2)
    )
    assert (
        load_dataset(write_files(tmp_path / "clothing", split_files | images)).benchmark
        == "clothing16k"
    )
    assert not load_dataset(write_image_dataset(tmp_path / "mine" / "clothing")).published
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BenchError, match=r"cannot be downloaded.*ade-czsl"):
        load_dataset("clothing16k")
    (tmp_path / "clothing").rename("clothing16k")
    assert load_dataset("clothing16k").name == "clothing16k"


def test_ao_clevr_loads_from_pickles(tmp_path):
    seen = [("red", "cube"), ("gray", "sphere")]
    content = {
        "seen_pairs": seen,
        "unseen_closed_val_pairs": [("red", "sphere")],
        "unseen_closed_test_pairs": {(np.str_("gray"), "cube")},
        "pair2idx": {seen[0]: np.int64(0)},
        "train_data": (("0.png", *seen[0]), ("1.png", *seen[1])),
        "val_data": [["2.png", *seen[0]], ["3.png", "red", "sphere"]],
        "test_data": (("4.png", *seen[1]), ("5.png", "gray", "cube")),
    }
    names = [DEFAULT_PICKLE.replace("train", part) for part in ("train", "valid", "test")]
    names += [name.replace("VT", "UV").replace("5000", "2001") for name in names]
    root = write_files(
        tmp_path / "copy", {f"{PICKLE_DIRECTORY}/{name}": pickle.dumps(content) for name in names}
    )
    write_files(root, {f"images/{n}.png": encode_image(n, "PNG") for n in range(6)})
    assert run_method("clip", root)[0].experiment.dataset.name == "ao-clevr-VT-5000-0"
    uv_dataset = load_dataset(root / PICKLE_DIRECTORY / names[4])
    assert uv_dataset.name == "ao-clevr-UV-2001-0"
    assert [uv_dataset.vocabulary.name(p) for p in uv_dataset.candidates("cw", "test").unseen] == [
        "gray cube"
    ]
    assert uv_dataset.samples["val"].ids == ("2.png", "3.png")
