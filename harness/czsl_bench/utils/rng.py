"""The three global random generators, which a method may draw from."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def seed_rng(seed: int, device: torch.device) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)  # `torch.manual_seed` would seed every GPU.
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


def get_rng_state(device: torch.device) -> tuple[Any, ...]:
    """Return the generators' states, in types that `torch.load(weights_only=True)` reads."""
    algorithm, keys, *rest = np.random.get_state()
    numpy_state = algorithm, np.asarray(keys).tolist(), *rest
    cuda_state = torch.cuda.get_rng_state(device) if device.type == "cuda" else None
    return random.getstate(), numpy_state, torch.get_rng_state(), cuda_state


def set_rng_state(state: Sequence[Any], device: torch.device) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
    torch.set_rng_state(state[2])
    if device.type == "cuda":
        torch.cuda.set_rng_state(state[3], device)


@contextmanager
def fork_rng(device: torch.device) -> Iterator[None]:
    """Restore the generators' states when the block ends."""
    state = get_rng_state(device)
    try:
        yield
    finally:
        set_rng_state(state, device)
