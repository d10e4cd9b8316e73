"""Sentences about each pair, such as a language model writes."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from czsl_bench.data.dataset import Indices, Vocabulary
from czsl_bench.features.semantics import as_words
from czsl_bench.utils.errors import BenchError, format_items
from czsl_bench.utils.files import compute_fingerprint

MAX_BYTES = 4_000_000_000


@dataclass(frozen=True)
class Descriptions:
    source: str
    vocabulary: Vocabulary
    sentences: Mapping[int, Sequence[str]]
    """The sentences by pair. Every pair has the same number."""

    @classmethod
    def read(cls, path: Path, vocabulary: Vocabulary) -> Self:
        if path.stat().st_size > MAX_BYTES:
            raise BenchError(f"{path} is larger than {MAX_BYTES:,} bytes.")
        try:
            document = json.loads(path.read_bytes())
            entries = TypeAdapter(dict[str, list[str]]).validate_python(document)
        except (ValueError, RecursionError) as error:
            detail = "" if isinstance(error, ValidationError) else f" ({error})"
            example = '{"red shoes": ["A sentence.", "Another."]}'
            raise BenchError(f"{path} must be JSON of the form {example}{detail}.") from None
        by_name = {as_words(name): texts for name, texts in entries.items()}
        if len(by_name) < len(entries):
            duplicates = (
                name for name, texts in entries.items() if by_name[as_words(name)] is not texts
            )
            raise BenchError(f"{path} has another entry for: {format_items(duplicates)}.")
        counts = {len(texts): name for name, texts in entries.items()}
        if len(counts) > 1 or 0 in counts:
            cases = format_items(f"{name!r} has {count}" for count, name in counts.items())
            raise BenchError(f"{path} must have equally many sentences for each pair: {cases}.")
        names = (as_words(vocabulary.name(pair)) for pair in range(vocabulary.pair_count))
        sentences = {pair: by_name[name] for pair, name in enumerate(names) if name in by_name}
        return cls(path.name, vocabulary, sentences)

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.sentences)

    def get_sentences(self, pairs: Indices) -> list[Sequence[str]]:
        if missing := [pair for pair in pairs.tolist() if pair not in self.sentences]:
            names = format_items(map(self.vocabulary.name, missing))
            raise BenchError(f"{self.source} has no sentences for: {names}.")
        return [self.sentences[pair] for pair in pairs.tolist()]

    def to_array(self) -> NDArray[np.uint8]:
        return np.frombuffer(json.dumps([self.source, self.sentences]).encode(), np.uint8)

    @classmethod
    def from_array(cls, array: NDArray[np.uint8], vocabulary: Vocabulary) -> Self:
        source, sentences = json.loads(array.tobytes())
        return cls(source, vocabulary, {int(pair): texts for pair, texts in sentences.items()})
