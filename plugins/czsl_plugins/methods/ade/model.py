from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import (
    AttentionBlock,
    LinearComposer,
    Sums,
    cosine,
    joint,
    perceptron,
    token_width,
    tokens,
)
from czsl_plugins.methods.ade import AdeConfig
from czsl_plugins.methods.ade.transport import compute_emd_similarity


class Disentangler(nn.Module):
    def __init__(self, input_dim: int, hidden_dim: int, output_dim: int) -> None:
        super().__init__()
        self.block = AttentionBlock(input_dim, activation=nn.GELU, bias=False)
        self.norm = nn.LayerNorm(input_dim)
        self.embed = perceptron(input_dim, hidden_dim, output_dim, norm=True, dropout=0.5)

    def forward(self, x: Tensor, other: Tensor) -> Tensor:
        """[B, W]: embed the attention from the class token of `x` to the tokens of `other`."""
        return self.embed(self.norm(self.block(x[:, :1], other)[:, 0]))

    def compute_similarity_gap(self, x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        """Return the EMD similarity of `x` to `positive`, minus that to `negative`."""
        attention, normed = self.block.attention, map(self.block.norm, (x, positive, negative))
        (queries, keys), *others = (
            (attention.split(attention.query(y)), attention.split(attention.key(y))) for y in normed
        )

        def compute_map(q: Tensor, k: Tensor) -> Tensor:
            return (q @ k.mT / k.shape[3] ** 0.5).float().softmax(3).sum(1)

        to_positive, to_negative = (
            compute_emd_similarity(compute_map(queries, k), compute_map(q, keys)) for q, k in others
        )
        return to_positive - to_negative


class Ade(TrainedModel[AdeConfig]):
    def __init__(self, config: AdeConfig, context: Context) -> None:
        super().__init__(config, context)
        self.words, self.train_pairs = LinearComposer(context, config.width), context.known
        input_dim = token_width(context)
        self.pair, self.obj, self.attr = (
            Disentangler(input_dim, hidden, self.words.width) for hidden in (768, 1024, input_dim)
        )

    def embed_pairs(self, pairs: Pairs) -> tuple[Pairs, Sums]:
        return pairs, self.words(pairs)

    def embed_images(self, features: Features, pairs: tuple[Pairs, Sums]) -> list[Tensor]:
        x = tokens(features)
        attrs = cosine(self.attr(x, x), self.words.attrs)
        return [pairs[1].meet(self.pair(x, x)), attrs, cosine(self.obj(x, x), self.words.objs)]

    def score(self, images: list[Tensor], pairs: tuple[Pairs, Sums], columns: slice) -> Tensor:
        (products, attrs, objs), (candidates, sums) = images, pairs
        cosines = sums.cosines(products, columns)
        return cosines + self.config.beta * joint(attrs, objs, candidates[columns])

    def loss(self, batch: Batch) -> Terms:
        scale, sums = self.config.scale, self.words(self.train_pairs)
        x, same_attr, same_obj = (
            tokens(images.features) for images in (batch, batch.same_attr(), batch.same_obj())
        )
        cosines = sums.cosines(sums.meet(self.pair(x, x)))
        terms = {"pair": F.cross_entropy(scale * cosines, batch.pairs)}
        for name, branch, positive, negative, vectors, labels in (
            ("attr", self.attr, same_attr, same_obj, self.words.attrs, batch.attrs),
            ("obj", self.obj, same_obj, same_attr, self.words.objs, batch.objs),
        ):
            forward, reverse = (
                scale * cosine(z, vectors) for z in (branch(x, positive), branch(positive, x))
            )
            terms[name] = F.cross_entropy(forward, labels) + F.cross_entropy(reverse, labels)
            if weight := self.config.transport_weight:
                gap = branch.compute_similarity_gap(x, positive, negative)
                terms[f"{name} transport"] = -weight * gap
        return terms
