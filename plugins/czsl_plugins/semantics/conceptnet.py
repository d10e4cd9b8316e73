"""The ConceptNet scores that KG-SP's authors publish for the three standard benchmarks."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from czsl_bench import BenchError, Dataset, Semantics, Vectors, fetch
from czsl_bench.utils import format_items
from czsl_plugins.semantics import CONCEPTNET

_STEMS = {"mit-states": "mit", "ut-zappos": "zappos", "cgqa": "cgqa"}


class ConceptNet(Semantics):
    def vectors(self, names: Sequence[str], aliases: Mapping[str, str]) -> Vectors:
        raise BenchError("conceptnet scores pairs, and has no vectors. Give it to --feasibility.")

    def feasibility(self, dataset: Dataset) -> ArrayLike:
        if dataset.benchmark not in _STEMS:
            raise BenchError(
                f"conceptnet has scores for {', '.join(_STEMS)}. For {dataset.name}, save yours "
                "as an attributes × objects matrix, and give --feasibility conceptnet.npy."
            )
        vocabulary, filename = dataset.vocabulary, f"{_STEMS[dataset.benchmark]}_conceptnet.npy"
        score_directory = fetch(CONCEPTNET, lambda directory: _read_scores(directory / filename))
        scores = _read_scores(score_directory / filename)
        try:
            return [[scores[obj][attr] for obj in vocabulary.objs] for attr in vocabulary.attrs]
        except KeyError as error:
            raise BenchError(f"{filename} has no scores for {format_items(error.args)}.") from None


def _read_scores(path: Path) -> Mapping[str, Mapping[str, float]]:
    """Return scores by object, then attribute. The file is a pickled dict in a 1-element array."""
    try:
        with path.open("rb") as file:
            file.readline()
            return dict(_Unpickler(file).load().state[-1][0])
    except Exception as error:  # A corrupt pickle can raise any exception.
        raise BenchError(f"{path.name} is missing or damaged: {error}.") from error


class _Stub:
    """Inert replacement for NumPy's array and dtype, and any other class in the pickle."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        if name == "scalar":
            return lambda dtype, data: float(np.frombuffer(data, f"<{dtype.arguments[0]}")[0])
        return type("Stub", (_Stub,), {})
