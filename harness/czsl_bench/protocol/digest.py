"""Each image's k best seen and k best unseen candidates, from which every metric follows."""

import io
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from czsl_bench.data.constants import Split
from czsl_bench.data.dataset import Dataset, Indices, Vocabulary
from czsl_bench.utils.errors import BenchError

FORMAT = 1
NO_PAIR = -1


@dataclass(frozen=True)
class TopK:
    """The k best candidates of a group for each image, best first. Ties go to the earlier pair."""

    scores: NDArray[np.float64]
    """[N, k]"""
    pairs: Indices
    """[N, k], `NO_PAIR` where the score is −∞."""

    @classmethod
    def from_scores(cls, scores: NDArray[Any], pairs: Indices, k: int) -> Self:
        """Select the top `k` of unordered candidates [N, n]. NaN ranks first, so it is detected."""
        padding = ((0, 0), (0, max(k - scores.shape[1], 0)))
        scores = np.pad(scores.astype(np.float64), padding, constant_values=-np.inf)
        pairs = np.where(scores == -np.inf, NO_PAIR, np.pad(pairs, padding))
        order = np.lexsort((pairs, np.where(np.isnan(scores), -np.inf, -scores)))[:, :k]
        return cls(np.take_along_axis(scores, order, 1), np.take_along_axis(pairs, order, 1))

    def add_bias(self, bias: float) -> Self:
        return replace(self, scores=self.scores + bias)

    def merge(self, other: Self) -> Self:
        scores, pairs = np.hstack([self.scores, other.scores]), np.hstack([self.pairs, other.pairs])
        return self.from_scores(scores, pairs, k=self.scores.shape[1])


@dataclass(frozen=True)
class Digest:
    vocabulary: Vocabulary
    image_ids: tuple[str, ...]
    labels: Indices
    label_is_seen: NDArray[np.bool_]
    seen: TopK
    unseen: TopK

    @classmethod
    def from_top_k(cls, dataset: Dataset, split: Split, seen: TopK, unseen: TopK) -> Self:
        """Join the top scores with the labels, which scoring has no access to."""
        samples, vocabulary = dataset.samples[split], dataset.vocabulary
        for best in (seen, unseen):
            for row in np.flatnonzero(~(best.scores[:, 0] < np.inf))[:1]:
                raise BenchError(
                    f"The score of {vocabulary.name(best.pairs[row, 0])!r} for {samples.ids[row]} "
                    f"(row {row} of the {split} split) is {best.scores[row, 0]}. "
                    "Scores must be finite, or -inf to rule a pair out."
                )
        is_seen = np.isin(samples.labels, dataset.pairs["train"])
        return cls(vocabulary, samples.ids, samples.labels, is_seen, seen, unseen)

    @property
    def top_k(self) -> int:
        return self.seen.scores.shape[1]

    def predictions(self, bias: float = 0.0) -> Indices:
        """Return the top pairs [N, k] after adding `bias` to every unseen candidate's score."""
        return self.seen.merge(self.unseen.add_bias(bias)).pairs

    def equals(self, other: Self) -> bool:
        def get_arrays(digest: Digest) -> tuple[Any, ...]:
            seen, unseen = vars(digest.seen).values(), vars(digest.unseen).values()
            return digest.image_ids, digest.labels, *seen, *unseen

        return all(map(np.array_equal, get_arrays(self), get_arrays(other), strict=True))

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            format=FORMAT,
            attrs=self.vocabulary.attrs,
            objs=self.vocabulary.objs,
            image_ids=self.image_ids,
            labels=self.labels,
            label_is_seen=self.label_is_seen,
            scores=[self.seen.scores, self.unseen.scores],
            pairs=[self.seen.pairs, self.unseen.pairs],
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            if arrays["format"] > FORMAT:
                raise BenchError("This digest is from a newer czsl-bench. Upgrade to read it.")
            attrs, objs, ids = (tuple(arrays[k].tolist()) for k in ("attrs", "objs", "image_ids"))
            seen, unseen = map(TopK, arrays["scores"], arrays["pairs"], strict=True)
            labels, is_seen = arrays["labels"], arrays["label_is_seen"]
        return cls(Vocabulary(attrs, objs), ids, labels, is_seen, seen, unseen)


def resolve_top_k(requested: int | None, dataset: Dataset) -> int:
    top_k = dataset.top_k if requested is None else requested
    seen_count = len(dataset.pairs["train"])
    if not 1 <= top_k <= seen_count:
        nouns = dataset.vocabulary.nouns
        raise BenchError(
            f"--top-k must be from 1 to the {seen_count} training {nouns}, not {top_k}."
        )
    return top_k
