"""`gaussian`, against SciPy's densities."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import synthetic_data
from czsl_bench import SPLITS, BackboneSpec, Predictor
from czsl_plugins.backbones import tiny
from synthetic_data import read_saved_scores


@pytest.mark.parametrize("blend", [0, 0.5])
@pytest.mark.parametrize("feature_names", [["pooled"], ["pooled", "depth50_mean"]])
def test_gaussian_scores_match_scipy_log_densities(
    blend, feature_names, register_dataset, tmp_path
):
    data = synthetic_data.make_feature_dataset(counts=(250, 120, 120), width=8)
    for split in SPLITS:
        original = data.samples[split].features
        features = {"pooled": original["pooled"], "depth50_mean": 3 * original["patches"][:, 0, :5]}
        data = synthetic_data.replace_samples(
            data, split, features={name: features[name] for name in feature_names}
        )
    values = {"shrink": 0.3, "blend": blend, "ridge": 2, "prior": 1.5}
    (record,) = synthetic_data.run_method(
        "gaussian", register_dataset(data), "ow", backbone="resnet18", overrides=values
    )

    def concatenate_features(split):
        parts = [array.astype("f8") for array in data.samples[split].features.values()]
        return np.hstack([part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts])

    x, test = concatenate_features("train"), concatenate_features("test")
    labels, pairs = data.samples["train"].labels, np.arange(36)
    # Ridge regression on every image, with a column for each attribute, object and pair.
    design = np.hstack([np.eye(6)[pairs // 6], np.eye(6)[pairs % 6], np.eye(36)])
    penalty = np.diag([2] * 12 + [1 / max(blend, 1e-12)] * 36)
    rows = design[labels]
    means = x.mean(0) + design @ np.linalg.solve(rows.T @ rows + penalty, rows.T @ (x - x.mean(0)))
    errors = x - means[labels]
    variances = np.mean(errors**2, 0)
    covariance = errors.T @ errors / len(x) + 0.3 * np.diag(variances + variances.mean() / 1000)
    counts = np.bincount(labels, minlength=36).reshape(6, 6)
    frequencies = np.where(counts, counts, np.outer(counts.sum(1), counts.sum(0))).ravel()
    densities = [multivariate_normal(mean, covariance).logpdf(test) for mean in means]
    differences = (
        read_saved_scores(record, tmp_path) - np.transpose(densities) - 1.5 * np.log(frequencies)
    )
    assert np.ptp(differences, axis=1).max() < 1e-3  # They differ by a constant for each image.


def test_gaussian_zero_shot_weight_adds_clip_scores(image_dataset, tmp_path):
    values = {"shrink": 1, "blend": 0, "prior": 0}
    runs = [
        synthetic_data.run_method(
            "gaussian", image_dataset, "ow", overrides=values | {"zero_shot": weight}
        )
        for weight in (0, 2)
    ]
    without_text, with_text, clip = (
        read_saved_scores(record, tmp_path)
        for (record,) in [*runs, synthetic_data.run_method("clip", image_dataset, "ow")]
    )
    np.testing.assert_allclose(with_text - without_text, 2 * clip, atol=0.01)


def load_backbone_without_blocks():
    backbone = tiny.load_tiny_backbone()
    backbone.image.block_names = ()
    return backbone


@pytest.mark.parametrize(
    ("backbone", "depths", "expected_depths"),
    [("tiny", [25, 100], [25, 100]), ("tiny", [], []), ("plain", [50], [])],
)
def test_gaussian_reads_only_available_inner_layers(
    image_dataset, register_plugin, backbone, depths, expected_depths
):
    target = load_backbone_without_blocks
    register_plugin(backbones=[BackboneSpec(name="plain", summary="", target=target)])
    (record,) = synthetic_data.run_method(
        "gaussian", image_dataset, backbone=backbone, overrides={"depths": depths}
    )
    feature_names = Predictor.load(record.id).model.context.shapes.keys()
    assert feature_names == {"pooled", *(f"depth{depth}_mean" for depth in expected_depths)}
