"""Object-attribute disentanglement (Saini, Pham and Shrivastava, 2022)."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Needs, Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import build_presets


class OaDisConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [1e-4, 3e-4], "conditioned": [False, True]}

    epochs: int = Field(300, ge=1)
    batch_size: int = Field(256, ge=1)
    lr: float = Field(1e-4, gt=0)
    word_lr: float = Field(2.5e-6, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    milestones: tuple[int, ...] = (50,)
    width: int = Field(300, ge=1)
    """Joint embedding dimension."""
    channels: int = Field(1024, ge=1)
    channel_dropout: float = Field(0.35, ge=0, lt=1)
    word_dropout: float = Field(0.1, ge=0, lt=1)
    conditioned: bool = False
    """Let the object gate the attribute's vector before the two are composed."""
    tau: float = Field(0.05, gt=0)
    recomposed_weight: float = Field(0.1, ge=0)
    made_up_weight: float = Field(0.05, ge=0)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        mit: dict[str, Any] = {"epochs": 30, "lr": 3e-4, "channels": 2048, "channel_dropout": 0.3}
        mit |= {"word_dropout": 0.05, "conditioned": True, "recomposed_weight": 0.05}
        return build_presets({"mit-states": mit, "ut-zappos": {}, "cgqa": {}}, {"patience": 30})

    def needs(self) -> Needs:
        return Needs(features=("patches",), unseen_pairs=True)  # It synthesises their features.
