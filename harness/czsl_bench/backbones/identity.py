"""An encoder's identity: a hash of what it is made of, and its output for a reference image."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from czsl_bench.backbones.backbone import Backbone
from czsl_bench.data.decoder import DECODER_VERSION
from czsl_bench.utils.files import compute_fingerprint


def hash_encoder(backbone: Backbone) -> str:
    """Hash the weights, the code, the preprocessing and the precision of a frozen encoder."""
    preprocessing, precision = (
        asdict(backbone.image.preprocessing),
        backbone.image.runtime.precision,
    )
    return compute_fingerprint(
        backbone.fingerprint, backbone.code_hashes, DECODER_VERSION, preprocessing, precision
    )


@torch.no_grad()
def encode_reference_image(
    backbone: Backbone, names: Collection[str]
) -> dict[str, NDArray[np.float32]]:
    """The features [1, ...] of a fixed, generated image. It is not square, so cropping shows."""
    tower, features = (
        backbone.image.eval(),
        {} if backbone.is_image_changed else backbone.references,
    )
    if missing := [name for name in names if name not in features]:
        noise = np.random.RandomState(0).randint(256, size=(12, 16, 3)).astype(np.uint8)
        image = Image.fromarray(noise.repeat(25, 0).repeat(25, 1))
        pixels = tower.runtime.send(np.stack([tower.preprocessing.read(image)]))
        features |= {
            name: x.float().cpu().numpy() for name, x in tower.encode(pixels, missing).items()
        }
    return {name: features[name] for name in names}


def is_close(actual: NDArray[Any], expected: NDArray[Any], *precisions: str) -> bool:
    """Whether two outputs differ only by rounding, relative to the range of `expected`."""
    tolerance = 2e-3 if set(precisions) <= {"float32"} else 4e-2
    finite = expected[np.isfinite(expected)]
    scale = (np.ptp(finite) or np.abs(finite).max()) if finite.size else 0
    return actual.shape == expected.shape and np.allclose(
        actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True
    )
