"""Backbones from timm."""

from typing import Any

import timm
from timm.data.config import resolve_model_data_config
from timm.models.vision_transformer import Block
from torch import Tensor

from czsl_bench import Backbone, BenchError, Features, ImageTower, Preprocessing


def load_timm_backbone(name: str) -> Backbone:
    try:
        model = timm.create_model(name, pretrained=True, num_classes=0)
    except (OSError, RuntimeError) as error:
        raise BenchError(f"Cannot load the timm model {name!r}: {error}") from error
    return Backbone(TimmImage(model), copy=False)


class TimmImage(ImageTower):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.block_names = [
            f"model.{stage['module']}" for stage in getattr(model, "feature_info", ())
        ]
        if self.block_names and isinstance(self.get_submodule(self.block_names[0]), Block):
            self.branches = [("norm1", "ls1"), ("norm2", "ls2")]
        self.channel_axis = -1 if getattr(model, "output_fmt", "NCHW") == "NHWC" else 1
        config = resolve_model_data_config(model)
        _, height, width = config["input_size"]
        resized = int(height / config["crop_pct"]), int(width / config["crop_pct"])
        self.preprocessing = Preprocessing(
            resize=resized if config["crop_mode"] == "squash" else max(resized),
            crop=(height, width),
            interpolation=config["interpolation"],
            mean=tuple(config["mean"]),
            std=tuple(config["std"]),
        )

    def forward(self, images: Tensor) -> Features:
        output = self.model.forward_features(images)
        start = getattr(self.model, "num_prefix_tokens", 0) if output.ndim == 3 else 0
        patches = self.as_tokens(output)[:, start:]  # After the class token and any registers.
        return {"pooled": self.model.forward_head(output, pre_logits=True), "patches": patches}
