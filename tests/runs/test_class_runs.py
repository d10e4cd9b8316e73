"""Runs in `zsl` and `gzsl`: selection on validation, grid search, refitting and rescoring."""

import json
import shlex

import numpy as np
import pytest

import stub_methods
from czsl_bench import BenchError, load_record, rescore
from czsl_bench.runs import selection
from synthetic_classes import make_xlsa_arrays, write_xlsa
from synthetic_data import read_checkpoint, run_method

SMALL_GRID = {"sigma": [0.1, 1], "lam": [0.01, 1, 100]}


@pytest.fixture(scope="module")
def class_dataset(tmp_path_factory):
    return write_xlsa(tmp_path_factory.mktemp("data") / "kinds")


@pytest.mark.parametrize("setting", ["zsl", "gzsl"])
@pytest.mark.parametrize("iterations", [0, 5])
def test_selection_is_independent_of_test_split(class_dataset, tmp_path, setting, iterations):
    data, values = make_xlsa_arrays(), SMALL_GRID | {"iterations": iterations}
    test = np.vstack([data["test_seen_loc"], data["test_unseen_loc"]])[:, 0] - 1
    data["features"][:, test] = np.random.default_rng(0).normal(size=(24, len(test)))
    data["att"][:, 16:] = data["att"][::-1, 16:]
    (original,) = run_method("cla", class_dataset, setting, overrides=values)
    (perturbed,) = run_method(
        "cla", write_xlsa(tmp_path / "other", data), setting, overrides=values
    )
    (val_only,) = run_method("cla", class_dataset, setting, overrides=values, val_only=True)

    assert perturbed.evaluation != original.evaluation
    for record in (perturbed, val_only):
        assert (record.fit.trials, record.bias) == (original.fit.trials, original.bias)
        assert record.evaluations["val"] == original.evaluations["val"]
    states = [read_checkpoint(record).state for record in (original, perturbed)]
    assert states[0]["common"].equal(states[1]["common"])
    assert len(states[0]["common"]) == 16  # It was refitted with the validation classes.


def test_search_result_equals_separate_run_of_best_trial(class_dataset):
    for record in run_method("cla", class_dataset, ["zsl", "gzsl"], overrides=SMALL_GRID):
        setting, metric = record.experiment.setting, record.experiment.ranked_by
        trial_records = [
            run_method("cla", class_dataset, setting, overrides=t.values)[0]
            for t in record.fit.trials
        ]
        scores = [trial_record.evaluations["val"].metrics[metric] for trial_record in trial_records]
        assert [trial.score for trial in record.fit.trials] == scores
        assert len(set(scores)) > 2
        assert record.fit.chosen == record.fit.trials[np.argmax(scores)].values
        assert record.evaluations == trial_records[np.argmax(scores)].evaluations


def test_search_screens_trials_on_validation_sample(class_dataset, monkeypatch):
    monkeypatch.setattr(selection, "SCREENING_THRESHOLD", 30)
    monkeypatch.setattr(selection, "SCREENING_IMAGES", 12)
    (record,) = run_method("cla", class_dataset, "zsl", overrides=SMALL_GRID)
    sampled, final = record.fit.trials[:6], record.fit.trials[6:]
    assert (
        max(t.images for t in sampled) < 30 < len(record.digests["val"].labels) == final[0].images
    )
    assert [t.values for t in final] == [
        t.values for t in sorted(sampled, key=lambda t: -t.score)[:3]
    ]
    assert record.evaluations["val"].metrics["top1"] == max(trial.score for trial in final)


def test_trained_model_is_refitted_for_best_epoch_count(class_dataset, register_plugin):
    register_plugin(methods=[stub_methods.CLASS_SPEC])
    stub_methods.Linear.built.clear()
    (record,) = run_method(
        "linear", class_dataset, "zsl", overrides={"epochs": 4, "batch_size": 999}
    )
    first, second = stub_methods.Linear.built
    assert (len(first.batches), len(second.batches)) == (4, record.fit.best_epoch)
    assert record.fit.best_epoch < 4
    assert [len(model.batches[0].pairs.unique()) for model in (first, second)] == [12, 16]


def test_search_covers_training_and_scoring_keys(feature_dataset, built_models):
    values = {"lr": [1e-9, 0.02], "attr_weight": [0, 1], "features": ["pooled", "patches"]}
    closed_world, open_world = run_method("linear", feature_dataset, ["cw", "ow"], overrides=values)
    assert len(built_models) == 2  # Settings and scoring keys share a fit.
    assert closed_world.fit.chosen == open_world.fit.chosen == {"lr": 0.02, "attr_weight": 1}
    (separate_run,) = run_method(
        "linear", feature_dataset, "ow", overrides=values | open_world.fit.chosen
    )
    assert separate_run.evaluations == open_world.evaluations
    changed = load_record(rescore(open_world.id, overrides={"attr_weight": 0}).id[0])
    assert changed.experiment.config["attr_weight"] == 0
    assert changed.fit.chosen == {"lr": 0.02}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"lam": []}, "make 0 combinations"),
        ({"lam": list(range(1, 2000))}, "11,994 combinations"),
        ({"lam": [1, -1]}, "Cannot use lam=-1"),
        ({"iterations": [0, 50]}, "differ in what the method reads"),
    ],
)
def test_search_rejects_invalid_grid(class_dataset, values, message):
    with pytest.raises(BenchError, match=message):
        run_method("cla", class_dataset, "zsl", overrides=values)


def test_run_rejects_incompatible_setting_before_download(
    class_dataset, feature_dataset, cache_directory
):
    for dataset, setting in [
        (class_dataset, "cw"),
        (feature_dataset, "zsl"),
        ("awa2", "ow"),
        ("cgqa", "gzsl"),
    ]:
        with pytest.raises(BenchError, match=f"has the settings .*, and not {setting}"):
            run_method("cla", dataset, setting)
    with pytest.raises(BenchError, match="needs images, and kinds has only features"):
        run_method("clip", class_dataset, "zsl")


@pytest.mark.parametrize("setting", ["zsl", "gzsl"])
def test_rescore_evaluate_and_recorded_command_agree(class_dataset, setting, tmp_path, cli):
    (record,) = run_method(
        "cla", class_dataset, setting, overrides=SMALL_GRID, semantics=["words", "att"], top_k=2
    )
    assert rescore(record.id, save_scores=tmp_path / "s.npy", device="cpu").id[0] == record.id
    evaluated = cli(
        "evaluate",
        tmp_path / "s.npy",
        "--dataset",
        class_dataset,
        "--setting",
        setting,
        "--top-k",
        2,
        "--json",
    )
    assert json.loads(evaluated.stdout)["metrics"] == pytest.approx(record.evaluation.metrics)
    repeated = cli(*shlex.split(record.command)[1:], "--device", "cpu", "--json")
    assert json.loads(repeated.stdout)["id"] == record.id
    assert "transductive" in cli("results", "list").stdout
    assert "chosen" in cli("results", "show", record.id).stdout

    on_val = load_record(rescore(record.id, val_only=True, device="cpu").id[0])
    assert on_val.evaluation == record.evaluations["val"]
    with pytest.raises(BenchError, match=f"was fitted for {setting}"):
        rescore(record.id, setting={"zsl": "gzsl", "gzsl": "zsl"}[setting])
