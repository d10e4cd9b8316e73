"""Registers released-template. Every command imports this module, so keep torch out of it."""

from typing import ClassVar

from pydantic import Field

from czsl_bench import MethodSpec, SearchSpace, TrainingConfig, hookimpl

CZSL_API = 1


class ReleasedTemplateModelConfig(TrainingConfig):
    """Each key can be changed with `--set KEY=VALUE`, and `tune` tries the search space."""

    search_space: ClassVar[SearchSpace] = {"lr": [3e-4, 1e-3, 3e-3], "tau": [0.025, 0.05, 0.1]}

    epochs: int = Field(40, ge=1)
    patience: int = Field(10, ge=0)
    width: int = Field(512, ge=1)
    dropout: float = Field(0.2, ge=0, lt=1)
    tau: float = Field(0.05, gt=0)


@hookimpl
def czsl_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            name="released-template",
            summary="Images and pairs embedded in one space, and compared by their cosine",
            target="czsl_released_template.model:ReleasedTemplateModel",
            config="czsl_released_template:ReleasedTemplateModelConfig",
            backbone="resnet18",
            names="vectors",
            citation="Unpublished.",
        )
    ]
