"""Generated pair descriptions: their file format, and their use in a run."""

import json

import pytest

import synthetic_data
from czsl_bench import BenchError, load_record, rescore
from czsl_bench.features.descriptions import Descriptions
from synthetic_data import run_method

PLID = {"epochs": 1, "views": 0}


def write_descriptions(path, pairs, adjective="plain"):
    names = map(synthetic_data.make_vocabulary(6, 6).name, pairs)
    path.write_text(json.dumps({name: [f"A {adjective} {name}.", name] for name in names}))
    return path


def test_descriptions_are_stored_in_record_and_checkpoint(feature_dataset, tmp_path):
    files = [write_descriptions(tmp_path / f"{a}.json", range(36), a) for a in ("plain", "fine")]
    without, plain, fine = (
        run_method("plid", feature_dataset, overrides=PLID, descriptions=f)[0]
        for f in (None, *files)
    )
    assert without.experiment.method.variant == "without generated descriptions"
    assert plain.experiment.method.variant is None
    assert len({record.fit.history[0].loss["pair"] for record in (without, plain, fine)}) == 3
    files[0].unlink()
    rescored = load_record(rescore(plain.id, tag="again", device="cpu").id[0])
    assert rescored.evaluations == plain.evaluations
    assert rescored.experiment.descriptions == plain.experiment.descriptions


def test_run_rejects_missing_or_unused_descriptions(feature_dataset, tmp_path):
    file = write_descriptions(tmp_path / "partial.json", range(35))
    with pytest.raises(BenchError, match=r"partial\.json has no sentences for: a005 o005"):
        run_method("plid", feature_dataset, "ow", descriptions=file)
    with pytest.raises(BenchError, match="reads no descriptions"):
        run_method("csp", feature_dataset, descriptions=file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_descriptions_read_normalises_names_and_encodings(encoding, tmp_path):
    (tmp_path / "d.json").write_text('{" A000_O001": ["é"], "no pair": ["x"]}', encoding)
    assert Descriptions.read(
        tmp_path / "d.json", synthetic_data.make_vocabulary(2, 2)
    ).sentences == {1: ["é"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": ["x"],}', "must be JSON of the form .* line 1"),
        ('{"a": "x"}', "must be JSON of the form"),
        ("[" * 100_000, "must be JSON of the form"),
        ('{"a": ["x"], "b": ["x", "y"]}', "equally many .* 'a' has 1, 'b' has 2"),
        ('{"a": []}', "equally many"),
        ('{"a b": ["x"], "A_b": ["y"]}', "another entry for: a b"),
    ],
    ids=range(6),
)
def test_descriptions_read_rejects_invalid_file(text, message, tmp_path):
    (tmp_path / "d.json").write_text(text)
    with pytest.raises(BenchError, match=message):
        Descriptions.read(tmp_path / "d.json", synthetic_data.make_vocabulary(2, 2))
