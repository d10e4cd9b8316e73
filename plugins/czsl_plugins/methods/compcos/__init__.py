"""CompCos (Mancini, Naeem, Xian and Akata, 2021)."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Needs, Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets


class CompCosConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"scale": [20, 50, 100], "lr": [5e-5, 2e-4, 1e-3]}

    epochs: int = Field(300, ge=1)
    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    width: int = Field(300, ge=1)
    """Joint embedding dimension. The word vector dimension is used if it is larger."""
    scale: float = Field(50, gt=0)
    """The factor on the cosines in the loss (inverse temperature)."""
    open_world: bool = False
    """Use unseen pairs as negatives too, with margins set by feasibility."""
    margin: float = Field(1.0, ge=0)
    warm_up: int = Field(100, ge=1)
    """The number of epochs over which the margins increase to `margin`."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        common: dict[str, Any] = {"open_world": situation.setting == "ow"}
        published = {
            "mit-states": common | {"scale": 20, "margin": 0.4, "warm_up": 15},
            "ut-zappos": common,
            "cgqa": common | {"scale": 100, "margin": 0.4, "warm_up": 15},
        }
        return build_presets(published, common | {"patience": 50})

    def needs(self) -> Needs:
        return Needs(unseen_pairs=self.open_world)
