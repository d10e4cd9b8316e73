"""The metrics and the folds of `zsl` and `gzsl`."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import synthetic_data
from czsl_bench import evaluate, load_dataset
from czsl_bench.data.folds import make_fold
from czsl_bench.features.sources import ArraySource, ConcatSource
from czsl_bench.protocol.matrix import digest_matrix
from czsl_bench.protocol.metrics import compute_metrics, find_best_bias
from reference_class_methods import compute_per_class_accuracy
from synthetic_classes import write_xlsa


@pytest.fixture(scope="module")
def class_dataset(tmp_path_factory):
    return write_xlsa(tmp_path_factory.mktemp("data") / "kinds")


def make_random_scores(dataset, setting, seed, levels):
    labels = make_fold(dataset, setting, "test").dataset.samples["test"].labels
    scores = np.random.default_rng(seed).integers(0, levels, (len(labels), 20)).astype(float)
    scores[np.arange(len(labels)), labels] += levels // 3
    return scores, labels


@given(st.integers(0, 999), st.sampled_from([1, 3, 1000]), st.integers(1, 5))
def test_zsl_metric_is_mean_accuracy_of_unseen_classes(class_dataset, seed, levels, k):
    dataset = load_dataset(class_dataset)
    scores, labels = make_random_scores(dataset, "zsl", seed, levels)
    expected = {
        f"top{n}": compute_per_class_accuracy(scores[:, 16:], labels - 16, n, range(4))
        for n in range(1, k + 1)
    }
    for matrix in (scores, scores[:, 16:]):
        actual = evaluate(matrix, dataset, "zsl", top_k=k).iloc[0]
        assert actual[list(expected)].to_dict() == pytest.approx(expected)


@given(st.integers(0, 999), st.sampled_from([1, 3, 12]), st.integers(1, 3))
def test_gzsl_metrics_and_best_bias_match_reference(class_dataset, seed, levels, k):
    dataset = load_dataset(class_dataset)
    scores, labels = make_random_scores(dataset, "gzsl", seed, levels)

    def compute_expected_metrics(bias):
        shifted = scores + bias * (np.arange(20) >= 16)
        groups = np.unique(labels[labels < 16]), range(16, 20)
        seen, unseen = (compute_per_class_accuracy(shifted, labels, k, group) for group in groups)
        return {"hm": 2 * seen * unseen / (seen + unseen or 1), "seen": seen, "unseen": unseen}

    actual = evaluate(scores, dataset, "gzsl", top_k=k).iloc[0]
    assert actual[["hm", "seen", "unseen"]].to_dict() == pytest.approx(compute_expected_metrics(0))
    digest = digest_matrix(scores, make_fold(dataset, "gzsl", "test").dataset, "test", "gzsl", k)
    best = max(compute_expected_metrics(bias)["hm"] for bias in np.arange(-17.5, 18))
    assert compute_metrics(digest, find_best_bias(digest))["hm"] == pytest.approx(best)


@pytest.mark.parametrize("setting", ["zsl", "gzsl"])
def test_make_fold_separates_fitted_and_scored_images(class_dataset, setting):
    dataset = load_dataset(class_dataset)
    ids = {split: set(samples.ids) for split, samples in dataset.samples.items()}
    val, test = (make_fold(dataset, setting, split).dataset.samples for split in ("val", "test"))
    assert not set(val["train"].ids) & set(val["val"].ids)
    assert set(val["train"].ids) | set(val["val"].ids) == ids["train"] | ids["val"]
    assert set(test["train"].ids) == ids["train"] | ids["val"]
    assert set(test["test"].ids) <= ids["test"]
    assert (set(val["val"].ids) > ids["val"]) == (setting == "gzsl")


@given(st.lists(st.integers(0, 6), min_size=1))
def test_concat_source_preserves_index_order(sample_indices):
    first, second = (
        ArraySource({"x": start + np.arange(9.0)}, synthetic_data.CPU) for start in (0, 100)
    )
    feature_source = ConcatSource([(first, np.array([8, 2, 5])), (second, np.array([0, 7, 3, 1]))])
    assert feature_source.take(np.array(sample_indices))["x"].tolist() == [
        [8, 2, 5, 100, 107, 103, 101][index] for index in sample_indices
    ]
