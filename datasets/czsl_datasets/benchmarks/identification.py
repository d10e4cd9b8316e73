"""Identifies a dataset as a standard benchmark, a variant of one, or a custom dataset."""

import re
from dataclasses import replace

from czsl_bench import SPLITS, Dataset
from czsl_bench.data import COUNT_TOLERANCE
from czsl_bench.utils import compute_fingerprint
from czsl_datasets.benchmarks.registry import BENCHMARKS, CGQA_V1_PRIMITIVE_COUNTS, Benchmark


def identify_benchmark(dataset: Dataset, benchmark_name: str | None = None) -> Dataset:
    """Return `dataset` with the name, `top_k` and aliases of the benchmark it matches, if any."""
    fingerprint = fingerprint_pair_lists(dataset)
    exact_match = next((b for b in BENCHMARKS.values() if b.pair_fingerprint == fingerprint), None)
    benchmark = exact_match or BENCHMARKS.get(benchmark_name or "") or _guess_benchmark(dataset)
    if benchmark is None:
        return dataset
    identified = replace(
        dataset,
        name=benchmark.name,
        benchmark=benchmark.name,
        published=True,
        top_k=benchmark.top_k,
        aliases={**benchmark.aliases, **dataset.aliases},
        notes=(),
    )
    if count_primitives(dataset) != benchmark.primitive_counts:
        reason = "it has {} attributes and {} objects, not {} and {}"
        reason = reason.format(*count_primitives(dataset), *benchmark.primitive_counts)
        return identified.as_variant_of(benchmark.name, reason)
    if benchmark.pair_fingerprint not in (None, fingerprint):
        return identified.as_variant_of(benchmark.name, "its pair lists differ")

    counts = [len(dataset.samples[split]) for split in SPLITS]
    if not benchmark.image_counts or tuple(counts) == benchmark.image_counts:
        return identified
    reason = "its splits have {:,}, {:,} and {:,} images, for the published {:,}, {:,} and {:,}"
    reason = reason.format(*counts, *benchmark.image_counts)
    relative_errors = (
        abs(actual / expected - 1)
        for actual, expected in zip(counts, benchmark.image_counts, strict=True)
    )
    if max(relative_errors) > COUNT_TOLERANCE:
        return identified.as_variant_of(benchmark.name, reason)
    return replace(identified, notes=(f"{reason.capitalize()}.",))


def disambiguate_name(dataset: Dataset) -> Dataset:
    """Mark a custom dataset as a variant if its name is that of a benchmark."""
    if benchmark := _find_by_name(dataset):
        return dataset.as_variant_of(benchmark.name, "it only shares the name")
    return dataset


def count_primitives(dataset: Dataset) -> tuple[int, int]:
    return len(dataset.vocabulary.attrs), len(dataset.vocabulary.objs)


def fingerprint_pair_lists(dataset: Dataset) -> str:
    vocabulary = dataset.vocabulary
    indices = (zip(*vocabulary.primitives(dataset.pairs[split]), strict=True) for split in SPLITS)
    return compute_fingerprint(
        [[(vocabulary.attrs[a], vocabulary.objs[o]) for a, o in pairs] for pairs in indices]
    )


def _find_by_name(dataset: Dataset) -> Benchmark | None:
    name = re.sub(r"[^a-z0-9]", "", dataset.name.lower())
    return next((entry for entry in BENCHMARKS.values() if name in entry.directory_names), None)


def _guess_benchmark(dataset: Dataset) -> Benchmark | None:
    counts = count_primitives(dataset)
    if counts == CGQA_V1_PRIMITIVE_COUNTS:
        return BENCHMARKS["cgqa"]
    clothing = BENCHMARKS["clothing16k"]  # "clothing" is a generic name, so check the counts too.
    if dataset.name.lower() == "clothing" and counts == clothing.primitive_counts:
        return clothing
    return _find_by_name(dataset)
