"""KG-SP (Karthik, Mancini and Akata, 2022). `--feasibility` supplies its ConceptNet scores."""

from typing import Any, ClassVar

from pydantic import Field

from czsl_bench import Presets, SearchSpace, Situation, TrainingConfig
from czsl_plugins.methods.cge import END_TO_END
from czsl_plugins.methods.published import add_frozen_preset, build_presets


class PrimitivesConfig(TrainingConfig):
    """KG-SP's training hyperparameters, which DRANet also uses."""

    epochs: int = Field(200, ge=1)
    batch_size: int = Field(256, ge=1)
    lr: float = Field(5e-5, gt=0)
    weight_decay: float = Field(5e-5, ge=0)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        epochs = {"mit-states": 200, "ut-zappos": 50, "cgqa": 80}
        published: dict[str, Any] = {name: END_TO_END | {"epochs": n} for name, n in epochs.items()}
        return add_frozen_preset(build_presets(published, {"patience": 30}), situation.benchmark)


class KgSpConfig(PrimitivesConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [5e-5, 2e-4]}

    def published_filter(self) -> str | None:
        return None if self.preset == "default" else "conceptnet"
