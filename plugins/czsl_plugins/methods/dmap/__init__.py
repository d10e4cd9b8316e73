"""Dual visual-semantic mapping paths (Li, Wang, Hu, Lin and Zhuang, 2017)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import Needs, SearchedConfig, SearchSpace
from czsl_plugins.methods.cla import RELABELLING_NEEDS


class DmapConfig(SearchedConfig):
    search_space: ClassVar[SearchSpace] = {
        "gamma": [1, 10, 100, 1000, 10000],
        "lam": [0.1, 0.3, 1, 3, 10],
        "centre": [False, True],
    }

    gamma: float = Field(100.0, gt=0)
    """The ridge penalty on the image features."""
    lam: float = Field(1.0, gt=0)
    """The ridge penalty on the class vectors."""
    centre: bool = False
    """Centre and scale each dimension of the class vectors, as its authors do for word vectors."""
    iterations: int = Field(2, ge=0)
    """With 0 the method is inductive."""
    members: int = Field(200, ge=1)
    """A class's new vector is the mean of at most this many of its most confident images."""

    def needs(self) -> Needs:
        return RELABELLING_NEEDS if self.iterations else Needs()
