"""`evaluate` on score matrices from other programs."""

import json

import numpy as np
import pytest

from czsl_bench import (
    BenchError,
    evaluate,
    export_results,
    import_results,
    load_dataset,
)
from czsl_bench.protocol import matrix
from czsl_bench.results import Store, make_tables
from reference_metrics import SCORING_CASES_DIRECTORY
from synthetic_data import run_method

CASE_DIRECTORY = SCORING_CASES_DIRECTORY / "typical"

SCORES = np.load(CASE_DIRECTORY / "scores.npy")


def save_scores(tmp_path, scores):
    np.save(tmp_path / "scores.npy", scores)
    return tmp_path / "scores.npy"


@pytest.mark.parametrize(
    "convert_layout",
    [np.asfortranarray, lambda scores: scores.astype("f8"), lambda scores: scores.astype(">f4")],
)
@pytest.mark.parametrize("setting", ["cw", "ow"])
def test_evaluate_is_independent_of_memory_layout_and_block_size(
    tmp_path, monkeypatch, convert_layout, setting
):
    expected = evaluate(SCORES, CASE_DIRECTORY, setting, top_k=2)
    monkeypatch.setattr(matrix, "_BLOCK_BYTES", 11_000)
    monkeypatch.setattr(matrix, "_SPAN_BYTES", 33_000)
    assert evaluate(
        save_scores(tmp_path, convert_layout(SCORES)), CASE_DIRECTORY, setting, top_k=2
    ).equals(expected)


@pytest.mark.parametrize("dtype", ["f2", "i8", "i2"])
def test_evaluate_reads_other_dtypes_exactly(dtype):
    rounded = (SCORES * 10).round()
    assert evaluate(rounded.astype(dtype), CASE_DIRECTORY, "ow").equals(
        evaluate(rounded, CASE_DIRECTORY, "ow")
    )


def test_evaluate_does_not_mutate_input_array():
    scores = SCORES.copy()
    evaluate(scores, CASE_DIRECTORY, "ow")
    assert np.array_equal(scores, SCORES)


def test_evaluate_accepts_listed_pair_columns_only_in_closed_world():
    listed_scores = SCORES[:, load_dataset(CASE_DIRECTORY).listed_pairs]
    assert evaluate(listed_scores, CASE_DIRECTORY, "cw").equals(
        evaluate(SCORES, CASE_DIRECTORY, "cw")
    )
    with pytest.raises(BenchError, match=r"\(600, 192\) for all pairs"):
        evaluate(listed_scores, CASE_DIRECTORY, "ow")


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (SCORES.T, "shape (192, 600)"),
        (SCORES[1:], "shape (599, 192)"),
        (SCORES.ravel(), "shape (115200,)"),
        (SCORES.astype("c8"), "real numbers"),
        (np.array([{"code": print}]), "not a whole .npy file"),
        (np.where(SCORES > 0, np.nan, SCORES), "is nan"),
    ],
)
def test_evaluate_reports_invalid_matrix(cli, tmp_path, scores, message):
    result = cli(
        "evaluate", save_scores(tmp_path, scores), "--dataset", CASE_DIRECTORY, "--setting", "cw"
    )
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize("size", [0, 5, 60, 5000])
def test_evaluate_rejects_truncated_file(tmp_path, size):
    path = save_scores(tmp_path, SCORES)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(BenchError, match=r"not a whole \.npy file"):
        evaluate(path, CASE_DIRECTORY, "cw")


def test_external_scores_are_recorded_marked_and_ranked_separately(
    feature_dataset, built_models, cli, tmp_path, monkeypatch
):
    (record,) = run_method("linear", feature_dataset)
    cli("rescore", record.id, "--save-scores", scores_path := tmp_path / "s.npy", "--device", "cpu")
    arguments = ["evaluate", scores_path, "--dataset", feature_dataset, "--setting", "cw"]
    arguments += ["--backbone", "tiny"]
    assert "--backbone needs --record" in cli(*arguments).stderr
    arguments += ["--record", "linear", "--tune", "frozen", "--json"]
    external = json.loads(cli(*arguments).stdout)
    assert (external["outside"], external["metrics"]) == (
        True,
        pytest.approx(record.evaluation.metrics),
    )
    assert (
        json.loads(cli("results", "compare", record.id, external["id"], "--json").stdout)["p"] == 1
    )
    assert "outside scores" in cli("results", "show", external["id"]).stdout
    (table,) = make_tables(Store().list_summaries())
    assert [str(ranking.conditions) for ranking in table.rankings] == [
        "ready-features, frozen",
        "tiny, frozen, outside scores",
    ]
    assert cli("leaderboard", "build").exit_code == 0

    np.save(scores_path, np.random.default_rng(0).normal(size=np.load(scores_path).shape))
    assert "conflicts with" in cli(*arguments).stderr
    export_results(out=tmp_path / "all.jsonl")
    assert tmp_path.name not in (tmp_path / "all.jsonl").read_text()
    monkeypatch.setenv("CZSL_BENCH_HOME", str(tmp_path / "other-home"))
    assert len(import_results(tmp_path / "all.jsonl")["added"]) == 2
