"""From scores to metrics and thresholds."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import czsl_bench
from benchmarks import generated
from benchmarks.context import BenchmarkContext
from benchmarks.timing import compare_workloads, format_result, format_speedup
from czsl_bench import Config, Context, Features, Model, Pairs, Situation, load_backbone
from czsl_bench.data.settings import get_setting
from czsl_bench.features.sources import ArraySource
from czsl_bench.models.search import Search
from czsl_bench.nn import dot
from czsl_bench.protocol.feasibility import Feasibility
from czsl_bench.scoring.evaluator import Evaluator, ScoringConfig
from czsl_bench.scoring.scorer import TopKScorer
from czsl_plugins.methods.imax.config import ImaxConfig
from czsl_plugins.methods.imax.model import Imax


def measure_metrics(benchmark: BenchmarkContext) -> Iterator[str]:
    dataset = generated.make_dataset(generated.MIT_STATES, 2000)
    scores = np.empty((2000, dataset.vocabulary.pair_count), np.float32)
    generated.fill_scores(scores, dataset)
    baseline: Callable[[], Any] = benchmark.baselines["open_world_auc"](
        torch.from_numpy(scores), dataset
    )

    def compute_auc() -> float:
        return czsl_bench.evaluate(scores, dataset, "ow").auc[0]

    np.testing.assert_allclose(compute_auc(), baseline(), atol=0.05)
    times = compare_workloads(compute_auc, baseline)
    yield format_speedup("2,000 × 28,175 scores", *times, target=40)


def measure_cgqa_metrics(benchmark: BenchmarkContext) -> Iterator[str]:
    dataset = generated.make_dataset(generated.CGQA, 5098)
    scores = np.empty((5098, dataset.vocabulary.pair_count), np.float32)
    generated.fill_scores(scores, dataset)
    np.save(path := Path(benchmark.temp_directory, "scores.npy"), scores)

    def compute_row_maxima(source: NDArray[np.float32] | Path) -> torch.Tensor:
        matrix = np.load(source, mmap_mode="c") if isinstance(source, Path) else source
        return torch.from_numpy(matrix).amax(1)

    sources: dict[str, NDArray[np.float32] | Path] = {"in memory": scores, "in a file": path}
    for location, source in sources.items():
        seconds, lower_bound = compare_workloads(
            partial(czsl_bench.evaluate, source, dataset, "ow"), partial(compute_row_maxima, source)
        )
        ratio, label = seconds / lower_bound, f"5,098 × 278,362 scores {location}"
        measurements = f"{seconds:.2f} s, {ratio:.1f}× one amax pass of {lower_bound:.2f} s"
        yield format_result(label, measurements, "5×", ratio <= 5)


class BareProduct(Model[Config]):
    """Scores by one matrix product, so that the harness's overhead dominates."""

    def embed_pairs(self, pairs: Pairs) -> torch.Tensor:
        attrs, objs = self.context.vectors()
        return attrs[pairs.attrs] + objs[pairs.objs]

    def score(self, images: Features, pairs: torch.Tensor, columns: slice) -> torch.Tensor:
        return dot(images["pooled"], pairs[columns])


def measure_threshold_selection(benchmark: BenchmarkContext) -> Iterator[str]:
    """Choosing among 50 feasibility thresholds, against one evaluation with no filter."""
    runtime, shapes = benchmark.runtime, {"pooled": (512,), "patches": (49, 512)}
    config = _resolve_imax_config()
    for dataset_name, sizes, image_count in [
        ("MIT-States", generated.MIT_STATES, 10_420),
        ("C-GQA", generated.CGQA, 2000),
        ("UT-Zappos", generated.UT_ZAPPOS, 3214),
    ]:
        dataset, rng = generated.make_dataset(sizes, image_count, shapes), np.random.default_rng(0)
        vocabulary, features = dataset.vocabulary, dataset.samples["val"].features or {}
        vectors = generated.make_name_vectors(vocabulary, 512, rng)
        seen = Pairs.from_ids(dataset.pairs["train"], vocabulary, runtime)
        context = Context(vocabulary, seen, None, shapes, load_backbone("tiny"), [vectors])
        feasibility = Feasibility("", "", rng.normal(size=vocabulary.pair_count))
        scoring_config = ScoringConfig(get_setting("ow"), 1, config, feasibility)
        for model_class, feature_names in ((Imax, list(shapes)), (BareProduct, ["pooled"])):
            source = ArraySource({name: features[name] for name in feature_names}, runtime)
            evaluator = Evaluator(model_class(config, context), dataset, {"val": source}, runtime)
            seconds, evaluation_seconds = compare_workloads(
                partial(evaluator.select_threshold, scoring_config),
                partial(evaluator.validate, [scoring_config]),
                round_count=3,
            )
            ratio = seconds / evaluation_seconds
            label = f"{model_class.__name__}, {image_count:,} images, pairs as {dataset_name}"
            measurements = f"{seconds:.2f} s, {ratio:.2f}× one evaluation of "
            measurements += f"{evaluation_seconds:.2f} s"
            yield format_result(label, measurements, "2×", ratio <= 2)


@torch.no_grad()
def measure_scoring(benchmark: BenchmarkContext) -> Iterator[str]:
    """IMAX from features to each image's top pair, against one matrix product of that size."""
    runtime, shapes, width = benchmark.runtime, {"pooled": (768,), "patches": (49, 768)}, 768
    dataset = generated.make_dataset(generated.CGQA, 256, shapes)
    vocabulary, candidates = dataset.vocabulary, dataset.candidates("ow")
    vectors = generated.make_name_vectors(vocabulary, 300, np.random.default_rng(0))
    seen = Pairs.from_ids(dataset.pairs["train"], vocabulary, runtime)
    context = Context(vocabulary, seen, None, shapes, load_backbone("tiny"), [vectors])
    model = Imax(_resolve_imax_config(), context)
    scorer = TopKScorer(model, [candidates.seen, candidates.unseen], runtime)
    source = ArraySource(dataset.samples["test"].features or {}, runtime)
    images, product = torch.randn(256, width), torch.empty(256, vocabulary.pair_count)
    seconds, lower_bound = compare_workloads(
        lambda: scorer.score_source(source, 1),
        lambda: torch.mm(images, scorer.pairs.composition.T, out=product),
        round_count=3,
    )
    ratio = seconds / lower_bound
    measurements = f"{seconds:.2f} s, {ratio:.2f}× one product of {lower_bound:.2f} s"
    yield format_result("256 images × 278,362 pairs", measurements, "2×", ratio <= 2)


def _resolve_imax_config() -> ImaxConfig:
    (config,) = Search.resolve(ImaxConfig, Situation(None, "ow", prompts=False), {}).configs
    assert isinstance(config, ImaxConfig)
    return config
