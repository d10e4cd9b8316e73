"""Adapters, full tuning, augmentation and accumulation."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from scipy.stats import ks_2samp
from torchvision.transforms import RandomResizedCrop

import czsl_bench
import synthetic_data
from czsl_bench import Backbone, BenchError, load_backbone, rescore
from czsl_bench.backbones.adapters import apply_fine_tuning
from czsl_bench.data.augmentation import sample_crop_box
from czsl_bench.data.transforms import Preprocessing
from czsl_bench.nn import Dropout
from czsl_bench.results.tables import make_tables
from czsl_plugins.backbones.timm_models import TimmImage
from synthetic_data import assert_same_weights, read_checkpoint, run_method

PIXELS = torch.randint(256, (2, 224, 224, 3), generator=torch.Generator().manual_seed(0)).byte()


def test_tuning_learns_more_than_frozen_features_and_is_ranked_apart(built_models):
    values = {"epochs": 4, "batch_size": 32, "lr": 0.01}
    records = [
        run_method("linear", "demo", tune=tuning, overrides=values | rates, precision="float32")[0]
        for tuning, rates in [("frozen", {}), ("adapters", {}), ("full", {"backbone_lr": 1e-3})]
    ]
    frozen, adapters, full = (record.fit.history[-1].loss["obj"] for record in records)
    assert max(adapters, full) < 0.8 * frozen
    assert [(r.fit.tuning, r.fit.features) for r in records] == [
        ("frozen", "cached"),
        ("adapters", "live"),
        ("full", "live"),
    ]
    assert len(make_tables(records)[0].rankings) == 3
    sizes = [sum(map(torch.numel, read_checkpoint(record).state.values())) for record in records]
    assert sizes[0] < sizes[1] < sizes[2]
    for record in records:
        again = rescore(record.id, tag="again", device="cpu", precision="float32")
        assert czsl_bench.load_record(again.id[0]).evaluations == record.evaluations


@pytest.mark.parametrize(
    ("name", "count"), [("tiny", 4), ("vit_tiny_patch16_224", 24), ("resnet10t", 5)]
)
def test_adapters_start_as_the_identity_and_all_get_gradients(name, count):
    backbone = (
        load_backbone(name) if name == "tiny" else Backbone(TimmImage(timm.create_model(name)))
    )
    pixels = PIXELS[
        :, : backbone.image.preprocessing.crop[0], : backbone.image.preprocessing.crop[1]
    ]
    before = backbone.image.encode(pixels, ["pooled"])["pooled"]
    pretrained_modules = list(backbone.modules())
    adapters = apply_fine_tuning(backbone.image, "adapters").train()
    after = backbone.image.encode(pixels, ["pooled"])["pooled"]
    torch.testing.assert_close(after, before)
    (after * torch.arange(after.shape[1])).sum().backward()
    assert [bool(adapter.up.weight.grad.any()) for adapter in adapters] == [True] * count
    assert all(adapter in list(backbone.modules()) for adapter in adapters)
    assert not any(module.training for module in pretrained_modules)


def test_adapter_is_parallel_to_each_branch_of_a_block():
    tower, x = load_backbone("tiny").image, torch.randn(2, 5, 64)
    block, plain = (
        module.get_submodule(module.block_names[0])
        for module in (tower, load_backbone("tiny").image)
    )
    first, second = apply_fine_tuning(tower, "adapters").eval()[:2]
    for adapter in (first, second):
        torch.nn.init.normal_(adapter.up.weight)
    middle = x + plain.attention(plain.ln_1(x)) + first(x)
    torch.testing.assert_close(block(x), middle + plain.mlp(plain.ln_2(middle)) + second(middle))


@pytest.mark.parametrize("augment", ["crop", "perspective"])
def test_augmentation_applies_only_to_training_and_is_deterministic(
    image_dataset, built_models, augment
):
    values = {"augment": augment, "batch_size": 99}
    first, second = (
        run_method("linear", image_dataset, overrides=values, tag=tag)[0] for tag in "ab"
    )
    assert (first.fit.tuning, first.fit.features) == ("frozen", "augmented")
    assert_same_weights(first, second)
    one, two = (batch.features["pooled"].sum(0) for batch in built_models[0].batches)
    assert not torch.allclose(one, two, atol=0.01)
    assert rescore(first.id, device="cpu").auc[0] == first.evaluation.metrics["auc"]


@pytest.mark.parametrize("size", [(136, 102), (300, 200), (20, 400)])
def test_random_crop_has_the_distribution_of_torchvision(size):
    image, random = Image.new("RGB", size), np.random.default_rng(0)
    left, top, right, bottom = np.array([sample_crop_box(image, random) for _ in range(3000)]).T
    torch.manual_seed(0)
    crop = RandomResizedCrop(224)
    expected = np.array([crop.get_params(image, crop.scale, crop.ratio) for _ in range(3000)]).T
    for actual, reference in zip((top, left, bottom - top, right - left), expected, strict=True):
        assert ks_2samp(actual, reference, method="asymp").pvalue > 0.001


def test_stored_views_are_extracted_once_for_all_seeds(
    image_dataset, built_models, cache_directory, monkeypatch
):
    values = {"augment": "crop", "stored_views": 3, "batch_size": 99, "epochs": 20, "patience": 0}
    (record,) = run_method("linear", image_dataset, overrides=values)
    assert record.fit.features == "augmented"
    monkeypatch.setattr(
        Preprocessing, "batches", lambda *_, **__: pytest.fail("an image was decoded")
    )
    run_method("linear", image_dataset, overrides=values, seed=1)
    first, second = (
        {frozenset(batch.features["pooled"][:, 0].tolist()) for batch in model.batches}
        for model in built_models
    )
    assert len(first) == 3
    assert first == second


def test_tuned_tower_ignores_stored_views(image_dataset, built_models):
    values = {"augment": "crop", "tune": "adapters"}
    live, stored = (
        run_method("linear", image_dataset, overrides=values | {"stored_views": count})[0]
        for count in (0, 2)
    )
    assert_same_weights(live, stored)


def test_gradient_accumulation_equals_the_whole_batch(feature_dataset):
    values = {"epochs": 2, "batch_size": 50, "lr": 0.01}
    whole, parts = (
        run_method(
            "visprod", feature_dataset, overrides=values | {"accumulate": n}, precision="float32"
        )[0]
        for n in (1, 7)
    )
    assert parts.fit.history[1].loss == pytest.approx(whole.fit.history[1].loss, rel=1e-3)
    torch.testing.assert_close(
        read_checkpoint(parts).state, read_checkpoint(whole).state, atol=2e-3, rtol=0
    )


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("cla", {"tune": "full"}, "takes no gradient steps"),
        ("linear", {"tune": "full"}, "Ready features cannot be tuned"),
        ("linear", {"overrides": {"augment": "crop"}}, "no images to augment"),
        ("linear", {"overrides": {"tune": ["frozen", "full"]}}, "Run them apart"),
        ("twosteps", {"overrides": {"accumulate": 2}}, "cannot be accumulated"),
    ],
)
def test_invalid_tuning_is_refused(feature_dataset, built_models, method, options, message):
    with pytest.raises(BenchError, match=message):
        synthetic_data.run_method(method, feature_dataset, **options)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_has_its_rate_at_every_index_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    x, dropout = torch.ones(20_001, 4), Dropout(rate)
    assert (dropout(x) == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.015)
    assert dropout(x).mean() == pytest.approx(1, abs=0.04)
    assert dropout.eval()(x).equal(x)
