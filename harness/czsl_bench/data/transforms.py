"""Converts image files to a backbone's input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torchvision.transforms import InterpolationMode, functional

from czsl_bench.data.augmentation import flip_randomly, sample_crop_box, warp_randomly
from czsl_bench.data.constants import Augmentation
from czsl_bench.data.decoder import DECODING_ERRORS, ImageInput, create_parallel_map, open_rgb
from czsl_bench.utils.errors import BenchError

Pixels = NDArray[np.uint8]

_OVERSAMPLING = 3
"""A large JPEG is decoded at reduced scale, but at least this many times the resize target."""


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre, and normalise."""

    resize: int | tuple[int, int]
    """The shorter side, or the height and width."""
    crop: tuple[int, int]
    interpolation: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def read(self, path: ImageInput, augmentation: Augmentation = "none", seed: int = 0) -> Pixels:
        """Return uint8 [H, W, 3]. Normalising on the device transfers a quarter of the bytes."""
        min_side = _OVERSAMPLING * int(np.max(self.resize))
        try:
            image = open_rgb(path, None if augmentation == "crop" else min_side)
        except DECODING_ERRORS as error:
            raise BenchError(
                f"Cannot read the image {path}: {getattr(error, 'strerror', None) or error}."
            ) from error
        if augmentation == "none":
            return np.asarray(self._resize_and_crop(image))
        rng = np.random.default_rng(seed)
        if augmentation == "crop":
            resampling = Image.Resampling[self.interpolation.upper()]
            image = image.crop(sample_crop_box(image, rng)).resize(self.crop[::-1], resampling)
        else:
            image = warp_randomly(self._resize_and_crop(image), rng)
        return np.asarray(flip_randomly(image, rng))

    def batches(
        self,
        paths: Sequence[ImageInput],
        size: int,
        augmentation: Augmentation = "none",
        on_error: Callable[[int, BenchError], None] | None = None,
        seeds: Sequence[int] = (),
    ) -> Iterator[Pixels]:
        """Yield batches [size, H, W, 3]. Threads decode the next batch in the background.

        With `on_error`, an image that cannot be read is left out. Image `i` is augmented with the
        seed `seeds[i]`.
        """

        def read_image(index: int) -> Pixels | None:
            try:
                return self.read(paths[index], augmentation, seeds[index] if seeds else 0)
            except BenchError as error:
                if on_error is None:
                    raise
                on_error(index, error)
                return None

        indices = range(len(paths))
        with create_parallel_map(torch.get_num_threads()) as parallel_map:
            pending = parallel_map(read_image, indices[:size])
            for stop in range(size, len(paths) + size, size):
                ready, pending = pending, parallel_map(read_image, indices[stop : stop + size])
                if images := [image for image in ready if image is not None]:
                    yield np.stack(images)

    def _resize_and_crop(self, image: Image.Image) -> Image.Image:
        image = functional.resize(image, self.resize, InterpolationMode(self.interpolation))
        return functional.center_crop(image, self.crop)
