"""Decomposed fusion with soft prompt (Lu, Guo, Liu and Guo, 2023)."""

from typing import ClassVar, Literal

from pydantic import Field

from czsl_bench import Needs, Presets, SearchSpace, Situation
from czsl_plugins.methods.published import PromptedConfig, build_presets


class DfspConfig(PromptedConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-5, 5e-4], "fusion": ["t2i", "i2t", "BiF"]}

    fusion: Literal["t2i", "i2t", "BiF"] = "t2i"
    """The fusion direction: text into image, image into text, or both."""
    batch_size: int = Field(256, ge=1)
    accumulate: int = Field(2, ge=1)
    lr: float = Field(5e-4, gt=0)
    weight_decay: float = Field(1e-5, ge=0)
    milestones: tuple[int, ...] = (3, 6, 9, 12, 15, 18)
    token_dropout: float = Field(0.3, ge=0, lt=1)
    fused_share: float = Field(0.2, ge=0, le=1)
    """The interpolation weight of the fused feature. CLIP's unfused feature gets the remainder."""
    prompt_weight: float = Field(0.1, ge=0)
    primitive_weight: float = Field(0.01, ge=0)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        published = {"mit-states": {"lr": 1e-4}, "ut-zappos": {}, "cgqa": {"lr": 5e-5}}
        return build_presets(published, {})

    def needs(self) -> Needs:
        return Needs(features=("pooled", "depth100"))
