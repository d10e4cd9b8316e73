"""Backbones from open_clip."""

from collections.abc import Callable
from typing import Any

import open_clip
from open_clip.transformer import VisionTransformer
from torch import Tensor

from czsl_bench import Backbone, BenchError, Features, ImageTower, Preprocessing, Runtime
from czsl_bench.utils import make_unknown_name_error
from czsl_plugins.backbones.clip_text import ClipText
from czsl_plugins.backbones.quick_gelu import fold_quick_gelu
from czsl_plugins.backbones.skip_init import SkipInit


def load_clip_backbone(name: str) -> Backbone:
    architecture, _, tag = name.partition(":")
    if architecture not in open_clip.list_models():
        raise BenchError(
            f"open_clip has no architecture {architecture!r}. Give open_clip:ARCH:TAG."
        )
    if not (pretrained := open_clip.get_pretrained_cfg(architecture, tag)):
        tags = open_clip.list_pretrained_tags_by_model(architecture)
        raise make_unknown_name_error(f"tag of {architecture}", tag, tags)
    try:
        # OpenAI's weights give wrong features with the plain GELU that `ViT-B-32` would have.
        quick_gelu = pretrained.get("quick_gelu", False)
        with SkipInit():  # Loading is strict, so every weight is overwritten.
            clip = open_clip.create_model(architecture, tag, force_quick_gelu=quick_gelu)
        tokenizer = open_clip.get_tokenizer(architecture)
    except (OSError, RuntimeError, ImportError) as error:
        raise BenchError(f"Cannot load {architecture} ({tag}): {error}") from error
    return from_clip(clip, tokenizer)


def from_clip(clip: Any, tokenizer: Callable[[list[str]], Tensor]) -> Backbone:
    image = ClipImage(clip.visual)
    del clip.visual
    text_model = getattr(clip, "text", clip)
    has_resblocks = hasattr(getattr(text_model, "transformer", None), "resblocks")
    text = ClipText(clip, tokenizer, clip.embed_dim) if has_resblocks else None
    return Backbone(image, text, copy=False)


class ClipImage(ImageTower):
    def __init__(self, visual: Any) -> None:
        super().__init__()
        self.visual = visual
        config = visual.preprocess_cfg
        size = config["size"]
        crop = (size, size) if isinstance(size, int) else tuple(size)
        self.preprocessing = Preprocessing(
            resize=min(crop) if config["resize_mode"] == "shortest" else crop,
            crop=crop,
            interpolation=config["interpolation"],
            mean=tuple(config["mean"]),
            std=tuple(config["std"]),
        )
        if isinstance(visual, VisionTransformer):
            visual.output_tokens = True
            indices = range(len(visual.transformer.resblocks))
            self.block_names = [f"visual.transformer.resblocks.{index}" for index in indices]
            self.branches = [("ln_1", "ls_1"), ("ln_2", "ls_2")]

    def forward(self, images: Tensor) -> Features:
        if isinstance(self.visual, VisionTransformer):
            pooled, tokens = self.visual(images)
            return {"pooled": pooled, "patches": tokens @ self.visual.proj}  # In the joint space.
        outputs = self.visual.forward_intermediates(images, indices=1)
        patches = outputs["image_intermediates"][-1].flatten(2).mT
        return {"pooled": outputs["image_features"], "patches": patches}

    def project(self, states: Tensor) -> Tensor:
        if not self.branches or self.visual.pool_type != "tok" or self.visual.attn_pool:
            return super().project(states)
        with self.runtime.autocast():
            return self.visual.ln_post(states) @ self.visual.proj

    def prepare_for_runtime(self, runtime: Runtime) -> None:
        fold_quick_gelu(self)
        super().prepare_for_runtime(runtime)
