"""A small untrained CLIP with seeded random weights. It needs no download."""

from typing import Any

import numpy as np
import open_clip
import torch
from torch import nn

from czsl_bench import Backbone
from czsl_plugins.backbones.clip_models import from_clip


def load_tiny_backbone() -> Backbone:
    return from_clip(build_random_clip(), open_clip.get_tokenizer("ViT-B-32"))


def build_random_clip(width: int = 64, layers: int = 2, **text_options: Any) -> Any:
    heads = max(width // 64, 2)
    vision = {"image_size": 32, "patch_size": 8, "head_width": width // heads}
    text = {"heads": heads, **text_options}
    size = {"width": width, "layers": layers}
    clip = open_clip.CLIP(width, vision | size, text | size, quick_gelu=True)
    open_clip.set_model_preprocess_cfg(
        clip,
        {"size": 32, "resize_mode": "shortest", "interpolation": "bicubic"}
        | {"mean": (0.5, 0.5, 0.5), "std": (0.25, 0.25, 0.25)},
    )
    # NumPy's random numbers, unlike torch's, are the same on every processor.
    rng = np.random.default_rng(0)
    norms = {p for m in clip.modules() if isinstance(m, nn.LayerNorm) for p in m.parameters()}
    for _, parameter in sorted(clip.named_parameters()):
        if parameter.ndim and parameter not in norms:
            scale = (3 / parameter[0].numel()) ** 0.5 if parameter.ndim > 1 else 0.02
            values = rng.uniform(-scale, scale, parameter.shape)
            parameter.data = torch.from_numpy(values.astype(np.float32))
    return clip
