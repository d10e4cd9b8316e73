"""What the presets of the baselines have in common."""

from typing import Any

from czsl_bench import Presets, TrainingConfig


def presets(published: Presets, elsewhere: dict[str, Any]) -> Presets:
    """A benchmark gets its published values, and every epoch. Other data gets `elsewhere`."""
    return {"default": elsewhere} | {
        name: {"patience": 0, **own} for name, own in published.items()
    }


class PromptedConfig(TrainingConfig):
    """Of the methods on CLIP, whose open-world results all have the filter of CSP."""

    def published_filter(self) -> str | None:
        return None if self.preset == "default" else "glove"
