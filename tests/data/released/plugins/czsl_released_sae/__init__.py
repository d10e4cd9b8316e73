"""Registers released-sae. Every command imports this module, so keep torch out of it."""

from czsl_bench import MethodSpec, hookimpl

CZSL_API = 1


@hookimpl
def czsl_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            name="released-sae",
            summary="A variation of sae",
            target="czsl_released_sae.sae.model:Sae",
            config="czsl_released_sae.sae:SaeConfig",
            backbone="resnet18",
            names="vectors",
            settings=("cw", "ow", "zsl", "gzsl"),
            citation="Unpublished.",
        )
    ]
