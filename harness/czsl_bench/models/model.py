"""What a method implements: a model, a loss or a closed-form fit, and scores."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim import Optimizer, lr_scheduler

from czsl_bench.backbones.adapters import apply_fine_tuning
from czsl_bench.backbones.towers import Features
from czsl_bench.features.sources import FeatureSource
from czsl_bench.models.batch import Batch, Examples
from czsl_bench.models.config import Config, TrainingConfig
from czsl_bench.models.context import Context, Pairs

Terms = Mapping[str, Tensor]
"""Named means over the batch, already weighted. The loss is their sum, and each is logged."""


@dataclass(frozen=True)
class Explanation:
    """What `explain` draws in addition to the scores. Each field is optional."""

    maps: Mapping[str, Tensor] = field(default_factory=dict)
    """By title, a value for each patch [B, N]."""
    parts: Mapping[str, Tensor] = field(default_factory=dict)
    """By name, terms [B, n] that add up to the scores of all the embedded pairs."""
    omissions: Sequence[str] = ()
    """The parts without which a ranking is shown too."""


class OptimizerStep(Protocol):
    def __call__(self, loss: Tensor, optimizers: Sequence[Optimizer] | None = None) -> None:
        """Backpropagate, and step these optimisers (by default all of the model's)."""


class Model[C: Config](nn.Module, ABC):
    """A model is rebuilt from its configuration, its context and its `state_dict` alone."""

    bytes_per_score = 32
    """The memory that `score` takes for one image and one pair. It sizes the blocks."""
    prompt_rule: str | None = None
    """For the record: how names become prompts."""

    def __init__(self, config: C, context: Context) -> None:
        super().__init__()
        self.config, self.context = config, context

    @property
    def learns(self) -> bool:
        """If false, the training images are never encoded."""
        return isinstance(self, TrainedModel) or type(self).fit is not Model.fit

    def fit(self, examples: Examples) -> None:
        """A closed-form fit. It precedes any gradient steps."""

    def adapt(self, images: FeatureSource, candidates: Pairs) -> None:
        """With `Needs.test_images`: adapt the fitted model, once, to the images to be scored."""

    @abstractmethod
    def embed_pairs(self, pairs: Pairs) -> Any:
        """Whatever `score` needs of the whole candidate list."""

    def embed_images(self, features: Features, pairs: Any) -> Any:
        """Whatever `score` needs of a block of images. No image may affect another."""
        return features

    @abstractmethod
    def score(self, images: Any, pairs: Any, columns: slice) -> Tensor:
        """[B, n]: the embedded images against these columns of the embedded pairs."""

    def explain(self, features: Features, pairs: Any) -> Explanation:
        """The reasons for these images' scores."""
        return Explanation()


class TrainedModel[T: TrainingConfig](Model[T]):
    """A model that the harness trains by gradient steps."""

    def __init__(self, config: T, context: Context) -> None:
        super().__init__(config, context)
        self.tuned = apply_fine_tuning(context.backbone.image, config.tune)

    @abstractmethod
    def loss(self, batch: Batch) -> Terms:
        """Runs under autocast."""

    def start_epoch(self, epoch: int) -> None:
        """Called before each epoch, counting from 1."""

    def step(self, batch: Batch, descend: OptimizerStep) -> Terms:
        """One update. Override it to descend more than once, or on some optimisers only."""
        terms = self.loss(batch)
        descend(sum_terms(terms))
        return terms

    def rates(self) -> dict[str, float]:
        """The learning rates other than `lr`, by the model's attribute."""
        default_lr = 1e-5 if self.config.tune == "full" else self.config.lr
        return {"tuned": self.config.backbone_lr or default_lr}

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The trainable parameters, by learning rate."""
        return _group_parameters(self, include_frozen=False)

    def optimizers(self) -> Sequence[Optimizer]:
        # A frozen parameter has no gradient and is skipped, until the method unfreezes it.
        is_default = type(self).parameter_groups is TrainedModel.parameter_groups
        groups = _group_parameters(self, True) if is_default else self.parameter_groups()
        return [torch.optim.Adam(groups, fused=True)]

    def schedule(self, optimizer: Optimizer, steps_per_epoch: int) -> lr_scheduler.LRScheduler:
        """Stepped after every batch."""
        match self.config.schedule:
            case "one-cycle":
                peaks = [group["lr"] for group in optimizer.param_groups]
                steps = self.config.epochs * steps_per_epoch
                return lr_scheduler.OneCycleLR(optimizer, peaks, total_steps=steps)
            case "halving":
                return lr_scheduler.StepLR(optimizer, 5 * steps_per_epoch, gamma=0.5)
            case "constant":
                milestones = [epoch * steps_per_epoch for epoch in self.config.milestones]
                return lr_scheduler.MultiStepLR(optimizer, milestones, self.config.decay)


def sum_terms(terms: Terms) -> Tensor:
    return torch.stack(list(terms.values())).sum()


def _group_parameters(model: TrainedModel[Any], include_frozen: bool) -> list[dict[str, Any]]:
    """A backbone parameter that is no attribute of the model has the rate of `tuned`."""
    rates, groups = TrainedModel.rates(model) | model.rates(), defaultdict(list)
    owners = {parameter: name.partition(".")[0] for name, parameter in model.named_parameters()}
    owners |= {p: "tuned" for p in model.context.backbone.parameters() if p not in owners}
    for parameter, owner in owners.items():
        if parameter.requires_grad or include_frozen:
            groups[rates.get(owner, model.config.lr)].append(parameter)
    decay = model.config.weight_decay
    return [{"params": params, "lr": lr, "weight_decay": decay} for lr, params in groups.items()]
