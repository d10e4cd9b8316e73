"""Stub methods, each of which exercises one contract of the harness."""

from dataclasses import replace
from typing import ClassVar

import torch
from torch import nn
from torch.nn import functional as F

from czsl_bench import MethodSpec, Model, Needs, ScoringOnly, TrainedModel, TrainingConfig


class StubConfig(TrainingConfig):
    epochs: int = 2
    lr: float = 0.02
    features: tuple[str, ...] = ("pooled",)
    unseen_pairs: bool = False
    test_images: bool = False
    attr_weight: ScoringOnly[float] = 1.0

    def needs(self):
        return Needs(
            features=self.features, unseen_pairs=self.unseen_pairs, test_images=self.test_images
        )


class Linear(TrainedModel):
    """A classifier for attributes and one for objects."""

    built: ClassVar[list] = []

    def __init__(self, config, context):
        super().__init__(config, context)
        self.sizes = [len(context.vocabulary.attrs), len(context.vocabulary.objs)]
        self.head = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(context.shapes["pooled"][0], sum(self.sizes))
        )
        self.batches = []
        self.built.append(self)

    def embed_pairs(self, pairs):
        return pairs

    def embed_images(self, features, pairs):
        return self.head(features["pooled"]).float().split(self.sizes, 1)

    def score(self, images, pairs, columns):
        attrs, objs = images
        return (
            self.config.attr_weight * attrs[:, pairs.attrs[columns]] + objs[:, pairs.objs[columns]]
        )

    def loss(self, batch):
        self.batches.append(batch)
        attrs, objs = self.embed_images(batch.features, None)
        return {
            "attr": F.cross_entropy(attrs, batch.attrs),
            "obj": F.cross_entropy(objs, batch.objs),
        }


class Adapter(nn.Module):
    def __init__(self, block):
        super().__init__()
        self.block, self.shift = block, nn.Parameter(torch.zeros(64))

    def forward(self, x, **options):
        return self.block(x, **options) + self.shift


class Adapted(Linear):
    def __init__(self, config, context):
        super().__init__(config, context)
        self.blocks = context.backbone.image.wrap_blocks(Adapter)


class Centred(Linear):
    """Transductive: it subtracts the mean of the images to be scored."""

    def __init__(self, config, context):
        super().__init__(config, context)
        self.centre = nn.Buffer(torch.zeros(context.shapes["pooled"]))

    def adapt(self, images, candidates):
        self.centre += torch.cat([block["pooled"] for block in images.blocks(50)]).mean(0)

    def embed_images(self, features, pairs):
        return super().embed_images({"pooled": features["pooled"] - self.centre}, pairs)


class TwoSteps(Linear):
    """Its own optimisers, epoch callback and step. Only the weights are ever stepped."""

    def optimizers(self):
        self.sgd_optimizers = [torch.optim.SGD([p], 0.1) for p in self.head.parameters()]
        self.first_bias, self.epochs_started = self.head[1].bias.clone(), []
        return self.sgd_optimizers

    def start_epoch(self, epoch):
        self.epochs_started.append((epoch, self.training))

    def step(self, batch, descend):
        terms = {}
        for name in ("attr", "obj"):
            terms[name] = self.loss(batch)[name]
            descend(terms[name], self.sgd_optimizers[:1])
        return terms


class Diverging(Linear):
    def loss(self, batch):
        return {name: term / 0 for name, term in super().loss(batch).items()}


class Greedy(Linear):
    def loss(self, batch):
        raise torch.OutOfMemoryError


class Interrupted(Linear):
    def start_epoch(self, epoch):
        if epoch == 2:
            raise KeyboardInterrupt


class Misshapen(Linear):
    def score(self, images, pairs, columns):
        return super().score(images, pairs, columns).T


class Means(Model):
    """A closed-form fit: the mean feature of each attribute, and of each object."""

    def __init__(self, config, context):
        super().__init__(config, context)
        vocabulary, width = context.vocabulary, context.shapes["pooled"][0]
        self.attrs = nn.Buffer(torch.zeros(len(vocabulary.attrs), width))
        self.objs = nn.Buffer(torch.zeros(len(vocabulary.objs), width))

    def fit(self, examples):
        batch = examples.batch(torch.arange(len(examples)).numpy())
        for means, labels in ((self.attrs, batch.attrs), (self.objs, batch.objs)):
            means.index_add_(0, labels, batch.features["pooled"]).div_(labels.bincount()[:, None])

    def embed_pairs(self, pairs):
        return F.normalize(self.attrs[pairs.attrs] + self.objs[pairs.objs])

    def score(self, images, pairs, columns):
        return images["pooled"] @ pairs[columns].T


SPECS = [
    MethodSpec(
        name=model.__name__.lower(),
        summary="",
        target=f"stub_methods:{model.__name__}",
        config="stub_methods:StubConfig",
        backbone="tiny",
        names="none",
        citation="",
    )
    for model in (
        Linear,
        Adapted,
        Centred,
        TwoSteps,
        Diverging,
        Greedy,
        Interrupted,
        Misshapen,
        Means,
    )
]
CLASS_SPEC = replace(SPECS[0], settings=("zsl",))
