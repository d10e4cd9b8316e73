"""Co-CGE (Mancini, Naeem, Xian and Akata, 2022): CGE's graph with CompCos's cosines and margins."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation
from czsl_plugins.methods.cge import END_TO_END, CgeConfig
from czsl_plugins.methods.published import add_frozen_preset, build_presets


class CoCgeConfig(CgeConfig):
    search_space: ClassVar[SearchSpace] = {"scale": [20, 50], "margin": [0.1, 0.4, 1]}

    graph_width: int = Field(300, ge=1)
    scale: float = Field(50, gt=0)
    open_world: bool = False
    """Use unseen pairs as negatives too, with margins and edge weights set by feasibility."""
    margin: float = Field(1.0, ge=0)
    warm_up: int = Field(15, ge=1)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        is_open = situation.setting == "ow"
        common: dict[str, Any] = {"open_world": True, "graph_dropout": 0} if is_open else {}
        mit = {"epochs": 150, "graph_width": 600} if is_open else {"graph_width": 4096}
        cgqa = {"epochs": 2000} if is_open else {"epochs": 300, "graph_width": 4096}
        published = {
            "mit-states": END_TO_END | common | mit | {"scale": 20, "margin": 0.4},
            "ut-zappos": END_TO_END | common | {"epochs": 2000},
            "cgqa": END_TO_END | common | cgqa | {"batch_size": 256, "margin": 0.1},
        }
        by_name = build_presets(published, common | {"patience": 30})
        return add_frozen_preset(by_name, situation.benchmark, epochs=200)
