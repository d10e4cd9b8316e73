"""A generated dataset of coloured shapes. It demonstrates the harness, and is no benchmark."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from czsl_bench import SPLITS, CacheEntry, Dataset, Samples, Split
from czsl_bench.data import NamedPair
from czsl_datasets import standard_layout
from czsl_datasets.classes.builder import build_class_dataset
from czsl_datasets.rows import Row

VERSION = 1
IMAGE_SIZE = 48
IMAGES_PER_PAIR: dict[Split, int] = {"train": 24, "val": 6, "test": 6}

COLOURS = {
    "blue": (50, 90, 220),
    "brown": (130, 85, 45),
    "green": (50, 165, 70),
    "orange": (240, 140, 35),
    "pink": (245, 140, 190),
    "purple": (135, 60, 185),
    "red": (215, 45, 45),
    "yellow": (235, 215, 55),
}


def _make_polygon(*radii: float, vertex_count: int, phase: float = 0.0) -> np.ndarray:
    """Return [vertex_count, 2] vertices, clockwise from the top, cycling through `radii`."""
    angles = 2 * np.pi * (np.arange(vertex_count) + phase) / vertex_count
    return np.resize(radii, vertex_count)[:, None] * np.stack([np.sin(angles), -np.cos(angles)], 1)


SHAPES = {
    "bar": _make_polygon(1.0, vertex_count=4, phase=0.5) * (1.4, 0.45),
    "circle": _make_polygon(0.9, vertex_count=32),
    "pillar": _make_polygon(1.0, vertex_count=4, phase=0.5) * (0.45, 1.4),
    "square": _make_polygon(1.25, vertex_count=4, phase=0.5),
    "star": _make_polygon(1.1, 0.42, vertex_count=10),
    "triangle": _make_polygon(1.1, vertex_count=3),
}


def load_pairs() -> Dataset:
    root = CacheEntry("datasets", f"demo-{VERSION}").build(
        "the generated demo set", _generate_dataset
    )
    return replace(standard_layout.read_dataset(root), name="demo", generated=True)


def load_classes() -> Dataset:
    source = load_pairs()
    ids = tuple(image for split in SPLITS for image in source.samples[split].ids)
    labels = np.concatenate([source.samples[split].labels for split in SPLITS])
    classes, labels = np.unique(labels, return_inverse=True)
    unseen = np.flatnonzero(~np.isin(classes, source.pairs["train"]))
    indices = np.split(np.arange(len(ids)), [len(source.samples["train"])])
    names = list(map(source.vocabulary.name, classes.tolist()))
    dataset = build_class_dataset(
        source.image_dir / "images",
        names,
        Samples(ids, labels),
        indices[0],
        indices[1],
        unseen,
        None,
    )
    colours, shapes = source.vocabulary.primitives(classes)
    vectors = np.hstack(
        [np.eye(len(COLOURS))[colours], np.eye(len(SHAPES))[shapes]], dtype=np.float32
    )
    return replace(
        dataset, name="demo-classes", class_vectors={"att": vectors}, notes=(), generated=True
    )


def _generate_dataset(root: Path) -> None:
    def get_diagonals(*offsets: int) -> list[NamedPair]:
        return [
            (colour, shape)
            for row, colour in enumerate(COLOURS)
            for column, shape in enumerate(SHAPES)
            if (row - column) % len(COLOURS) in offsets
        ]

    # The last diagonal is in no list: its pairs are candidates in the open world only.
    seen = get_diagonals(0, 1, 3, 4, 6)
    pair_lists: dict[Split, list[NamedPair]] = {
        "train": seen,
        "val": seen + get_diagonals(2),
        "test": seen + get_diagonals(5),
    }
    rows = [
        Row(f"{split}-{colour}-{shape}-{index}.png", colour, shape, split)
        for split in SPLITS
        for colour, shape in pair_lists[split]
        for index in range(IMAGES_PER_PAIR[split] * (1 if (colour, shape) in seen else 4))
    ]
    standard_layout.write_annotations(root, pair_lists, rows)
    (root / "images").mkdir()
    rng = np.random.default_rng(VERSION)
    for row in rows:
        _draw_image(row.attr, row.obj, rng).save(root / "images" / row.image)


def _draw_image(colour: str, shape: str, rng: np.random.Generator) -> Image.Image:
    background = int(rng.integers(15, 60))
    image = Image.new("RGB", (IMAGE_SIZE, IMAGE_SIZE), (background, background, background))
    vertices = IMAGE_SIZE * (SHAPES[shape] * rng.uniform(0.32, 0.42) + rng.uniform(0.45, 0.55, 2))
    fill = np.clip(COLOURS[colour] + rng.normal(0, 14, 3), 0, 255).astype(int)
    ImageDraw.Draw(image).polygon(vertices.ravel().tolist(), fill=tuple(fill.tolist()))
    noisy = np.asarray(image) + rng.normal(0, 8, (IMAGE_SIZE, IMAGE_SIZE, 3))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
