"""Builds records, and the descriptions of what an experiment consists of."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from czsl_bench.audit.validation import ValidatedDataset
from czsl_bench.data.constants import Split
from czsl_bench.data.settings import EvaluationSetting
from czsl_bench.features.descriptions import Descriptions
from czsl_bench.features.semantics import NameVectors
from czsl_bench.plugins.code_hash import hash_code
from czsl_bench.plugins.registry import get_registry
from czsl_bench.plugins.specs import MethodSpec
from czsl_bench.protocol.digest import Digest
from czsl_bench.protocol.feasibility import Feasibility
from czsl_bench.results.record import (
    DatasetInfo,
    Evaluation,
    Experiment,
    Fit,
    MethodInfo,
    Record,
    SourceInfo,
)
from czsl_bench.utils.files import compute_fingerprint
from czsl_bench.utils.runtime import Runtime, get_library_versions


def build_record(
    experiment: Experiment,
    seed: int,
    runtime: Runtime | None = None,
    *,
    fit: Fit,
    digests: Mapping[Split, Digest],
    bias: float,
    **fields: Any,
) -> Record:
    """Compute the id and the metrics. `fields` are the other fields of `Record`."""
    if runtime is not None:
        fields |= {"hardware": runtime.describe_hardware(), "libraries": get_library_versions()}
    return Record(
        id=experiment.compute_run_id(seed),
        experiment=experiment,
        seed=seed,
        fit=fit,
        bias=bias,
        digests=dict(digests),
        evaluations={
            split: Evaluation.from_digest(digest, bias) for split, digest in digests.items()
        },
        finished=datetime.now(UTC),
        **fields,
    )


def describe_method(
    spec: MethodSpec,
    setting: EvaluationSetting,
    feasibility: Feasibility | None,
    has_descriptions: bool,
) -> MethodInfo:
    filter_name = feasibility and feasibility.source.removesuffix(".npy").lower()
    missing = ["generated descriptions"] if spec.descriptions and not has_descriptions else []
    if spec.filter_source and setting.is_open and filter_name != spec.filter_source.lower():
        missing.append(spec.filter_source)
    return MethodInfo(
        name=spec.name,
        version=spec.version,
        source_hash=compute_fingerprint(hash_code(spec)),
        summary=spec.summary,
        citation=spec.citation,
        departures=spec.departures,
        variant=f"without {' and '.join(missing)}" if missing else None,
    )


def describe_dataset(validated: ValidatedDataset, source: str) -> DatasetInfo:
    dataset, spec = validated.dataset, get_registry().datasets.find(source)
    return DatasetInfo(
        name=dataset.name,
        source=spec.arguments[0] if spec.reads else source,
        fingerprint=validated.fingerprint,
        contents=validated.contents,
        benchmark=dataset.benchmark,
        blemishes=validated.warnings,
        generated=dataset.generated,
    )


def describe_source(source: NameVectors | Feasibility | Descriptions) -> SourceInfo:
    return SourceInfo(name=source.source, fingerprint=source.fingerprint)
