import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms
from czsl_bench.nn import ByDistance, dot, other_than
from czsl_plugins.methods.attop import AttOpConfig


class AttOp(ByDistance[AttOpConfig]):
    """An object is a vector, and an attribute is a matrix that acts on it."""

    def __init__(self, config: AttOpConfig, context: Context) -> None:
        super().__init__(config, context)
        attrs, objs = context.vectors(config.width)
        self.objs, width = nn.Parameter(objs), objs.shape[1]
        self.operators = nn.Parameter(torch.eye(width).repeat(len(attrs), 1, 1))
        self.image = nn.Linear(context.shapes["pooled"][0], width)
        self.name_attr, self.name_obj = nn.Linear(width, len(attrs)), nn.Linear(width, len(objs))
        self.is_tabulated = len(attrs) * len(objs) <= config.batch_size
        """With few pairs, computing all of them is cheaper than grouping a batch by attribute."""

    def rates(self) -> dict[str, float]:
        return super().rates() | {"operators": self.config.lr / 10}

    def apply_operators(self, attrs: Tensor, vectors: Tensor) -> Tensor:
        """Apply each vector's operator, grouping by attribute to avoid a matrix copy per vector."""
        sorted_attrs, order = attrs.sort(stable=True)
        ranks = order.argsort() - torch.searchsorted(sorted_attrs, attrs)
        groups = vectors.new_zeros(len(self.operators), int(ranks.max()) + 1, vectors.shape[1])
        with torch.autocast(vectors.device.type, enabled=False):  # Operators are near the identity.
            products = groups.index_put((attrs, ranks), vectors) @ self.operators.mT
        return F.embedding(attrs * groups.shape[1] + ranks, products.flatten(0, 1)).relu()

    def apply_all_operators(self, vectors: Tensor) -> Tensor:
        """[A, n, W]: every attribute applied to every vector [n, W]."""
        products = dot(vectors, self.operators.flatten(0, 1))  # [n, A · W]
        return products.unflatten(1, self.operators.shape[:2]).transpose(0, 1).relu()

    def compose(self, pairs: Pairs) -> Tensor:
        if self.is_tabulated:
            table = self.apply_all_operators(self.objs).flatten(0, 1)
            return F.embedding(self.context.ids(pairs), table)
        return self.apply_operators(pairs.attrs, F.embedding(pairs.objs, self.objs))

    def compute_commutators(self, batch: Batch, second: Tensor, composed: Tensor) -> Tensor:
        """[B]: squared distance between the two orders of applying `batch.attrs` and `second`."""
        if self.is_tabulated:
            once = self.apply_all_operators(self.objs)  # [A, O, W]
            twice = self.apply_all_operators(once.flatten(0, 1)).unflatten(1, once.shape[:2])
            table = (twice - twice.transpose(0, 1)).square().sum(3)  # [A, A, O]
            return table[second, batch.attrs, batch.objs]
        reversed_order = self.apply_operators(batch.attrs, self.compose(Pairs(second, batch.objs)))
        return (reversed_order - self.apply_operators(second, composed)).square().sum(1)

    def embed_images(self, features: Features, pairs: object) -> Tensor:
        return self.image(features["pooled"]).float().relu()

    def loss(self, batch: Batch) -> Terms:
        config, images = self.config, self.embed_images(batch.features, None)
        positive, negative = self.compose_triplets(batch)
        auxiliary = F.cross_entropy(self.name_attr(positive), batch.attrs)
        auxiliary = auxiliary + F.cross_entropy(self.name_obj(positive), batch.objs)
        second = other_than(batch.attrs, len(self.operators))
        commutators = self.compute_commutators(batch, second, positive)
        return {
            "triplet": F.triplet_margin_loss(images, positive, negative, config.margin),
            "auxiliary": config.auxiliary * auxiliary,
            "commutative": config.commutative * commutators.mean(),
        }
