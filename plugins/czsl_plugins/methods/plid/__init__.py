"""Prompting language-informed distribution (Bao, Chen, Huang and Kong, 2024)."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Needs, Presets, SearchSpace, Situation
from czsl_plugins.methods.published import PromptedConfig, build_presets


class PlidConfig(PromptedConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [1e-5, 1e-4], "dropout": [0.1, 0.5]}

    epochs: int = Field(25, ge=1)
    batch_size: int = Field(256, ge=1)
    lr: float = Field(1e-4, gt=0)
    weight_decay: float = Field(1e-5, ge=0)
    milestones: tuple[int, ...] = (5, 10, 15, 20)
    sentences: int = Field(32, ge=1)
    """The maximum number of descriptions per pair."""
    views: int = Field(8, ge=0, le=8)
    """The number of crops that an image attends to. Each costs a pass of the image tower."""
    last_block: bool = False
    """Train the image tower's last block."""
    token_dropout: float = Field(0.3, ge=0, lt=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    primitive_weight: float = Field(0.01, ge=0)
    smoothing: float = Field(0.001, ge=0, lt=1)
    """Label smoothing: the fraction given to the other pairs with the same attribute."""
    by_object: bool = False
    """Use one variance for all pairs of an object."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        large: dict[str, Any] = {"sentences": 64, "batch_size": 128}
        mit = {"epochs": 50, "milestones": (10, 20, 30, 40), "lr": 5e-5, "weight_decay": 2e-5}
        cgqa = {"epochs": 20, "milestones": (4, 8, 12, 16), "lr": 1e-5, "smoothing": 0.01}
        published: Presets = {
            "mit-states": large | mit | {"dropout": 0.5, "primitive_weight": 0.1, "smoothing": 0},
            "ut-zappos": {"last_block": True, "accumulate": 2},
            "cgqa": large | cgqa | {"last_block": True, "accumulate": 2, "by_object": True},
        }
        return build_presets(published, {})

    def needs(self) -> Needs:
        return Needs(features=("pooled", *(f"view{index}" for index in range(self.views))))
