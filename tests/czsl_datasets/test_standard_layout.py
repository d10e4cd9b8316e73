"""The standard layout: pair lists, metadata and aliases."""

import os
from collections import OrderedDict

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from czsl_bench import SPLITS, BenchError, load_dataset
from czsl_datasets.formats.pickles import read_pickle
from czsl_datasets.standard_layout import METADATA, PAIR_LISTS
from synthetic_data import REUSES_FIXTURE


def write_metadata(directory, *rows):
    keys = ("image", "attr", "obj", "set")
    torch.save([dict(zip(keys, row.split(), strict=True)) for row in rows], directory / METADATA)


def test_load_dataset_sorts_vocabulary_and_selects_candidates_by_split(image_dataset):
    dataset = load_dataset(image_dataset)
    vocabulary = dataset.vocabulary
    assert (vocabulary.attrs, vocabulary.objs) == (("blue", "green", "red"), ("hat", "shoe"))

    def list_unseen(setting, split):
        return [vocabulary.name(pair) for pair in dataset.candidates(setting, split).unseen]

    assert list_unseen("cw", "val") == ["red shoe"]
    assert list_unseen("cw", "test") == ["blue hat"]
    assert list_unseen("ow", "val") == ["blue hat", "green shoe", "red shoe"]


def test_load_dataset_takes_split_from_metadata_and_drops_unusable_rows(image_dataset):
    write_metadata(
        image_dataset,
        "5 red shoe test",  # Its pair is in the validation list only.
        "4 red hat test",
        "3 NA hat test",
        "2 red hat NA",
        "1 green shoe test",  # Its pair is in no list.
        "0 red hat train",
    )
    samples = load_dataset(image_dataset).samples
    assert [samples[split].ids for split in SPLITS] == [("0",), (), ("5", "4")]
    assert samples["test"].labels.tolist() == [5, 4]


@REUSES_FIXTURE
@given(
    order=st.permutations([("red", "hat"), ("blue", "shoe"), ("green", "hat"), ("red", "hat")]),
    byte_order_mark=st.sampled_from(["", "\ufeff"]),
    separator=st.sampled_from([" ", "\t", "  ", "\xa0"]),
    line_ending=st.sampled_from(["\n", "\r\n", "\r", " \n", "\n\n "]),
)
def test_pair_list_ignores_order_bom_and_whitespace(
    image_dataset, order, byte_order_mark, separator, line_ending
):
    expected = load_dataset(image_dataset).fingerprint
    text = byte_order_mark + line_ending.join(separator.join(pair) for pair in order)
    (image_dataset / PAIR_LISTS / "train_pairs.txt").write_bytes(text.encode())
    assert load_dataset(image_dataset).fingerprint == expected


def test_fingerprint_depends_on_labels_and_splits_but_not_row_order(image_dataset):
    def compute_fingerprint(*rows):
        write_metadata(image_dataset, *rows)
        return load_dataset(image_dataset).fingerprint

    baseline = compute_fingerprint("a red hat test", "b blue hat test")
    assert baseline == compute_fingerprint("b blue hat test", "a red hat test")
    assert baseline != compute_fingerprint("b red hat test", "a blue hat test")
    assert baseline != compute_fingerprint("a red hat val", "b blue hat test")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (f"{PAIR_LISTS}/val_pairs.txt", b"red hat\nnavy blue hat", "line 2: expected an attribute"),
        (
            f"{PAIR_LISTS}/val_pairs.txt",
            "red hat\nrosé hat".encode("cp1252"),
            "line 2, is not UTF-8",
        ),
        (f"{PAIR_LISTS}/val_pairs.txt", b"", "lists no pair"),
        ("aliases.tsv", b"cap\that", "No line of .* has a name"),
        ("aliases.tsv", b"hat", "line 1: expected a name"),
        (METADATA, b"<html>", "is damaged"),
        (METADATA, b"", "is damaged"),
        (METADATA, None, f"lacks {METADATA}"),
    ],
)
def test_load_dataset_reports_invalid_file(image_dataset, name, content, message):
    if content is None:
        (image_dataset / name).unlink()
    else:
        (image_dataset / name).write_bytes(content)
    with pytest.raises(BenchError, match=message):
        load_dataset(image_dataset)


@pytest.mark.parametrize(
    "text",
    [
        "hat\ttop hat",
        "Aliases\r\n\r\nname\twords\r\nHat \t top hat\r\n",
        '"name"\t"words"\n"hat"\t"top hat"',
        "hat\t\ttop hat\ta note",
        "hat top hat",
        "name,words\nhat,top hat",
        "hat;top hat;",
    ],
)
def test_aliases_load_from_common_formats(image_dataset, text):
    (image_dataset / "aliases.tsv").write_bytes(text.encode("utf-8-sig"))
    assert load_dataset(image_dataset).aliases == {"hat": "top hat"}


def test_load_dataset_reports_invalid_metadata_rows(image_dataset):
    write_metadata(image_dataset, "a red hat train", "b red hat validation")
    with pytest.raises(BenchError, match="row 2: 'validation' is not"):
        load_dataset(image_dataset)
    torch.save([{"image": "a"}], image_dataset / METADATA)
    with pytest.raises(BenchError, match="needs image, attr, obj, set"):
        load_dataset(image_dataset)


def test_load_dataset_never_executes_code_in_metadata(image_dataset):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(image_dataset / "executed"),)

    torch.save([DirectoryCreator()], image_dataset / METADATA)
    with pytest.raises(BenchError, match="more than plain data"):
        load_dataset(image_dataset)
    assert not (image_dataset / "executed").exists()


@pytest.mark.parametrize("options", [{}, {"_use_new_zipfile_serialization": False}])
@REUSES_FIXTURE
@given(rows=st.lists(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.text()))))
def test_read_pickle_matches_torch_load(tmp_path, options, rows):
    torch.save(rows, tmp_path / "rows.t7", **options)
    assert read_pickle(tmp_path / "rows.t7") == torch.load(tmp_path / "rows.t7", weights_only=False)


def test_metadata_accepts_numpy_strings_and_extra_values(image_dataset):
    row = {"image": np.str_("é.png"), "attr": np.str_("red"), "obj": "hat", "set": "test"}
    torch.save([OrderedDict(row, box=torch.ones(4), size=np.ones(2))], image_dataset / METADATA)
    assert load_dataset(image_dataset).samples["test"].ids == ("é.png",)
