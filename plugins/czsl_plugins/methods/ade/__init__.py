"""Attention as disentangler (Hao, Han and Wong, 2023)."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Needs, Presets, ScoringOnly, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets

_BETAS = [step / 10 for step in range(11)]


class AdeConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-6, 5e-5], "beta": _BETAS}

    epochs: int = Field(300, ge=1)
    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    width: int = Field(300, ge=1)
    """Joint embedding dimension. The word vector dimension is used if it is larger."""
    scale: float = Field(50, gt=0)
    transport_weight: float = Field(1.0, ge=0)
    beta: ScoringOnly[float] = Field(1.0, ge=0)
    """The weight in the score of the product of the attribute and object cosines."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        searched: dict[str, Any] = {"beta": _BETAS}
        published = {"mit-states": searched, "ut-zappos": searched | {"lr": 5e-6}, "cgqa": searched}
        return build_presets(published, {"patience": 30})

    def needs(self) -> Needs:
        return Needs(features=("pooled", "patches"), unseen_pairs=True)  # They are negatives.
