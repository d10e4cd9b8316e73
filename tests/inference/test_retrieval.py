"""`retrieve` and the parsing of its query."""

import numpy as np
import pytest
from PIL import Image

from czsl_bench import BenchError, Vocabulary, retrieve
from czsl_bench.inference.retrieval import parse_pair
from synthetic_data import (
    read_saved_scores,
)


def test_retrieve_ranks_by_margin_over_best_other_pair(trained_record, demo_dataset, tmp_path):
    pair = demo_dataset.candidates("cw", "test").unseen[0]
    seen = np.isin(np.arange(48), demo_dataset.pairs["train"])
    scores = read_saved_scores(trained_record, tmp_path) + trained_record.bias * ~seen
    margins = scores[:, pair] - np.delete(scores, pair, 1).max(1)
    text, files = (
        demo_dataset.vocabulary.name(pair).upper().replace(" ", "_"),
        demo_dataset.image_files("test"),
    )
    matches = retrieve(trained_record.id, text, top=7, out=tmp_path / "sheet.png", device="cpu")
    assert matches.image.tolist() == [files[index] for index in np.argsort(-margins)[:7]]
    assert matches.margin.tolist() == pytest.approx(np.sort(margins)[:-8:-1], abs=1e-4)
    assert Image.open(tmp_path / "sheet.png").width > 1000
    file_matches = retrieve(
        trained_record.id, text, images=[tmp_path / "none.png", *files], top=7, device="cpu"
    )
    assert file_matches.image.tolist() == [*matches.image, str(tmp_path / "none.png")]


def test_parse_pair_normalises_case_and_separators():
    vocabulary = Vocabulary(("navy_blue", "navy"), ("blue_jeans", "Shoes.Heels"))
    assert [
        parse_pair(text, vocabulary) for text in ("Navy Blue  shoes heels", "navy blue jeans")
    ] == [
        1,
        2,
    ]
    assert parse_pair("sea lion", Vocabulary.of_classes(["ox", "007.Sea_Lion"])) == 1
    with pytest.raises(BenchError, match=r"no object 'shoos heels'\. The nearest: shoes heels"):
        parse_pair("navy shoos heels", vocabulary)
    with pytest.raises(BenchError, match="an attribute and an object"):
        parse_pair("navy", vocabulary)
