"""Fixed crops of an image, whose pooled features are named `view0` to `view7`."""

from torch import Tensor
from torch.nn import functional as F

# The top, the left and the side length, as fractions of the image's size.
_CROPS = [(0.15, 0.15, 0.7), (0, 0, 0.6), (0.4, 0.4, 0.6), (0, 0.4, 0.6), (0.4, 0, 0.6)]
_CROPS += [(0.25, 0.25, 0.5), (0, 0.1, 0.8), (0.2, 0.1, 0.8)]
VIEWS = {f"view{index}": index for index in range(len(_CROPS))}


def crop_view(images: Tensor, name: str) -> Tensor:
    """Crop images [B, 3, H, W] and resize them to [H, W]. Every second view is mirrored."""
    (top, left, side), size = _CROPS[VIEWS[name]], images.shape[2:]
    for axis, start, length in zip((2, 3), (top, left), size, strict=True):
        images = images.narrow(axis, int(start * length), int(side * length))
    images = F.interpolate(images, size, mode="bilinear")
    return images.flip(3) if VIEWS[name] % 2 else images
