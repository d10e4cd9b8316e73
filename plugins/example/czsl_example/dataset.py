from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from czsl_bench import SPLITS, CacheEntry, Dataset, Samples, Vocabulary

COLOURS = {"blue": (0, 0, 1), "green": (0, 1, 0), "red": (1, 0, 0), "yellow": (1, 1, 0)}
DIRECTIONS = {"bars": (0, 1), "rails": (1, 0), "slants": (1, 1)}
VOCABULARY = Vocabulary(tuple(COLOURS), tuple(DIRECTIONS))
UNSEEN = {"train": [], "val": [0, 4], "test": [8, 9]}  # A pair is attribute * 3 + object.
IMAGES_PER_PAIR = 12


def load_stripes() -> Dataset:
    seen = np.setdiff1d(np.arange(VOCABULARY.pair_count), UNSEEN["val"] + UNSEEN["test"])
    pairs = {split: np.union1d(seen, UNSEEN[split]).astype(np.int64) for split in SPLITS}
    samples = {}
    for split, split_pairs in pairs.items():
        names = (f"{split}-{pair}-{n}.png" for pair in split_pairs for n in range(IMAGES_PER_PAIR))
        samples[split] = Samples(tuple(names), split_pairs.repeat(IMAGES_PER_PAIR))
    directory = CacheEntry("datasets", "stripes-1").build("the example's stripes", draw_images)
    return Dataset("stripes", VOCABULARY, pairs, samples, directory, generated=True)


def draw_images(directory: Path) -> None:
    rng, coordinates = np.random.default_rng(0), np.indices((32, 32)).T
    for pair, (colour, direction) in enumerate(product(COLOURS.values(), DIRECTIONS.values())):
        for split, index in product(SPLITS, range(IMAGES_PER_PAIR)):
            wave = np.sin(coordinates @ direction * rng.uniform(0.8, 1.2) + rng.uniform(0, 7))
            pixels = 100 * (1 + wave[..., None]) * colour + rng.uniform(0, 50, (32, 32, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(directory / f"{split}-{pair}-{index}.png")
