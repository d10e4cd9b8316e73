"""Context optimisation (Zhou, Yang, Loy and Liu, 2022), as CSP's paper applies it to pairs."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation
from czsl_plugins.methods.csp import CspConfig
from czsl_plugins.methods.published import build_presets


class CoopConfig(CspConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-5, 5e-4, 5e-3]}

    token_dropout: float = Field(0.0, ge=0, lt=1)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        zappos = {"lr": 5e-4}
        return build_presets({"mit-states": {}, "ut-zappos": zappos, "cgqa": {}}, zappos)
