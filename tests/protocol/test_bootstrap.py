"""The bootstrap, against explicit resampling and by simulation."""

from dataclasses import replace

import numpy as np
import pytest
from benchmarks import records
from hypothesis import given, strategies as st

import synthetic_data
from czsl_bench import Vocabulary
from czsl_bench.protocol import bootstrap, compute_metrics
from czsl_bench.protocol.digest import TopK
from czsl_bench.protocol.matrix import digest_matrix

TRIAL_COUNT = 300


def make_dataset(setting, image_count):
    data = synthetic_data.make_labelled_dataset(
        3, 4, np.arange(6), np.resize(np.arange(6 * (setting == "zsl"), 12), image_count)
    )
    return (
        data if setting == "ow" else replace(data, vocabulary=Vocabulary.of_classes("abcdefghijkl"))
    )


def select_images(digest, sample_indices):
    seen, unseen = (
        TopK(top.scores[sample_indices], top.pairs[sample_indices])
        for top in (digest.seen, digest.unseen)
    )
    ids = tuple(digest.image_ids[index] for index in sample_indices)
    labels, is_seen = digest.labels[sample_indices], digest.label_is_seen[sample_indices]
    return replace(
        digest, image_ids=ids, labels=labels, label_is_seen=is_seen, seen=seen, unseen=unseen
    )


@given(st.integers(0, 999), st.integers(12, 300), st.integers(1, 3), st.sampled_from([-9, 0, 2]))
def test_bootstrap_auc_matches_auc_of_resampled_images(seed, image_count, top_k, margin):
    data, rng = make_dataset("ow", image_count), np.random.default_rng(seed)
    scores = (
        rng.integers(0, 9, (image_count, 12)) + margin * np.eye(12)[data.samples["test"].labels]
    )
    digest = digest_matrix(scores, data, "test", "ow", top_k)
    groups = [np.flatnonzero(digest.label_is_seen == is_seen) for is_seen in (True, False)]
    sample_indices = np.concatenate([rng.choice(group, len(group)) for group in groups])
    actual = 100 * bootstrap._area(digest)(np.bincount(sample_indices, minlength=image_count)[None])
    assert actual == pytest.approx([compute_metrics(select_images(digest, sample_indices))["auc"]])


@pytest.mark.parametrize("setting", ["ow", "gzsl"])
def test_bootstrap_is_independent_of_image_order(setting):
    digest = records.make_digest(make_dataset(setting, 90), 1, 0, setting)
    shuffled = select_images(digest, np.random.default_rng(0).permutation(90))
    assert bootstrap.resample_metric(shuffled, 0) == pytest.approx(
        bootstrap.resample_metric(digest, 0)
    )
    assert bootstrap.hash_images(shuffled) == bootstrap.hash_images(digest)


@pytest.mark.parametrize(
    ("setting", "metric", "image_count"),
    [("ow", "auc", 480), ("zsl", "top1", 60), ("gzsl", "hm", 240)],
)
def test_bootstrap_interval_has_95_percent_coverage(setting, metric, image_count):
    true_value = compute_metrics(
        records.make_digest(make_dataset(setting, 120_000), 1.5, 999, setting)
    )[metric]
    data = make_dataset(setting, image_count)
    digests = (records.make_digest(data, 1.5, seed, setting) for seed in range(TRIAL_COUNT))
    intervals = [
        bootstrap.compute_interval(bootstrap.resample_metric(digest, 0, 200)) for digest in digests
    ]
    coverage = np.mean([low <= true_value <= high for low, high in intervals])
    print(f"{setting}: coverage {coverage:.3f}")
    assert 0.91 <= coverage <= 0.98
