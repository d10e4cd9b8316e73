"""Restoring a model from its checkpoint file."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import synthetic_data
from czsl_bench import BenchError, rescore
from czsl_bench.features.sources import ArraySource
from czsl_bench.results import Store
from czsl_bench.scoring import scorer
from synthetic_data import QUICK, run_method


def test_checkpoint_restores_model_without_dataset(feature_dataset):
    (record,) = run_method(
        "imax", feature_dataset, overrides=QUICK, semantics="clip:tiny", precision="float32"
    )
    dataset = synthetic_data.DATASETS.pop(feature_dataset)
    checkpoint = synthetic_data.read_checkpoint(record)
    feature_source = ArraySource(dataset.samples["test"].features, synthetic_data.CPU)
    groups = [checkpoint.arrays["seen"], checkpoint.arrays["candidates"]]
    seen, unseen = scorer.TopKScorer(
        checkpoint.restore_model(synthetic_data.CPU), groups, synthetic_data.CPU
    ).score_source(feature_source, 1)
    assert checkpoint.metadata.bias == record.bias
    assert np.array_equal(seen.scores, record.digests["test"].seen.scores)
    assert np.array_equal(unseen.pairs, record.digests["test"].unseen.pairs)


@pytest.mark.parametrize(
    ("corrupt_file", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is damaged"),
        (lambda path: torch.save({"code": print}, path), "is damaged"),
        (lambda path: save_file({}, path, {"czsl-bench": '{"format": 3}'}), "newer czsl-bench"),
    ],
)
def test_checkpoint_load_reports_missing_corrupt_or_newer_file(
    feature_dataset, built_models, corrupt_file, message
):
    (record,) = run_method("linear", feature_dataset)
    corrupt_file(Store().get_checkpoint_path(record.id))
    with pytest.raises(BenchError, match=message):
        rescore(record.id)
