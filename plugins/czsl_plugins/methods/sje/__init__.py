"""Structured joint embedding (Akata, Reed, Walter, Lee and Schiele, 2015)."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import SearchedConfig, SearchSpace, TrainingConfig


class SjeConfig(SearchedConfig, TrainingConfig):
    search_space: ClassVar[SearchSpace] = {"lr": [0.001, 0.01, 0.1, 1]}

    epochs: int = Field(50, ge=1)
    patience: int = Field(10, ge=0)
    batch_size: int = Field(32, ge=1)
    """The loss is summed over a batch, so `lr` is the per-image rate at any batch size."""
    accumulate: int = Field(1, ge=1, le=1)
    """Gradient accumulation averages micro-batches, which would scale that sum down."""
