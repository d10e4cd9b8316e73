"""Grouping and ranking of runs in results tables."""

from dataclasses import replace

from czsl_bench.results import make_tables
from leaderboard_data import (
    DATASET,
    make_record,
)


def test_make_tables_separates_incomparable_runs():
    baseline, source = make_record(), {"name": "glove", "fingerprint": "1"}
    other_split = replace(DATASET, pairs={**DATASET.pairs, "val": DATASET.pairs["train"]})
    for fields in [{"setting": "ow"}, {"top_k": 3}, {"protocol_version": 2}, {"data": other_split}]:
        assert len(make_tables([baseline, make_record(**fields)])) == 2
    others = [
        make_record(**fields)
        for fields in (
            {"tag": "x"},
            {"backbone": "b"},
            {"semantics": [source]},
            {"feasibility": source},
        )
    ]
    for update in ({"tuning": "full"}, {"read_test_images": True}):
        others.append(baseline.model_copy(update={"fit": baseline.fit.model_copy(update=update)}))
    for other in others:
        (table,) = make_tables([baseline, other])
        assert len({str(ranking.conditions) for ranking in table.rankings}) == 2
    assert make_tables([make_record(split="val")]) == []


def test_make_tables_disambiguates_identical_labels():
    runs = [
        make_record(semantics=[{"name": "w.txt", "fingerprint": fingerprint}])
        for fingerprint in "12"
    ]
    assert [ranking.conditions.backbone for ranking in make_tables(runs)[0].rankings] == [
        "tiny #1",
        "tiny #2",
    ]
    (table,) = make_tables([make_record(val=2), make_record(precision="bfloat16")])
    assert [row.marks for row in table.rows] == [["float32"], ["bfloat16"]]


def test_ranking_selects_configuration_by_validation_score():
    best_on_test = make_record(val=1, test=9, changes={"lr": 1})
    best_on_validation = make_record(val=2, test=1, changes={"lr": 2})
    other_method = make_record("rival", val=0, test=2)
    (ranking,) = make_tables([best_on_test, best_on_validation, other_method])[0].rankings
    ids = [[row.runs[0].id for row in rows] for rows in ranking.methods]
    assert ids == [[other_method.id], [best_on_validation.id, best_on_test.id]]
