"""`czsl-bench transfer`: cross-dataset evaluation."""

from pathlib import Path

import numpy as np
import pandas as pd

from czsl_bench.audit.findings import scan_splits
from czsl_bench.audit.validation import validate_dataset
from czsl_bench.data.constants import SPLITS
from czsl_bench.data.dataset import Dataset, Indices, Samples
from czsl_bench.data.settings import get_setting
from czsl_bench.features.semantics import as_words
from czsl_bench.features.sources import ConcatSource
from czsl_bench.features.splits import open_sources
from czsl_bench.inference.predictor import Predictor
from czsl_bench.plugins.registry import load_dataset
from czsl_bench.protocol.digest import Digest
from czsl_bench.results.frames import to_frame
from czsl_bench.results.provenance import measure_stage
from czsl_bench.results.record import Summary, Transfer
from czsl_bench.results.store import Store
from czsl_bench.runs.config import format_command
from czsl_bench.runs.records import build_record, describe_dataset
from czsl_bench.runs.rescore import reopen_dataset, update_code_hashes
from czsl_bench.scoring.scorer import TopKScorer
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.progress import log, show_progress

_INHERITED_FIELDS = ("fit", "bias", "feasibility_threshold", "tuned_by", "sizes")


@show_progress()
def transfer(
    run: str,
    dataset: str | Path,
    *,
    source: str | Path | None = None,
    device: str | None = None,
    precision: str | None = None,
    allow_changed_code: bool = False,
) -> pd.DataFrame:
    """Score a run's model, unchanged, on the test split of another dataset, and store the result.

    It keeps the images whose attribute and object are in the model's vocabulary, except those used
    for training or validation. `source` is the path of the run's dataset, if it has moved.
    """
    store = Store()
    parent = store.get_record(run)
    original = parent.experiment
    setting = get_setting(original.setting)
    if not setting.is_compositional or parent.fit.read_test_images:
        raise BenchError("Only an inductive run on pairs can be scored on another dataset.")
    predictor = Predictor.load(
        parent.id, device=device, precision=precision, allow_changed_code=allow_changed_code
    )
    validated = validate_dataset(load_dataset(dataset), ["test"])
    target, vocabulary, runtime = validated.dataset, predictor.vocabulary, predictor.runtime
    if target.has_ready_features or not target.vocabulary.is_compositional:
        raise BenchError(f"{target.name} must have images of attributes and objects.")

    # Indices in the model's vocabulary, or −1 where it lacks the name.
    attrs = _match_names(target.vocabulary.attrs, vocabulary.attrs)
    objs = _match_names(target.vocabulary.objs, vocabulary.objs)
    pair_map = np.where(
        (attrs[:, None] < 0) | (objs < 0), -1, attrs[:, None] * len(vocabulary.objs) + objs
    ).ravel()
    labels = pair_map[target.samples["test"].labels]
    is_same_dataset = validated.fingerprint == original.dataset.fingerprint
    kept = np.flatnonzero(
        (labels >= 0) & (is_same_dataset or ~_find_leaked_images(target, parent, source))
    )
    name = f"{target.name}, in the words of {original.dataset.name},"
    samples = {"test": Samples(target.samples["test"].ids, labels).take(kept)}
    pairs = {"train": predictor.groups[0], "test": np.setdiff1d(pair_map[target.pairs["test"]], -1)}
    scored = Dataset(name, vocabulary, pairs, samples)  # type: ignore[arg-type]
    scored.check("test")
    unseen = (
        predictor.groups[1] if setting.is_open else scored.candidates(setting.name, "test").unseen
    )

    stages, context = {"fit": parent.stages["fit"]}, predictor.model.context
    with measure_stage(stages, "features", runtime):
        features = open_sources(validated, ["test"], context.backbone, context.shapes)["test"]
    with measure_stage(stages, "scoring", runtime):
        scorer = TopKScorer(predictor.model, [predictor.groups[0], unseen], runtime)
        top_groups = scorer.score_source(ConcatSource([(features, kept)]), original.top_k)
        digest = Digest.from_top_k(scored, "test", *top_groups)

    overlap = Transfer(
        trained_on=original.dataset.name,
        fingerprint=original.dataset.fingerprint,
        attrs=tuple(vocabulary.attrs[index] for index in np.setdiff1d(attrs, -1)),
        objs=tuple(vocabulary.objs[index] for index in np.setdiff1d(objs, -1)),
        images=(len(kept), len(labels)),
    )
    log.info(
        f"Kept {len(overlap.attrs)} attributes, {len(overlap.objs)} objects and {len(kept):,} of "
        f"{len(labels):,} images"
    )
    changes = {"dataset": describe_dataset(validated, str(dataset)), "transfer": overlap}
    experiment = update_code_hashes(original, context.backbone).model_copy(
        update=changes
        | {"split": "test", "precision": runtime.precision, "selected_by": original.key}
    )
    options = {"precision": runtime.precision, "allow_changed_code": allow_changed_code}
    record = build_record(
        experiment,
        parent.seed,
        runtime,
        digests={"val": parent.digests["val"], "test": digest},
        rescored_from=parent.id,
        command=format_command("transfer", parent.id, dataset=dataset, **options),
        stages=stages,
        **{name: getattr(parent, name) for name in _INHERITED_FIELDS},
    )
    if record.id not in store:
        store.merge([(run, record)])
    return to_frame([store.get_record(record.id)])


def _match_names(names: tuple[str, ...], reference: tuple[str, ...]) -> Indices:
    """Return the index in `reference` of each of `names`, or −1. An exact spelling is preferred."""
    normalised = {as_words(name): index for index, name in enumerate(reference)}
    exact = {name: index for index, name in enumerate(reference)}
    return np.array([exact.get(name, normalised.get(as_words(name), -1)) for name in names])


def _find_leaked_images(target: Dataset, parent: Summary, source: str | Path | None) -> np.ndarray:
    """Return a mask of the test images that are also in the run's train or val split."""
    original, _ = reopen_dataset(parent.experiment.dataset, source, SPLITS[:2], option="--source")
    fitted_hashes = {
        scan.picture
        for scans in scan_splits(original.dataset, SPLITS[:2]).values()
        for scan in scans
        if scan
    }
    is_leaked = np.array(
        [
            bool(scan and scan.picture in fitted_hashes)
            for scan in scan_splits(target, ["test"])["test"]
        ]
    )
    if is_leaked.any():
        log.info(
            f"Left out {is_leaked.sum():,} test images that the run was trained or selected on"
        )
    return is_leaked
