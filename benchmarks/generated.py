"""Generated data with the sizes of real benchmarks. Times depend on sizes, not on content."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from czsl_bench import SPLITS, Dataset, Samples, Split, Vocabulary
from czsl_bench.backbones.towers import Shapes
from czsl_bench.data.dataset import Indices
from czsl_bench.features.semantics import NameVectors
from czsl_datasets import standard_layout
from czsl_datasets.rows import Row, collect_pair_lists

Sizes = tuple[int, int, int, int]
"""The counts of attributes, objects, training pairs, and unseen pairs of the test split."""

FASHION = 25, 39, 176, 50
MIT_STATES = 115, 245, 1262, 400
UT_ZAPPOS = 16, 12, 83, 18
CGQA = 413, 674, 5592, 923


def make_dataset(sizes: Sizes, image_count: int, shapes: Shapes | None = None) -> Dataset:
    attr_count, obj_count, seen_count, unseen_count = sizes
    rng = np.random.default_rng(0)
    vocabulary = Vocabulary(*(tuple(f"{n:03}" for n in range(count)) for count in sizes[:2]))
    pairs = rng.permutation(attr_count * obj_count)[: seen_count + unseen_count]
    seen, evaluated = np.sort(pairs[:seen_count]), np.sort(pairs[-2 * unseen_count :])
    pair_lists: dict[Split, Indices] = {"train": seen, "val": evaluated, "test": evaluated}
    ids = tuple(map(str, range(image_count)))
    features = {
        name: rng.standard_normal((image_count, *shape), np.float32).astype(np.float16)
        for name, shape in (shapes or {}).items()
    }
    samples = {
        split: Samples(ids, rng.choice(pair_lists[split], image_count), features or None)
        for split in SPLITS
    }
    return Dataset("generated", vocabulary, pair_lists, samples, generated=True)


def make_name_vectors(vocabulary: Vocabulary, width: int, rng: np.random.Generator) -> NameVectors:
    attrs = rng.standard_normal((len(vocabulary.attrs), width), np.float32)
    objs = rng.standard_normal((len(vocabulary.objs), width), np.float32)
    return NameVectors("", "", attrs, objs)


def write_photos(root: Path, count: int, size: tuple[int, int]) -> list[str]:
    """JPEGs of low-frequency noise, whose file sizes are close to those of photos."""
    root.mkdir(parents=True)
    rng, files = np.random.default_rng(0), [str(root / f"{n}.jpg") for n in range(count)]
    for file in files:
        pixels = rng.integers(0, 256, (max(size[1] // 8, 8), max(size[0] // 8, 8), 3), np.uint8)
        Image.fromarray(pixels).resize(size).save(file, quality=90)
    return files


def write_image_dataset(
    root: Path,
    image_count: int,
    attr_count: int = 50,
    obj_count: int = 100,
    words_per_name: int = 1,
    image_size: tuple[int, int] = (8, 8),
) -> Path:
    """The standard layout, and `labels.csv` with the same rows. A fifth of the pairs is unseen."""
    rng, rows = np.random.default_rng(0), []
    for index in range(image_count):
        attr, obj = divmod(rng.integers(attr_count * obj_count), obj_count)
        split = SPLITS[rng.choice([0, 0, 0, 1, 2]) if (attr + obj) % 5 else 1 + attr % 2]
        names = "_".join([f"a{attr}"] * words_per_name), "_".join([f"o{obj}"] * words_per_name)
        rows.append(Row(f"{index}.jpg", *names, split))
    standard_layout.write_annotations(root, collect_pair_lists(rows), rows)
    write_photos(root / "images", image_count, image_size)
    lines = [standard_layout.METADATA_KEYS, *(row[:4] for row in rows)]
    (root / "labels.csv").write_text("\n".join(map(",".join, lines)))
    return root


def fill_scores(scores: NDArray[np.float32], dataset: Dataset) -> None:
    """Noise, with a margin added to the true pair for a top-1 accuracy of about 50%."""
    np.random.default_rng(0).standard_normal(dtype=np.float32, out=scores)
    scores[np.arange(len(scores)), dataset.samples["test"].labels] += 4.2


def write_class_dataset(
    root: Path, seen_count: int, unseen_count: int, image_count: int, width: int, noise: float
) -> Path:
    """A custom class-level dataset with precomputed features. All seen images are for training.

    A class's vector explains half of its mean. More `noise` delays the convergence of the labels.
    """
    rng, class_count = np.random.default_rng(0), seen_count + unseen_count

    def sample_normal(*shape: int) -> NDArray[np.float32]:
        return rng.standard_normal(shape, np.float32)

    latent = sample_normal(class_count, 20) / 20**0.5
    vectors = latent @ sample_normal(20, 1000) + sample_normal(class_count, 1000)
    projection = sample_normal(64, width) / 8  # Images and classes vary in the same subspace.
    means = latent @ sample_normal(20, 64) + sample_normal(class_count, 64) / 2
    labels = np.arange(image_count) % class_count
    (root / "semantics").mkdir(parents=True)
    shape = image_count, width
    features = np.lib.format.open_memmap(root / "features.npy", "w+", np.float32, shape)
    for indices in np.array_split(np.arange(image_count), image_count // 4096 + 1):
        projected = (means[labels[indices]] + noise * sample_normal(len(indices), 64)) @ projection
        features[indices] = np.maximum(projected + sample_normal(len(indices), width), 0)
    lines = (f"c{label},{'train' if label < seen_count else 'test'}\n" for label in labels)
    (root / "labels.csv").write_text("class,split\n" + "".join(lines))
    lines = (f"c{label}\n" for label in range(seen_count, class_count))
    (root / "unseen.txt").write_text("".join(lines))
    lines = (",".join([f"c{n}", *map("{:.4f}".format, row)]) for n, row in enumerate(vectors))
    (root / "semantics" / "w2v.csv").write_text("\n".join(lines))
    return root
