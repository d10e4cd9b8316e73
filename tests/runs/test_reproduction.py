"""`reproduce RUN`."""

import stub_methods
from czsl_bench import repeat_run
from czsl_bench.results import Store
from synthetic_data import run_method


def test_repeat_run_reports_differences(feature_dataset, built_models, cli, monkeypatch):
    (record,) = run_method("linear", feature_dataset, seed=3, overrides={"lr": [0.01, 0.1]})
    assert "Nothing differs" in cli("reproduce", record.id[:6], "--device", "cpu").stderr
    monkeypatch.setattr(
        stub_methods.Linear, "start_epoch", lambda self, _: self.head[1].reset_parameters()
    )
    comparison = repeat_run(record.id, device="cpu").set_index("what")
    assert comparison.loc["test auc", "recorded"] == record.evaluation.metrics["auc"]
    assert not comparison.loc["test auc", "same"]
    assert Store().list_ids() == [record.id]


def test_repeat_run_uses_recorded_values_after_preset_changes(
    feature_dataset, built_models, monkeypatch
):
    (record,) = run_method("linear", feature_dataset)
    presets = classmethod(lambda *_: {"default": {"lr": 0.5, "epochs": 1}})
    monkeypatch.setattr(type(built_models[0].config), "presets", presets)
    comparison = repeat_run(record.id, device="cpu")
    assert set(comparison[~comparison["same"]]["what"]) == {"changes.lr", "changes.epochs"}
