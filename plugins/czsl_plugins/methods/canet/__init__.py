"""Conditional attributes (Wang, Liu, Jing, Chen, Liang, Wang and Shen, 2023)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, ScoringOnly, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets


class CaNetConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"tau": [0.02, 0.05], "alpha": [0.2, 0.4, 0.6]}

    epochs: int = Field(500, ge=1)
    batch_size: int = Field(256, ge=1)
    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    width: int = Field(300, ge=1)
    """Joint embedding dimension. The word vector dimension is used if it is larger."""
    tau: float = Field(0.02, gt=0)
    alpha: ScoringOnly[float] = Field(0.4, ge=0, le=1)
    """The fraction of the score that comes from the primitives."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        published = {
            "mit-states": {"epochs": 800, "tau": 0.05, "alpha": 0.2},
            "ut-zappos": {},
            "cgqa": {"epochs": 1000, "tau": 0.05},
        }
        return build_presets(published, {"patience": 50})
