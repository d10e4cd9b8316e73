"""k-means initialised with inductive CLA's labels: a transductive baseline without structure."""

from pydantic import Field

from czsl_bench import Presets, Situation
from czsl_plugins.methods.cla import ClaConfig


class KMeansConfig(ClaConfig):
    iterations: int = Field(50, ge=1)

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        return {"default": cls.search_space}
