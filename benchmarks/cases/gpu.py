"""IMAX at the full size of C-GQA, in absolute times. It needs no download."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import open_clip
import torch

from benchmarks import generated
from benchmarks.context import BenchmarkContext
from benchmarks.timing import Workload, format_result, measure_seconds
from czsl_bench import Backbone, Context, Examples, FeatureSource, Pairs, Runtime, Situation
from czsl_bench.data.settings import get_setting
from czsl_bench.features.store import FeatureStore, ImageSet
from czsl_bench.models.search import Search
from czsl_bench.scoring.evaluator import Evaluator, ScoringConfig
from czsl_bench.training.trainer import Trainer
from czsl_plugins.backbones.clip_models import from_clip
from czsl_plugins.methods.imax.config import ImaxConfig
from czsl_plugins.methods.imax.model import Imax

ARCHITECTURE, IMAGE_COUNTS = "ViT-L-14-quickgelu", (26_920, 7_280, 5_098)


def measure_gpu_stages(benchmark: BenchmarkContext) -> Iterator[str]:
    """With random weights, and 256 generated JPEGs that are read repeatedly."""
    if not torch.cuda.is_available():
        yield "not run: there is no CUDA device"
        return
    runtime, clip = Runtime.choose("cuda"), open_clip.create_model(ARCHITECTURE)
    backbone = from_clip(clip, open_clip.get_tokenizer(ARCHITECTURE))
    yield f"{runtime.describe_hardware()}, {runtime.precision}"
    with mock.patch.dict(os.environ, CZSL_BENCH_CACHE=benchmark.temp_directory):
        directory = Path(benchmark.temp_directory)
        stages = iter_stages(runtime, backbone, generated.CGQA, IMAGE_COUNTS, directory)
        for (label, workload), target in zip(stages, (60, 60, 10), strict=True):
            seconds = measure_seconds(partial(_run_synchronized, workload))
            yield format_result(label, f"{seconds:.1f} s", f"{target} s", seconds <= target)
    peak_gb = torch.cuda.max_memory_reserved() / 1e9
    yield format_result("The device's memory", f"{peak_gb:.1f} GB", "24 GB", peak_gb <= 24)


def iter_stages(
    runtime: Runtime,
    backbone: Backbone,
    sizes: generated.Sizes,
    image_counts: Sequence[int],
    temp_directory: Path,
) -> Iterator[tuple[str, Workload]]:
    """Extraction, an epoch and an open-world evaluation. Run each before requesting the next."""
    (train_count, _, test_count), total_count = image_counts, sum(image_counts)
    dataset = generated.make_dataset(sizes, test_count)
    vocabulary, seen = dataset.vocabulary, dataset.pairs["train"]
    situation = Situation("cgqa", "ow", prompts=True)
    (config,) = Search.resolve(ImaxConfig, situation, {"batch_size": 64}).configs
    shapes = backbone.to(runtime.device).image.infer_shapes(config.needs().features)
    seen_pairs, unseen_pairs = (
        Pairs.from_ids(ids, vocabulary, runtime) for ids in (seen, dataset.candidates("ow").unseen)
    )
    assert isinstance(config, ImaxConfig)
    context = Context(vocabulary, seen_pairs, unseen_pairs, shapes, backbone, ())
    model = Imax(config, context).to(runtime.device)
    backbone.prepare_for_runtime(runtime)

    photos = generated.write_photos(temp_directory / "gpu", min(total_count, 256), (500, 375))
    files = np.resize(photos, total_count).tolist()
    hashes = [f"{index:024x}" for index in range(total_count)]  # The store encodes a hash once.
    store = FeatureStore(backbone, list(shapes))

    def open_source(image_slice: slice) -> FeatureSource:
        return store.open_source(ImageSet(files[image_slice], hashes[image_slice]))

    yield f"Features of {total_count:,} images", partial(open_source, slice(None))

    labels = np.resize(seen, train_count)
    examples = Examples(open_source(slice(train_count)), labels, seen, vocabulary, runtime)
    trainer = Trainer(model, examples, runtime, quiet=True)
    yield f"An epoch of {train_count:,} images, batch 64", trainer.run_epoch

    evaluator = Evaluator(model, dataset, {"val": open_source(slice(-test_count, None))}, runtime)
    scoring_config = ScoringConfig(get_setting("ow"), 1, config)
    label = f"{test_count:,} images against {vocabulary.pair_count:,} pairs"
    yield label, partial(evaluator.validate, [scoring_config])


def _run_synchronized(workload: Workload) -> None:
    workload()
    torch.cuda.synchronize()
