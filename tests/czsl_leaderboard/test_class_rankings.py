"""The rankings of class-level runs."""

import json

import pytest

from czsl_bench.results.tables import make_tables
from czsl_leaderboard.site import build_site
from synthetic_classes import make_xlsa_arrays, write_xlsa
from synthetic_data import run_method

SMALL_GRID = {"sigma": [0.1, 1], "lam": [0.01, 1, 100]}


def test_leaderboard_separates_feature_sets_and_transductive_runs(tmp_path, feature_dataset, cli):
    class_dataset = write_xlsa(tmp_path / "original" / "kinds")
    other = write_xlsa(tmp_path / "kinds", features=2 * make_xlsa_arrays()["features"])
    runs = [(class_dataset, 0), (class_dataset, 5), (other, 0)]
    records = [
        run_method("cla", d, "zsl", overrides=SMALL_GRID | {"iterations": n})[0] for d, n in runs
    ]
    (table,) = make_tables(records)
    assert len(table.rankings) == 3

    records += run_method("eszsl", class_dataset, "gzsl") + run_method(
        "eszsl", feature_dataset, "cw"
    )
    page = "".join(path.read_text("utf-8") for path in build_site().parent.glob("table-*"))
    listed = cli("results", "list", "--json").stdout
    for record, line in zip(records, listed.splitlines(), strict=True):
        assert f'"ranking">{record.evaluation.metrics[record.experiment.ranked_by]:.2f}' in page
        assert json.loads(line)["metrics"] == pytest.approx(record.evaluation.metrics)
