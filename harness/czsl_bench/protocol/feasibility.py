"""The open world's optional filter, which rules out unseen pairs that are unlike any seen one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np

from czsl_bench.data.dataset import Dataset, Indices
from czsl_bench.features.semantics import Vectors, compute_name_vectors, open_semantic_source
from czsl_bench.protocol.bias_curve import BiasThresholds, Floats
from czsl_bench.protocol.digest import Digest, TopK
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import compute_fingerprint

THRESHOLD_COUNT = 50


@dataclass(frozen=True)
class Feasibility:
    source: str
    fingerprint: str
    scores: Floats
    """One score per pair, attribute-major. The scores of seen pairs are never read."""

    @classmethod
    def load(cls, source: str, dataset: Dataset) -> Self:
        """Load from a semantic source, or from a `.npy` file of precomputed scores."""
        path = Path(source).expanduser()
        if path.suffix == ".npy":
            return cls._from_scores(path.name, _read_scores(path, dataset))
        name, semantics = open_semantic_source(source, dataset)
        if (precomputed := semantics.feasibility(dataset)) is not None:
            return cls._from_scores(name, np.ravel(precomputed).astype(np.float64))
        vectors = compute_name_vectors(name, semantics, dataset)
        seen = dataset.vocabulary.primitives(dataset.pairs["train"])
        scores = compute_feasibility_scores(vectors.attrs, vectors.objs, *seen)
        return cls(vectors.source, vectors.fingerprint, scores.ravel())

    @classmethod
    def _from_scores(cls, name: str, scores: Floats) -> Self:
        return cls(name, compute_fingerprint(scores.tolist()), scores)

    def split_into_bands(self, unseen: Indices) -> tuple[Floats, list[Indices]]:
        """Return the thresholds in descending order, and the additional pairs that each accepts."""
        scores = self.scores[unseen]
        thresholds = np.linspace(scores.min(), scores.max(), THRESHOLD_COUNT)
        bands = thresholds.searchsorted(scores, "right") - 1
        band_pairs = [unseen[bands == band] for band in reversed(range(THRESHOLD_COUNT))]
        return thresholds[::-1], band_pairs


def choose_band(digests: Sequence[Digest]) -> int:
    """Return the index of the last band to accept for the best `auc`, given a digest per band."""
    accepted = accumulate((digest.unseen for digest in digests), TopK.merge)
    merged = (replace(digests[0], unseen=unseen) for unseen in accepted)
    areas = [BiasThresholds.from_digest(digest).compute_standard_curve().area for digest in merged]
    return max(range(len(areas)), key=lambda band: (areas[band], band))  # Lowest threshold on ties.


def compute_feasibility_scores(
    attrs: Vectors, objs: Vectors, seen_attrs: Indices, seen_objs: Indices
) -> Floats:
    """Return each pair's feasibility [A, O]: the mean of its object and attribute similarity."""
    by_object = _compute_max_cosines(objs, seen_objs, seen_attrs, len(attrs))
    return (by_object + _compute_max_cosines(attrs, seen_attrs, seen_objs, len(objs)).T) / 2


def _compute_max_cosines(vectors: Vectors, seen: Indices, partners: Indices, count: int) -> Floats:
    """[count, len(vectors)]: each primitive's maximum cosine with those seen with each partner."""
    norms = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    unit = vectors / norms.clip(min=1e-12)
    best = np.full((count, len(vectors)), -1.0)
    np.maximum.at(best, partners, (unit @ unit.T)[seen])
    return best


def _read_scores(path: Path, dataset: Dataset) -> Floats:
    attrs, objs = len(dataset.vocabulary.attrs), len(dataset.vocabulary.objs)
    format_error = BenchError(f"{path} must hold {attrs} × {objs} finite numbers, attribute-major.")
    try:
        scores = np.lib.format.open_memmap(path, mode="r").astype(np.float64)
    except ValueError as error:
        raise format_error from error
    if scores.shape not in [(attrs, objs), (attrs * objs,)] or not np.isfinite(scores).all():
        raise format_error
    return np.asarray(scores).ravel()
