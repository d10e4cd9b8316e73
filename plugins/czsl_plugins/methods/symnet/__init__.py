"""SymNet (Li, Xu, Mao and Lu, 2020)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets


class SymNetConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [1e-4, 3e-4, 1e-3], "margin": [0.3, 0.5]}

    epochs: int = Field(300, ge=1)
    batch_size: int = Field(512, ge=1)
    width: int = Field(300, ge=1)
    hidden: int = Field(512, ge=1)
    """The hidden width of the two transformations."""
    margin: float = Field(0.5, gt=0)
    obj_weight: float = Field(0.01, ge=0)
    symmetry_weight: float = Field(0.02, ge=0)
    axiom_weight: float = Field(0.01, ge=0)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        mit = {"epochs": 1000, "lr": 3e-4, "hidden": 768, "margin": 0.3, "axiom_weight": 0.02}
        return build_presets({"mit-states": mit, "ut-zappos": {}}, {"patience": 20})
