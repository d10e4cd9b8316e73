"""An end-to-end run on generated images, with no download."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

import czsl_bench

# The defaults suit thousands of images. These 720 need smaller batches to take enough steps.
_SMALL_BATCH = {"batch_size": 32}

_RUNS: list[tuple[str, Mapping[str, Any]]] = [
    ("clip", {}),
    ("imax", _SMALL_BATCH),
    ("imax", _SMALL_BATCH | {"pair_branch": False}),
    ("imax", {"preset": "released", "epochs": 12, "lr": 3e-3}),
]


def run_demo(device: str | None = None) -> pd.DataFrame:
    """Record zero-shot CLIP and three forms of IMAX on generated data, in both worlds."""
    frames = [
        czsl_bench.run(
            method, "demo", ["cw", "ow"], backbone="tiny", overrides=overrides, device=device
        )
        for method, overrides in _RUNS
    ]
    return pd.concat(frames, ignore_index=True)
