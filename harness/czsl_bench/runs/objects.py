"""Gives a name to a method or a dataset that is passed as an object, as from a notebook.

The name lasts for the process, so that `rescore` and `Predictor` find the object again.
"""

import inspect
from pathlib import Path
from typing import get_args

from czsl_bench.data.dataset import Dataset
from czsl_bench.models.config import Config, TrainingConfig
from czsl_bench.plugins.registry import get_registry
from czsl_bench.plugins.specs import DatasetSpec, MethodSpec


def register_method(method: str | type | MethodSpec) -> str:
    if isinstance(method, type):
        method = MethodSpec(
            name=method.__name__,
            summary=(vars(method).get("__doc__") or "").partition("\n")[0],
            target=method,
            config=_infer_config_class(method),
            backbone="resnet18",
            names="vectors",
            citation="Unpublished.",
        )
    return method if isinstance(method, str) else get_registry().add_spec(method)


def register_dataset(dataset: str | Path | Dataset) -> str:
    if not isinstance(dataset, Dataset):
        return str(dataset)
    spec = DatasetSpec(
        name=f"<{dataset.name}>", summary="A Python object", target=lambda *_: dataset
    )
    return get_registry().add_spec(spec)


def _infer_config_class(model_class: type) -> type[Config]:
    """From `TrainedModel[MyConfig]` or the annotation in `__init__`, of the nearest base class."""
    for base in model_class.__mro__:
        generics = vars(base).get("__orig_bases__", ())
        hints = [argument for generic in generics for argument in get_args(generic)]
        if inspect.isfunction(initialiser := vars(base).get("__init__")):
            hints.append(inspect.get_annotations(initialiser, eval_str=True).get("config"))
        for hint in hints:
            if isinstance(hint, type) and issubclass(hint, Config):
                return hint
    return TrainingConfig if hasattr(model_class, "loss") else Config
