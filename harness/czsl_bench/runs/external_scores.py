"""`czsl-bench evaluate --record`: the scores of a method that ran elsewhere, as a record."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from numpy.typing import ArrayLike

from czsl_bench.audit.validation import drop_missing_images
from czsl_bench.data.constants import Split
from czsl_bench.data.settings import get_setting
from czsl_bench.plugins.registry import load_dataset
from czsl_bench.protocol.metrics import find_best_bias
from czsl_bench.results import record as schema
from czsl_bench.results.frames import to_frame
from czsl_bench.results.store import Store
from czsl_bench.runs.config import format_command
from czsl_bench.runs.records import build_record
from czsl_bench.runs.score_matrices import compute_digest
from czsl_bench.utils.errors import BenchError

UNSTATED = "unstated"


def record_scores(
    method: str,
    scores: str | Path | ArrayLike,
    dataset: str | Path,
    setting: str,
    *,
    val_scores: str | Path | ArrayLike | None = None,
    top_k: int | None = None,
    backbone: str | None = None,
    tune: str | None = None,
    semantics: Sequence[str] = (),
    feasibility: str | None = None,
    transductive: bool = False,
    citation: str | None = None,
    seed: int = 0,
    tag: str | None = None,
) -> pd.DataFrame:
    """Store the metrics of a test matrix, as `evaluate` takes it. Its conditions are as stated."""
    if not method.strip():
        raise BenchError("Give the method a name.")
    schema.check_seed(seed)
    data = load_dataset(dataset)
    matrices: dict[Split, str | Path | ArrayLike | None] = {"val": val_scores, "test": scores}
    digests = {
        split: compute_digest(matrix, data, setting, split, top_k)
        for split, matrix in matrices.items()
        if matrix is not None
    }
    if not data.benchmark and len(digests["test"].labels) < len(data.samples["test"]):
        data = drop_missing_images(data)

    def describe_source(name: str) -> schema.SourceInfo:
        return schema.SourceInfo(name=Path(name).name, fingerprint=Path(name).name)

    backbone, summary = backbone or UNSTATED, "Scores from outside the harness"
    experiment = schema.Experiment(
        method=schema.MethodInfo(
            name=method.strip(),
            version="",
            source_hash="",
            summary=summary,
            citation=citation or "",
            variant=None,
            outside=True,
        ),
        config={"tune": tune or UNSTATED, "transductive": transductive},
        changes={},
        dataset=schema.DatasetInfo(
            name=data.name,
            source=data.name,
            fingerprint=data.fingerprint,
            contents={},
            benchmark=data.benchmark,
            blemishes=data.notes,
            generated=data.generated,
        ),
        backbone=schema.BackboneInfo(
            name=backbone, weights=backbone, preprocessing={}, stand_in=False
        ),
        precision=UNSTATED,
        semantics=tuple(map(describe_source, semantics)),
        feasibility=describe_source(feasibility) if feasibility and feasibility != "none" else None,
        setting=setting,  # type: ignore[arg-type]
        top_k=digests["test"].top_k,
        split="test",
        tag=tag or None,
    )
    command = format_command(
        "evaluate",
        _get_name(scores),
        dataset=dataset,
        setting=setting,
        seed=seed,
        top_k=experiment.top_k,
        record=method,
        backbone=backbone,
        tune=tune,
        feasibility=feasibility,
        val_scores=None if val_scores is None else _get_name(val_scores),
        tag=tag,
        semantics=semantics,
        citation=citation,
        transductive=transductive,
    )
    has_bias = "val" in digests and not get_setting(setting).is_calibrated
    record = build_record(
        experiment,
        seed,
        fit=schema.Fit(tuning=tune or UNSTATED, features=UNSTATED, read_test_images=transductive),
        digests=digests,
        bias=find_best_bias(digests["val"]) if has_bias else 0.0,
        command=command,
        hardware=UNSTATED,
        libraries={"czsl-bench": version("czsl-bench")},
        stages={},
    )
    Store().merge([(_get_name(scores), record)])
    return to_frame([record])


def _get_name(scores: str | Path | ArrayLike) -> str:
    return str(scores) if isinstance(scores, str | Path) else "SCORES.npy"
