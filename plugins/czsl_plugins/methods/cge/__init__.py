"""Compositional graph embedding (Naeem, Xian, Tombari and Akata, 2021)."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Needs, Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.published import add_frozen_preset, build_presets

END_TO_END: dict[str, Any] = {"tune": "full", "backbone_lr": 5e-6, "augment": "crop"}


class CgeConfig(TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-5, 2e-4], "graph_width": [600, 4096]}

    epochs: int = Field(200, ge=1)
    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(5e-5, ge=0)
    width: int = Field(512, ge=1)
    """Joint embedding dimension."""
    image_layers: int = Field(3, ge=1, le=4)
    graph_width: int = Field(4096, ge=1)
    graph_dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout rate of the graph's hidden layer. The input dropout rate is always 0.5."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        published = {
            "mit-states": END_TO_END,
            "ut-zappos": END_TO_END | {"epochs": 2000, "width": 300, "image_layers": 1},
            "cgqa": END_TO_END | {"epochs": 2000, "batch_size": 256},
        }
        by_name = build_presets(published, {"patience": 30})
        return add_frozen_preset(by_name, situation.benchmark, epochs=200)

    def needs(self) -> Needs:
        return Needs(unseen_pairs=True)  # They are nodes of the graph.
