"""Class names as words, and tables of class vectors."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given, strategies as st

from archive_server import write_files
from czsl_bench import BenchError, as_words
from czsl_datasets.classes.tables import TableVectors
from synthetic_classes import write_rows
from synthetic_data import REUSES_FIXTURE


def test_as_words_normalises_class_names():
    names = ["001.Black_footed_Albatross", "grizzly+bear", "n02085620-Chihuahua", "1.5 inch", "c++"]
    expected = ["black footed albatross", "grizzly bear", "chihuahua", "1 5 inch", "c++"]
    assert list(map(as_words, names)) == expected


@REUSES_FIXTURE
@given(
    st.lists(st.tuples(*[st.floats(-1e6, 1e6, width=32)] * 2), min_size=3, max_size=3),
    st.sampled_from([",", ";", "\t", "decimal comma", "xlsx"]),
    st.permutations(range(4)),
    st.sampled_from([[], [["Attributes, by class"], [], ["class", "1", "2"]]]),
)
def test_table_vectors_load_from_common_formats(tmp_path, vectors, file_format, order, header):
    names = ["007.Blue_Jay", "NA", "12"]
    rows = [
        [name, *row]
        for name, row in zip([" blue jay ", "na", 12, "x"], [*vectors, (1, 2)], strict=True)
    ]
    rows = header + [rows[index] for index in order]
    if file_format == "xlsx":
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path := tmp_path / "t.xlsx")
    elif file_format == "decimal comma":
        path = write_rows(
            tmp_path / "t.csv", [[str(c).replace(".", ",") for c in r] for r in rows], ";"
        )
    else:
        path = write_rows(tmp_path / "t.csv", [[*row, ""] for row in rows], file_format)
    np.testing.assert_allclose(TableVectors(path).vectors(names, {}), vectors, 1e-6, 1e-37)


@pytest.mark.parametrize("swapped", [False, True])
def test_table_vectors_encode_class_and_ancestors_of_hierarchy(tmp_path, swapped):
    rows = [
        ("cat", "pe\u0301t"),
        ("cat", "hunter"),
        ("dog", "Pét"),
        ("pét", "animal"),
        ("eel", "animal"),
    ]
    rows += [("hunter", "animal"), ("animal", "animal"), ("oak", "plant")]
    rows = [("Parent", "Child"), *(row[::-1] for row in rows)] if swapped else rows
    vectors = TableVectors(write_rows(tmp_path / "t.csv", rows)).vectors(["cat", "dog", "eel"], {})
    assert (vectors @ vectors.T).tolist() == [[4, 2, 1], [2, 3, 1], [1, 1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither for: a, b"),
        ("a,x\nx,y\ny,x\nb,x", "has a cycle: [xy] → [xy] → [xy]"),
        ("x,a\nx,b", "neither for: a, b"),
        ("a,1,2\nb,1,2,3", "row 2 has 3 numbers, and others 2"),
        ("a,1,2\nb,1,nan", "row 2 has NaN"),
        ("a,1,,3\nb,1,2,3", "row 1 must be a name and its numbers"),
        ("a,1,2\nb,1,2\nA,2,1", "row 3: an earlier row gives A another vector"),
        ("a,10\nb,11", "needs the header child, parent"),
        ("0,a,1,2\n1,b,1,2", "No row of .* starts with: a, b"),
    ],
)
def test_table_vectors_report_invalid_table(tmp_path, text, message):
    with pytest.raises(BenchError, match=message):
        TableVectors(write_files(tmp_path, {"t.csv": text.encode()}) / "t.csv").vectors(
            ["a", "b"], {}
        )
