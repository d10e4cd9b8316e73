"""A checkpoint's reference input and scores, which tell whether changed code is still its model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from czsl_bench.backbones.identity import encode_reference_image, is_close
from czsl_bench.models.checkpoint import FORMAT, Checkpoint
from czsl_bench.models.model import Model
from czsl_bench.plugins.code_hash import hash_code, hash_harness
from czsl_bench.plugins.registry import get_registry
from czsl_bench.scoring.scorer import TopKScorer
from czsl_bench.utils.errors import BenchError, format_items
from czsl_bench.utils.runtime import Runtime, get_library_versions

_FEATURE_PREFIX, _SCORES = "reference.features.", "reference.scores"
_CANDIDATE_COUNT = 256
"""From each end of the candidate list, so that seen and unseen ones are covered."""


def add_reference(checkpoint: Checkpoint, scorer: TopKScorer) -> Checkpoint:
    """`scorer` has the checkpoint's model and candidates. The input is generated, not a user's."""
    features = _compute_features(checkpoint, scorer.model)
    arrays = {_FEATURE_PREFIX + name: x for name, x in features.items()}
    arrays[_SCORES] = _compute_scores(scorer, features)
    code, precision = _describe_code(checkpoint, scorer.model), scorer.runtime.precision
    update = {"format": FORMAT, "code": code, "precision": precision}
    metadata = checkpoint.metadata.model_copy(update=update)
    return replace(checkpoint, metadata=metadata, arrays={**checkpoint.arrays, **arrays})


def load_model(checkpoint: Checkpoint, runtime: Runtime, allow_changed_code: bool) -> Model[Any]:
    """Restore the model. Raise if its code has changed, and its reference scores with it."""
    model, metadata = checkpoint.restore_model(runtime), checkpoint.metadata
    if allow_changed_code or not metadata.code:
        return model
    differences = metadata.code.items() ^ _describe_code(checkpoint, model).items()
    if differences and (output := _find_changed_output(checkpoint, model, runtime)):
        changed = format_items(sorted({name for name, _ in differences}))
        raise BenchError(
            f"This model of {metadata.method} gives other {output} than when it was saved, and "
            f"this code has changed since: {changed}. Restore that code, or run the method again. "
            "To use the new code with the old weights, add --allow-changed-code."
        )
    return model


def _find_changed_output(checkpoint: Checkpoint, model: Model[Any], runtime: Runtime) -> str | None:
    precisions, context = [checkpoint.metadata.precision, runtime.precision], model.context
    expected = {name: checkpoint.arrays[_FEATURE_PREFIX + name] for name in context.shapes}
    actual = _compute_features(checkpoint, model)
    if not all(is_close(actual[name], expected[name], *precisions) for name in expected):
        return "image features"
    if context.semantics or context.backbone.text is None:
        precisions = []  # Without a text tower, scores are computed in float32.
    scores = _compute_scores(TopKScorer(model, checkpoint.candidate_groups, runtime), expected)
    return None if is_close(scores, checkpoint.arrays[_SCORES], *precisions) else "scores"


def _describe_code(checkpoint: Checkpoint, model: Model[Any]) -> dict[str, str]:
    spec = get_registry().methods.find(checkpoint.metadata.method)
    hashes = hash_code(spec) | model.context.backbone.code_hashes
    return {**hashes, **get_library_versions(), "czsl_bench": hash_harness()}


def _compute_features(checkpoint: Checkpoint, model: Model[Any]) -> Mapping[str, NDArray[Any]]:
    shapes, random = checkpoint.metadata.shapes, np.random.RandomState(0)
    if checkpoint.metadata.from_images:
        return encode_reference_image(model.context.backbone, shapes)
    return {name: random.rand(1, *shape).astype(np.float32) for name, shape in shapes.items()}


def _compute_scores(scorer: TopKScorer, features: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    count = len(scorer.candidates)
    ranges = (
        (0, min(_CANDIDATE_COUNT, count)),
        (max(count - _CANDIDATE_COUNT, _CANDIDATE_COUNT), count),
    )
    tensors = {name: scorer.runtime.send(x.copy()) for name, x in features.items()}
    return scorer.score_columns(tensors, *ranges).cpu().numpy()
