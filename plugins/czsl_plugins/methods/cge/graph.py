"""Two graph convolutions, in which a pair, its attribute and its object are all neighbours."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Context, Pairs
from czsl_bench.nn import Dropout, unit

_CHUNK_SIZE = 4096


class PairGraph(nn.Module):
    """Each layer averages a node with its neighbours.

    A pair has only two neighbours, so its vector needs no other pair's hidden state. The wide
    layers therefore run on the requested pairs only, and not on the whole graph.
    """

    def __init__(self, context: Context, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.nodes, (self.attrs, self.objs) = context.known, context.vectors()
        self.first, self.last = nn.Linear(self.attrs.shape[1], hidden), nn.Linear(hidden, width)
        self.input_dropout, self.dropout = Dropout(0.5), Dropout(dropout)
        self.weights = nn.Buffer(torch.ones(len(self.nodes)))
        """The edge weight of each pair, and of its other primitive, in a primitive's mean."""

    def forward(self, pairs: Pairs) -> Tensor:
        """Return unit vectors [n, width]. In training, `pairs` must be a prefix of `nodes`."""
        inputs = self.attrs, self.objs, self._average_words(self.nodes)
        attrs, objs, x = map(self.input_dropout, inputs)
        hidden_attrs, hidden_objs = self._encode_primitives(attrs, objs, x)
        x, outputs = x[: len(pairs)] if self.training else self._average_words(pairs), []
        for chunk, words in zip(pairs.chunks(_CHUNK_SIZE), x.split(_CHUNK_SIZE), strict=True):
            hidden = self._encode(_aggregate_pairs(words, attrs, objs, chunk))
            means = _aggregate_pairs(hidden, hidden_attrs, hidden_objs, chunk)
            outputs.append(unit(self.last(means)))
        return torch.cat(outputs)

    @torch.no_grad()
    def embed_primitives(self) -> list[Tensor]:
        """Return the attribute and object vectors. Call it in evaluation mode."""
        words = self._average_words(self.nodes)
        attrs, objs = self._encode_primitives(self.attrs, self.objs, words)
        # The last layer is linear, so it can precede the mean, which then has fewer columns.
        chunks = words.split(_CHUNK_SIZE)
        pairs = torch.cat([self.last(self._encode(chunk)) for chunk in chunks])
        return self._aggregate_primitives(self.last(attrs), self.last(objs), pairs)

    def _average_words(self, pairs: Pairs) -> Tensor:
        return (self.attrs[pairs.attrs] + self.objs[pairs.objs]) / 2

    def _encode(self, means: Tensor) -> Tensor:
        return self.dropout(self.first(means).relu())

    def _encode_primitives(self, attrs: Tensor, objs: Tensor, pairs: Tensor) -> list[Tensor]:
        return list(map(self._encode, self._aggregate_primitives(attrs, objs, pairs)))

    def _aggregate_primitives(self, attrs: Tensor, objs: Tensor, pairs: Tensor) -> list[Tensor]:
        nodes, weights = self.nodes, self.weights[:, None]
        sides = (attrs, nodes.attrs, objs[nodes.objs]), (objs, nodes.objs, attrs[nodes.attrs])
        return [
            vectors.index_add(0, indices, weights * (pairs + others))
            / torch.ones_like(vectors[:, :1]).index_add(0, indices, 2 * weights)
            for vectors, indices, others in sides
        ]


def _aggregate_pairs(vectors: Tensor, attrs: Tensor, objs: Tensor, pairs: Pairs) -> Tensor:
    return (vectors + F.embedding(pairs.attrs, attrs) + F.embedding(pairs.objs, objs)) / 3
