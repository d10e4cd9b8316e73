"""A single-file plugin for the worker processes of a sweep."""

import os
import random
import signal
import time

import numpy as np
from torch import nn

from czsl_bench import MethodSpec, ScoringOnly, TrainingConfig, hookimpl
from czsl_bench.nn import ByPrimitives


class Config(TrainingConfig):
    epochs: int = 3
    lr: float = 0.02
    sleep_seconds: float = 0.0
    fault: str = ""
    power: ScoringOnly[float] = 1.0


class Noisy(ByPrimitives):
    """Draws from the global generators of `random`, NumPy and torch."""

    def __init__(self, config, context):
        super().__init__(config, context)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(64, 14))

    def start_epoch(self, epoch):
        time.sleep(self.config.sleep_seconds)
        self.head[1].bias.data[0] += random.random() + np.random.random()
        if self.config.fault == "exception":
            raise KeyError("injected fault")
        if self.config.fault == "sigkill":
            os.kill(os.getpid(), signal.SIGKILL)

    def logits(self, features):
        attrs, objs = self.head(features["pooled"]).split([8, 6], 1)
        return attrs if self.training else attrs * self.config.power, objs


@hookimpl
def czsl_methods():
    targets = {"target": f"{__name__}:Noisy", "config": f"{__name__}:Config"}
    return [
        MethodSpec(name="noisy", summary="", citation="", backbone="tiny", names="none", **targets)
    ]
