"""A deep copy of a model shares no weights with the original, or with its backbone."""

import copy

import numpy as np
import pytest
import torch

from czsl_bench import Pairs
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.fit import Fitter
from czsl_bench.runs.plan import build_plan
from synthetic_data import CPU


def build_model(method, dataset, tune, semantics):
    options = {"backbone": "tiny", "overrides": {"augment": "none"}, "val_only": True}
    plan = build_plan(
        RunConfig.from_arguments(method, dataset, "cw", semantics, tune, **options), CPU
    )
    ((trial,),) = plan.trials.values()
    model = Fitter(plan).fit_without_validation(trial, "val", epochs=0).evaluator.model
    model.config = trial.config  # It includes the `ScoringOnly` keys.
    model.eval().context.backbone.eval()
    return model


@torch.no_grad()
def compute_outputs(model, image_files):
    """The image features by name, and the `scores` of every pair."""
    context, tower = model.context, model.context.backbone.image
    pixels = torch.from_numpy(np.stack([tower.preprocessing.read(file) for file in image_files]))
    features, pair_count = tower.encode(pixels, context.shapes), context.vocabulary.pair_count
    pairs = model.embed_pairs(Pairs.from_ids(np.arange(pair_count), context.vocabulary, CPU))
    images = model.embed_images({name: x.clone() for name, x in features.items()}, pairs)
    return {**features, "scores": model.score(images, pairs, slice(0, pair_count))}


@pytest.mark.parametrize(
    ("method", "tune", "semantics"),
    [
        pytest.param("imax", "frozen", [], id="imax-prompts"),
        pytest.param("csp", "adapters", [], id="csp-adapters"),
        pytest.param("troika", "adapters", [], id="troika-adapters"),
        pytest.param("compcos", "full", ["random"], id="compcos-full"),
    ],
)
def test_deepcopy_is_independent_of_original_parameters(method, tune, semantics, image_dataset):
    model = build_model(method, image_dataset, tune, semantics)
    assert model.context.backbone.is_image_changed == (tune != "frozen")
    assert bool(model.context.semantics) == bool(semantics)  # Without vectors, it uses prompts.
    image_files = sorted((image_dataset / "images").glob("val-*"))[:4]
    expected = compute_outputs(model, image_files)
    model_copy = copy.deepcopy(model)

    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in dict.fromkeys([*model.parameters(), *model.context.backbone.parameters()]):
            parameter.add_(torch.randn(parameter.shape, generator=generator), alpha=0.1)

    perturbed = compute_outputs(model, image_files)
    assert [name for name in expected if torch.equal(perturbed[name], expected[name])] == []
    torch.testing.assert_close(compute_outputs(model_copy, image_files), expected, atol=0, rtol=0)
