"""Blockwise scoring."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import reference_metrics
import synthetic_data
from czsl_bench import Config, Model, rescore
from czsl_bench.features.sources import ArraySource
from czsl_bench.scoring import scorer
from synthetic_data import QUICK, run_method

CONTEXT = synthetic_data.make_context(synthetic_data.make_feature_dataset())


class LookupModel(Model):
    """Returns an image's `pooled` features as its scores."""

    def embed_pairs(self, pairs):
        return pairs.attrs * 6 + pairs.objs

    def score(self, images, pairs, columns):
        return images["pooled"][:, pairs[columns]]


@given(st.integers(0, 999), st.integers(1, 4), st.integers(1, 12), st.integers(1, 40))
def test_scorer_returns_top_k_per_group_for_any_block_shape(seed, k, batch_size, width):
    rng = np.random.default_rng(seed)
    scores = rng.choice([-np.inf, -1, 0, 1, 2], (11, 36)).astype("f4")
    groups = [
        np.sort(group) for group in np.split(rng.permutation(36), np.sort(rng.integers(0, 36, 3)))
    ]
    feature_source = ArraySource({"pooled": scores}, synthetic_data.CPU)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scorer, "get_block_shape", lambda *_: (batch_size, width))
        actual = scorer.TopKScorer(
            LookupModel(Config(), CONTEXT), groups, synthetic_data.CPU
        ).score_source(feature_source, k)
    for group_top, group in zip(actual, groups, strict=True):
        expected = [reference_metrics.select_top_pairs(row, group, (), 0, k) for row in scores]
        assert group_top.pairs.tolist() == [top + [-1] * (k - len(top)) for top in expected]


@pytest.mark.parametrize("preset", ["default", "released"])
def test_imax_scores_are_independent_of_block_shape(feature_dataset, tmp_path, monkeypatch, preset):
    (record,) = run_method("imax", feature_dataset, "ow", overrides=QUICK | {"preset": preset})
    rescore(record.id, save_scores=tmp_path / "large.npy")
    monkeypatch.setattr(scorer, "get_block_shape", lambda *_: (1, 5))
    rescore(record.id, save_scores=tmp_path / "small.npy")
    large, small = np.load(tmp_path / "large.npy"), np.load(tmp_path / "small.npy")
    np.testing.assert_allclose(large, small, atol=1e-4)


def test_zero_shot_clip_scores_match_open_clip(image_dataset, tmp_path):
    import open_clip
    from PIL import Image

    from czsl_plugins.backbones.tiny import build_random_clip

    (record,) = run_method("clip", image_dataset, "ow", precision="float32")
    rescore(record.id, save_scores=tmp_path / "scores.npy", precision="float32", device="cpu")

    clip = build_random_clip().eval()
    transform = open_clip.image_transform(32, is_train=False, mean=[0.5] * 3, std=[0.25] * 3)
    files = [image_dataset / "images" / name for name in record.digests["test"].image_ids]
    texts = [f"a photo of {a} {o}" for a in ("blue", "green", "red") for o in ("hat", "shoe")]
    with torch.no_grad():
        images = torch.stack([transform(Image.open(file)) for file in files])
        expected, _ = clip.get_logits(images, open_clip.get_tokenizer("ViT-B-32")(texts))
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), expected, atol=0.01)
