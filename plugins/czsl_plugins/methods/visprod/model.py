from torch import Tensor

from czsl_bench import Context, Features
from czsl_bench.nn import ByPrimitives, perceptron
from czsl_plugins.methods.visprod import VisProdConfig


class VisProd(ByPrimitives[VisProdConfig]):
    def __init__(self, config: VisProdConfig, context: Context) -> None:
        super().__init__(config, context)
        (width,), vocabulary = context.shapes["pooled"], context.vocabulary
        self.attr = perceptron(width, width, len(vocabulary.attrs))
        self.obj = perceptron(width, width, len(vocabulary.objs))

    def logits(self, features: Features) -> tuple[Tensor, Tensor]:
        return self.attr(features["pooled"]), self.obj(features["pooled"])
