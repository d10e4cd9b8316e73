"""`tune`."""

import json

import czsl_bench
from czsl_bench.protocol import Digest
from czsl_bench.results import Store, make_tables


def test_tune_scores_test_split_and_stores_records_only_for_best_config(
    image_dataset, built_models, monkeypatch
):
    splits, from_top_k = [], Digest.from_top_k

    def record_split(dataset, split, seen, unseen):
        splits.append((len(built_models), split))
        return from_top_k(dataset, split, seen, unseen)

    monkeypatch.setattr(Digest, "from_top_k", staticmethod(record_split))
    space = {"lr": [1e-9, 1e-8, 0.05], "attr_weight": [0.5, 1]}
    options = {"backbone": "tiny", "device": "cpu", "overrides": space}
    frame = czsl_bench.tune("linear", image_dataset, "cw", trials=4, seeds=[0, 1], **options)
    assert {model_count for model_count, split in splits if split == "test"} == {5, 6}
    assert sorted(Store().list_ids()) == sorted(frame.id)
    budget = Store().get_record(frame.id[0]).tuned_by
    assert (budget.trials, budget.space) == (4, space)
    assert make_tables(Store().list_summaries())[0].rows[0].marks == ["tuned in 4 trials"]


def test_tune_prunes_trials_and_continues_after_failure(feature_dataset, built_models, cli):
    learning_rates = "lr=[1e-9,1e-8,1e-7,1e-6,0.01,0.02,0.03,0.05,1e38]"
    arguments = [
        "tune",
        "--method",
        "linear",
        "--dataset",
        feature_dataset,
        "--setting",
        "ow",
        "--device",
        "cpu",
    ]
    result = cli(*arguments, "--set", learning_rates, "--set", "epochs=8", "--val-only", "--json")
    record = Store().get_record(json.loads(result.stdout)["id"])
    assert record.experiment.config["lr"] in (0.01, 0.02, 0.03, 0.05)
    assert "failed: Training diverged" in result.stderr
    assert record.tuned_by.trials == 9
    assert record.tuned_by.pruned > 0
    assert record.tuned_by.epochs < 8 * 8
    assert "nothing to search" in cli(*arguments).stderr
