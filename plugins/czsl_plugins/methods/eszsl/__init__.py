"""ESZSL (Romera-Paredes and Torr, 2015): a bilinear map from two ridge regressions."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import SearchedConfig, SearchSpace

_POWERS = [10.0**power for power in range(-3, 4)]


class EszslConfig(SearchedConfig):
    search_space: ClassVar[SearchSpace] = {"lam": _POWERS, "gamma": _POWERS}

    lam: float = Field(1.0, gt=0)
    """The ridge penalty on the class vectors."""
    gamma: float = Field(1.0, gt=0)
    """The ridge penalty on the image features."""
