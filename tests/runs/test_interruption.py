"""The resumption of an interrupted run."""

import pytest

import stub_methods
from czsl_bench.training import state
from synthetic_data import run_method


def test_run_resumes_from_last_saved_epoch(
    feature_dataset, built_models, results_directory, monkeypatch
):
    started_epochs = []

    def start_epoch(model, epoch):
        started_epochs.append(epoch)
        if started_epochs == [1, 2]:
            raise KeyboardInterrupt

    # Both attempts need the same patches, since the run id hashes the loaded code.
    monkeypatch.setattr(state, "WORK_PER_SAVE", 0)
    monkeypatch.setattr(stub_methods.Interrupted, "start_epoch", start_epoch)
    with pytest.raises(KeyboardInterrupt):
        run_method("interrupted", feature_dataset)
    (actual,) = run_method("interrupted", feature_dataset)
    (expected,) = run_method("linear", feature_dataset)
    assert actual.evaluations == expected.evaluations
    assert started_epochs == [1, 2, 2]
    assert list((results_directory / "unfinished").iterdir()) == []
