"""Random image augmentations. One generator per image keeps threaded loading reproducible."""

import math

import numpy as np
from PIL import Image
from torchvision.transforms import functional

AUGMENTATION_VERSION = 1
"""Part of the cache key of stored views. Increment it when a seed's output changes."""

_MAX_ASPECT_RATIO = 4 / 3


def flip_randomly(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return functional.hflip(image) if rng.random() < 0.5 else image


def sample_crop_box(image: Image.Image, rng: np.random.Generator) -> tuple[int, int, int, int]:
    """Sample (left, top, right, bottom) with the distribution of `RandomResizedCrop`.

    That torchvision class draws from torch's global generator, which threads cannot share
    reproducibly.
    """
    for _ in range(10):
        area = image.width * image.height * rng.uniform(0.08, 1)
        ratio = _MAX_ASPECT_RATIO ** rng.uniform(-1, 1)
        width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < width <= image.width and 0 < height <= image.height:
            left = int(rng.integers(image.width - width + 1))
            top = int(rng.integers(image.height - height + 1))
            break
    else:  # The largest central box with an allowed aspect ratio.
        width = min(image.width, round(image.height * _MAX_ASPECT_RATIO))
        height = min(image.height, round(image.width * _MAX_ASPECT_RATIO))
        left, top = (image.width - width) // 2, (image.height - height) // 2
    return left, top, left + width, top + height


def warp_randomly(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Warp the perspective with probability 0.5 and rotate by up to 5°, as in CSP and Troika."""
    if rng.random() < 0.5:
        unit_corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        moved = abs(unit_corners - rng.uniform(0, 0.25, (4, 2)))
        start, end = ((xy * image.size).round().tolist() for xy in (unit_corners, moved))
        image = functional.perspective(image, start, end)
    return functional.rotate(image, rng.uniform(-5, 5))
