"""`RunConfig`: all that a user specifies of a run, for the CLI, Python, sweeps and records."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from czsl_bench.data.constants import format_assignments
from czsl_bench.data.dataset import Dataset
from czsl_bench.models.config import TrainingConfig
from czsl_bench.plugins.registry import get_registry
from czsl_bench.plugins.specs import MethodSpec
from czsl_bench.results.record import Summary
from czsl_bench.runs.objects import register_dataset, register_method
from czsl_bench.utils.errors import BenchError

type Names = str | Path | Sequence[str | Path]

_OPTION_NAMES = {"settings": "setting", "overrides": "set"}


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The options of `czsl-bench run`."""

    method: str
    dataset: str
    backbone: str | None = None
    seed: int = 0
    semantics: Sequence[str] = ()
    descriptions: str | None = None
    settings: Sequence[str]
    top_k: int | None = None
    precision: str | None = None
    feasibility: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    variants: Sequence[Mapping[str, Any]] = ({},)
    """A run for each, on top of `overrides`. Those that train alike share their fit."""
    tag: str | None = None
    val_only: bool = False
    device: str | None = None

    @classmethod
    def from_arguments(
        cls,
        method: str | type | MethodSpec,
        dataset: str | Path | Dataset,
        setting: str | Sequence[str],
        semantics: Names = (),
        tune: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """From the looser types of the Python API. `tune` is a key of methods that take steps."""
        method = register_method(method)
        can_tune = issubclass(get_registry().methods.find(method).load_config(), TrainingConfig)
        if tune not in (None, "frozen") and not can_tune:
            raise BenchError(f"{method} takes no gradient steps, so it cannot tune its backbone.")
        options = {k: str(v) if isinstance(v, Path) else v for k, v in options.items()}
        return cls(
            method=method,
            dataset=register_dataset(dataset),
            settings=_list_names(setting),
            semantics=_list_names(semantics),
            overrides={**(overrides or {}), **({"tune": tune} if tune and can_tune else {})},
            **options,
        )

    @classmethod
    def from_record(cls, record: Summary) -> Self:
        try:
            return TypeAdapter(cls).validate_python(record.run_config or _upgrade_format_1(record))
        except ValidationError as error:
            raise BenchError(f"The record {record.id} has no valid `run_config`.") from error

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "variants"}

    def to_command(self) -> str:
        return format_command(
            "run", **{_OPTION_NAMES.get(k, k): v for k, v in self.to_json().items()}
        )


def format_command(*arguments: str, **options: Any) -> str:
    """A command line. A sequence repeats its option, and None and False omit it."""
    words = ["czsl-bench", *arguments]
    for name, value in (options | {"plugin": get_registry().files}).items():
        value = format_assignments(value) if isinstance(value, Mapping) else value
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is not None and item is not False:
                words += [f"--{name.replace('_', '-')}", *[str(item)] * (item is not True)]
    return shlex.join(words)


def _upgrade_format_1(record: Summary) -> dict[str, Any]:
    """Such a record has the paths of its files only in its command, which is never executed."""
    experiment, options = record.experiment, list(pairwise(shlex.split(record.command)))
    return {
        "method": experiment.method.name,
        "dataset": experiment.dataset.source,
        "settings": [experiment.setting],
        "semantics": [value for option, value in options if option == "--semantics"],
        **{
            name: dict(options).get(f"--{name}")
            for name in ("backbone", "descriptions", "feasibility")
        },
        **experiment.model_dump(include={"top_k", "tag", "precision"}),
        "seed": record.seed,
        "overrides": experiment.changes,
        "val_only": experiment.split == "val",
    }


def _list_names(names: Names) -> list[str]:
    return [str(names)] if isinstance(names, str | Path) else [str(name) for name in names]
