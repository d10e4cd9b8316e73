"""The paired test's error rates, by simulation."""

import numpy as np

from czsl_bench.protocol import bootstrap, compute_metrics
from czsl_bench.protocol.matrix import digest_matrix
from czsl_bench.results.significance import Difference, Estimate
from leaderboard_data import DATASET

TRIAL_COUNT = 300


def measure_rejection_rate(seed_count, seed_noise, advantage=0.0, trial_count=TRIAL_COUNT):
    """The fraction of trials with p < 0.05, for two methods with correlated score noise."""
    data, rng = DATASET, np.random.default_rng(0)
    one_hot_labels = np.eye(12)[data.samples["test"].labels]

    def simulate_estimate(shared_noise, margin):
        margins = margin + seed_noise * rng.normal(size=seed_count)
        scores = [
            shared_noise + rng.normal(0, 0.5, one_hot_labels.shape) + seed_margin * one_hot_labels
            for seed_margin in margins
        ]
        digests = [digest_matrix(matrix, data, "test", "ow", 1) for matrix in scores]
        resamples = np.mean([bootstrap.resample_metric(digest, 0, 100) for digest in digests], 0)
        return Estimate([compute_metrics(digest)["auc"] for digest in digests], resamples)

    shared_noises = (rng.normal(size=one_hot_labels.shape) for _ in range(trial_count))
    differences = [
        Difference.from_estimates(
            simulate_estimate(noise, 1.8 + advantage), simulate_estimate(noise, 1.8)
        )
        for noise in shared_noises
    ]
    assert all((result.p < 0.05) == (not result.low <= 0 <= result.high) for result in differences)
    rejection_rate = np.mean([result.p < 0.05 for result in differences])
    print(
        f"{seed_count} seeds, seed noise {seed_noise}, advantage {advantage}: {rejection_rate:.3f}"
    )
    return rejection_rate


def test_paired_test_has_5_percent_false_positive_rate():
    assert 0.015 <= measure_rejection_rate(1, 0) <= 0.08


def test_paired_test_controls_false_positives_under_seed_noise_with_several_seeds():
    assert measure_rejection_rate(3, 0.4, trial_count=150) <= 0.08
    assert measure_rejection_rate(1, 0.4, trial_count=40) > 0.3


def test_paired_test_detects_better_method():
    assert measure_rejection_rate(1, 0, advantage=0.5, trial_count=40) > 0.8
