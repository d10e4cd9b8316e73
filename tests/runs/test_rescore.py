"""`rescore`: evaluation of a stored checkpoint."""

import shutil

import pytest

from czsl_bench import BenchError, evaluate, load_record, rescore
from czsl_bench.data import METRICS
from czsl_bench.results import Store
from synthetic_data import QUICK, run_method


@pytest.mark.parametrize(
    ("setting", "options"),
    [
        ("cw", {}),
        ("ow", {"top_k": 2}),
        ("ow", {"feasibility": "clip:tiny", "semantics": "clip:tiny"}),
    ],
)
def test_rescore_and_evaluate_reproduce_run_metrics(feature_dataset, tmp_path, setting, options):
    (record,) = run_method("imax", feature_dataset, setting, overrides=QUICK, **options)
    rescored = rescore(record.id[:6], save_scores=tmp_path / "scores.npy", device="cpu").iloc[0]
    evaluated = evaluate(
        tmp_path / "scores.npy", feature_dataset, setting, top_k=rescored.top_k
    ).iloc[0]
    assert rescored.id == record.id
    assert rescored[list(METRICS)].to_dict() == record.evaluation.metrics
    assert evaluated[list(METRICS)].to_dict() == record.evaluation.metrics
    assert len(Store().list_summaries()) == 1


def test_rescore_stores_new_record_with_parent_id(feature_dataset, built_models):
    parents = [run_method("linear", feature_dataset, seed=seed)[0] for seed in (0, 1)]
    changes = {"setting": "ow", "overrides": {"attr_weight": "0"}, "device": "cpu"}
    first, second = (load_record(rescore(parent.id, **changes).id[0]) for parent in parents)
    (trained,) = run_method("linear", feature_dataset, "ow", overrides={"attr_weight": 0})
    assert (first.rescored_from, first.fit) == (parents[0].id, parents[0].fit)
    assert first.experiment.changes == {"attr_weight": 0}
    assert first.experiment.key == second.experiment.key != trained.experiment.key
    assert first.evaluation.metrics["attr_acc"] < parents[0].evaluation.metrics["attr_acc"] / 2


def test_rescore_rejects_override_of_training_key(feature_dataset, built_models):
    (record,) = run_method("linear", feature_dataset)
    with pytest.raises(BenchError, match=r"Training depends on lr.*can set: attr_weight"):
        rescore(record.id, overrides={"lr": 1})


def test_rescore_accepts_moved_dataset_and_rejects_modified_dataset(
    image_dataset, tmp_path, built_models
):
    (record,) = run_method("linear", image_dataset)
    moved_directory = image_dataset.rename(tmp_path / "moved")
    with pytest.raises(BenchError, match="Give --dataset"):
        rescore(record.id)
    assert rescore(record.id, dataset=moved_directory, device="cpu").id[0] == record.id
    shutil.copy(
        moved_directory / "images/test-red-hat-1.png", moved_directory / "images/test-red-hat-0.png"
    )
    with pytest.raises(BenchError, match="does not hold the split and the images"):
        rescore(record.id, dataset=moved_directory)
