"""The types that a dataset plugin returns.

A pair is one integer, `attr * len(objs) + obj`, so that sorted pairs are attribute-major.
A dataset of classes stores them as the objects of one unnamed attribute, so a class is a pair too.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from czsl_bench.data.constants import CLASS_SETTINGS, PAIR_SETTINGS, SPLITS, Setting, Split
from czsl_bench.data.settings import get_setting
from czsl_bench.utils.errors import BenchError, format_items
from czsl_bench.utils.files import compute_fingerprint

Indices = NDArray[np.int64]
NamedPair = tuple[str, str]

COUNT_TOLERANCE = 0.02
"""The fraction by which a split's image count may differ in a copy of a standard benchmark."""


@dataclass(frozen=True)
class Vocabulary:
    attrs: tuple[str, ...]
    objs: tuple[str, ...]

    @classmethod
    def of(cls, pairs: Sequence[NamedPair]) -> Self:
        return cls(tuple(sorted({a for a, _ in pairs})), tuple(sorted({o for _, o in pairs})))

    @classmethod
    def of_classes(cls, names: Iterable[str]) -> Self:
        return cls(("",), tuple(names))

    @property
    def is_compositional(self) -> bool:
        return self.attrs != ("",)

    @property
    def nouns(self) -> str:
        return "pairs" if self.is_compositional else "classes"

    @property
    def pair_count(self) -> int:
        return len(self.attrs) * len(self.objs)

    def encode(self, pairs: Iterable[NamedPair]) -> Indices:
        attr_offsets = {name: index * len(self.objs) for index, name in enumerate(self.attrs)}
        obj_indices = {name: index for index, name in enumerate(self.objs)}
        return np.array([attr_offsets[a] + obj_indices[o] for a, o in pairs], dtype=np.int64)

    def primitives(self, pairs: Indices) -> tuple[Indices, Indices]:
        """Return the attribute index and the object index of each pair."""
        return np.divmod(pairs, len(self.objs))

    def name(self, pair: int) -> str:
        attr, obj = divmod(pair, len(self.objs))
        return f"{self.attrs[attr]} {self.objs[obj]}".lstrip()


