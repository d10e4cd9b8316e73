"""Attributes as operators (Nagarajan and Grauman, 2018)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation
from czsl_plugins.methods.le_plus import LePlusConfig
from czsl_plugins.methods.published import build_presets


class AttOpConfig(LePlusConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-5, 2e-4, 1e-3], "auxiliary": [1, 1000]}

    epochs: int = Field(1000, ge=1)
    auxiliary: float = Field(1.0, ge=0)
    """The weight of the loss that classifies both primitives from a pair's vector."""
    commutative: float = Field(1.0, ge=0)
    """The weight of the loss that makes attribute operators commute."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        published = {
            "mit-states": {"auxiliary": 1000},
            "ut-zappos": {},
            "cgqa": {"batch_size": 128},
        }
        return build_presets(published, {"patience": 100})
