"""What a model costs for one image: parameters, FLOPs and time."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from czsl_bench.backbones.backbone import Backbone
from czsl_bench.backbones.identity import hash_encoder
from czsl_bench.backbones.towers import Shapes
from czsl_bench.features.sources import FeatureSource
from czsl_bench.results.record import Size
from czsl_bench.scoring.scorer import TopKScorer
from czsl_bench.utils.runtime import Runtime

_frozen_tower_sizes: dict[tuple[Any, ...], Size] = {}


@torch.no_grad()
def profile_model(scorer: TopKScorer, source: FeatureSource, from_images: bool) -> dict[str, Size]:
    """The candidates are embedded beforehand. One slice of them is scored, and extrapolated."""
    model, runtime, context = scorer.model, scorer.runtime, scorer.model.context
    count = min(256 if runtime.is_cuda else 32, len(source))
    features, columns = (
        source.take(np.arange(count)),
        slice(0, min(scorer.width, len(scorer.candidates))),
    )
    slice_count = len(scorer.candidates) / columns.stop

    def embed_images(size: int) -> Any:
        return model.embed_images({name: x[:size] for name, x in features.items()}, scorer.pairs)

    embedded = {size: embed_images(size) for size in (1, count)}
    embedding = _measure_work(embed_images, count, runtime)
    scoring = _measure_work(
        lambda n: model.score(embedded[n], scorer.pairs, columns), count, runtime
    )
    tensors = set(model.state_dict(keep_vars=True).values()) - set(context.backbone.parameters())
    work = {name: embedding[name] + slice_count * scoring[name] for name in embedding}
    sizes = {"method": Size(parameters=sum(tensor.numel() for tensor in tensors), **work)}
    if from_images:
        sizes["backbone"] = _profile_tower(context.backbone, context.shapes, runtime)
    return sizes


def _profile_tower(backbone: Backbone, shapes: Shapes, runtime: Runtime) -> Size:
    tower, key = backbone.image, (hash_encoder(backbone), runtime, *shapes)
    if key in _frozen_tower_sizes and not backbone.is_image_changed:
        return _frozen_tower_sizes[key]
    count = 32 if runtime.is_cuda else 4
    pixels = runtime.send(np.zeros((count, *tower.preprocessing.crop, 3), np.uint8))
    work = _measure_work(lambda size: tower.encode(pixels[:size], shapes), count, runtime)
    size = Size(parameters=sum(parameter.numel() for parameter in tower.parameters()), **work)
    return size if backbone.is_image_changed else _frozen_tower_sizes.setdefault(key, size)


def _measure_work(
    compute: Callable[[int], object], count: int, runtime: Runtime
) -> dict[str, float]:
    """For one image. The time is the shorter of two calls with `count` images."""

    def measure_seconds() -> float:
        start = time.perf_counter()
        compute(count)
        if runtime.is_cuda:
            torch.cuda.synchronize(runtime.device)
        return time.perf_counter() - start

    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        compute(1)  # The counter does not cover every fused attention kernel.
    seconds = min(measure_seconds(), measure_seconds())
    return {"flops": counter.get_total_flops(), "milliseconds": 1e3 * seconds / count}
