"""Semantic autoencoder (Kodirov, Xiang and Gong, 2017)."""

from typing import ClassVar, Literal

from pydantic import Field

from czsl_bench import SearchedConfig, SearchSpace


class SaeConfig(SearchedConfig):
    search_space: ClassVar[SearchSpace] = {
        "lam": [float(f"{m}e{e}") for e in range(-3, 6) for m in (1, 3)]
    }

    lam: float = Field(1.0, gt=0)
    """The encoder's weight against the decoder's."""
    direction: Literal["s-to-v", "v-to-s"] = "s-to-v"
    """Compare among features, by the decoder, or among class vectors, by the encoder."""
