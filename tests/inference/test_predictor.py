"""`Predictor` and the `predict` command."""

import csv
import json
import shutil

import pytest
from PIL import Image

from czsl_bench import BenchError, Predictor, load_dataset
from synthetic_data import (
    QUICK,
    run_method,
)


@pytest.mark.parametrize(
    ("method", "data", "setting", "options"),
    [
        ("imax", "demo", "cw", {"overrides": QUICK | {"epochs": 1}}),
        ("clip", "demo", "ow", {"feasibility": "random"}),
        ("cla", "demo-classes", "zsl", {"overrides": {"lam": 1, "sigma": 3}}),
        ("cla", "demo-classes", "gzsl", {"overrides": {"lam": 1, "sigma": 3}}),
        ("adapted", "demo", "cw", {"overrides": {"epochs": 1}, "precision": "float32"}),
    ],
)
def test_predictor_matches_digest_predictions(
    method, data, setting, options, built_models, results_directory, tmp_path
):
    (record,) = run_method(method, data, setting, top_k=3, **options)
    digest, image_directory = record.digests["test"], load_dataset("demo").image_dir / "images"
    checkpoint_path = (
        shutil.move(results_directory, tmp_path / "moved")
        / "checkpoints"
        / f"{record.id}.safetensors"
    )
    predictor = Predictor.load(checkpoint_path, device="cpu", precision=record.experiment.precision)
    actual = predictor([image_directory / image for image in digest.image_ids], top=3)
    expected = digest.predictions(record.bias).ravel()
    assert actual.name.tolist() == [digest.vocabulary.name(pair) for pair in expected]
    assert (
        actual.seen.tolist()
        == (digest.predictions(record.bias)[..., None] == digest.seen.pairs[:, None])
        .any(2)
        .ravel()
        .tolist()
    )


def test_predict_reports_unreadable_images_and_labels_the_rest(
    trained_record, demo_dataset, cli, tmp_path, monkeypatch
):
    files = demo_dataset.image_files("test")[::12]
    (image_directory := tmp_path / "=photos" / "inner").mkdir(parents=True)
    for index, file in enumerate(files):
        shutil.copy(file, image_directory / f"{index:02}.PNG")
    for name in ["03x.jpg", *(f"07-{n}.jpg" for n in range(17)), "notes.txt", "._hidden.jpg"]:
        (image_directory / name).write_text("no image")
    monkeypatch.chdir(tmp_path)
    result = cli(
        "predict", trained_record.id[:5], "=photos", "missing.png", "--json", "--device", "cpu"
    )
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert (result.exit_code, len(rows)) == (1, len(files) + 19)
    assert all(text in result.stderr for text in ("03x.jpg", "missing.png", "19 of the images"))

    expected = Predictor.load(trained_record.id, device="cpu")(
        [Image.open(file) for file in files], top=1
    )
    assert [
        row["predictions"][0]["name"] for row in rows if not row["error"]
    ] == expected.name.tolist()
    lines = list(
        csv.DictReader(
            cli("predict", trained_record.id, "=photos", "--csv", "--top", "99").stdout.splitlines()
        )
    )
    assert (len(lines), lines[0]["image"][:2]) == (48 * len(files), "'=")
    assert "Did you mean" in cli("predict", trained_record.id[:-1] + "x", files[0]).stderr


def test_predictor_rejects_run_on_precomputed_features(record):
    with pytest.raises(BenchError, match="ready features"):
        Predictor.load(record.id)
