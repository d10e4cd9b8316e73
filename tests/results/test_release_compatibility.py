"""Plugins and stored results of the first release, 5048f16, which wrote `tests/data/released`."""

import importlib
import json
import shutil
from pathlib import Path

import pytest

import czsl_bench

RELEASED = Path(__file__).parents[1] / "data" / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
CPU = {"device": "cpu", "precision": "float32"}


@pytest.fixture
def released_results(results_directory):
    shutil.copytree(RELEASED / "results", results_directory)


@pytest.mark.parametrize("run_id", EXPECTED)
def test_released_record_opens_and_its_checkpoint_gives_the_same_metrics(released_results, run_id):
    record = czsl_bench.load_record(run_id)
    assert (record.format, record.experiment.compute_run_id(record.seed)) == (1, run_id)
    assert record.evaluation.metrics == EXPECTED[run_id]["metrics"]
    rescored = czsl_bench.load_record(czsl_bench.rescore(run_id, **CPU).id[0])
    assert rescored.evaluation.metrics == pytest.approx(record.evaluation.metrics, abs=0.5)
    for split, digest in record.digests.items():
        assert rescored.digests[split].seen.scores == pytest.approx(digest.seen.scores, abs=2e-3)


@pytest.mark.parametrize("run_id", EXPECTED)
def test_released_checkpoint_gives_the_same_predictions(run_id):
    path = RELEASED / "results" / "checkpoints" / f"{run_id}.safetensors"
    actual = czsl_bench.Predictor.load(path, **CPU)(RELEASED / "image.png", top=3)
    names, scores = zip(*EXPECTED[run_id]["predictions"], strict=True)
    assert tuple(actual["name"]) == names
    assert tuple(actual["score"]) == pytest.approx(scores, abs=2e-3)


def test_released_export_is_imported_and_exported_unchanged(tmp_path):
    (run_id,) = czsl_bench.import_results(RELEASED / "exported.json")["added"]
    original = json.loads((RELEASED / "exported.json").read_text())
    exported = json.loads(czsl_bench.export_results([run_id]))
    assert (exported["format"], exported["id"]) == (1, original["id"])
    assert exported["digests"] == original["digests"]
    czsl_bench.delete_results(run_id)
    (path := tmp_path / "again.json").write_text(json.dumps(exported))
    assert czsl_bench.import_results(path)["added"] == [run_id]


def test_released_record_is_repeated_from_its_command(released_results):
    run_id = czsl_bench.list_results(method="eszsl").id[0]
    comparison = czsl_bench.repeat_run(run_id, device="cpu").set_index("what")
    assert comparison.loc["test hm", "now"] == pytest.approx(
        EXPECTED[run_id]["metrics"]["hm"], abs=1
    )


def test_leaderboard_ranks_released_and_new_records_together(released_results, cli, tmp_path):
    czsl_bench.run("clip", "demo", "cw", backbone="tiny", **CPU)
    assert cli("leaderboard", "build", "--out", tmp_path / "site").exit_code == 0
    assert len(czsl_bench.list_results()) == 4


@pytest.mark.parametrize("name", ["template", "csp", "sae"])
def test_plugin_written_by_the_release_passes_its_check(register_plugin, monkeypatch, name):
    monkeypatch.syspath_prepend(RELEASED / "plugins")
    (spec,) = importlib.import_module(f"czsl_released_{name}").czsl_methods()
    register_plugin(methods=[spec])
    checks = czsl_bench.check_method(spec.name, settings=spec.settings[:1])
    assert set(checks["status"]) == {"ok"}
