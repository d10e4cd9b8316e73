"""Siamese contrastive embedding (Li, Yang, Wei, Deng and Yang, 2022), as released."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets


class ScenConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"scale": [20, 100], "contrast_weight": [1, 4, 8]}

    epochs: int = Field(300, ge=1)
    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    width: int = Field(300, ge=1)
    """Joint embedding dimension. The word vector dimension is used if it is larger."""
    scale: float = Field(100, gt=0)
    margin: float = Field(1.0, gt=0)
    primitive_weight: float = Field(1.0, ge=0)
    contrast_weight: float = Field(51 * 10 / 128, ge=0)
    """The authors' code sums over ten negatives and divides by the batch size."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        published: Presets = {
            "mit-states": {"epochs": 150, "scale": 20},
            "ut-zappos": {},
            "cgqa": {"margin": 0.4, "primitive_weight": 0.5, "contrast_weight": 100 * 10 / 128},
        }
        return build_presets(published, {"patience": 50})
