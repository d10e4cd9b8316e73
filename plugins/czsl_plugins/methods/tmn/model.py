import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_plugins.methods.tmn import TmnConfig


class Tmn(TrainedModel[TmnConfig]):
    """The pair gates the connections between layers of M small modules that process the image."""

    bytes_per_score = 4096

    def __init__(self, config: TmnConfig, context: Context) -> None:
        super().__init__(config, context)
        self.attrs, self.objs = map(nn.Parameter, context.vectors())
        module_count, width = config.modules, config.modules * config.width
        gate_input = nn.Linear(2 * self.attrs.shape[1], 64, bias=False)
        gate_count = ((config.layers - 1) * module_count + 1) * module_count
        gate_output = nn.Linear(64, gate_count, bias=False)
        nn.init.normal_(gate_input.weight, 0, 0.1)
        nn.init.zeros_(gate_output.weight)
        self.gate = nn.Sequential(gate_input, nn.BatchNorm1d(64), nn.ReLU(), gate_output)
        # The first layer has one input, so no gates. A grouped convolution is M linear layers.
        self.first = nn.Sequential(
            nn.Linear(context.shapes["pooled"][0], width), nn.BatchNorm1d(width), nn.ReLU()
        )
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm1d(width),
                nn.Conv1d(width, width, 1, groups=module_count),
                nn.BatchNorm1d(width),
                nn.ReLU(inplace=True),
            )
            for _ in range(config.layers - 1)
        )
        self.last = nn.Sequential(nn.BatchNorm1d(config.width), nn.Conv1d(config.width, 1, 1))

    def rates(self) -> dict[str, float]:
        return super().rates() | {"gate": self.config.gate_lr}

    def embed_pairs(self, pairs: Pairs) -> Pairs:
        return pairs

    def embed_images(self, features: Features, pairs: Pairs) -> Tensor:
        return self.first(features["pooled"]).T.contiguous()  # [M · width, B]

    def score(self, images: Tensor, pairs: Pairs, columns: slice) -> Tensor:
        chunk, module_count, batch_size = pairs[columns], self.config.modules, images.shape[1]
        words = F.embedding(chunk.attrs, self.attrs), F.embedding(chunk.objs, self.objs)
        logits = self.gate(torch.cat(words, 1)).view(len(chunk), -1, module_count)
        gates = logits.softmax(2).split(module_count, 1)
        x = images[None]
        for gate, layer in zip(gates, [*self.layers, self.last], strict=True):
            x = layer((gate @ x.view(len(x), module_count, -1)).view(len(chunk), -1, batch_size))
        return x[:, 0].T.float()

    def loss(self, batch: Batch) -> Terms:
        seen = self.context.seen
        negatives = torch.randperm(len(seen), device=batch.pairs.device)[: self.config.negatives]
        candidates, targets = torch.cat([batch.pairs, negatives]).unique(return_inverse=True)
        scores = self.score(self.embed_images(batch.features, seen), seen[candidates], slice(None))
        return {"pair": F.cross_entropy(scores, targets[: len(batch.pairs)])}
