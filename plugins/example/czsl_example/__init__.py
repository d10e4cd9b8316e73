"""A third-party plugin. The hooks only register, so this module imports no torch."""

from pydantic import Field

from czsl_bench import (
    BackboneSpec,
    DatasetSpec,
    MethodSpec,
    SemanticsSpec,
    TrainingConfig,
    hookimpl,
)

CZSL_API = 1


class JointConfig(TrainingConfig):
    width: int = Field(256, ge=1)
    tau: float = Field(0.05, gt=0)


@hookimpl
def czsl_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            name="joint",
            summary="Images and pairs embedded in one space, and compared by their cosine",
            target="czsl_example.model:Joint",
            config="czsl_example:JointConfig",
            backbone="resnet18",
            names="vectors",
            citation="The example plugin of czsl-bench.",
        )
    ]


@hookimpl
def czsl_datasets() -> list[DatasetSpec]:
    summary = "Generated stripes, by colour and direction"
    target = "czsl_example.dataset:load_stripes"
    return [DatasetSpec(name="stripes", summary=summary, target=target)]


@hookimpl
def czsl_backbones() -> list[BackboneSpec]:
    summary = "Each patch's colour and edges, with no weights to learn"
    return [BackboneSpec(name="edges", summary=summary, target="czsl_example.backbone:load_edges")]


@hookimpl
def czsl_semantics() -> list[SemanticsSpec]:
    summary = "The letters that a name is spelt with"
    return [SemanticsSpec(name="letters", summary=summary, target="czsl_example.semantics:Letters")]
