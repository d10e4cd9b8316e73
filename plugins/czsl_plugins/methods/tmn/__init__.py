"""Task-driven modular networks (Purushwalkam, Nickel, Gupta and Ranzato, 2019)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets


class TmnConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [1e-4, 1e-3], "layers": [1, 2, 3]}

    epochs: int = Field(100, ge=1)
    batch_size: int = Field(256, ge=1)
    lr: float = Field(1e-4, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    gate_lr: float = Field(0.01, gt=0)
    layers: int = Field(3, ge=1, le=8)
    modules: int = Field(24, ge=1, le=64)
    """The number of modules per layer."""
    width: int = Field(16, ge=1, le=64)
    """The width of each module."""
    negatives: int = Field(600, ge=1)
    """The number of seen pairs sampled as negatives, in addition to the batch's labels."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        return build_presets({"mit-states": {}, "ut-zappos": {}, "cgqa": {}}, {"patience": 10})
