"""Datasets of classes, in the xlsa17 layout and in the custom layout."""

import shutil

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.io import loadmat, savemat

from archive_server import encode_image, make_zip, write_files
from czsl_bench import SPLITS, BenchError, check_dataset, load_dataset
from czsl_bench.audit import validate_dataset
from czsl_bench.features.semantics import load_name_vectors
from czsl_datasets.classes.registry import CLASS_BENCHMARKS
from synthetic_classes import make_xlsa_arrays, write_custom_dataset, write_rows, write_xlsa
from synthetic_data import REUSES_FIXTURE, run_method

XLSA_ARRAYS = make_xlsa_arrays()
ESZSL_OVERRIDES = {"gamma": 1, "lam": 1}


def replace_values(key, index, value):
    array = XLSA_ARRAYS[key].astype(float)
    array[index] = value
    return {key: array}


def append_first_index(key, source_key):
    return {key: np.vstack([XLSA_ARRAYS[key], XLSA_ARRAYS[source_key][:1]])}


def get_image_numbers(dataset, split):
    return {int(name.split()[1]) for name in dataset.samples[split].ids}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (replace_values("features", (3, 6), np.nan), r"NaN or infinity \(1\): image 7 in"),
        (replace_values("features", (3, 6), 1e300), r"NaN or infinity \(1\): image 7 in"),
        (replace_values("labels", 5, 21), "labels in .* from 1 to 20: 21"),
        ({"labels": XLSA_ARRAYS["labels"] - 1}, "labels in .* from 1 to 20: 0"),
        (replace_values("labels", 5, 1.5), "labels in .* from 1 to 20: 1.5"),
        (replace_values("val_loc", 0, 999), "val_loc in .* from 1 to 314: 999"),
        ({"features": XLSA_ARRAYS["features"].T}, "needs a column for each of the 314 labels"),
        (replace_values("att", np.s_[:, 2], 0), "att has no vector.*: 003.Kind_02"),
        (replace_values("att", (0, 19), np.nan), "att has no vector.*: 020.Kind_19"),
        (
            {"words": XLSA_ARRAYS["words"][:, 1:]},
            r"words_splits.mat has shape \(7, 19\).* 20 classes",
        ),
        (
            append_first_index("trainval_loc", "test_seen_loc"),
            "trainval_loc and test_seen_loc share images",
        ),
        (
            append_first_index("val_loc", "test_unseen_loc"),
            "val_loc and test_unseen_loc share images",
        ),
        (append_first_index("val_loc", "train_loc"), "train_loc and val_loc share classes: 0"),
        (
            replace_values("labels", XLSA_ARRAYS["train_loc"][0] - 1, 20),
            "training images of unseen classes",
        ),
        ({"trainval_loc": None}, "has no variable trainval_loc"),
        ({"att": "text"}, "must be a dense matrix"),
    ],
)
def test_xlsa_reports_invalid_variable(tmp_path, changes, message):
    with pytest.raises(BenchError, match=message):
        run_method("eszsl", write_xlsa(tmp_path / "d", **changes), "zsl")


@pytest.mark.parametrize("end_offset", [0, 50, 200, -9])
def test_xlsa_reports_truncated_file(tmp_path, end_offset):
    path = write_xlsa(tmp_path / "d") / "res101.mat"
    path.write_bytes(path.read_bytes()[:end_offset])
    with pytest.raises(BenchError, match=r"res101\.mat"):
        load_dataset(path.parent)


def test_xlsa_rejects_identical_features_in_two_splits(tmp_path):
    features = XLSA_ARRAYS["features"].copy()
    features[:, XLSA_ARRAYS["test_unseen_loc"][0] - 1] = features[
        :, XLSA_ARRAYS["train_loc"][0] - 1
    ]
    with pytest.raises(BenchError, match="in more than one split"):
        run_method("eszsl", write_xlsa(tmp_path / "d", features=features), "zsl")


def test_xlsa_excludes_test_images_from_2018_folds(tmp_path):
    labels, test = XLSA_ARRAYS["labels"][:, 0], XLSA_ARRAYS["test_seen_loc"]
    in_val = labels[test[:, 0] - 1] > 12
    folds = {"train_loc": test[~in_val], "val_loc": test[in_val]}
    folds = {
        key: np.vstack([XLSA_ARRAYS[key], image_numbers]) for key, image_numbers in folds.items()
    }
    old = load_dataset(write_xlsa(tmp_path / "a", **folds))
    new = load_dataset(write_xlsa(tmp_path / "b"))
    assert old.fingerprint == new.fingerprint
    assert f"left out of them: {len(test)}" in old.notes[0]


