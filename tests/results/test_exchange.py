"""`results export` and `results import`."""

import json

import pytest

from czsl_bench import BenchError, export_results, import_results, list_results
from czsl_bench.results import Store, exchange
from leaderboard_data import (
    make_injection_records,
    make_record,
    store_records,
)
from synthetic_classes import write_xlsa
from synthetic_data import run_method


def test_export_round_trips_through_import(image_dataset, built_models, cli, tmp_path, monkeypatch):
    options = {"tag": f"see {tmp_path}/notes", "top_k": 2, "feasibility": "clip:tiny"}
    run_method("linear", image_dataset, ["cw", "ow"], **options)
    run_method("linear", image_dataset, val_only=True)
    run_method("eszsl", write_xlsa(tmp_path / "classes"), ["zsl", "gzsl"])
    store_records(*make_injection_records())
    exported, summaries = export_results(), Store().list_summaries()
    assert tmp_path.name not in exported
    cli("results", "export", "--out", tmp_path / "records")
    monkeypatch.setenv("CZSL_BENCH_HOME", str(tmp_path / "other-home"))
    assert cli("results", "import", tmp_path / "records").stdout.startswith("Added 7; 0 were")
    assert export_results() == exported
    assert [summary.evaluations for summary in Store().list_summaries()] == [
        summary.evaluations for summary in summaries
    ]
    (tmp_path / "all.json").write_text(exported)
    assert import_results(tmp_path / "all.json")["added"] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_import_accepts_reformatted_json(encoding, tmp_path):
    value = json.loads(exchange.to_json(record := make_record()))
    text = json.dumps([value], indent=2, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "r.json").write_bytes(text.encode(encoding))
    assert import_results(tmp_path / "r.json")["added"] == [record.id]


def test_import_rejects_conflict_and_adds_no_records(tmp_path):
    store_records(make_record(test=1))
    (tmp_path / "r.jsonl").write_text(
        exchange.to_json(make_record("new")) + exchange.to_json(make_record(test=2))
    )
    with pytest.raises(BenchError, match=r"r\.jsonl conflicts with"):
        import_results(tmp_path / "r.jsonl")
    assert list_results().method.tolist() == ["linear"]


INVALID_FIELDS = [
    ("evaluations.test.metrics.auc", 99, "states a test auc of 99"),
    ("evaluations.val.metrics", {}, "states a val auc of nan"),
    ("format", 3, "newer"),
    ("seed", 1, "its id is not"),
    ("id", "../../x", "its id is not"),
    ("experiment.protocol_version", 2, "protocol"),
    ("experiment.tag", "\ud800", "no valid record"),
    ("fit.chosen", {"a": "\ud800"}, "no valid record"),
    ("command", "a/b '", "quotation"),
    ("bias", float("nan"), "holds NaN"),
    ("finished", "2020-01-01T00:00:00", "finished"),
    ("digests", {}, "lacks a split"),
    ("digests.test.labels", [0], "differ in length"),
    ("digests.test.labels.0", 12, "out of range"),
    ("digests.test.labels.0", 10**30, "labels.0"),
    ("digests.test.label_is_seen.0", False, "both seen and unseen"),
    ("digests.test.seen.scores.0", [None], "lacks its pair"),
    ("digests.test.seen.pairs.0", [1, 2], "no valid record"),
    ("digests.test.attrs", [""], "out of range"),
]


@pytest.mark.parametrize(
    ("key_path", "value", "message"), INVALID_FIELDS, ids=[case[0] for case in INVALID_FIELDS]
)
def test_import_rejects_invalid_record_and_names_its_file(
    key_path, value, message, tmp_path, results_directory
):
    (tmp_path / "a.json").write_text(exchange.to_json(make_record("good")))
    node = document = json.loads(exchange.to_json(make_record()))
    *parent_keys, last_key = (int(key) if key.isdigit() else key for key in key_path.split("."))
    for key in parent_keys:
        node = node[key]
    node[last_key] = value
    (tmp_path / "b.json").write_text(json.dumps(document))
    with pytest.raises(BenchError, match=message) as error:
        import_results(tmp_path)
    assert "b.json" in str(error.value)
    assert not results_directory.exists()


@pytest.mark.parametrize(
    "content", [b"", b"{", b"\xff\xd8", b"[" * 99_999, b"3", b"{}" * 10**5], ids=range(6)
)
def test_import_rejects_malformed_or_oversized_file(content, tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_BYTES", 100_000)
    (tmp_path / "x.json").write_bytes(content)
    with pytest.raises(BenchError, match=r"x\.json (is no valid record|has 200,000 bytes)"):
        import_results(tmp_path / "x.json")


def test_import_recomputes_curve_and_interval(tmp_path):
    value = json.loads(exchange.to_json(record := make_record()))
    value["evaluations"]["test"] |= {"curve": [[100, 100]], "interval": [99, 100]}
    (tmp_path / "r.json").write_text(json.dumps(value))
    import_results(tmp_path / "r.json")
    assert Store().get_record(record.id).evaluations == record.evaluations
