"""Small generated datasets and models for the tests."""

from dataclasses import replace

import numpy as np
import torch
from hypothesis import HealthCheck, settings
from PIL import Image

import czsl_bench
from czsl_bench import SPLITS, Context, Dataset, Pairs, Runtime, Samples, Vocabulary
from czsl_bench.features.semantics import NameVectors
from czsl_bench.models.checkpoint import Checkpoint
from czsl_bench.results import Store
from czsl_datasets import standard_layout
from czsl_datasets.rows import Row

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

CPU = Runtime(torch.device("cpu"), "float32")
DATASETS = {}
REUSES_FIXTURE = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
QUICK = {"epochs": 3, "batch_size": 32, "lr": 3e-3}


def make_vocabulary(attrs, objs):
    return Vocabulary(
        tuple(f"a{i:03}" for i in range(attrs)), tuple(f"o{i:03}" for i in range(objs))
    )


def make_labelled_dataset(attrs, objs, seen, labels, unseen=None):
    """A dataset with no images, whose validation and test splits both have these labels."""
    labels = np.array(labels)
    samples = Samples(tuple(f"{row}.png" for row in range(len(labels))), labels)
    listed = np.unique(labels if unseen is None else np.array([*seen, *unseen]))
    pairs = {"train": np.unique(seen), "val": listed, "test": listed}
    return Dataset("toy", make_vocabulary(attrs, objs), pairs, dict.fromkeys(SPLITS, samples))


def make_diagonal_lists(attrs, objs):
    pairs = np.arange(attrs * objs)
    offset = (pairs // objs + pairs % objs) % 6
    return {
        split: pairs[(offset < 3) | (offset == k)]
        for split, k in zip(SPLITS, (0, 3, 4), strict=True)
    }


def make_feature_dataset(vocabulary=None, lists=None, counts=(240, 120, 120), width=64, patches=4):
    """Ready features: an attribute's vector plus an object's, and noise."""
    vocabulary, lists = vocabulary or make_vocabulary(6, 6), lists or make_diagonal_lists(6, 6)
    random = np.random.default_rng(0)
    by_attr, by_obj = (
        random.normal(size=(len(n), width)) for n in (vocabulary.attrs, vocabulary.objs)
    )

    def samples(split, count):
        labels = np.resize(random.permutation(lists[split]), count)
        attrs, objs = vocabulary.primitives(labels)
        centre = (by_attr[attrs] + by_obj[objs] + random.normal(0, 2, (count, width)))[:, None]
        tokens = centre.astype("f4") + random.standard_normal((count, patches, width), "f4")
        features = {"pooled": tokens.mean(1).astype("f2"), "patches": tokens.astype("f2")}
        return Samples(tuple(f"{split}-{row}" for row in range(count)), labels, features)

    splits = {split: samples(split, n) for split, n in zip(SPLITS, counts, strict=True)}
    return Dataset("toy", vocabulary, lists, splits, generated=True)


def replace_samples(dataset, split, **changes):
    return replace(
        dataset, samples={**dataset.samples, split: replace(dataset.samples[split], **changes)}
    )


def write_image_dataset(root, images_per_pair=2):
    """The standard layout, with pictures of noise."""
    seen = [("red", "hat"), ("blue", "shoe"), ("green", "hat")]
    lists = {"train": seen, "val": [*seen, ("red", "shoe")], "test": [*seen, ("blue", "hat")]}
    rows = [
        Row(f"{split}-{attr}-{obj}-{index}.png", attr, obj, split)
        for split, pairs in lists.items()
        for attr, obj in pairs
        for index in range(images_per_pair)
    ]
    standard_layout.write_annotations(root, lists, rows)
    (root / "images").mkdir()
    random = np.random.default_rng(0)
    for row in rows:
        Image.fromarray(random.integers(0, 256, (24, 20, 3), "u1")).save(
            root / "images" / row.image
        )
    return root


def make_context(dataset, backbone=None, vectors=False, unseen=False):
    """With `vectors`, names have random vectors and no prompts."""
    vocabulary, random = dataset.vocabulary, np.random.default_rng(1)
    sources = [
        random.standard_normal((len(names), 10), "f4")
        for names in (vocabulary.attrs, vocabulary.objs)
    ]
    return Context(
        vocabulary,
        Pairs.from_ids(dataset.pairs["train"], vocabulary, CPU),
        Pairs.from_ids(dataset.candidates("ow").unseen, vocabulary, CPU) if unseen else None,
        {name: array.shape[1:] for name, array in dataset.samples["train"].features.items()},
        backbone or czsl_bench.load_backbone("tiny"),
        [NameVectors("random", "", *sources)] if vectors else [],
    )


def run_method(method, dataset, setting="cw", **options):
    """The records of a run with the `tiny` backbone."""
    options = {"backbone": "tiny", "device": "cpu", **options}
    frame = czsl_bench.run(method, dataset, setting, **options)
    return [czsl_bench.load_record(run_id) for run_id in frame["id"]]


def read_saved_scores(record, directory):
    czsl_bench.rescore(record.id, save_scores=directory / "scores.npy", device="cpu")
    return np.load(directory / "scores.npy")


def read_checkpoint(record):
    return Checkpoint.from_file(Store().get_checkpoint_path(record.id))


def assert_same_weights(first, second):
    first, second = (read_checkpoint(record).state for record in (first, second))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
