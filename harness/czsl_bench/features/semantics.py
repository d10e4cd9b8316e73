"""The interface of a semantic source, and the vectors that it gives a dataset's names."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from czsl_bench.data.dataset import Dataset, Vocabulary
from czsl_bench.plugins.registry import get_registry
from czsl_bench.utils.errors import BenchError, format_items
from czsl_bench.utils.files import compute_fingerprint

Vectors = NDArray[np.float32]

_ID_PREFIX = re.compile(r"^(\d{3}\.|n\d{8}[-_ ])(?=[a-z])")  # A CUB or WordNet class id.


class Semantics(ABC):
    @abstractmethod
    def vectors(self, names: Sequence[str], aliases: Mapping[str, str]) -> Vectors:
        """Return vectors [len(names), D]. Raise `BenchError` for a name without a vector."""

    def fingerprint(self, vectors: Vectors) -> str:
        """Override this if the same source gives slightly different vectors on other hardware."""
        return _hash_vectors(vectors)

    def feasibility(self, dataset: Dataset) -> ArrayLike | None:
        """Return scores [A, O] for the open-world filter, or None to derive them from vectors."""
        return None


@dataclass(frozen=True)
class NameVectors:
    source: str
    fingerprint: str
    attrs: Vectors
    objs: Vectors


def load_name_vectors(sources: Sequence[str], dataset: Dataset) -> tuple[NameVectors, ...]:
    """Load each of `sources`. The errors of all sources are raised together."""
    name_vectors, errors = [], []
    for source in sources:
        try:
            name_vectors.append(_load_source(source, dataset))
        except BenchError as error:
            errors.append(str(error))
    if errors:
        raise BenchError("\n".join(errors))
    return tuple(name_vectors)


def open_semantic_source(source: str, dataset: Dataset) -> tuple[str, Semantics]:
    """Return the resolved name of `source` and its `Semantics`."""
    try:
        spec = get_registry().semantics.find(source)
    except BenchError as error:
        if dataset.class_vectors:
            dataset_sources = ", ".join(dataset.class_vectors)
            raise BenchError(f"{error} {dataset.name} also has: {dataset_sources}.") from None
        raise
    return spec.name, spec.create()


def compute_name_vectors(name: str, semantics: Semantics, dataset: Dataset) -> NameVectors:
    vocabulary = dataset.vocabulary
    names = vocabulary.attrs + vocabulary.objs if vocabulary.is_compositional else vocabulary.objs
    vectors = np.asarray(semantics.vectors(names, dataset.aliases), np.float32)
    return _split_vectors(name, semantics.fingerprint(vectors), vectors, dataset.vocabulary)


def _load_source(source: str, dataset: Dataset) -> NameVectors:
    if (vectors := dataset.class_vectors.get(source)) is not None:
        return _split_vectors(source, _hash_vectors(vectors), vectors, dataset.vocabulary)
    return compute_name_vectors(*open_semantic_source(source, dataset), dataset)


def _split_vectors(
    name: str, fingerprint: str, vectors: Vectors, vocabulary: Vocabulary
) -> NameVectors:
    attrs, objs = np.split(vectors, [-len(vocabulary.objs)])
    if vocabulary.is_compositional:
        return NameVectors(name, fingerprint, attrs, objs)
    if invalid := np.flatnonzero(~(np.isfinite(objs).all(1) & objs.any(1))).tolist():
        classes = format_items(map(vocabulary.name, invalid))
        raise BenchError(f"{name} has no vector, or one of zeros or with NaN, for: {classes}.")
    return NameVectors(name, fingerprint, np.zeros_like(objs[:1]), objs)


def _hash_vectors(vectors: Vectors) -> str:
    return compute_fingerprint(
        vectors.shape, hashlib.sha256(vectors.astype("<f4").tobytes()).hexdigest()
    )


def as_words(name: str) -> str:
    """Normalise a name: `Faux.Fur`, `faux+fur` and `007.faux_fur` all become `faux fur`."""
    return re.sub(r"[._\s]+|(?<=\w)\+(?=\w)", " ", _ID_PREFIX.sub("", name.lower())).strip()
