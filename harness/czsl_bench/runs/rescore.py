"""`czsl-bench rescore`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from czsl_bench.audit.validation import ValidatedDataset, validate_dataset
from czsl_bench.backbones.backbone import Backbone
from czsl_bench.data.constants import SPLITS, Split, check_setting
from czsl_bench.data.dataset import Dataset
from czsl_bench.data.folds import make_fold
from czsl_bench.data.settings import get_setting
from czsl_bench.features.splits import open_sources, select_fold_sources
from czsl_bench.models.checkpoint import Checkpoint
from czsl_bench.models.config import Config
from czsl_bench.plugins.code_hash import hash_code, hash_harness
from czsl_bench.plugins.registry import get_registry, load_dataset
from czsl_bench.plugins.specs import MethodSpec
from czsl_bench.protocol.digest import resolve_top_k
from czsl_bench.protocol.feasibility import Feasibility
from czsl_bench.protocol.metrics import PROTOCOL_VERSION
from czsl_bench.results.frames import to_frame
from czsl_bench.results.provenance import measure_stage
from czsl_bench.results.record import DatasetInfo, Experiment
from czsl_bench.results.store import Store
from czsl_bench.runs.config import format_command
from czsl_bench.runs.evaluation import evaluate_model
from czsl_bench.runs.fit import get_known_pairs
from czsl_bench.runs.objects import register_dataset
from czsl_bench.runs.plan import TrialConfig, load_feasibility
from czsl_bench.runs.records import build_record, describe_dataset, describe_method, describe_source
from czsl_bench.runs.resolution import get_default_filter, resolve_settings
from czsl_bench.scoring.evaluator import Evaluator
from czsl_bench.scoring.reference import load_model
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import compute_fingerprint
from czsl_bench.utils.runtime import create_runtime


def rescore(
    run: str,
    *,
    setting: str | None = None,
    feasibility: str | Path | None = None,
    top_k: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    save_scores: str | Path | None = None,
    dataset: str | Path | Dataset | None = None,
    val_only: bool = False,
    tag: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    allow_changed_code: bool = False,
) -> pd.DataFrame:
    """Score a stored run's checkpoint again, without training. What is not given stays as it was.

    If anything differs, the result is stored as a new run. `dataset` is the present location of
    the run's dataset, if it has moved.
    """
    store, overrides = Store(), overrides or {}
    parent = store.get_record(run)
    original, checkpoint = (
        parent.experiment,
        Checkpoint.from_file(store.get_checkpoint_path(parent.id)),
    )
    method = get_registry().methods.find(original.method.name)
    filter_name = None if feasibility is None else str(feasibility)
    (new_setting,) = resolve_settings(method, [setting := setting or original.setting], filter_name)
    if setting != original.setting and (
        parent.fit.read_test_images or not get_setting(original.setting).is_compositional
    ):
        raise BenchError(f"This model was fitted for {original.setting}. For {setting}, use `run`.")
    config = _override_scoring_keys(method, checkpoint.metadata.config, overrides)
    values = config.model_dump(mode="json")
    changes = {key: values[key] for key in overrides if values[key] != original.config.get(key)}

    with create_runtime(device, precision) as runtime:
        splits = SPLITS[:2] if val_only or original.split == "val" else SPLITS
        validated, dataset_info = reopen_dataset(original.dataset, dataset, splits)
        check_setting(dataset_info.name, setting, validated.dataset.settings)
        top_k = resolve_top_k(original.top_k if top_k is None else top_k, validated.dataset)
        if filter_name is None and setting != original.setting:
            filter_name = get_default_filter(config, dataset_info.benchmark, setting)
        pair_filter = load_feasibility(filter_name, validated.dataset)
        if filter_name is None and new_setting.is_open and (info := original.feasibility):
            pair_filter = Feasibility(info.name, info.fingerprint, checkpoint.arrays["feasibility"])

        model = load_model(checkpoint, runtime, allow_changed_code)
        update = {
            "method": describe_method(
                method, new_setting, pair_filter, bool(original.descriptions)
            ),
            "config": original.config | changes,
            "changes": original.changes | changes,
            "dataset": dataset_info,
            "precision": runtime.precision,
            "feasibility": describe_source(pair_filter) if pair_filter else None,
            "setting": setting,
            "top_k": top_k,
            "split": splits[-1],
            "tag": tag or original.tag,
            "protocol_version": PROTOCOL_VERSION,
        }
        experiment = update_code_hashes(original, model.context.backbone).model_copy(update=update)
        if experiment.key != original.key:
            experiment = experiment.model_copy(
                update={"selected_by": original.selected_by or original.key}
            )
        trial = TrialConfig(new_setting, top_k, config, pair_filter, experiment=experiment)
        stages = {name: cost for name, cost in parent.stages.items() if name == "fit"}

        @cache
        def restore_model(split: Split) -> tuple[Evaluator, Checkpoint]:
            """The model that scored `split` in the parent run."""
            fold, saved, restored = (
                make_fold(validated.dataset, new_setting.name, split),
                checkpoint,
                model,
            )
            if split != original.split:
                arrays = {**saved.arrays, **get_known_pairs(trial, fold.dataset)}
                saved = replace(saved, arrays=arrays, state=saved.validation_state)
                restored = saved.restore_model(runtime)
            scored = splits if new_setting.is_calibrated else splits[1:]
            with measure_stage(stages, "features", runtime):
                sources = open_sources(
                    validated, scored, restored.context.backbone, saved.metadata.shapes
                )
            return Evaluator(
                restored, fold.dataset, select_fold_sources(fold, sources), runtime
            ), saved

        chosen = {key: value for key, value in parent.fit.chosen.items() if key not in changes}
        fit = parent.fit.model_copy(update={"chosen": chosen})
        results, new_checkpoint = evaluate_model(
            trial,
            fit,
            lambda split: restore_model(split if fit.has_model_per_split else original.split),
            stages,
            None if save_scores is None else Path(save_scores),
        )
    results["command"] = format_command(
        "rescore",
        parent.id,
        setting=setting,
        top_k=top_k,
        precision=runtime.precision,
        feasibility=filter_name if new_setting.is_open else None,
        set=changes,
        tag=experiment.tag,
        val_only=experiment.split == "val",
        allow_changed_code=allow_changed_code,
    )
    record = build_record(experiment, parent.seed, runtime, rescored_from=parent.id, **results)
    store.add_run(record, new_checkpoint.to_bytes())
    return to_frame([record])


def update_code_hashes(experiment: Experiment, backbone: Backbone) -> Experiment:
    """The experiment as that of the code that is loaded now."""
    spec = get_registry().methods.find(experiment.method.name)
    update = {
        "method": experiment.method.model_copy(
            update={"source_hash": compute_fingerprint(hash_code(spec))}
        ),
        "backbone": experiment.backbone.model_copy(update={"code_hash": backbone.code_hash}),
        "harness_hash": hash_harness(),
    }
    return experiment.model_copy(update=update)


def reopen_dataset(
    recorded: DatasetInfo,
    location: str | Path | Dataset | None,
    splits: Sequence[Split],
    option: str = "--dataset",
) -> tuple[ValidatedDataset, DatasetInfo]:
    """A run's dataset, which must be as it was."""
    source = register_dataset(location or recorded.source)
    if location is None and Path(source).is_absolute() and not Path(source).exists():
        raise BenchError(f"The run's dataset is no longer at {source}. Give {option} PATH.")
    validated = validate_dataset(load_dataset(source), splits)
    info = describe_dataset(validated, source)
    has_same_images = all(recorded.contents.get(k, v) == v for k, v in info.contents.items())
    if info.fingerprint != recorded.fingerprint or not has_same_images:
        raise BenchError(f"{source} does not hold the split and the images that the run used.")
    return validated, info


def _override_scoring_keys(
    method: MethodSpec, values: Mapping[str, Any], overrides: Mapping[str, Any]
) -> Config:
    config: Config = method.load_config().from_values({**values, **overrides})
    if training_keys := overrides.keys() - set(config.list_scoring_keys()):
        raise BenchError(
            f"Training depends on {', '.join(sorted(training_keys))}, so use `run`. "
            f"`rescore` can set: {', '.join(config.list_scoring_keys()) or 'nothing'}."
        )
    return config
