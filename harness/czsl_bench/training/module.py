"""The model and its backbone as one ordinary module, for wrappers such as `torch.compile`."""

from dataclasses import replace
from typing import Any, Self

from torch import nn

from czsl_bench.features.sources import encode_inputs
from czsl_bench.models.batch import Batch
from czsl_bench.models.model import Terms, TrainedModel


class TrainingModule(nn.Module):
    def __init__(self, model: TrainedModel[Any]) -> None:
        super().__init__()
        self.model, self.backbone = model, model.context.backbone

    def forward(self, batch: Batch) -> Terms:
        """The loss terms of a batch of stored features or of pixels."""
        return self.model.loss(self.encode_batch(batch))

    def encode_batch(self, batch: Batch) -> Batch:
        features = encode_inputs(batch.features, self.backbone.image, self.model.context.shapes)
        return replace(batch, features=features)

    def train(self, mode: bool = True) -> Self:
        """Only the backbone modules that the model holds as attributes enter training mode."""
        self.training = mode
        self.model.train(mode)
        return self
