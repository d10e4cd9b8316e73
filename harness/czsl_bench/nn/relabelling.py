"""The self-training loop of transductive methods: label the images, then refit the classifiers."""

import hashlib
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from czsl_bench.nn.layers import dot

_BLOCK_SIZE = 2048


def relabel(
    images: Tensor, classifiers: Tensor, remake: Callable[[Tensor], Tensor], iterations: int
) -> Tensor:
    """Return the classifiers [n, D] after `iterations` iterations on `images` [N, D].

    `remake` receives each class's mean image (zero for an empty class) and must depend on nothing
    else, so that whole cycles can be skipped once the labels repeat.
    """
    sums = torch.zeros_like(classifiers, dtype=torch.float64)
    labels = torch.full((len(images),), -1, device=images.device)
    step, steps_by_labels = 0, dict[bytes, int]()
    while step < iterations:
        previous, labels = labels, _predict_labels(images, classifiers.float())
        key = hashlib.sha256(labels.cpu().numpy().data).digest()
        if period := step - steps_by_labels.get(key, step):
            step += (iterations - 1 - step) // period * period
        steps_by_labels[key] = step
        for changed in (labels != previous).nonzero()[:, 0].split(_BLOCK_SIZE):
            x = images[changed].double()
            sums.index_add_(0, labels[changed], x)
            if step:
                sums.index_add_(0, previous[changed], x.neg_())
        counts = labels.bincount(minlength=len(sums))[:, None]
        classifiers = remake(torch.where(counts > 0, sums / counts.clamp(min=1), 0))
        step += 1
    return classifiers


@torch.no_grad()
def _predict_labels(images: Tensor, classifiers: Tensor) -> Tensor:
    if images.is_cuda:
        return torch.cat([dot(x, classifiers).argmax(1) for x in images.split(64 * _BLOCK_SIZE)])
    # `argmax` is faster in NumPy.
    labels = [dot(x, classifiers).numpy().argmax(1) for x in images.split(_BLOCK_SIZE)]
    return torch.from_numpy(np.concatenate(labels))
