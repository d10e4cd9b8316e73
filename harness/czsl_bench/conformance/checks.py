"""Each check returns advice on what to change, or None if the model passes."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from czsl_bench.backbones.identity import encode_reference_image, is_close
from czsl_bench.backbones.towers import Features
from czsl_bench.conformance.allocations import AllocationCounter
from czsl_bench.data.dataset import Indices
from czsl_bench.models.checkpoint import Checkpoint
from czsl_bench.models.context import Pairs
from czsl_bench.models.model import Model
from czsl_bench.models.state import copy_state
from czsl_bench.runs.fit import Fitter
from czsl_bench.runs.plan import Plan
from czsl_bench.scoring.scorer import split_range
from czsl_bench.utils.progress import format_bytes
from czsl_bench.utils.rng import seed_rng

_IMAGE_COUNT = 12
_OPEN_WORLD_PAIR_COUNT = 278_362  # In C-GQA.


@dataclass(frozen=True)
class ModelUnderTest:
    """A fitted model, with `_IMAGE_COUNT` validation images' features and their candidates."""

    plan: Plan
    model: Model[Any]
    initial_checkpoint: Checkpoint
    features: Features
    candidates: Indices

    @classmethod
    def fit(cls, plan: Plan) -> ModelUnderTest:
        """Fit without validation, which would raise on a faulty score before any check ran."""
        trial = next(iter(plan.trials.values()))[0]
        epochs = getattr(trial.config, "epochs", 0)
        fit_result = Fitter(plan).fit_without_validation(trial, "val", epochs)
        evaluator = fit_result.load_weights("val")
        evaluator.model.config, source = trial.config, evaluator.sources["val"]
        groups = evaluator.dataset.candidates(trial.setting.name, "val")
        evaluator.model.eval().context.backbone.eval()
        with torch.no_grad():
            features = source.take(np.linspace(0, len(source) - 1, _IMAGE_COUNT).astype(int))
        candidates = np.concatenate([groups.seen, groups.unseen])
        return cls(plan, evaluator.model, fit_result.initial_checkpoint, features, candidates)

    def embed_pairs(self, candidates: Indices) -> Any:
        vocabulary = self.model.context.vocabulary
        return self.model.embed_pairs(Pairs.from_ids(candidates, vocabulary, self.plan.runtime))

    def compute_scores(
        self, image_slice: slice = slice(None), block_width: int | None = None
    ) -> Tensor:
        count, pairs = len(self.candidates), self.embed_pairs(self.candidates)
        images = self.model.embed_images(
            {k: x[image_slice].clone() for k, x in self.features.items()}, pairs
        )
        blocks = [
            self.model.score(images, pairs, columns)
            for columns in split_range(0, count, block_width or count)
        ]
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks, 1)

    @cached_property
    def scores(self) -> Tensor:
        return self.compute_scores()

    def matches_scores(self, scores: Tensor, image_slice: slice = slice(None)) -> bool:
        """Whether `scores` equals `self.scores[image_slice]`, up to rounding error."""
        scale = self.scores.nan_to_num(0, 0, 0).abs().max().item()
        expected = self.scores[image_slice]
        return scores.shape == expected.shape and scores.allclose(expected, 0, 1e-4 * scale)


def check_shapes(subject: ModelUnderTest) -> str | None:
    scores, expected_shape = subject.scores, (_IMAGE_COUNT, len(subject.candidates))
    if not isinstance(scores, Tensor) or scores.shape != expected_shape:
        shape = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
        return (
            f"`score` gave {shape}. Return a tensor with a row for each image and a column for "
            f"each of `columns`: {expected_shape}."
        )
    return None


def check_finite_scores(subject: ModelUnderTest) -> str | None:
    if not (subject.scores < torch.inf).all():
        return (
            "Some scores are NaN or +inf. Look for a division by zero, or a root or logarithm of "
            "a negative number. Use -inf to rule a pair out."
        )
    return None


def check_repeatability(subject: ModelUnderTest) -> str | None:
    scores = subject.scores
    if not subject.compute_scores().equal(scores):
        return (
            "Scoring twice gave other scores. Draw random numbers only if `self.training`, and "
            "change no state while scoring."
        )
    with torch.enable_grad():
        refitted = ModelUnderTest.fit(subject.plan)
    if not refitted.scores.equal(scores):
        return (
            "Two fits with one seed differ. Draw from the global generators of torch, NumPy or "
            "`random`, keep no state between models, and do not iterate over a set."
        )
    return None


