"""Class label autoencoder (Lin et al.). `docs/cla.md` lists the departures from the paper."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import CLASS_SETTINGS, Config, Needs, Presets, SearchSpace, Situation

RELABELLING_NEEDS = Needs(test_images=True, max_candidates=10_000)
"""Requirements of methods that label the test images. Cost is quadratic in the candidates."""


class ClaConfig(Config):
    search_space: ClassVar[SearchSpace] = {
        "sigma": [0.1, 0.3, 1, 3, 10, 30],
        "lam": [0.001, 0.01, 0.1, 1, 10, 100, 1000, 10000],
    }

    sigma: float = Field(1.0, gt=0)
    """The sharpness of the similarities, Eq. 7."""
    lam: float = Field(1.0, gt=0)
    """λ of Eq. 8: the encoder's weight against the decoder's."""
    iterations: int = Field(0, ge=0)
    """P of Algorithm 1. With 0 the method is inductive."""
    delta: float = Field(0.1, ge=0)
    """δ of Eq. 14."""
    unseen_structure: bool = False
    """Multiply by W_u, as Eq. 9 does."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        iterates = situation.setting in CLASS_SETTINGS  # CZSL is conventionally inductive.
        return {"default": {**cls.search_space, "iterations": 50 if iterates else 0}}

    def needs(self) -> Needs:
        if self.iterations:
            return RELABELLING_NEEDS
        limit = RELABELLING_NEEDS.max_candidates if self.unseen_structure else None
        return Needs(max_candidates=limit)
