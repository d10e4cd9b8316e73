from torch import Tensor

from czsl_bench import Context, Features, Pairs
from czsl_bench.nn import ByProduct, SoftPrompts, unit
from czsl_released_csp.csp import CspConfig


class Csp(ByProduct[CspConfig]):
    prompt_rule = "'a photo of', then a learnt token for each name"

    def __init__(self, config: CspConfig, context: Context) -> None:
        super().__init__(config, context)
        self.prompts = SoftPrompts(context, dropout=config.token_dropout, pairs_only=True)
        self.prompts.prefixes.requires_grad_(False)

    def embed_pairs(self, pairs: Pairs) -> Tensor:
        return self.prompts(pairs)[-1]

    def embed_images(self, features: Features, pairs: Tensor) -> Tensor:
        return self.context.text.logit_scale * unit(features["pooled"])
