"""The sweeps that reproduce the papers' tables."""

import json

import pytest

from czsl_bench import plan_sweep
from czsl_leaderboard.papers import list_paper_tables, paper_sweeps
from czsl_leaderboard.published import load_surveys


def test_paper_sweeps_are_valid(cache_directory):
    for name in list_paper_tables():
        assert len(plan_sweep(*paper_sweeps(name), seeds=[0]))
    plan = plan_sweep(*paper_sweeps("imax-table2"), seeds=[0], datasets=["ut-zappos"])
    assert len(plan) == 33  # The rows of the paper's table.
    assert not cache_directory.exists()


def test_reproduce_prints_published_values(cli):
    options = (
        "--dataset demo --backbone tiny --semantics random --setting ow --seed 0 --set epochs=1"
    )
    rows = map(
        json.loads, cli("reproduce", "imax-table8", *options.split(), "--json").stdout.splitlines()
    )
    actual = {
        json.dumps(row["changes"]): (row["published"]["cgqa"], row["difference"]) for row in rows
    }
    assert actual.pop('{"alpha": 0.0}') == ("1.36", None)
    assert actual.pop('{"epsilon": 1.0}') == ("1.45", None)
    assert actual.keys() == {'{"epsilon": 0.0}', "{}"}


@pytest.mark.parametrize(("table", "setting"), [("imax-table2", "cw"), ("imax-table3", "ow")])
def test_reproduce_only_selects_resnet_rows_for_local_dataset(cli, image_dataset, table, setting):
    options = [
        "--only",
        "dataset=ut-zappos",
        "--only",
        "backbone=resnet18",
        "--dataset",
        image_dataset,
    ]
    result = cli("reproduce", table, *options, "--seed", 0, "--dry-run", "--json")
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert {(row["dataset"], row["backbone"]) for row in rows} == {("pictures", "resnet18")}
    (survey,) = (
        survey
        for survey in load_surveys()
        if (survey.dataset, survey.setting) == ("ut-zappos", setting)
    )
    expected = [figure.method for figure in survey.groups["ResNet-18, frozen"]]
    assert sorted(row["method"] for row in rows) == sorted(expected)
