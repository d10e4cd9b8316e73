"""A backbone and datasets with C-GQA's sizes, for the subprocesses of `test_full_size.py`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import open_clip

import czsl_bench
import synthetic_data
from czsl_plugins.backbones.clip_models import from_clip
from czsl_plugins.backbones.tiny import build_random_clip

TEST_IMAGE_COUNT, SMALL_IMAGE_COUNT = 5098, 16


@czsl_bench.hookimpl
def czsl_backbones():
    target = "full_size_plugin:build_wide_backbone"
    return [czsl_bench.BackboneSpec(name="wide", summary="", target=target, text_tower=True)]


@czsl_bench.hookimpl
def czsl_datasets():
    return [
        czsl_bench.DatasetSpec(
            name=f"{name}:PATH", summary="", target=f"full_size_plugin:make_{name}_dataset"
        )
        for name in ("wide", "pooled", "small")
    ]


def build_wide_backbone():
    return from_clip(build_random_clip(width=768, layers=1), open_clip.get_tokenizer("ViT-B-32"))


def make_wide_dataset(path):
    """Features with ViT-L/14's shape, memory-mapped as in the feature store."""
    benchmark = czsl_bench.load_dataset(path)
    dataset = synthetic_data.make_feature_dataset(
        benchmark.vocabulary, benchmark.pairs, (512, 256, TEST_IMAGE_COUNT), 768, patches=1
    )
    for split, samples in dataset.samples.items():
        patches = np.load(Path(path, "patches.npy"), mmap_mode="r")[: len(samples)]
        dataset = synthetic_data.replace_samples(
            dataset, split, features={**samples.features, "patches": patches}
        )
    return replace(dataset, benchmark=benchmark.benchmark)


def make_pooled_dataset(path):
    """With C-GQA's counts of images."""
    benchmark = czsl_bench.load_dataset(path)
    return synthetic_data.make_feature_dataset(
        benchmark.vocabulary, benchmark.pairs, (26_920, 7_280, TEST_IMAGE_COUNT), 768, 1
    )


def make_small_dataset(path):
    benchmark = czsl_bench.load_dataset(path)
    dataset = synthetic_data.make_feature_dataset(
        benchmark.vocabulary, benchmark.pairs, (64, SMALL_IMAGE_COUNT, SMALL_IMAGE_COUNT)
    )
    for split, samples in dataset.samples.items():
        block_features = {
            f"depth{depth}": samples.features["patches"] for depth in (25, 50, 75, 100)
        }
        views = {f"view{index}": samples.features["pooled"] for index in range(8)}
        dataset = synthetic_data.replace_samples(
            dataset, split, features=samples.features | block_features | views
        )
    return dataset
