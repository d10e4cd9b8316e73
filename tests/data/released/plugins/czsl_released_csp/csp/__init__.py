"""Compositional soft prompting (Nayak, Yu and Bach, 2023)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation
from czsl_released_csp.published import PromptedConfig, presets


class CspConfig(PromptedConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-5, 5e-4, 5e-3], "token_dropout": [0, 0.3]}

    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(1e-5, ge=0)
    token_dropout: float = Field(0.3, ge=0, lt=1)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        zappos = {"lr": 5e-4, "token_dropout": 0.2}
        return presets({"mit-states": {}, "ut-zappos": zappos, "cgqa": {}}, zappos)
