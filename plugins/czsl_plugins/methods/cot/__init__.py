"""Composition transformer (Kim, Lee, Park and Sohn, 2023)."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Needs, Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import add_frozen_preset, build_presets

LEVEL_FEATURES = ("depth75", "depth50", "depth25")


class CotConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [1e-4, 3e-4], "mix_from": [12, 24]}

    epochs: int = Field(36, ge=1)
    lr: float = Field(1e-4, gt=0)
    word_lr: float = Field(2.5e-6, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    milestones: tuple[int, ...] = (23, 30)
    decay: float = Field(0.1, gt=0, le=1)
    width: int = Field(300, ge=1)
    """Joint embedding dimension. The word vector dimension is used if it is larger."""
    tau: float = Field(0.05, gt=0)
    mix_from: int = Field(24, ge=1)
    """From this epoch on, half of the batches mix in images of rare attributes."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        tuned: dict[str, Any] = {"tune": "full", "augment": "crop"}
        published = dict.fromkeys(("mit-states", "ut-zappos", "cgqa"), tuned)
        return add_frozen_preset(build_presets(published, {"patience": 0}), situation.benchmark)

    def needs(self) -> Needs:
        return Needs(features=("pooled", *LEVEL_FEATURES))
