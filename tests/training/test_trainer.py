"""The training loop, its model selection, and the hooks that it offers to methods."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import stub_methods
import synthetic_data
from czsl_bench import BenchError, Examples, rescore
from czsl_bench.features.sources import ArraySource
from czsl_bench.models.state import copy_state
from czsl_bench.runs import fit
from czsl_bench.training.early_stopping import EarlyStopping
from czsl_bench.training.trainer import Trainer
from czsl_bench.utils.progress import DurationEstimator
from synthetic_data import QUICK, assert_same_weights, read_checkpoint, run_method


def make_trainer(aucs_by_setting, **values):
    """A trainer whose validation gives these AUCs, one for each epoch."""
    torch.manual_seed(0)
    dataset, cpu = synthetic_data.make_feature_dataset(), synthetic_data.CPU
    examples = Examples.from_dataset(
        ArraySource(dataset.samples["train"].features, cpu), dataset, cpu
    )
    model = stub_methods.Linear(
        stub_methods.StubConfig(**values), synthetic_data.make_context(dataset)
    )
    stoppers = [EarlyStopping(setting, "auc") for setting in aucs_by_setting]
    aucs = list(map(iter, aucs_by_setting.values()))
    return Trainer(
        model, examples, cpu, stoppers, lambda active: [{"auc": next(aucs[i])} for i in active]
    )


def train(trainer):
    trainer.train()
    return trainer.stoppers


@pytest.mark.parametrize("setting", ["cw", "ow"])
def test_test_labels_affect_neither_the_model_nor_any_selection(register_dataset, setting):
    dataset = synthetic_data.make_feature_dataset()
    shuffled = np.random.default_rng(0).permutation(dataset.samples["test"].labels)
    options = {"overrides": QUICK | {"alpha": 0.1}}
    if setting == "ow":
        options["feasibility"] = "clip:tiny"
    (original,) = run_method("imax", register_dataset(dataset), setting, **options)
    (other,) = run_method(
        "imax",
        register_dataset(synthetic_data.replace_samples(dataset, "test", labels=shuffled)),
        setting,
        **options,
    )

    assert original.evaluation.metrics["auc"] > 3 * other.evaluation.metrics["auc"]
    assert_same_weights(original, other)
    assert (original.fit, original.bias) == (other.fit, other.bias)
    assert original.feasibility_threshold == other.feasibility_threshold
    assert np.array_equal(*(r.digests["test"].predictions(r.bias) for r in (original, other)))


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_shared_fit_gives_the_results_of_separate_runs(feature_dataset, alpha):
    overrides = QUICK | {"alpha": alpha, "epochs": 8, "patience": 1, "dropout": 0.2}
    for both in run_method("imax", feature_dataset, ["cw", "ow"], overrides=overrides):
        (alone,) = run_method(
            "imax", feature_dataset, both.experiment.setting, overrides=overrides, tag="alone"
        )
        assert (alone.fit, alone.evaluations) == (both.fit, both.evaluations)
        assert both.fit.read_unseen_pairs == (alpha > 0)
        assert_same_weights(alone, both)


def test_run_is_deterministic_for_seed(feature_dataset, built_models):
    first, again, other = (
        run_method("linear", feature_dataset, seed=seed, tag=tag)[0]
        for seed, tag in [(1, None), (1, "x"), (2, None)]
    )
    assert_same_weights(first, again)
    assert first.fit.history != other.fit.history
    assert first.experiment.key == other.experiment.key != again.experiment.key


def test_early_stopping_is_independent_for_each_setting():
    aucs = {"cw": [1, 5, 4, 5], "ow": [1, 2, 3, 4, 9, 8, 7]}
    trainer = make_trainer(aucs, epochs=20, patience=2)
    stoppers = dict(zip(aucs, train(trainer), strict=True))
    assert [(s.best_epoch, len(s.history)) for s in stoppers.values()] == [(2, 4), (5, 7)]
    assert trainer.epoch == 7

    for name, epochs in [("cw", 2), ("ow", 5)]:
        shorter = make_trainer({"cw": range(9)}, epochs=epochs)
        train(shorter)
        torch.testing.assert_close(stoppers[name].best_state, copy_state(shorter.model))


def test_record_scores_the_selected_epoch(feature_dataset, built_models):
    (record,) = run_method(
        "linear", feature_dataset, overrides={"epochs": 12, "lr": 0.5, "patience": 0}
    )
    aucs = [epoch.val["auc"] for epoch in record.fit.history]
    assert record.fit.best_epoch == np.argmax(aucs) + 1 < 12
    assert record.evaluations["val"].metrics["auc"] == max(aucs)
    assert record.fit.history[0].loss.keys() == {"attr", "obj"}


@pytest.mark.parametrize("schedule", ["constant", "one-cycle", "halving"])
def test_trainer_resumes_exactly_from_its_state(schedule):
    whole = make_trainer({"cw": range(7)}, epochs=7, schedule=schedule)
    expected = train(whole)[0]

    first, saved = make_trainer({"cw": [0, 1]}, epochs=7, schedule=schedule), io.BytesIO()
    first.run_epoch()
    first.run_epoch()
    torch.save(first.state_dict(), saved)
    second = make_trainer({"cw": range(2, 7)}, epochs=7, schedule=schedule)
    second.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    actual = train(second)[0]
    assert actual.history == expected.history
    torch.testing.assert_close(actual.best_state, expected.best_state, atol=0, rtol=0)


@pytest.mark.parametrize("steps", range(1, 12))
def test_one_cycle_schedule_accepts_any_step_count(steps):
    trainer = make_trainer({"cw": range(20)}, epochs=steps, batch_size=999, schedule="one-cycle")
    assert train(trainer)[0].best_epoch == steps


def test_unseen_pairs_are_provided_only_when_declared(feature_dataset, built_models):
    run_method("linear", feature_dataset, ["cw", "ow"])
    assert [model.context.unseen for model in built_models] == [None]  # One fit serves both worlds.
    built_models.clear()
    run_method("linear", feature_dataset, ["cw", "ow"], overrides={"unseen_pairs": True})
    assert [len(model.context.unseen) for model in built_models] == [12, 18]


@given(st.lists(st.integers(0, 11), min_size=1, max_size=30))
def test_companion_shares_one_primitive_and_differs_in_the_other(labels):
    labels, indices = np.array(labels), np.arange(len(labels))
    source = ArraySource({"pooled": labels[:, None].astype("f4")}, synthetic_data.CPU)
    examples = Examples(
        source, labels, np.unique(labels), synthetic_data.make_vocabulary(3, 4), synthetic_data.CPU
    )
    batch = examples.batch(indices)
    for companion, shared in [(batch.same_attr(), labels // 4), (batch.same_obj(2), labels % 4)]:
        drawn = companion.features["pooled"][:, 0].long().numpy()
        assert drawn.tolist() == (companion.attrs * 4 + companion.objs).tolist()
        for index in indices:
            assert drawn[index] in (
                set(labels[shared == shared[index]]) - {labels[index]} or {labels[index]}
            )


def test_batch_has_the_declared_features(image_dataset, built_models):
    run_method(
        "linear", image_dataset, overrides={"features": ["pooled", "block0", "depth50", "view1"]}
    )
    batch = built_models[0].batches[0]
    for features in (batch.features, batch.same_obj().features):
        assert {name: x.shape for name, x in features.items()} == {
            "pooled": (6, 64),
            "block0": (6, 17, 64),
            "depth50": (6, 17, 64),
            "view1": (6, 64),
        }
        assert features["depth50"].equal(features["block0"])  # Of two blocks.
        assert not features["view1"].allclose(features["pooled"], atol=0.05)


@pytest.mark.parametrize(("rarity", "fraction"), [(0, 0.1), (1, 0.5), (2, 0.9)])
def test_companion_rarity_prefers_rare_pairs(rarity, fraction):
    labels = np.array([0, 4, *[8] * 9])
    source = ArraySource({"pooled": labels[:, None].astype("f4")}, synthetic_data.CPU)
    examples = Examples(
        source, labels, np.unique(labels), synthetic_data.make_vocabulary(3, 4), synthetic_data.CPU
    )
    torch.manual_seed(0)
    drawn = examples.batch(np.zeros(5000, int)).same_obj(rarity).attrs
    assert (drawn == 1).float().mean() == pytest.approx(fraction, abs=0.02)


def test_changed_image_tower_bypasses_the_store_and_is_checkpointed(
    image_dataset, built_models, cache_directory
):
    (record,) = run_method("adapted", image_dataset)
    assert record.fit.tuning == "adapters"
    assert not (cache_directory / "features").exists()
    state = read_checkpoint(record).state
    assert state.keys() == {"head.1.weight", "head.1.bias", "blocks.0.shift", "blocks.1.shift"}
    assert state["blocks.0.shift"].abs().min() > 0
    assert rescore(record.id, device="cpu").auc[0] == record.evaluation.metrics["auc"]


@pytest.mark.parametrize("method", ["clip", "imax"])
def test_unchanged_image_tower_uses_the_store(image_dataset, cache_directory, method):
    (record,) = run_method(
        method, image_dataset, overrides={"epochs": 1} if method == "imax" else {}
    )
    assert record.fit.tuning == "frozen"
    (keys,) = cache_directory.glob("features/*/pooled.keys")
    assert keys.stat().st_size // 24 == (22 if method == "imax" else 16)  # `clip` does not train.


def test_transductive_method_adapts_once_and_only_if_declared(register_dataset, built_models):
    dataset = synthetic_data.make_feature_dataset()
    (inductive,) = run_method("centred", register_dataset(dataset))
    assert not read_checkpoint(inductive).state["centre"].any()

    (record,) = run_method("centred", register_dataset(dataset), overrides={"test_images": True})
    mean = torch.tensor(dataset.samples["test"].features["pooled"]).float().mean(0)
    assert record.fit.read_test_images
    torch.testing.assert_close(read_checkpoint(record).state["centre"], mean)
    assert rescore(record.id, device="cpu").auc[0] == record.evaluation.metrics["auc"]


@pytest.mark.filterwarnings("ignore:Detected call of")  # One optimiser is never stepped.
def test_trainer_calls_an_overridden_step(feature_dataset, built_models):
    (record,) = run_method("twosteps", feature_dataset)
    assert built_models[0].epochs_started == [(1, True), (2, True)]
    assert built_models[0].head[1].bias.equal(built_models[0].first_bias)
    assert record.fit.history[1].loss["obj"] < record.fit.history[0].loss["obj"]


def test_closed_form_fit_has_no_epochs(feature_dataset, built_models):
    (record,) = run_method("means", feature_dataset)
    assert record.fit.history == ()
    assert record.evaluation.metrics["unseen"] > 50


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_training_learns_in_every_precision(feature_dataset, precision):
    (record,) = run_method(
        "imax", feature_dataset, overrides=QUICK | {"epochs": 5}, precision=precision
    )
    assert record.experiment.precision == precision
    assert record.evaluation.metrics["hm"] > 30  # Chance is 4.


def test_val_only_opens_no_test_image(image_dataset, built_models):
    for image in image_dataset.glob("images/test-*"):
        image.unlink()
    (record,) = run_method("linear", image_dataset, val_only=True)
    assert record.evaluations.keys() == record.digests.keys() == {"val"}


def test_training_image_of_an_unseen_pair_is_refused(register_dataset, built_models):
    dataset = synthetic_data.make_feature_dataset()
    leaky = replace(dataset, pairs={**dataset.pairs, "train": dataset.pairs["train"][1:]})
    with pytest.raises(BenchError, match="pairs outside the training list: train-"):
        run_method("linear", register_dataset(leaky))


def test_training_time_estimate_precedes_extraction_and_changes_no_result(
    cache_directory, cli, monkeypatch
):
    monkeypatch.setattr(DurationEstimator, "WINDOW", 0)
    monkeypatch.setattr(fit, "LONG_EXTRACTION_SECONDS", 0)
    command = ["run", "--method", "imax", "--dataset", "demo", "--backbone", "tiny", "--json"]
    command += ["--setting", "cw", "--set", "epochs=1"]
    first, second = (cli(*command, "--tag", tag) for tag in "ab")
    assert "Extraction will take about" in first.stderr
    assert [result.stderr.count("Training will take") for result in (first, second)] == [2, 1]
    assert json.loads(first.stdout)["metrics"] == json.loads(second.stdout)["metrics"]


def test_learning_rate_decays_after_each_milestone():
    trainer = make_trainer({"cw": range(4)}, epochs=4, lr=1, milestones=(1, 3), decay=0.1)
    rates = [trainer.run_epoch() or trainer.optimizers[0].param_groups[0]["lr"] for _ in range(4)]
    assert rates == pytest.approx([0.1, 0.1, 0.01, 0.01])
