from torch import Tensor

from czsl_bench import Features, Model, Pairs
from czsl_bench.nn import dot, unit, zero_shot_features
from czsl_plugins.methods.clip.config import ClipConfig


class ZeroShotClip(Model[ClipConfig]):
    prompt_rule = "the prefix, then the attribute and the object in lower-case words"

    def embed_pairs(self, pairs: Pairs) -> Tensor:
        return zero_shot_features(self.context, pairs, self.config.prefix)

    def embed_images(self, features: Features, pairs: Tensor) -> Tensor:
        return unit(features["pooled"])

    def score(self, images: Tensor, pairs: Tensor, columns: slice) -> Tensor:
        return self.context.text.logit_scale * dot(images, pairs[columns])
