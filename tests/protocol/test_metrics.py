"""The compositional metrics, against reference values and their definitions."""

import json

import numpy as np
import pytest
from hypothesis import given, strategies as st

import reference_metrics
import synthetic_data
from czsl_bench import BenchError, evaluate
from czsl_bench.data import METRICS
from czsl_bench.protocol import Digest
from czsl_bench.protocol.matrix import digest_matrix
from czsl_bench.protocol.metrics import compute_metrics
from reference_metrics import SCORING_CASES_DIRECTORY

SEEDS = st.integers(0, 2**32 - 1)


def evaluate_scores(scores, dataset, setting="ow", top_k=1):
    row = evaluate(np.array(scores, float), dataset, setting, top_k=top_k).iloc[0]
    return row[list(METRICS)].to_dict()


@pytest.mark.parametrize("case", ["typical", "few-correct", "favours-unseen"])
def test_evaluate_matches_standard_evaluator(cli, case):
    case_directory = SCORING_CASES_DIRECTORY / case
    for key, expected in json.loads((case_directory / "expected.json").read_text()).items():
        setting, k = key.split("@")
        options = "--dataset", case_directory, "--setting", setting, "--top-k", k, "--json"
        actual = json.loads(cli("evaluate", case_directory / "scores.npy", *options).stdout)[
            "metrics"
        ]
        assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=0.001), key


@pytest.mark.parametrize(("k", "auc", "hm"), [(1, 29.200, 44.986), (3, 61.204, 70.697)])
def test_exact_metrics_match_reference_values(k, auc, hm):
    row = evaluate(
        SCORING_CASES_DIRECTORY / "typical/scores.npy",
        SCORING_CASES_DIRECTORY / "typical",
        "cw",
        top_k=k,
    ).iloc[0]
    assert (row.auc_exact, row.hm_exact) == pytest.approx((auc, hm), abs=0.001)


@given(
    seed=SEEDS,
    k=st.integers(1, 3),
    setting=st.sampled_from(["cw", "ow"]),
    image_count=st.sampled_from([4, 15, 110]),
    masked_fraction=st.sampled_from([0, 0.3, 0.9]),
    step=st.sampled_from([1, 1 / 16]),
)
def test_metrics_match_reference_with_ties_and_masks(
    seed, k, setting, image_count, masked_fraction, step
):
    rng = np.random.default_rng(seed)
    pairs = rng.permutation(12)
    seen, unseen = np.split(pairs[: rng.integers(6, 13)], [rng.integers(3, 6)])
    labels = np.array([seen[0], unseen[0], *rng.choice(pairs, image_count)])
    scores = rng.normal(size=(len(labels), 12)) + 1.5 * np.eye(12)[labels]
    scores = np.where(
        rng.random(scores.shape) < masked_fraction, -np.inf, (scores / step).round() * step
    )
    dataset = synthetic_data.make_labelled_dataset(3, 4, seen, labels, unseen)

    candidates = unseen if setting == "cw" else pairs[len(seen) :]
    expected = reference_metrics.compute_metrics(
        scores, labels, seen, candidates, k, object_count=4
    )
    assert evaluate_scores(scores, dataset, setting, k) == pytest.approx(expected)


# Two attributes and two objects. Pairs 0 and 3 are seen, and there is one image of each pair.
TWO_BY_TWO_DATASET = synthetic_data.make_labelled_dataset(2, 2, seen=[0, 3], labels=[0, 1, 2, 3])


def test_metrics_break_ties_by_lower_pair_id():
    actual = evaluate_scores(np.zeros((4, 4)), TWO_BY_TWO_DATASET)
    assert (actual["seen"], actual["unseen"], actual["attr_acc"]) == (50, 50, 50)
    assert actual["hm"] == actual["hm_exact"] == 0


