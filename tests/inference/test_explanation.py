"""`explain`: the terms of a prediction's score."""

import json
import shutil

import numpy as np
import pytest

import czsl_bench
from czsl_bench import Predictor, explain
from czsl_bench.results import Store
from synthetic_data import (
    QUICK,
    read_saved_scores,
    run_method,
)


@pytest.mark.parametrize(
    "overrides", [{}, {"preset": "released"}, {"oga": False, "spatial": False}]
)
def test_explain_imax_terms_sum_to_score_with_and_without_phase(overrides, demo_dataset, tmp_path):
    (record,) = run_method("imax", "demo", "ow", overrides=QUICK | {"epochs": 1} | overrides)
    frame = explain(
        record.id, demo_dataset.image_files("test")[0], tmp_path / "why.svg", device="cpu"
    )
    parts = ["real", "pair branch", "similarity", "phase", "bias for unseen"]
    assert frame[parts].sum(axis=1).tolist() == pytest.approx(frame.total.tolist(), abs=1e-4)

    no_phase_id = czsl_bench.rescore(record.id, overrides={"score_phase": False}, device="cpu").id[
        0
    ]
    unseen = ~np.isin(np.arange(48), demo_dataset.pairs["train"])
    for ranking, scored_record in (
        ("prediction", record),
        ("without phase", Store().get_record(no_phase_id)),
    ):
        best = np.sort(read_saved_scores(scored_record, tmp_path)[0] + record.bias * unseen)[:-6:-1]
        assert frame[frame.ranking == ranking].total.tolist() == pytest.approx(best, abs=0.05)
    assert (tmp_path / "why.svg").read_text().count("<image") == (1 if "oga" in overrides else 4)


def test_explain_lists_predictions_for_any_method(trained_record, demo_dataset, cli, tmp_path):
    image = shutil.copy(demo_dataset.image_files("test")[0], tmp_path / "a.png")
    result = cli("explain", trained_record.id, image, "--out", tmp_path / "why.pdf", "--json")
    names = [json.loads(line)["name"] for line in result.stdout.splitlines()]
    assert names == Predictor.load(trained_record.id)(image).name.tolist()
    assert (tmp_path / "why.pdf").read_bytes().startswith(b"%PDF")
    assert "the image itself" in cli("explain", trained_record.id, image, "--out", image).stderr