@dataclass(frozen=True)
class Samples:
    """The images of one split, in the order of the dataset's metadata."""

    ids: tuple[str, ...]
    """Paths relative to `Dataset.image_dir`, or any names if `features` are given."""
    labels: Indices
    features: Mapping[str, NDArray[Any]] | None = None
    """Precomputed features by name, one row per image, used instead of image files."""
    files: tuple[str, ...] | None = None
    """Paths relative to `Dataset.image_dir`, if the file names in this copy differ from `ids`."""
    rows: tuple[int, ...] | None = None
    """Each image's row in the user's file, for messages."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def file_names(self) -> tuple[str, ...]:
        return self.files or self.ids

    def describe(self, index: int) -> str:
        return self.ids[index] + (f" (row {self.rows[index]})" if self.rows else "")

    def take(self, indices: Indices) -> Self:
        def take_column[T](column: tuple[T, ...]) -> tuple[T, ...]:
            return tuple(column[index] for index in indices.tolist())

        return type(self)(
            take_column(self.ids),
            self.labels[indices],
            self.features and {name: array[indices] for name, array in self.features.items()},
            self.files and take_column(self.files),
            self.rows and take_column(self.rows),
        )


@dataclass(frozen=True)
class Candidates:
    """The pairs that an image is scored against. Both groups are sorted."""

    seen: Indices
    unseen: Indices


@dataclass(frozen=True)
class Dataset:
    name: str
    vocabulary: Vocabulary
    pairs: Mapping[Split, Indices]
    """The three pair lists, sorted and without duplicates. For classes, the training and
    validation lists partition the seen classes."""
    samples: Mapping[Split, Samples]
    image_dir: Path = Path()
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The words to look up in word vectors, by lower-case name."""
    class_vectors: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)
    """The dataset's semantic sources [classes, width], by the name that `--semantics` takes."""
    benchmark: str | None = None
    """The name of the standard benchmark, if it is one. It selects a method's preset."""
    published: bool = False
    """True for a standard benchmark or its variant, whose duplicate and missing images are only
    recorded. In any other dataset they are errors."""
    top_k: int = 1
    """The k of the dataset's conventional top-k evaluation."""
    notes: tuple[str, ...] = ()
    """The reader's warnings about this copy, which are logged and recorded."""
    generated: bool = False

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the pair lists and the labelled samples, independent of sample order."""
        pairs = [self.pairs[split].tolist() for split in SPLITS]
        samples = [
            sorted(zip(self.samples[split].ids, self.samples[split].labels.tolist(), strict=True))
            for split in SPLITS
        ]
        return compute_fingerprint(self.vocabulary.attrs, self.vocabulary.objs, pairs, samples)

    @cached_property
    def listed_pairs(self) -> Indices:
        return np.unique(np.concatenate([self.pairs[split] for split in SPLITS]))

    @property
    def has_ready_features(self) -> bool:
        return self.samples["train"].features is not None

    @property
    def default_semantics(self) -> list[str]:
        """Its class attributes if it has them, else all of its `class_vectors`."""
        return ["att"] if "att" in self.class_vectors else list(self.class_vectors)

    def image_files(self, split: Split) -> list[str]:
        directory = str(self.image_dir)  # 100,000 `Path` objects would take a second.
        return [os.path.join(directory, name) for name in self.samples[split].file_names]

    def as_variant_of(self, benchmark: str, reason: str) -> Self:
        """Return a renamed copy, so that it is never mistaken for `benchmark`."""
        name = f"{benchmark}-variant-{self.fingerprint[:6]}"
        notes = (*self.notes, f"This is not the standard {benchmark}: {reason}.")
        return replace(self, name=name, benchmark=None, notes=notes)

    def candidates(self, setting: Setting, *splits: Split) -> Candidates:
        """Return the pairs of `splits` (all in `ow`) and the training pairs (none in `zsl`)."""
        protocol = get_setting(setting)
        if protocol.is_open:
            pool = np.arange(self.vocabulary.pair_count)
        else:
            pool = np.unique(np.concatenate([self.pairs[split] for split in splits]))
        seen = self.pairs["train"]
        return Candidates(
            seen if protocol.has_seen_candidates else seen[:0], pool[~np.isin(pool, seen)]
        )

    def shows_seen_pair(self, split: Split) -> NDArray[np.bool_]:
        return np.isin(self.samples[split].labels, self.seen_by(split))

    def seen_by(self, split: Split) -> Indices:
        """Return the training pairs of the model that scores `split`."""
        if split == "test" and not self.vocabulary.is_compositional:
            return np.union1d(self.pairs["train"], self.pairs["val"])
        return self.pairs["train"]

    @property
    def settings(self) -> tuple[Setting, ...]:
        return PAIR_SETTINGS if self.vocabulary.is_compositional else CLASS_SETTINGS

    def check(self, split: Split) -> None:
        """Raise `BenchError` if `split` cannot be trained on or scored."""
        is_seen, subject = self.shows_seen_pair(split), f"The {split} split of {self.name}"
        if not self.vocabulary.is_compositional:
            self._check_classes(split, subject)
        elif not is_seen.any():
            raise BenchError(f"{subject} has no image of a seen pair (one in the training list).")
        elif split == "train":
            if not is_seen.all():
                leaks = format_items(
                    map(self.samples[split].describe, np.flatnonzero(~is_seen).tolist())
                )
                raise BenchError(
                    f"{subject} has images of pairs outside the training list: {leaks}."
                )
        elif is_seen.all():
            raise BenchError(f"{subject} has no image of an unseen pair, so it cannot be scored.")
        elif not len(self.candidates("cw", split).unseen):
            raise BenchError(f"{subject} has images of unseen pairs, but its pair list has none.")

    def _check_classes(self, split: Split, subject: str) -> None:
        labels, is_seen = self.samples[split].labels, self.shows_seen_pair(split)
        if split == "train":
            classes = np.unique(labels)
            if len(classes) < 2 or not np.array_equal(classes, self.pairs["train"]):
                raise BenchError(f"{subject} needs two classes or more, and images of just those.")
        elif split == "val" and is_seen.any():
            shared = format_items(map(self.vocabulary.name, np.unique(labels[is_seen]).tolist()))
            raise BenchError(f"{subject} shares classes with the training split: {shared}.")
        elif is_seen.all():
            raise BenchError(f"{subject} has no image of an unseen class, so it cannot be scored.")