def test_metrics_never_count_negative_infinity_as_hit():
    assert set(evaluate_scores(np.full((4, 4), -np.inf), TWO_BY_TWO_DATASET, top_k=2).values()) == {
        0
    }


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize(
    ("column", "name"), [(7, "a000 o007"), (2999, "a049 o059"), (1500, "a025 o000")]
)
def test_evaluate_rejects_nan_and_positive_infinity(value, k, column, name):
    scores = np.random.default_rng(0).normal(size=(2, 3000))
    scores[1, column] = value
    with pytest.raises(BenchError, match=f"'{name}' for 1.png .* is {value}"):
        evaluate_scores(
            scores,
            synthetic_data.make_labelled_dataset(50, 60, seen=[0, 7], labels=[0, 1]),
            top_k=k,
        )


def test_evaluate_ignores_nan_outside_candidates():
    dataset = synthetic_data.make_labelled_dataset(2, 2, seen=[0], labels=[0, 1])
    assert (
        evaluate_scores([[1, 0, np.nan, np.nan], [0, 1, np.nan, np.inf]], dataset, "cw")["unseen"]
        == 100
    )


def test_metrics_are_zero_without_unseen_hit():
    actual = evaluate_scores(np.eye(4)[[0, 2, 1, 3]], TWO_BY_TWO_DATASET)
    assert [actual[name] for name in ("auc", "hm", "seen", "unseen")] == [0, 0, 0, 0]


def test_metrics_fill_top_k_with_seen_pairs_after_unseen_candidates():
    dataset = synthetic_data.make_labelled_dataset(2, 2, seen=[0, 2, 3], labels=[0, 3, 1])
    actual = evaluate_scores([[3, 0, 2, 1], [3, 0, 2, 1], [3, 0, 2, 1]], dataset, top_k=3)
    # At infinite bias, the single unseen pair displaces only the third seen pair.
    assert (actual["seen"], actual["unseen"], actual["auc"]) == (100, 100, 75)


@pytest.mark.parametrize("k", [0, 3])
def test_evaluate_rejects_top_k_out_of_range(k):
    with pytest.raises(BenchError, match="from 1 to the 2 training pairs"):
        evaluate_scores(np.eye(4), TWO_BY_TWO_DATASET, top_k=k)


def test_metrics_count_filtered_label_as_miss():
    scores = np.eye(4)
    scores[:, 2] = -np.inf
    assert evaluate_scores(scores, TWO_BY_TWO_DATASET)["unseen"] == 50


@pytest.mark.parametrize(
    ("labels", "missing_group"), [([0, 3], "an unseen pair"), ([1, 2], "a seen pair")]
)
def test_evaluate_requires_seen_and_unseen_images(labels, missing_group):
    with pytest.raises(BenchError, match=f"has no image of {missing_group}"):
        evaluate_scores(
            np.zeros((2, 4)), synthetic_data.make_labelled_dataset(2, 2, [0, 3], labels)
        )


def test_evaluate_requires_unseen_pair_in_pair_list():
    with pytest.raises(BenchError, match="its pair list has none"):
        evaluate_scores(
            np.zeros((2, 4)),
            synthetic_data.make_labelled_dataset(2, 2, [0], labels=[0, 1], unseen=[]),
            "cw",
        )


def test_infinite_bias_preserves_order_of_float32_scores():
    """1000 + 1e-6 is 1000 in float32."""
    scores = (1e-6 * np.eye(4)).astype("f4")
    assert evaluate(scores, TWO_BY_TWO_DATASET, "ow").unseen[0] == 100


def test_digest_round_trips_through_bytes():
    digest = digest_matrix(np.eye(4), TWO_BY_TWO_DATASET, "test", "ow", 2)
    restored = Digest.from_bytes(digest.to_bytes())
    assert (restored.vocabulary, restored.image_ids) == (
        TWO_BY_TWO_DATASET.vocabulary,
        digest.image_ids,
    )
    assert restored.predictions(bias=5).tolist() == [[1, 2], [1, 2], [2, 1], [1, 2]]
    assert compute_metrics(restored) == compute_metrics(digest)
