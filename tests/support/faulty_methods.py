"""Methods with one deliberate fault each."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

import stub_methods
from stub_methods import Linear


class Crashing(Linear):
    def loss(self, batch):
        return {"loss": self.head(batch.features["pooled"].T)}


class NotFinite(Linear):
    def score(self, images, pairs, columns):
        return super().score(images, pairs, columns).log()


class DropoutInEvaluation(Linear):
    def score(self, images, pairs, columns):
        return F.dropout(super().score(images, pairs, columns))


class UnseededGenerator(Linear):
    def start_epoch(self, epoch):
        self.head[1].bias.data += torch.tensor(np.random.default_rng().random(14))


class SoftmaxOfSlice(Linear):
    def score(self, images, pairs, columns):
        return super().score(images, pairs, columns).softmax(1)


class BlockStatistics(Linear):
    def embed_images(self, features, pairs):
        return super().embed_images(
            {"pooled": features["pooled"] - features["pooled"].mean(0)}, pairs
        )


class UnregisteredState(Linear):
    centre = 0

    def fit(self, examples):
        self.centre = next(examples.blocks(99)).features["pooled"].mean(0)

    def embed_images(self, features, pairs):
        return super().embed_images({"pooled": features["pooled"] - self.centre}, pairs)


class FullMatrix(Linear):
    def score(self, images, pairs, columns):
        return super().score(images, pairs, slice(None))[:, columns]


class Quadratic(Linear):
    def embed_pairs(self, pairs):
        self.has_same_attr = pairs.attrs[:, None] == pairs.attrs
        return pairs


class UndeclaredMemory(Linear):
    def score(self, images, pairs, columns):
        return super().score(images, pairs, columns)[..., None].repeat(1, 1, 512).mean(2)


FAULTS = [
    (Crashing, "fit", "RuntimeError in loss"),
    (stub_methods.Misshapen, "shapes", "a row for each image"),
    (NotFinite, "finite scores", "logarithm"),
    (DropoutInEvaluation, "repeatability", "self.training"),
    (UnseededGenerator, "repeatability", "global generators"),
    (SoftmaxOfSlice, "block size", "embed_pairs"),
    (BlockStatistics, "other images", "test_images=True"),
    (UnregisteredState, "checkpoint", "nn.Buffer"),
    (FullMatrix, "bounded memory", "images × all pairs"),
    (Quadratic, "bounded memory", "pairs × pairs"),
    (UndeclaredMemory, "bounded memory", "bytes_per_score = 4096"),
]


def make_spec(model):
    return replace(
        stub_methods.SPECS[0], name="faulty", target=f"{model.__module__}:{model.__name__}"
    )
