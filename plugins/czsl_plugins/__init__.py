"""The built-in methods, backbones and semantic sources. They register as any plugin does."""

from dataclasses import replace

from czsl_bench import BackboneSpec, CommandSpec, MethodSpec, SemanticsSpec, hookimpl
from czsl_bench.utils import SHEET_SUFFIXES
from czsl_plugins.methods.specs import METHODS
from czsl_plugins.semantics import CONCEPTNET, GLOVE


@hookimpl
def czsl_methods() -> list[MethodSpec]:
    return METHODS


@hookimpl
def czsl_commands() -> list[CommandSpec]:
    summary = "Start a method of your own, and check it."
    return [CommandSpec(name="plugin", summary=summary, target="czsl_plugins.authoring.cli:plugin")]


@hookimpl
def czsl_backbones() -> list[BackboneSpec]:
    def make_timm_spec(name: str, summary: str, *arguments: str) -> BackboneSpec:
        target = "czsl_plugins.backbones.timm_models:load_timm_backbone"
        return BackboneSpec(name=name, summary=summary, target=target, arguments=arguments)

    def make_clip_spec(name: str, summary: str, *arguments: str) -> BackboneSpec:
        target = "czsl_plugins.backbones.clip_models:load_clip_backbone"
        return BackboneSpec(
            name=name, summary=summary, target=target, arguments=arguments, text_tower=True
        )

    def add_sizes(
        spec: BackboneSpec, megabytes: int, patch_count: int, width: int, smaller: str | None = None
    ) -> BackboneSpec:
        shapes = {"pooled": (width,), "patches": (patch_count, width)}
        return replace(spec, weights_size=megabytes * 10**6, shapes=shapes, smaller=smaller)

    resnet = make_timm_spec(
        "resnet18", "ResNet-18, torchvision's ImageNet-1k weights", "resnet18.tv_in1k"
    )
    dino = make_timm_spec("vit-b16-dino", "ViT-B/16, DINO weights", "vit_base_patch16_224.dino")
    b32 = make_clip_spec("clip-vit-b32", "OpenAI CLIP ViT-B/32", "ViT-B-32-quickgelu:openai")
    b16 = make_clip_spec("clip-vit-b16", "OpenAI CLIP ViT-B/16", "ViT-B-16-quickgelu:openai")
    l14 = make_clip_spec("clip-vit-l14", "OpenAI CLIP ViT-L/14", "ViT-L-14-quickgelu:openai")
    return [
        add_sizes(resnet, 47, 49, 512),
        add_sizes(dino, 343, 196, 768, smaller=resnet.name),
        add_sizes(b32, 605, 49, 512),
        add_sizes(b16, 599, 196, 512, smaller=b32.name),
        add_sizes(l14, 1711, 256, 768, smaller=b32.name),
        make_timm_spec("timm:NAME", "Any pretrained timm model"),
        make_clip_spec("open_clip:ARCH:TAG", "Any pretrained open_clip model"),
        BackboneSpec(
            name="tiny",
            summary="A stand-in for tests and the demo: a small CLIP with seeded random weights",
            target="czsl_plugins.backbones.tiny:load_tiny_backbone",
            text_tower=True,
            stand_in=True,
        ),
    ]


@hookimpl
def czsl_semantics() -> list[SemanticsSpec]:
    text_tower_target = "czsl_plugins.semantics.text_tower:TextTowerVectors"
    return [
        SemanticsSpec(
            name="glove",
            summary="GloVe 6B in 300 dimensions; 0.9 GB to download",
            target="czsl_plugins.semantics.word_vectors:load_glove",
            download=GLOVE,
            is_default=True,
        ),
        SemanticsSpec(
            name="random",
            summary="A fixed random vector for each name: a control that knows no meanings",
            target="czsl_plugins.semantics.random_vectors:RandomVectors",
        ),
        SemanticsSpec(
            name="conceptnet",
            summary="For --feasibility only: KG-SP's ConceptNet scores of the standard benchmarks",
            target="czsl_plugins.semantics.conceptnet:ConceptNet",
            download=CONCEPTNET,
        ),
        SemanticsSpec(
            name="clip",
            summary="Names encoded by the text tower of CLIP ViT-B/32",
            target=text_tower_target,
            arguments=("clip-vit-b32",),
        ),
        SemanticsSpec(
            name="clip:BACKBONE",
            is_default=True,
            summary="Names encoded by the text tower of any backbone",
            target=text_tower_target,
        ),
        SemanticsSpec(
            name="FILE",
            summary="Word vectors: GloVe, word2vec (text or .bin) or fastText (.vec), also as .gz",
            target="czsl_plugins.semantics.word_vectors:WordVectors",
            reads=lambda path: path.is_file() and path.suffix.lower() not in SHEET_SUFFIXES,
        ),
    ]
