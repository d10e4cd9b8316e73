"""LabelEmbed+ (Nagarajan and Grauman, 2018)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets


class LePlusConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-5, 2e-4, 1e-3], "margin": [0.5, 2]}

    epochs: int = Field(2000, ge=1)
    batch_size: int = Field(512, ge=1)
    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    width: int = Field(300, ge=1)
    """Joint embedding dimension. The word vector dimension is used if it is larger."""
    margin: float = Field(0.5, gt=0)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        return build_presets({"mit-states": {}, "ut-zappos": {}, "cgqa": {}}, {"patience": 100})