def test_xlsa_matches_reordered_semantic_source_by_name(tmp_path):
    root = write_xlsa(tmp_path / "d")
    reversed_variables = {
        "att": XLSA_ARRAYS["att"][:, ::-1],
        "allclasses_names": XLSA_ARRAYS["allclasses_names"][::-1],
    }
    savemat(root / "reversed_splits.mat", reversed_variables)
    vectors = load_dataset(root).class_vectors
    assert np.array_equal(vectors["reversed"], vectors["att"])


@pytest.mark.parametrize(("name", "val_class_count"), [("awa2", 13), ("cub", 50), ("apy", 5)])
def test_xlsa_loads_real_split_files(shared_data, tmp_path, name, val_class_count):
    """The files have no features or labels. Synthetic labels keep the splits' classes disjoint."""
    file, benchmark = (
        shared_data / "xlsa17" / name.upper() / "att_splits.mat",
        CLASS_BENCHMARKS[name],
    )
    indices = {
        key: image_numbers.ravel() - 1
        for key, image_numbers in loadmat(file).items()
        if key.endswith("_loc")
    }
    (seen, unseen), labels = benchmark.class_counts, np.zeros(sum(benchmark.image_counts), int)
    class_ranges = {
        "test_seen_loc": (0, seen),
        "train_loc": (val_class_count, seen),
        "val_loc": (0, val_class_count),
    }
    for key, classes in (class_ranges | {"test_unseen_loc": (seen, seen + unseen)}).items():
        labels[indices[key]] = np.resize(np.arange(*classes), len(indices[key]))
    features = np.random.default_rng(0).normal(size=(8, len(labels)))
    savemat(tmp_path / "res101.mat", {"features": features, "labels": labels + 1})
    shutil.copy(file, tmp_path)

    dataset = validate_dataset(load_dataset(tmp_path)).dataset
    assert (dataset.name, len(dataset.class_vectors["att"])) == (name, seen + unseen)
    test = set(np.append(indices["test_seen_loc"], indices["test_unseen_loc"]) + 1)
    assert get_image_numbers(dataset, "test") == test
    assert get_image_numbers(dataset, "train") | get_image_numbers(dataset, "val") == set(
        indices["trainval_loc"] + 1
    )
    assert not test & (get_image_numbers(dataset, "train") | get_image_numbers(dataset, "val"))


def test_xlsa_benchmark_is_downloaded_from_empty_cache(mirror, tmp_path, monkeypatch, cli):
    files = {file.name: file.read_bytes() for file in write_xlsa(tmp_path / "d").iterdir()}
    members = {
        f"xlsa17/data/{name.upper()}/{file}": content
        for name in CLASS_BENCHMARKS
        for file, content in files.items()
    }
    mirror.files = {"xlsa17.zip": make_zip({k: v for k, v in members.items() if "SUN" not in k})}
    with pytest.raises(BenchError, match=r"does not hold xlsa17: .*SUN"):
        load_dataset("cub")

    mirror.files = {"xlsa17.zip": make_zip(members)}
    counts = tuple(
        len(XLSA_ARRAYS[f"{key}_loc"]) for key in ("trainval", "test_seen", "test_unseen")
    )
    small_benchmark = type(CLASS_BENCHMARKS["sun"])("sun", "", (16, 4), counts)
    assert run_method("eszsl", "sun", "zsl")[0].experiment.dataset.name.startswith("sun-variant-")
    monkeypatch.setitem(CLASS_BENCHMARKS, "sun", small_benchmark)
    assert run_method("eszsl", "sun", "zsl")[0].experiment.dataset.name == "sun"
    assert cli("dataset", "fetch", "awa1").stdout.rstrip().endswith("AWA1")
    assert len(mirror.requests) == 2


def test_custom_classes_give_same_metrics_as_xlsa_layout(tmp_path):
    roots = write_custom_dataset(tmp_path / "custom"), write_xlsa(tmp_path / "xlsa")
    custom, xlsa = (
        run_method("eszsl", root, ["zsl", "gzsl"], overrides=ESZSL_OVERRIDES) for root in roots
    )
    assert [r.evaluation.metrics for r in custom] == [r.evaluation.metrics for r in xlsa]


