"""Decodes an image file as an image viewer displays it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import Image, ImageOps

S = TypeVar("S")
T = TypeVar("T")

ImageInput = str | Path | Image.Image

DECODER_VERSION = 2
"""Part of the cache keys. Increment it when a file would decode to different pixels."""

DECODING_ERRORS = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)


def open_rgb(source: ImageInput | IO[bytes], min_side: int | None = None) -> Image.Image:
    """Decode to 8-bit RGB, with the EXIF orientation applied and transparency on white.

    A JPEG may be decoded at 1/2, 1/4 or 1/8 scale, if both sides keep `min_side` pixels.
    """
    with (
        nullcontext(source.copy())
        if isinstance(source, Image.Image)
        else Image.open(source) as file
    ):
        if min_side:
            file.draft(None, (min_side, min_side))
        ImageOps.exif_transpose(file, in_place=True)
        image: Image.Image = file
        if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white.
            image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        return image if image.mode == "RGB" else image.convert("RGB")


@contextmanager
def create_parallel_map(
    thread_count: int,
) -> Iterator[Callable[[Callable[[S], T], Iterable[S]], Iterator[T]]]:
    """Yield a threaded `map` that cancels its pending tasks on an error or Ctrl-C."""
    pool = ThreadPoolExecutor(thread_count)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
