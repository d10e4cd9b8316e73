"""`results compare` and `results delete`."""

import json

import pytest

from czsl_bench import list_results
from czsl_bench.results import Store
from leaderboard_data import (
    store_table_records,
)
from synthetic_data import run_method


@pytest.fixture
def table_records():
    return store_table_records()


def test_compare_is_paired_and_requires_same_dataset(cli, table_records):
    weak, other_dataset_run, good = table_records[0], table_records[1], table_records[4]
    comparison = json.loads(cli("results", "compare", good.id, weak.id[:6], "--json").stdout)
    gain = good.evaluation.metrics["auc"] - weak.evaluation.metrics["auc"]
    assert comparison["low"] < comparison["difference"] == gain < comparison["high"]
    assert comparison["p"] < 0.001
    assert "cannot be told apart" in cli("results", "compare", good.id, good.id).stdout
    assert (
        '"seeds": [2, 2]' in cli("results", "compare", good.id, weak.id, "--seeds", "--json").stdout
    )
    assert (
        "differ in their dataset" in cli("results", "compare", good.id, other_dataset_run.id).stderr
    )


def test_delete_requires_confirmation(feature_dataset, built_models, cli):
    (record,) = run_method("linear", feature_dataset)
    assert cli("results", "delete", record.id, input="n\n").exit_code == 1
    assert cli("results", "delete", record.id, "missing", "--yes").exit_code == 1
    assert record.id in Store()
    assert cli("results", "delete", record.id[:5], input="y\n").exit_code == 0
    assert list_results().empty
    assert not Store().get_checkpoint_path(record.id).exists()
    assert run_method("linear", feature_dataset)[0].evaluations == record.evaluations