@REUSES_FIXTURE
@given(st.lists(st.integers(1, 12), min_size=5, max_size=30), st.integers(1, 26))
def test_custom_classes_default_split_satisfies_invariants(tmp_path, class_sizes, unseen_count):
    unseen_count, labels = (
        min(unseen_count, len(class_sizes) - 4),
        np.repeat(np.arange(len(class_sizes)), class_sizes),
    )
    np.save(tmp_path / "features.npy", np.eye(len(labels)))
    write_rows(tmp_path / "labels.csv", [["Label"], *labels[:, None]])
    write_rows(tmp_path / "unseen.txt", np.arange(unseen_count)[:, None])
    dataset = validate_dataset(load_dataset(tmp_path)).dataset
    train, val, test = (
        [int(dataset.vocabulary.name(n)) for n in dataset.samples[s].labels] for s in SPLITS
    )
    assert sorted(train + val + test) == labels.tolist()
    assert sorted([*set(train), *set(val)]) == list(range(unseen_count, len(class_sizes)))
    assert 2 <= len(set(val)) <= len(set(train))
    assert [test.count(c) for c in range(len(class_sizes))] == [
        size if c < unseen_count else size // 5 for c, size in enumerate(class_sizes)
    ]


def replace_text(path, old, new, count=1):
    path.write_text(path.read_text().replace(old, new, count))


@pytest.mark.parametrize(
    ("inject_fault", "message"),
    [
        (
            lambda root: replace_text(root / "unseen.txt", "kind 16", "kind 61"),
            "No image is of: kind 61",
        ),
        (
            lambda root: replace_text(root / "unseen.txt", "kind 16", "kind 16\nkind 00"),
            "of unseen classes",
        ),
        (
            lambda root: replace_text(root / "unseen.txt", "kind 16", ""),
            "neither unseen nor in training",
        ),
        (
            lambda root: replace_text(root / "labels.csv", "00,train", "00,val"),
            "both train and val rows: kind_00",
        ),
        (
            lambda root: replace_text(root / "labels.csv", "kind 00,train\n", ""),
            "313 labels for 314 features",
        ),
        (
            lambda root: replace_text(root / "semantics/att.csv", "kind 03", "other"),
            "starts with: kind_03",
        ),
        (lambda root: (root / "val.txt").write_text("kind 17"), "not seen ones: kind_17"),
        (lambda root: (root / "labels.csv").unlink(), "needs labels.csv"),
        (lambda root: (root / "features.npy").write_text("1,2"), "not a whole .npy file"),
        (lambda root: np.save(root / "features.npy", np.zeros(314)), "must be a matrix"),
    ],
)
def test_custom_classes_report_invalid_file(tmp_path, inject_fault, message):
    inject_fault(root := write_custom_dataset(tmp_path / "custom"))
    with pytest.raises(BenchError, match=message):
        run_method("eszsl", root, "zsl")


def test_gzsl_requires_test_images_of_seen_classes(tmp_path):
    root = write_xlsa(tmp_path / "d", test_seen_loc=np.zeros((0, 1)))
    assert (
        run_method("eszsl", root, "zsl", overrides=ESZSL_OVERRIDES)[0].evaluation.metrics["top1"]
        > 50
    )
    with pytest.raises(BenchError, match="gzsl needs test images of seen classes"):
        run_method("eszsl", root, "gzsl")


@pytest.mark.parametrize("by_table", [False, True])
def test_custom_class_images_run_with_every_semantic_source_type(tmp_path, by_table):
    names = [f"n0208562{n}-{word}_dog" for n, word in enumerate(["a", "b", "c", "d", "e", "f"])]
    files = {
        f"{name}/{i}.jpg": encode_image(9 * n + i) for n, name in enumerate(names) for i in range(5)
    }
    root = write_files(tmp_path / "dogs" / ("images" if by_table else "Images"), files).parent
    if by_table:
        write_rows(root / "labels.tsv", [("file", "class"), *((f, f[:-6]) for f in files)], "\t")
    (root / "unseen.txt").write_text("E dog\nn02085625-f_dog\n")
    words = write_rows(
        tmp_path / "words.txt", zip(["dog", *"abcdef"], range(1, 8), "1" * 7, strict=True), " "
    )
    tree = write_rows(
        tmp_path / "tree.csv", [(name, "odd" if n % 2 else "even") for n, name in enumerate(names)]
    )

    assert check_dataset(root).counts.unseen_images.tolist() == [0, 8, 10]
    (record,) = run_method(
        "cla", root, "gzsl", semantics=[words, tree, "clip:tiny"], overrides={"sigma": 1}
    )
    assert [s.name for s in record.experiment.semantics] == ["words.txt", "tree.csv", "clip:tiny"]
    name_vectors = load_name_vectors([str(words)], load_dataset(root))[0]
    assert name_vectors.objs[:, 0].tolist() == [1.5, 2, 2.5, 3, 3.5, 4]
    records = run_method("clip", root, ["zsl", "gzsl"])
    assert [len(record.digests["test"].labels) for record in records] == [10, 14]
