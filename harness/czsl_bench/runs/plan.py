"""Turns a `RunConfig` into experiments with their ids. Every error in its data is raised here."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np

from czsl_bench.audit.validation import ValidatedDataset, validate_dataset
from czsl_bench.backbones.backbone import READY, Backbone, load_backbone
from czsl_bench.data.constants import SPLITS, Split, check_setting
from czsl_bench.data.dataset import Dataset
from czsl_bench.data.folds import make_fold
from czsl_bench.data.settings import get_setting
from czsl_bench.features.descriptions import Descriptions
from czsl_bench.features.semantics import NameVectors, load_name_vectors
from czsl_bench.models.config import Needs, Situation
from czsl_bench.models.search import Search
from czsl_bench.plugins.code_hash import hash_harness
from czsl_bench.protocol.digest import resolve_top_k
from czsl_bench.protocol.feasibility import Feasibility
from czsl_bench.results.record import BackboneInfo, Experiment
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.records import describe_dataset, describe_method, describe_source
from czsl_bench.runs.resolution import ResolvedPlugins
from czsl_bench.runs.resources import log_resource_estimate
from czsl_bench.scoring.evaluator import ScoringConfig
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import compute_fingerprint
from czsl_bench.utils.progress import log
from czsl_bench.utils.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class TrialConfig(ScoringConfig):
    """An experiment with one value of each key that it searches."""

    experiment: Experiment

    @property
    def searched_values(self) -> dict[str, Any]:
        values = self.config.model_dump(mode="json")
        return {key: value for key, value in values.items() if value != self.experiment.config[key]}

    @property
    def label(self) -> str:
        scoring_keys = self.config.list_scoring_keys()
        values = {k: value for k, value in self.experiment.changes.items() if k in scoring_keys}
        values |= self.searched_values
        return " ".join([self.setting.name, *(f"{key}={value}" for key, value in values.items())])

    @property
    def fit_key(self) -> str:
        """Trials with the same key train the same model."""
        # The setting decides which pairs are unseen, and which images of classes are fitted on.
        is_specific = self.config.needs().unseen_pairs or not self.setting.is_compositional
        return compute_fingerprint(
            repr(self.config.fit_values()), is_specific and self.setting.name
        )


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    runtime: Runtime
    validated: ValidatedDataset
    backbone: Backbone
    semantics: tuple[NameVectors, ...]
    descriptions: Descriptions | None
    trials: dict[str, list[TrialConfig]]
    """By run id: the trials among which validation selects."""

    def group_runs(self, run_ids: Container[str]) -> Iterable[list[TrialConfig]]:
        """The trials of these runs, with a list for the runs that share all of their fits."""
        groups: dict[tuple[str, ...], list[TrialConfig]] = defaultdict(list)
        for run_id, trials in self.trials.items():
            if run_id in run_ids:
                groups[tuple(trial.fit_key for trial in trials)] += trials
        return groups.values()


def build_plan(config: RunConfig, runtime: Runtime) -> Plan:
    plugins, splits = ResolvedPlugins(config), SPLITS[:2] if config.val_only else SPLITS
    log_resource_estimate(plugins, runtime)
    validated = _open_dataset(plugins, splits)
    dataset, dataset_info = validated.dataset, describe_dataset(validated, config.dataset)
    top_k, searches = (
        resolve_top_k(config.top_k, dataset),
        plugins.resolve_searches(dataset.benchmark),
    )
    for situation, search in searches:
        _check_candidate_count(search.configs[0].needs(), dataset, situation, splits)
    semantics = load_name_vectors(plugins.resolve_semantics(dataset.default_semantics), dataset)
    descriptions = _read_descriptions(plugins, dataset, splits)
    feasibility = load_feasibility(plugins.resolve_filter(searches), dataset)
    backbone, backbone_info = _open_backbone(plugins, validated)
    harness_hash = hash_harness()

    def list_trials(situation: Situation, search: Search) -> list[TrialConfig]:
        setting = get_setting(situation.setting)
        pair_filter = feasibility if setting.is_open else None
        experiment = Experiment(
            method=describe_method(plugins.method, setting, pair_filter, bool(descriptions)),
            config=search.values,
            changes=search.get_changes(situation),
            dataset=dataset_info,
            backbone=backbone_info,
            precision=runtime.precision,
            semantics=tuple(map(describe_source, semantics)),
            descriptions=describe_source(descriptions) if descriptions else None,
            feasibility=describe_source(pair_filter) if pair_filter else None,
            setting=setting.name,
            top_k=top_k,
            split=splits[-1],
            tag=config.tag or None,
            harness_hash=harness_hash,
        )
        return [
            TrialConfig(setting, top_k, c, pair_filter, experiment=experiment)
            for c in search.configs
        ]

    trials = {
        t[0].experiment.compute_run_id(config.seed): t for t in starmap(list_trials, searches)
    }
    return Plan(config, runtime, validated, backbone, semantics, descriptions, trials)


def load_feasibility(source: str | None, dataset: Dataset) -> Feasibility | None:
    return None if source in (None, "none") else Feasibility.load(str(source), dataset)


def _open_dataset(plugins: ResolvedPlugins, splits: Sequence[Split]) -> ValidatedDataset:
    dataset = plugins.dataset.create()
    for setting in plugins.settings:
        check_setting(dataset.name, setting.name, dataset.settings)
    validated = validate_dataset(dataset, splits)
    for warning in validated.summarise_warnings():
        log.info(f"{validated.dataset.name}: {warning}")
    for setting in plugins.settings:
        for split in splits[1:] if setting.is_calibrated else ():
            make_fold(validated.dataset, setting.name, split)  # Raises if it has no seen image.
    return validated


def _check_candidate_count(
    needs: Needs, dataset: Dataset, situation: Situation, splits: Sequence[Split]
) -> None:
    candidates = dataset.candidates(situation.setting, *splits)
    count = len(candidates.seen) + len(candidates.unseen)
    if needs.max_candidates is not None and count > needs.max_candidates:
        raise BenchError(
            f"With these values the method takes up to {needs.max_candidates:,} candidates, and "
            f"{dataset.name} has {count:,} in {situation.setting}. An inductive form may take them."
        )


def _read_descriptions(
    plugins: ResolvedPlugins, dataset: Dataset, splits: Sequence[Split]
) -> Descriptions | None:
    if (file := plugins.config.descriptions) is None:
        return None
    descriptions = Descriptions.read(Path(file).expanduser(), dataset.vocabulary)
    for setting in plugins.settings:  # Raises if a candidate has none.
        candidates = dataset.candidates(setting.name, *splits)
        descriptions.get_sentences(np.union1d(candidates.seen, candidates.unseen))
    return descriptions


def _open_backbone(
    plugins: ResolvedPlugins, validated: ValidatedDataset
) -> tuple[Backbone, BackboneInfo]:
    dataset, spec, training_hash = validated.dataset, plugins.backbone, validated.contents["train"]
    is_ready = dataset.has_ready_features
    if is_ready and not plugins.uses_prompts:
        if plugins.config.backbone:
            log.info(f"{dataset.name} has ready features, so {spec.name} encodes no image")
        info = BackboneInfo(name=READY, weights=training_hash, preprocessing={}, stand_in=False)
        return load_backbone(READY), info
    if is_ready and not dataset.vocabulary.is_compositional:
        raise BenchError(
            f"{plugins.method.name} needs images, and {dataset.name} has only features."
        )
    backbone = load_backbone(spec.name)
    if plugins.uses_prompts and backbone.text is None:
        raise BenchError(f"The text tower of {spec.name} cannot take soft tokens.")
    weights = backbone.fingerprint
    return backbone, BackboneInfo(
        name=spec.name,
        weights=compute_fingerprint(weights, training_hash) if is_ready else weights,
        code_hash=backbone.code_hash,
        preprocessing=asdict(backbone.image.preprocessing),
        stand_in=spec.stand_in,
    )
