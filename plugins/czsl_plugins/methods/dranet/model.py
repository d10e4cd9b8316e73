import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Terms
from czsl_bench.nn import ByPrimitives, perceptron
from czsl_plugins.methods.dranet import DraNetConfig


def build_excitation(width: int) -> nn.Sequential:
    return perceptron(width, max(width // 16, 1), width)


def compute_attention(affinity: Tensor) -> Tensor:
    """[B, 2, n, n]: the attention of Eq. 1, and the reversed one of Eq. 2."""
    return torch.stack([affinity, (-affinity).sigmoid()], 1).softmax(3)


class NonLocal(nn.Module):
    """Maps patches [B, N, C] to [B, 2, 2C]: spatial and channel attention, plain and reversed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = (nn.Linear(width, max(width // 8, 1)) for _ in range(2))
        self.value = nn.Linear(width, width)
        self.by_channel = nn.ModuleList(build_excitation(width) for _ in range(3))
        self.gains = nn.Parameter(torch.zeros(2))

    def forward(self, x: Tensor) -> Tensor:
        mean = x.mean(1, keepdim=True)
        # Pooling and the values are both linear, so the pooling can come first.
        spatial = self.value(compute_attention(self.query(x) @ self.key(x).mT).mean(2) @ x)
        queries, keys, values = (layer(mean) for layer in self.by_channel)
        channels = (values @ compute_attention(queries.mT @ keys).flatten(1, 2).mT).view_as(spatial)
        return torch.cat([mean + self.gains[0] * spatial, mean + self.gains[1] * channels], 2)


class Local(nn.Module):
    """Like `NonLocal`, with sigmoid gates instead of self-attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.by_place, self.by_channel = nn.Linear(width, 1), build_excitation(width)

    def forward(self, x: Tensor) -> Tensor:
        mean = x.mean(1, keepdim=True)
        spatial = self.by_place(x).sigmoid().mT @ x / x.shape[1]
        attended = torch.cat([spatial, self.by_channel(mean).sigmoid() * mean], 2)
        return torch.cat([attended, mean.repeat(1, 1, 2) - attended], 1)


class DraNet(ByPrimitives[DraNetConfig]):
    def __init__(self, config: DraNetConfig, context: Context) -> None:
        super().__init__(config, context)
        width, vocabulary = context.shapes["patches"][1], context.vocabulary
        self.for_attrs, self.for_objs = NonLocal(width), Local(width)
        self.classifiers = nn.ModuleList(
            perceptron(2 * width, 2 * width, len(names), norm=True, dropout=0.5)
            for names in (vocabulary.attrs, vocabulary.attrs, vocabulary.objs, vocabulary.objs)
        )

    def compute_log_probs(self, features: Features) -> list[Tensor]:
        """Return log-probabilities: attribute, reversed attribute, object, reversed object."""
        attr, not_attr = self.for_attrs(features["patches"]).unbind(1)
        obj, not_obj = self.for_objs(features["patches"]).unbind(1)
        inputs = zip(self.classifiers, (attr, not_obj, obj, not_attr), strict=True)
        return [classify(x).float().log_softmax(1) for classify, x in inputs]

    def logits(self, features: Features) -> tuple[Tensor, Tensor]:
        attr, attr_reversed, obj, obj_reversed = (x.exp() for x in self.compute_log_probs(features))
        attrs = attr.lerp(attr_reversed, self.config.attr_share)  # Eq. 8
        return attrs.log(), obj.lerp(obj_reversed, self.config.obj_share).log()

    def loss(self, batch: Batch) -> Terms:
        attr, attr_reversed, obj, obj_reversed = self.compute_log_probs(batch.features)
        reverse = F.nll_loss(attr_reversed, batch.attrs) + F.nll_loss(obj_reversed, batch.objs)
        attr_kl, obj_kl = (  # Eq. 6, with the reversals as teachers.
            F.kl_div(teacher.detach(), student, reduction="batchmean", log_target=True)
            for student, teacher in ((attr, attr_reversed), (obj, obj_reversed))
        )
        return {
            "attr": F.nll_loss(attr, batch.attrs),
            "obj": F.nll_loss(obj, batch.objs),
            "reverse": self.config.reverse_weight * reverse,
            "distil": self.config.distil_weight * (attr_kl + obj_kl),
        }
