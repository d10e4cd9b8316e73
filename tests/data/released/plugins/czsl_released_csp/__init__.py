"""Registers released-csp. Every command imports this module, so keep torch out of it."""

from czsl_bench import MethodSpec, hookimpl

CZSL_API = 1


@hookimpl
def czsl_methods() -> list[MethodSpec]:
    return [
        MethodSpec(
            name="released-csp",
            summary="A variation of csp",
            target="czsl_released_csp.csp.model:Csp",
            config="czsl_released_csp.csp:CspConfig",
            backbone="clip-vit-l14",
            names="prompts",
            settings=("cw", "ow"),
            citation="Unpublished.",
        )
    ]
