"""Vectors for names from a file of word vectors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from czsl_bench import BenchError, CacheEntry, Semantics, Vectors, as_words, fetch
from czsl_bench.utils import compute_fingerprint, get_file_state
from czsl_plugins.semantics import GLOVE, GLOVE_FILE
from czsl_plugins.semantics.vector_files import read_vectors

CACHE_FORMAT = 1


def load_glove() -> Semantics:
    directory = fetch(GLOVE, lambda path: _read_word_vectors(path / GLOVE_FILE, ["the"]))
    return WordVectors(directory / GLOVE_FILE)


class WordVectors(Semantics):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def vectors(self, names: Sequence[str], aliases: Mapping[str, str]) -> Vectors:
        """Lower-case a name, apply its alias, split it into words and average them."""
        phrases = [_split_name(name, aliases) for name in names]
        words = sorted({word for phrase in phrases for word in phrase})
        table = dict(zip(words, self._load_cached(words), strict=True))
        if missing := [word for word, vector in table.items() if not vector.any()]:
            named_phrases = zip(names, phrases, strict=True)
            affected_names = (name for name, phrase in named_phrases if missing[0] in phrase)
            raise BenchError(
                f"{self.path.name} has no vector for: {', '.join(missing)}. Give other words for "
                "their names in aliases.tsv, beside the dataset's table or metadata. A line has a "
                f"name, a tab and its words, such as: {next(affected_names)}\tother words"
            )
        return np.stack([np.mean([table[word] for word in phrase], 0) for phrase in phrases])

    def _load_cached(self, words: Sequence[str]) -> Vectors:
        """Cache the vectors of `words` only, so that a large file is read once."""

        def write_vectors(directory: Path) -> None:
            np.save(directory / "vectors.npy", _read_word_vectors(self.path, words))

        key = compute_fingerprint(CACHE_FORMAT, str(self.path), get_file_state(self.path), words)
        description = f"{len(words):,} words of {self.path.name}"
        directory = CacheEntry("words", key).build(description, write_vectors)
        return np.load(directory / "vectors.npy")


def _split_name(name: str, aliases: Mapping[str, str]) -> list[str]:
    """Split `name` into words. An alias of the whole name overrides those of its words."""
    words = (aliases.get(word, word) for word in as_words(name).split())
    return as_words(aliases.get(name.lower()) or " ".join(words)).split() or [name]


def _read_word_vectors(path: Path, words: Sequence[str]) -> Vectors:
    """Return the vectors of `words`. A missing word falls back to a cased variant, then zeros."""
    remaining, dim = set(words), 0
    table: dict[str, Vectors] = {}

    def is_needed(word: str) -> bool:
        return word in remaining or (word.lower() in remaining and word.lower() not in table)

    for word, vector, location in read_vectors(path, is_needed):
        dim = dim or len(vector)
        if len(vector) != dim or not dim or not np.isfinite(vector).all():
            raise BenchError(f"{path}, {location}: expected {dim or 'some'} finite numbers.")
        table[word.lower()] = vector
        remaining.discard(word)
        if not remaining:
            break
    if not table:
        raise BenchError(
            f"{path} has no vector for any of: {', '.join(words)}. It must be UTF-8 text with a "
            "word and its numbers on each line, or word2vec's .bin."
        )
    return np.stack([table.get(word, np.zeros(dim, np.float32)) for word in words])
