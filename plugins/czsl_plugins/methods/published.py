"""Helpers for the presets of the baselines."""

from typing import Any

from czsl_bench import Presets, TrainingConfig


def build_presets(published: Presets, default: dict[str, Any]) -> Presets:
    """Give each benchmark its `published` values without early stopping; other data `default`."""
    return {"default": default} | {
        name: {"patience": 0, **values} for name, values in published.items()
    }


def add_frozen_preset(presets: Presets, benchmark: str | None, **overrides: Any) -> Presets:
    """Add `frozen`: the benchmark's preset without its backbone tuning and augmentation."""
    tuned = presets.get(benchmark or "default", presets["default"])
    frozen = {"tune": "frozen", "backbone_lr": None, "augment": "none"}
    return {**presets, "frozen": {**tuned, **frozen, **overrides}}


class PromptedConfig(TrainingConfig):
    """Base config of the CLIP-based methods, whose open-world results use CSP's GloVe filter."""

    def published_filter(self) -> str | None:
        return None if self.preset == "default" else "glove"
