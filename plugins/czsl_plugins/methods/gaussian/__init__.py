"""A Gaussian model of frozen features, with no gradient step. `docs/gaussian.md` derives it."""

from typing import ClassVar, Literal

from pydantic import Field

from czsl_bench import Config, Needs, Presets, ScoringOnly, SearchSpace, Situation


class GaussianConfig(Config):
    search_space: ClassVar[SearchSpace] = {
        "blend": [0, 0.03],
        "shrink": [0.3, 1.5],
        "prior": [0, 1.5, 3],
        "zero_shot": [0, 0.7, 2],
    }

    depths: tuple[Literal[25, 50, 75, 100], ...] = (25, 50, 75)
    """Depths, in percent, of the blocks whose mean token is appended to the pooled feature."""
    ridge: float = Field(3.0, gt=0)
    """The ridge penalty on the attribute and object effects, in units of images."""
    blend: float = Field(0.0, ge=0)
    """The variance of a pair's mean about the sum of its effects, relative to image variance."""
    shrink: float = Field(1.5, gt=0)
    """The fraction by which each variance is increased. Covariances are unchanged."""
    prior: ScoringOnly[float] = Field(1.5, ge=0)
    """The weight of the log prior: a pair's observed or estimated frequency."""
    zero_shot: ScoringOnly[float] = Field(0.7, ge=0)
    """The weight of the text tower's logit, if there is one."""

    @classmethod
    def presets(cls, situation: Situation) -> Presets:
        return {"default": {**cls.search_space, **({} if situation.prompts else {"zero_shot": 0})}}

    def needs(self) -> Needs:
        return Needs(optional_features=tuple(f"depth{depth}_mean" for depth in self.depths))
