"""Reads a sweep file and expands it to run configs."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from czsl_bench.data.constants import Setting, Tuning, check_setting
from czsl_bench.data.dataset import Dataset
from czsl_bench.plugins.registry import get_registry, load_dataset, load_plugin
from czsl_bench.protocol.digest import resolve_top_k
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.resolution import ResolvedPlugins
from czsl_bench.sweeps.selection import select_runs, to_list
from czsl_bench.utils.errors import BenchError, format_items, make_unknown_name_error
from czsl_bench.utils.files import compute_fingerprint
from czsl_bench.utils.runtime import check_precision

MAX_RUNS = 100_000

type SweepSource = str | Path | Mapping[str, Any]
"""The path of a TOML file, or a dictionary with the same keys."""

T = TypeVar("T")
Axis = Annotated[
    list[T],
    BeforeValidator(to_list),
    Field(min_length=1),
]
"""One value, or a list of values to run separately."""

_KEY_ALIASES = {
    key: f"{key}s" for key in ("method", "dataset", "backbone", "setting", "seed", "plugin")
}
_KEY_ALIASES |= {"set": "overrides", "run": "runs"}


class Block(BaseModel):
    """A `[[runs]]` table. Every combination of its axes is run."""

    methods: Axis[str]
    datasets: Axis[str]
    settings: Axis[Setting]
    backbones: Axis[str | None] = [None]
    semantics: Axis[Axis[str] | None] = [None]
    tune: Axis[Tuning | None] = [None]
    feasibility: Axis[str | None] = [None]
    seeds: Axis[int] = [0]
    overrides: Axis[dict[str, Any]] = [{}]
    grid: dict[str, Axis[Any]] = {}
    descriptions: str | None = None
    top_k: int | None = None
    val_only: bool = False
    tag: str | None = None
    precision: str | None = None

    @property
    def axes(self) -> tuple[list[Any], ...]:
        """The axes. Seeds vary slowest, so that every table row gets a first result early."""
        model_axes = self.datasets, self.backbones, self.methods, self.semantics, self.tune
        return self.seeds, *model_axes, self.feasibility, self.overrides, *self.grid.values()


@dataclass(frozen=True)
class Sweep:
    configs: list[RunConfig]
    """One config per job. A job is the set of runs that can share a fit."""
    slurm: Mapping[str, Any]

    @classmethod
    def read(
        cls,
        files: Sequence[SweepSource],
        overrides: Mapping[str, Any] = {},
        only: Mapping[str, str | Sequence[str]] = {},
        **replacements: Any,
    ) -> Self:
        """`only` selects among the files' values, and then `replacements` replace their keys.

        A file's own overrides take precedence over `overrides`.
        """
        tables, slurm = [], dict[str, Any]()
        for path, table in map(_read_source, files):
            top_level = _normalise_keys(table)
            raw_options = {k: top_level.pop(k) for k in _FileOptions.model_fields if k in top_level}
            options = _validate_table(_FileOptions, raw_options, path)
            slurm |= options.slurm
            for plugin in options.plugins:
                load_plugin(_resolve_path(path, plugin))
            tables += [(path, top_level | _normalise_keys(table)) for table in options.runs]
        blocks = [
            _validate_table(Block, _resolve_paths(values, path) | replacements, path)
            for path, values in select_runs(tables, only)
        ]
        run_count = sum(len(block.settings) * math.prod(map(len, block.axes)) for block in blocks)
        if run_count > MAX_RUNS:
            raise BenchError(f"The sweep makes {run_count:,} runs. The limit is {MAX_RUNS:,}.")
        return cls(_expand_jobs(blocks, overrides), slurm)


class _FileOptions(BaseModel):
    runs: Axis[dict[str, Any]] = [{}]
    plugins: Axis[str] = []
    slurm: dict[str, Any] = {}


def _read_source(source: SweepSource) -> tuple[Path, Mapping[str, Any]]:
    """A dictionary gets a path in the working directory, from which its own paths start."""
    if isinstance(source, Mapping):
        return Path("The sweep"), source
    path = Path(source).expanduser()
    try:
        return path, tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise BenchError(f"{path} is not TOML in UTF-8: {error}.") from None


def _validate_table[M: BaseModel](model_class: type[M], values: Mapping[str, Any], path: Path) -> M:
    for key in values.keys() - model_class.model_fields.keys():
        known_keys = [*Block.model_fields, *_FileOptions.model_fields]
        raise BenchError(f"{path}: {make_unknown_name_error('key', key, known_keys)}")
    try:
        return model_class.model_validate(values)
    except ValidationError as error:
        messages = (f"{detail['loc'][0]}: {detail['msg']}" for detail in error.errors())
        raise BenchError(
            f"{path}: {format_items(dict.fromkeys(messages), separator='; ')}."
        ) from None


def _normalise_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Normalise the keys of `values`, which may also be spelt like the options of `run`."""
    keys = [_KEY_ALIASES.get(key, key).replace("-", "_") for key in values]
    if duplicates := {key for key in keys if keys.count(key) > 1}:
        raise BenchError(f"The sweep gives {format_items(duplicates)} in two spellings. Keep one.")
    return dict(zip(keys, values.values(), strict=True))


