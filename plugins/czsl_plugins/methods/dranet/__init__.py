"""Distilled reverse attention (Li, Liu, Jha and Yao, 2023)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Needs, ScoringOnly, SearchSpace
from czsl_plugins.methods.kg_sp import PrimitivesConfig


class DraNetConfig(PrimitivesConfig):
    search_space: ClassVar[SearchSpace] = {"attr_share": [0, 0.1, 0.3], "obj_share": [0, 0.1, 0.3]}

    reverse_weight: float = Field(1.0, ge=0)
    distil_weight: float = Field(1.0, ge=0)
    attr_share: ScoringOnly[float] = Field(0.1, ge=0, le=1)
    """η₁ of Eq. 8: the weight of the reversed classifier in the attribute's probability."""
    obj_share: ScoringOnly[float] = Field(0.3, ge=0, le=1)

    def needs(self) -> Needs:
        return Needs(features=("patches",))
