"""The parts of a training step."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import czsl_bench
from benchmarks import generated
from benchmarks.context import BenchmarkContext
from benchmarks.timing import compare_workloads, format_speedup
from czsl_bench import Context, Examples, Pairs, Situation, load_backbone
from czsl_bench.audit import validate_dataset
from czsl_bench.features.sources import ArraySource, EncoderSource
from czsl_bench.features.splits import open_sources
from czsl_bench.models.search import Search
from czsl_bench.nn import SoftPrompts
from czsl_bench.training.trainer import Trainer
from czsl_plugins.methods.compcos import CompCosConfig
from czsl_plugins.methods.compcos.model import CompCos
from czsl_plugins.methods.imax.config import ImaxConfig
from czsl_plugins.methods.imax.decouplers import Oga
from czsl_plugins.methods.imax.model import Imax


def measure_prompt_encoding(benchmark: BenchmarkContext) -> Iterator[str]:
    vocabulary = generated.make_dataset(generated.MIT_STATES, 1).vocabulary
    backbone, pair_count, baseline_pair_count = load_backbone("clip-vit-l14"), 10_000, 500
    pairs = Pairs.from_ids(np.arange(pair_count), vocabulary, benchmark.runtime)
    prompts = SoftPrompts(Context(vocabulary, pairs[:1], None, {}, backbone, ()))
    backbone.prepare_for_runtime(benchmark.runtime)
    baseline = benchmark.baselines["pair_prompts"](baseline_pair_count)
    seconds, baseline_seconds = compare_workloads(
        torch.no_grad()(lambda: prompts(pairs)), baseline, round_count=3
    )
    times = 1000 * seconds / pair_count, 1000 * baseline_seconds / baseline_pair_count
    yield format_speedup("1,000 pair prompts, ViT-L/14", *times, benchmark.select_target(10, 4))


def measure_oga(benchmark: BenchmarkContext) -> Iterator[str]:
    patches, z_o = torch.randn(4, 256, 768), torch.randn(4, 768)
    p_o, module = torch.randn(674, 768, requires_grad=True), Oga(768)

    def run_forward_backward() -> None:
        with benchmark.runtime.autocast():
            bias = module(patches, z_o, p_o)
        bias.sum().backward()

    times = compare_workloads(run_forward_backward, benchmark.baselines["oga"](patches, z_o, p_o))
    yield format_speedup("forward and backward, 674 objects, batch 4", *times, target=200)


def measure_frozen_step(benchmark: BenchmarkContext) -> Iterator[str]:
    yield _measure_imax_step(benchmark, "frozen", benchmark.select_target(15, 6))


def measure_adapter_step(benchmark: BenchmarkContext) -> Iterator[str]:
    """Unlike the baseline's, the harness's step includes reading and decoding its images."""
    yield _measure_imax_step(benchmark, "adapters", benchmark.select_target(3, 1.3))


def _measure_imax_step(benchmark: BenchmarkContext, tune: str, target: float) -> str:
    runtime, shapes = benchmark.runtime, {"pooled": (512,), "patches": (49, 512)}
    if benchmark.dataset:
        dataset = czsl_bench.load_dataset(benchmark.dataset)
    else:
        dataset = generated.make_dataset(generated.FASHION, 1024, shapes)
    vocabulary, backbone = dataset.vocabulary, load_backbone("clip-vit-b32")
    situation = Situation(None, "cw", prompts=True)
    (config,) = Search.resolve(ImaxConfig, situation, {"batch_size": 32, "tune": tune}).configs
    assert isinstance(config, ImaxConfig)
    seen = Pairs.from_ids(dataset.pairs["train"], vocabulary, runtime)
    model = Imax(config, Context(vocabulary, seen, None, shapes, backbone, ()))
    backbone.prepare_for_runtime(runtime)
    if benchmark.dataset or tune == "frozen":
        validated = validate_dataset(dataset, ["train"])
        source = open_sources(validated, ["train"], backbone, shapes)["train"]
    else:
        files = generated.write_photos(Path(benchmark.temp_directory, "step"), 1024, (60, 80))
        source = EncoderSource(files, backbone, shapes)
    examples = Examples.from_dataset(source, dataset, runtime)
    trainer, rng = Trainer(model, examples, runtime), np.random.default_rng(0)
    times = compare_workloads(
        lambda: trainer.run_step(rng.choice(len(examples), 32)),
        benchmark.baselines["training_step"](dataset, 32, adapters=tune == "adapters"),
        round_count=3,
    )
    return format_speedup(f"IMAX on {dataset.name}, ViT-B/32, {tune}, batch 32", *times, target)


def measure_compcos_epoch(benchmark: BenchmarkContext) -> Iterator[str]:
    runtime, shapes = benchmark.runtime, {"pooled": (512,)}
    dataset = generated.make_dataset(generated.FASHION, 5223, shapes)
    vocabulary, features = dataset.vocabulary, dataset.samples["train"].features or {}
    vectors = generated.make_name_vectors(vocabulary, 300, np.random.default_rng(0))
    seen = Pairs.from_ids(dataset.pairs["train"], vocabulary, runtime)
    context = Context(vocabulary, seen, None, shapes, load_backbone("tiny"), [vectors])
    examples = Examples.from_dataset(ArraySource(features, runtime), dataset, runtime)
    trainer = Trainer(
        CompCos(CompCosConfig.from_values({}), context), examples, runtime, quiet=True
    )
    arrays = features["pooled"], vectors.attrs, vectors.objs
    inputs = (torch.tensor(array).float() for array in arrays)
    baseline = benchmark.baselines["compcos_epoch"](dataset, *inputs)
    times = compare_workloads(trainer.run_epoch, baseline)
    yield format_speedup("an epoch of 5,223 images and 176 pairs", *times, target=3)