def _resolve_paths(values: dict[str, Any], path: Path) -> dict[str, Any]:
    """Resolve unregistered names as paths relative to the sweep file `path`, where they exist."""
    names = {spec.name for spec in (*get_registry().datasets, *get_registry().semantics)}

    def resolve_value(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(resolve_value, value))
        return (
            _resolve_path(path, value) if isinstance(value, str) and value not in names else value
        )

    path_keys = ("datasets", "semantics", "feasibility", "descriptions")
    return {
        key: resolve_value(value) if key in path_keys else value for key, value in values.items()
    }


def _resolve_path(path: Path, name: str) -> str:
    file = path.parent / Path(name).expanduser()
    return str(file.resolve()) if name and file.exists() else name


def _expand_jobs(blocks: list[Block], overrides: Mapping[str, Any]) -> list[RunConfig]:
    """Expand `blocks` to one config per job. The errors of all runs are raised together."""
    jobs: dict[str, RunConfig] = {}
    errors: dict[str, None] = {}
    load_cached = cache(load_dataset)
    for block in blocks:
        for values in product(*block.axes):
            try:
                config = _make_run_config(block, overrides, *values)
                plugins = ResolvedPlugins(config)
                check_precision(config.precision)
                if not plugins.dataset.download:
                    _check_dataset(plugins, load_cached(config.dataset))
            except BenchError as error:
                errors[str(error)] = None
                continue
            searches = (search for _, search in plugins.expected_searches)
            fits = [(c.preset, c.fit_values()) for search in searches for c in search.configs]
            shared = replace(config, overrides={}, variants=())
            job = jobs.get(key := compute_fingerprint(repr(shared), repr(fits)), shared)
            if config.overrides not in job.variants:
                jobs[key] = replace(job, variants=(*job.variants, config.overrides))
    if errors:
        raise BenchError(f"The sweep cannot be run:\n{format_items(errors, 20, chr(10))}")
    return list(jobs.values())


def _make_run_config(block: Block, base_overrides: Mapping[str, Any], *values: Any) -> RunConfig:
    seed, dataset, backbone, method, semantics, tune, feasibility, overrides, *point = values
    spec = get_registry().methods.find(method)
    return RunConfig.from_arguments(
        method,
        dataset,
        block.settings,
        semantics if semantics and spec.names in ("vectors", "either") else (),
        tune,
        {**base_overrides, **overrides, **dict(zip(block.grid, point, strict=True))},
        backbone=backbone,
        feasibility=feasibility,
        descriptions=block.descriptions if spec.descriptions else None,
        seed=seed,
        **block.model_dump(include={"top_k", "val_only", "tag", "precision"}),
    )


def _check_dataset(plugins: ResolvedPlugins, dataset: Dataset) -> None:
    for setting in plugins.settings:
        check_setting(dataset.name, setting.name, dataset.settings)
    resolve_top_k(plugins.config.top_k, dataset)
    for source in set(plugins.config.semantics) - dataset.class_vectors.keys():
        get_registry().semantics.find(source)