def check_block_size_invariance(subject: ModelUnderTest) -> str | None:
    blockwise = (subject.compute_scores(block_width=width) for width in (1, 7))
    if not all(map(subject.matches_scores, blockwise)):
        return (
            "The scores depend on `columns`. Take just those from `pairs` in `score`, and do in "
            "`embed_pairs` whatever needs all candidates, such as a softmax's sum."
        )
    return None


def check_image_independence(subject: ModelUnderTest) -> str | None:
    subsets = slice(1), slice(3, 8)
    if not all(subject.matches_scores(subject.compute_scores(s), s) for s in subsets):
        return (
            "An image's scores depend on the others of its block. Take no statistics over a block "
            "while scoring. To use the test images, declare `Needs(test_images=True)` and do so "
            "in `adapt`."
        )
    return None


def check_checkpoint_round_trip(subject: ModelUnderTest) -> str | None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.safetensors")
        trained = replace(subject.initial_checkpoint, state=copy_state(subject.model))
        path.write_bytes(trained.to_bytes())
        seed_rng(subject.plan.config.seed + 1, subject.plan.runtime.device)
        restored = Checkpoint.from_file(path).restore_model(subject.plan.runtime)
    shapes = restored.context.shapes if trained.metadata.from_images else {}
    actual, expected = (
        encode_reference_image(model.context.backbone, shapes) if shapes else {}
        for model in (restored, subject.model)
    )
    has_same_tower = all(is_close(actual[name], expected[name]) for name in shapes)
    if has_same_tower and subject.matches_scores(replace(subject, model=restored).compute_scores()):
        return None
    return (
        "The model gives other scores after it is reloaded. Keep all that it learns, or draws at "
        "random, in an `nn.Parameter` or an `nn.Buffer`."
    )


def check_bounded_memory(subject: ModelUnderTest) -> str | None:
    """Measure how allocations grow when the image and candidate counts double."""
    model, width, count = subject.model, 256, 512
    if model.config.needs().max_candidates:
        return None  # The harness rejects a larger candidate set for this method.
    pair_bytes, totals = [], []
    for candidate_count in (count, 2 * count):
        with AllocationCounter() as embedding:
            pairs = subject.embed_pairs(np.resize(subject.candidates, candidate_count))
        pair_bytes.append(embedding.largest)
        for image_count in (2, 4):
            with AllocationCounter() as forward:
                images = model.embed_images(
                    {k: x[:image_count] for k, x in subject.features.items()}, pairs
                )
                model.score(images, pairs, slice(0, width))
            totals.append(forward.total)
    if (growth := (totals[3] - totals[2] - totals[1] + totals[0]) / (2 * count)) >= 1:
        size = format_bytes(int(growth * 1024 * _OPEN_WORLD_PAIR_COUNT))
        return (
            f"It works on images × all pairs, which in the open world of C-GQA takes {size} a "
            "block. Meet an image with a pair only in `score`, and there only with `columns`."
        )
    if pair_bytes[1] > 3 * pair_bytes[0]:
        size = format_bytes(int(pair_bytes[0] * (_OPEN_WORLD_PAIR_COUNT / count) ** 2))
        return (
            f"`embed_pairs` works on pairs × pairs, which in the open world of C-GQA takes {size}. "
            "Work by primitive or in `pairs.chunks()`, or declare `Needs(max_candidates=...)`."
        )

    largest = []
    images = model.embed_images(subject.features, pairs)
    for column_count in (width, 2 * width):
        with AllocationCounter() as scoring:
            model.score(images, pairs, slice(0, column_count))
        largest.append(scoring.largest)
    bytes_per_score = (largest[1] - largest[0]) / (_IMAGE_COUNT * width)
    if bytes_per_score > 4 * model.bytes_per_score:
        return (
            f"`score` takes {bytes_per_score:,.0f} bytes for an image and a pair. Set "
            f"`bytes_per_score = {2 * bytes_per_score:.0f}` on the class, so that its blocks are "
            "made smaller."
        )
    return None


CHECKS: dict[str, Callable[[ModelUnderTest], str | None]] = {
    "shapes": check_shapes,
    "finite scores": check_finite_scores,
    "repeatability": check_repeatability,
    "block size": check_block_size_invariance,
    "other images": check_image_independence,
    "checkpoint": check_checkpoint_round_trip,
    "bounded memory": check_bounded_memory,
}
"""The checks in running order, by the name shown to the user."""

ESSENTIAL_CHECKS = (check_shapes, check_finite_scores, check_repeatability)
"""If one of these fails, the remaining checks are skipped."""
