"""Troika (Huang, Gong, Feng, Zhang, Lv and Wang, 2024)."""

from typing import ClassVar, Literal

from pydantic import Field

from czsl_bench import Augmentation, Needs, Presets, SearchSpace, Situation, Tuning
from czsl_plugins.methods.published import PromptedConfig, build_presets


class TroikaConfig(PromptedConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [1e-4, 2.5e-4, 5e-4], "layers": [2, 3]}

    epochs: int = Field(15, ge=1)
    lr: float = Field(5e-4, gt=0)
    weight_decay: float = Field(1e-5, ge=0)
    schedule: Literal["constant", "one-cycle", "halving"] = "halving"
    tune: Tuning = "adapters"
    augment: Augmentation = "perspective"
    layers: int = Field(2, ge=1, le=12)
    """The number of cross-modal traction layers."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout rate in the traction layers."""
    token_dropout: float = Field(0.3, ge=0, lt=1)
    primitive_weight: float = Field(1.0, ge=0)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        published = {
            "mit-states": {"lr": 1e-4, "batch_size": 64, "epochs": 10, "layers": 3, "dropout": 0.1},
            "ut-zappos": {},
            "cgqa": {"lr": 3.125e-6, "batch_size": 16, "token_dropout": 0, "primitive_weight": 0.1},
        }
        return build_presets(published, {})

    def needs(self) -> Needs:
        return Needs(features=("pooled", "patches"))
