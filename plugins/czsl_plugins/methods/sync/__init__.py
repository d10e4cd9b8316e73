"""Synthesized classifiers (Changpinyo, Chao, Gong and Sha, 2016), in its one-versus-rest form."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import SearchedConfig, SearchSpace


class SyncConfig(SearchedConfig):
    search_space: ClassVar[SearchSpace] = {
        "log2_lam": list(range(-24, -7, 2)),
        "sigma": [2.0**power for power in range(-5, 6)],
    }

    log2_lam: float = Field(-16, ge=-60, le=60)
    """log₂ of the regularisation weight λ of the seen classifiers."""
    sigma: float = Field(1.0, gt=0)
    """The sharpness of the similarities."""
