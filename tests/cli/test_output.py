"""The JSON and table output of the commands."""

import json

import pytest

from czsl_bench.data import METRICS
from synthetic_data import run_method


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_cli_writes_json_lines_to_stdout_and_progress_to_stderr(cli, feature_dataset, built_models):
    result = cli(
        "run",
        "--method",
        "linear",
        "--dataset",
        feature_dataset,
        "--setting",
        "cw",
        "--setting",
        "ow",
        "--json",
    )
    rows = parse_json_lines(result)
    assert [row["setting"] for row in rows] == ["cw", "ow"]
    assert rows[0].keys() >= {"id", "method", "dataset", "backbone", "seed", "metrics"}
    assert tuple(rows[0]["metrics"]) == METRICS
    assert "Epoch 2/2" in result.stderr

    assert parse_json_lines(cli("results", "list", "--json")) == rows
    assert parse_json_lines(cli("results", "list", "--setting", "ow", "--json")) == rows[1:]
    assert parse_json_lines(cli("rescore", rows[1]["id"], "--json")) == rows[1:]
    (shown,) = parse_json_lines(cli("results", "show", rows[0]["id"], "--json"))
    assert shown["metrics"] == pytest.approx(rows[0]["metrics"])
    assert shown["experiment"]["config"]["epochs"] == 2


def test_cli_tables_do_not_interpret_markup_in_user_text(cli, feature_dataset, built_models):
    (record,) = run_method("linear", feature_dataset, tag="[bold]:smile:[/x]")
    for arguments in (["results", "list"], ["results", "show", record.id]):
        output = cli(*arguments).stdout
        assert "[bold]:smile:[/x]" in output
        assert f"{record.evaluation.metrics['auc']:.2f}" in output


@pytest.mark.parametrize(
    ("spec_type", "name"),
    [("methods", "imax"), ("datasets", "demo"), ("backbones", "tiny"), ("plugins", "leaderboard")],
)
def test_list_includes_builtin_name(cli, spec_type, name):
    assert name in [row["name"] for row in parse_json_lines(cli("list", spec_type, "--json"))]
    assert name in cli("list", spec_type).stdout
