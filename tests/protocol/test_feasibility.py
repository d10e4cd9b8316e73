"""The feasibility filter and the selection of its threshold."""

import numpy as np
import pytest

import reference_metrics
import synthetic_data
from czsl_bench import evaluate, load_record, rescore
from czsl_bench.features.semantics import load_name_vectors
from czsl_bench.protocol.feasibility import Feasibility
from synthetic_data import run_method


def test_feasibility_scores_match_reference():
    seen = [(0, 0), (0, 2), (1, 1), (2, 2)]  # Attribute 3 and object 3 have no training pair.
    dataset = synthetic_data.make_labelled_dataset(
        4, 4, [4 * a + o for a, o in seen], labels=[0, 1]
    )
    (vectors,) = load_name_vectors(["clip:tiny"], dataset)
    expected = [
        reference_metrics.compute_feasibility(vectors.attrs, vectors.objs, seen, *divmod(p, 4))
        for p in range(16)
    ]
    assert Feasibility.load("clip:tiny", dataset).scores == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("seed", "k"), [(0, 1), (1, 1), (2, 3)])
def test_feasibility_threshold_is_lowest_with_best_validation_auc(
    register_dataset, built_models, tmp_path, seed, k
):
    dataset = synthetic_data.make_feature_dataset()
    is_listed = np.isin(np.arange(36), dataset.listed_pairs)
    feasibility = np.random.default_rng(seed).normal(size=36) + 2 * is_listed
    np.save(tmp_path / "feasibility.npy", feasibility)
    (unfiltered,) = run_method(
        "linear", register_dataset(dataset), "ow", top_k=k, overrides={"epochs": 1, "lr": 0.005}
    )
    rescore(unfiltered.id, val_only=True, save_scores=tmp_path / "val.npy")
    rescore(unfiltered.id, save_scores=tmp_path / "test.npy")
    unseen = dataset.candidates("ow").unseen

    def compute_auc(split, threshold):
        scores = np.load(tmp_path / f"{split}.npy")
        scores[:, unseen[feasibility[unseen] < threshold]] = -np.inf
        return evaluate(scores, dataset, "ow", split=split, top_k=k).auc[0]

    thresholds = np.linspace(feasibility[unseen].min(), feasibility[unseen].max(), 50)
    expected = thresholds[np.argmax([compute_auc("val", threshold) for threshold in thresholds])]
    filtered = load_record(rescore(unfiltered.id, feasibility=tmp_path / "feasibility.npy").id[0])
    assert filtered.feasibility_threshold == expected > thresholds[0]
    assert filtered.evaluation.metrics["auc"] == compute_auc("test", expected)
    assert rescore(filtered.id, feasibility="none").auc[0] == compute_auc("test", -np.inf)
