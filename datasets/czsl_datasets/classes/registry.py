"""Metadata of the five xlsa17 benchmarks. The plugin hook imports this: avoid slow imports."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from czsl_bench import Archive, Download

if TYPE_CHECKING:
    from czsl_bench import Dataset

XLSA17 = Download(
    kind="datasets",
    name="xlsa17",
    terms="Features and splits by Xian, Lampert, Schiele and Akata. Each dataset's own terms "
    "apply; CUB is for non-commercial research.",
    archives=(
        Archive(
            url="http://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip",
            size=900_000_000,  # Estimated from 109,000 features of 2,048 numbers.
            unpacked=2_500_000_000,
            members=r"(?:xlsa17/)?data/(\w+/(?:res101|\w+_splits)\.mat)",
        ),
    ),
)


@dataclass(frozen=True)
class ClassBenchmark:
    name: str
    subject: str
    class_counts: tuple[int, int]
    """The numbers of seen and of unseen classes."""
    image_counts: tuple[int, int, int]
    """The numbers of trainval images, of seen test images and of unseen test images."""
    aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return "{} seen and {} unseen {}, as ResNet-101 features".format(
            *self.class_counts, self.subject
        )


_APY_ALIASES = {w.replace(" ", ""): w for w in ("dining table", "potted plant", "tv monitor")}

CLASS_BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        ClassBenchmark("awa1", "animals", (40, 10), (19_832, 4_958, 5_685)),
        ClassBenchmark("awa2", "animals", (40, 10), (23_527, 5_882, 7_913)),
        ClassBenchmark("cub", "birds", (150, 50), (7_057, 1_764, 2_967)),
        ClassBenchmark("sun", "scenes", (645, 72), (10_320, 2_580, 1_440)),
        ClassBenchmark("apy", "objects", (20, 12), (5_932, 1_483, 7_924), _APY_ALIASES),
    )
}


def identify_benchmark(dataset: Dataset) -> Dataset:
    """Return `dataset` named as the benchmark with the same class and image counts, if any."""
    seen_count, is_seen = len(dataset.seen_by("test")), dataset.shows_seen_pair("test")
    class_counts = seen_count, len(dataset.listed_pairs) - seen_count
    trainval_count = len(dataset.samples["train"]) + len(dataset.samples["val"])
    image_counts = trainval_count, int(is_seen.sum()), int((~is_seen).sum())
    for benchmark in CLASS_BENCHMARKS.values():
        if (benchmark.class_counts, benchmark.image_counts) == (class_counts, image_counts):
            name, aliases = benchmark.name, {**benchmark.aliases, **dataset.aliases}
            return replace(dataset, name=name, benchmark=name, published=True, aliases=aliases)
    if (name := re.sub(r"[^a-z0-9]", "", dataset.name.lower())) in CLASS_BENCHMARKS:
        return dataset.as_variant_of(name, "its counts of classes or images differ")
    return dataset
