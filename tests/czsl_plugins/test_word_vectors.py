"""Word vector files, in text and binary formats."""

import gzip

import numpy as np
import pytest
from hypothesis import given, strategies as st

from czsl_bench import BenchError, list_cache
from czsl_plugins.semantics import word_vectors
from czsl_plugins.semantics.word_vectors import WordVectors
from synthetic_data import REUSES_FIXTURE, run_method

TABLES = st.dictionaries(
    st.text("abé-'7", min_size=1), st.tuples(*[st.floats(1, 9, width=32)] * 3), min_size=1
)


@pytest.fixture
def read_vectors(tmp_path):
    def write_and_read(text, names, aliases=None):
        (tmp_path / "vectors.txt").write_bytes(text.encode())
        return WordVectors(tmp_path / "vectors.txt").vectors(names, aliases or {}).tolist()

    return write_and_read


def test_word_vectors_lowercase_alias_split_and_average_names(read_vectors):
    text = "navy 1 0\nblue 0 1\nt-shirts 2 2\nblue 9 9\n"
    names = ["Navy_Blue", "navy.blue", "Tshirts", "blue"]
    expected = [[0.5, 0.5], [0.5, 0.5], [2, 2], [0, 1]]
    assert read_vectors(text, names, {"tshirts": "T-shirts"}) == expected


@REUSES_FIXTURE
@given(
    table=TABLES,
    prefix=st.sampled_from(["", "\ufeff", "40000 3\n", "\n"]),
    separator=st.sampled_from([" ", "\t"]),
    line_ending=st.sampled_from(["\n", "\r\n", " \n"]),
)
def test_word_vectors_load_from_common_text_formats(
    read_vectors, table, prefix, separator, line_ending
):
    text = prefix + line_ending.join(
        separator.join([word, *map(repr, row)]) for word, row in table.items()
    )
    assert np.array_equal(read_vectors(text, list(table)), list(table.values()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hat 1 2\n", "no vector for: red, shoe. .*aliases.tsv"),
        ("hat 1 2\nred 1\n", "line 2: expected 2 finite"),
        ("hat 1 nan\n", "line 1: expected 2 finite"),
        ("hat 1,5 2,5\n", "line 1: .*'1,5'"),
        ("hat,1,2\n", "no vector for any of: hat, red, shoe"),
        ("hat 0 0\nred 1 1\nshoe 1 1", "no vector for: hat"),
        ("x" * (2 << 20), "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_word_vectors_report_invalid_text_file(read_vectors, text, message):
    with pytest.raises(BenchError, match=message):
        read_vectors(text, ["red", "hat", "shoe"])


def encode_word2vec(table, line_ending=b"\n"):
    rows = (
        word.encode() + b" " + np.array(row, "<f4").tobytes() + line_ending
        for word, row in table.items()
    )
    return f"{len(table)} 3\n".encode() + b"".join(rows)


@REUSES_FIXTURE
@given(table=TABLES, line_ending=st.sampled_from([b"", b"\n"]), is_compressed=st.booleans())
def test_word_vectors_load_word2vec_binary(tmp_path, table, line_ending, is_compressed):
    path, content = (
        tmp_path / ("w.bin.gz" if is_compressed else "w.bin"),
        encode_word2vec(table, line_ending),
    )
    path.write_bytes(gzip.compress(content) if is_compressed else content)
    assert np.array_equal(WordVectors(path).vectors(list(table), {}), list(table.values()))


def test_word_vectors_load_binary_file_larger_than_buffer(tmp_path):
    (tmp_path / "w.bin").write_bytes(encode_word2vec({f"w{n}": (n, 1, 2) for n in range(300_000)}))
    assert WordVectors(tmp_path / "w.bin").vectors(["w299999"], {}).tolist() == [[299_999, 1, 2]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("w.bin", encode_word2vec({"a": (1, 2, 3), "hat": (1, 2, 3)})[:-2], "truncated .* word 2"),
        ("cc.en.bin", b"\xba\x16\x4f\x2f\x0c\0\0\0", "take the .vec file"),
        ("w.vec.gz", gzip.compress(b"a 1 2\n" * 99)[:-9], "truncated"),
    ],
)
def test_word_vectors_report_corrupt_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BenchError, match=message):
        WordVectors(tmp_path / name).vectors(["hat"], {})


def test_word_vectors_skip_header_and_prefer_lowercase_entries(read_vectors):
    text = "4 2\nRed 9 9\nred 1 1\nEiffel 2 2\nEIFFEL 9 9\n4 3 3\n"
    assert read_vectors(text, ["red", "eiffel", "4"]) == [[1, 1], [2, 2], [3, 3]]


def test_word_vectors_apply_alias_to_one_word_of_name(read_vectors):
    assert read_vectors("photo 2 0\nstick 0 2", ["selfie_stick"], {"selfie": "photo"}) == [[1, 1]]


def test_word_vectors_cache_only_required_words_until_file_changes(
    tmp_path, cache_directory, monkeypatch
):
    path = tmp_path / "w.txt"
    path.write_text("".join(f"w{n} {n} 1\n" for n in range(10_000)))
    WordVectors(path).vectors(["w7"], {})
    assert list_cache()["bytes"].sum() < 500
    with monkeypatch.context() as patch:
        patch.delattr(word_vectors, "read_vectors")
        assert WordVectors(path).vectors(["w7"], {}).tolist() == [[7, 1]]
    path.write_text("w7 8 1")
    assert WordVectors(path).vectors(["w7"], {}).tolist() == [[8, 1]]


def test_semantic_sources_concatenate_and_report_missing_words_in_one_error(
    image_dataset, built_models, tmp_path
):
    files = [tmp_path / "a.txt", tmp_path / "b.vec"]
    files[0].write_text("red 1 2\nblue 3 4\nhat 5 6\n")
    files[1].write_text("4 1\nred 7\ngreen 8\nhat 9\nshoe 1\n")
    with pytest.raises(BenchError, match=r"(?s)a.txt .* green, shoe\..*b.vec .* blue\."):
        run_method("imax", image_dataset, semantics=files)
    (image_dataset / "aliases.tsv").write_text("green\tred\nshoe\that\nblue\tred")
    (record,) = run_method("imax", image_dataset, semantics=files, overrides={"epochs": 1})
    assert [source.name for source in record.experiment.semantics] == ["a.txt", "b.vec"]
