"""The names of the splits, the settings, their metrics and the augmentations."""

import json
from collections.abc import Mapping
from typing import Any, Literal, get_args

from czsl_bench.utils.errors import BenchError

Split = Literal["train", "val", "test"]
Setting = Literal["cw", "ow", "zsl", "gzsl"]
Tuning = Literal["frozen", "adapters", "full"]
Augmentation = Literal["none", "crop", "perspective"]

SPLITS: tuple[Split, ...] = get_args(Split)
SETTINGS: tuple[Setting, ...] = get_args(Setting)
PAIR_SETTINGS, CLASS_SETTINGS = SETTINGS[:2], SETTINGS[2:]

METRICS = ("auc", "hm", "seen", "unseen", "attr_acc", "obj_acc", "auc_exact", "hm_exact")
"""The metrics of the closed-world and open-world settings."""


def format_value(value: Any) -> str:
    """Format `value` in the syntax of `--set`."""
    return value if isinstance(value, str) else json.dumps(value)


def format_assignments(values: Mapping[str, Any]) -> list[str]:
    """Format each item as the KEY=VALUE of `--set`."""
    return [f"{key}={format_value(value)}" for key, value in values.items()]


def get_metric_title(name: str) -> str:
    titles = {"auc": "AUC", "hm": "HM", "attr_acc": "Attribute", "obj_acc": "Object"}
    return titles.get(name) or name.replace("top", "top-").capitalize()


def check_setting(owner: str, setting: str, supported: tuple[Setting, ...]) -> None:
    if setting not in supported:
        raise BenchError(f"{owner} has the settings {', '.join(supported)}, and not {setting}.")
