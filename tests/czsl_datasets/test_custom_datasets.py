"""Label tables and pair directories, and their export by `dataset split`."""

import csv
import datetime
import io
import json
import shutil

import openpyxl
import pytest
import torch
from hypothesis import given, strategies as st

from archive_server import encode_image, write_files
from czsl_bench import SPLITS, BenchError, load_dataset
from czsl_bench.audit import validate_dataset
from czsl_datasets.formats import sheets
from czsl_datasets.own.export import split_dataset
from czsl_datasets.standard_layout import METADATA, PAIR_LISTS
from synthetic_data import REUSES_FIXTURE, run_method

HEADER = ["image", "attribute", "object", "split"]


@pytest.fixture
def rows(image_dataset):
    """The rows of a label table that is equivalent to `image_dataset`."""
    return [list(row.values()) for row in torch.load(image_dataset / METADATA)]


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def write_table(directory, rows, name="labels.csv"):
    (directory / name).write_bytes(format_csv(rows).encode())
    return directory / name


def write_workbook(path, *sheet_rows):
    workbook = openpyxl.Workbook()
    for rows in sheet_rows:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@REUSES_FIXTURE
@given(
    header=st.sampled_from([HEADER, ["File name", "Attr", "OBJ", "Set"]]),
    column_order=st.permutations(range(5)),
    preamble=st.sampled_from([[], [[]], [["My photos, 2026; all"], []], [["sep=;"]]]),
    format_cell=st.sampled_from([str, str.upper, " {} ".format, "{}\xa0".format]),
    empty_rows=st.sampled_from([[], [[]], [[""] * 5]]),
    separator=st.sampled_from(",;\t|"),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "xlsx"]),
)
def test_table_loads_from_common_formats(
    image_dataset,
    rows,
    header,
    column_order,
    preamble,
    format_cell,
    empty_rows,
    separator,
    line_ending,
    quoting,
    encoding,
):
    lines = [
        [format_cell([*row, "a, b; c"][column]) for column in column_order]
        for row in [header, *rows]
    ]
    lines = [*preamble, *lines[:3], *empty_rows, *lines[3:], *empty_rows]
    if encoding == "xlsx":
        path = write_workbook(image_dataset / "labels.xlsx", [["notes"]], lines)
    else:
        text = format_csv(lines, delimiter=separator, lineterminator=line_ending, quoting=quoting)
        path = write_files(image_dataset, {"labels.csv": text.encode(encoding)}) / "labels.csv"
    actual = validate_dataset(load_dataset(path))
    expected = validate_dataset(load_dataset(image_dataset))
    assert (actual.fingerprint, actual.contents) == (expected.fingerprint, expected.contents)
    assert actual.dataset.name == "pictures"


def test_table_gives_same_metrics_as_standard_layout(image_dataset, rows):
    (expected,) = run_method("clip", image_dataset)
    (actual,) = run_method("clip", write_table(image_dataset, [HEADER, *rows]), tag="table")
    assert actual.evaluations == expected.evaluations


@pytest.mark.parametrize(
    "path_template", ["{0}/images/{1}", ".\\images\\{1}", "../pictures/images/{1}"]
)
def test_table_normalises_image_paths(image_dataset, rows, path_template):
    lines = [[path_template.format(image_dataset, image), *rest] for image, *rest in rows]
    dataset = validate_dataset(load_dataset(write_table(image_dataset, [HEADER, *lines]))).dataset
    assert dataset.fingerprint == load_dataset(image_dataset).fingerprint


@pytest.mark.parametrize("is_workbook", [False, True])
def test_split_dataset_preserves_unusual_names(image_dataset, rows, tmp_path, is_workbook):
    names = {"red": "NA", "blue": "null", "green": 42, "hat": "Top  Hat", "shoe": "café, 1.5"}
    lines = [HEADER, *([image, names[a], names[o], split] for image, a, o, split in rows)]
    path = (
        write_workbook(image_dataset / "a.xlsx", lines)
        if is_workbook
        else write_table(image_dataset, lines)
    )
    (image_dataset / "aliases.tsv").write_text("top hat\ttopper")
    for dataset in (load_dataset(path), split_dataset(path, tmp_path / "out")):
        assert dataset.vocabulary.attrs == ("42", "na", "null")
        assert dataset.vocabulary.objs == ("café,_1.5", "top_hat")
        assert sum(map(len, dataset.samples.values())) == len(rows)
        assert dataset.aliases == {"top_hat": "topper"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header with the columns"),
        ("a.png,red,hat", "no header with the columns"),
        ("image,attr,obj", "no row of images"),
        ("image,path,attr,obj\na,b,c,d", "'image' and 'path' could each be the image"),
        ("image,attr,obj\n\na.png,,hat", "row 3 has no attribute"),
        ("image,attr,obj\na.png,red", "row 2 has no object"),
        ("image,attr,obj\na.png,red,hat\0", "row 2 has the control character"),
        ("image,attr,obj\na.png,red,white,hat", "row 2 has more cells"),
        ('image,attr,obj\na.png,red,"hat\nb.png,red,hat\nc.png,red,hat', "row 2 .* quotation mark"),
        ("image,attr,obj,split\na.png,red,hat,tset", "row 2: 'tset' is not"),
        ("image,attr,obj,split\na.png,red,hat,test\nb.png,red,hat,", "no split, and others do: 3"),
        ("image,attr,obj\na.png,red,hat\nb.png,red,shoe", "2 pairs cannot be split"),
    ],
)
def test_load_dataset_reports_invalid_table(tmp_path, text, message):
    with pytest.raises(BenchError, match=message):
        load_dataset(write_files(tmp_path, {"a.csv": text.encode()}) / "a.csv")


def test_load_dataset_reports_invalid_workbook(tmp_path, monkeypatch):
    valid_rows = [HEADER, ["a.png", "red", "hat", "train"]]
    with pytest.raises(BenchError, match="several tables"):
        load_dataset(write_workbook(tmp_path / "a.xlsx", valid_rows, valid_rows))
    with pytest.raises(BenchError, match=r"row 4: .* 2026-01-02"):
        load_dataset(
            write_workbook(tmp_path / "a.xlsx", [[], *valid_rows, ["b", datetime.date(2026, 1, 2)]])
        )
    with pytest.raises(BenchError, match="as a workbook"):
        load_dataset(write_files(tmp_path, {"b.xlsx": b"image,attr,obj"}) / "b.xlsx")
    monkeypatch.setattr(sheets, "MAX_BYTES", 20_000)
    with pytest.raises(BenchError, match="the limit is"):
        load_dataset(write_workbook(tmp_path / "a.xlsx", valid_rows * 200))


def test_table_named_after_benchmark_is_variant(image_dataset, rows):
    dataset = load_dataset(write_table(image_dataset, [HEADER, *rows], "cgqa.csv"))
    assert dataset.name.startswith("cgqa-variant-")
    assert not dataset.published


@pytest.mark.parametrize("path_template", ["{0}_{1}", "images/{0} {1}/more", "{2}/{0} + {1}"])
def test_pair_directories_determine_labels_and_splits(image_dataset, rows, tmp_path, path_template):
    root = tmp_path / "mine"
    files = {
        f"{path_template.format(*r[1:])}/{r[0].upper()}": (
            image_dataset / "images" / r[0]
        ).read_bytes()
        for r in rows
    }
    write_files(
        root,
        files
        | {f"{path_template.format('red', 'hat', 'test')}/{n}": b"" for n in ("._a.png", "a.txt")},
    )
    dataset = validate_dataset(load_dataset(root)).dataset
    for split, samples in dataset.samples.items():
        for image, label in zip(samples.ids, samples.labels, strict=True):
            original_split, *pair, _ = image.rpartition("/")[2].lower().split("-")
            assert dataset.vocabulary.name(label).split() == pair
            assert split == original_split or "{2}" not in path_template
    assert sum(map(len, dataset.samples.values())) == len(rows)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("navy blue shirt/a.png", "does not tell its attribute from its object"),
        ("navy_blue shirt/a.png", "does not tell"),
        ("images/a.png", "If the labels are in a table, give its path: .*labels.csv"),
    ],
)
def test_load_dataset_reports_ambiguous_directory(tmp_path, name, message):
    with pytest.raises(BenchError, match=message):
        load_dataset(write_files(tmp_path / "mine", {name: encode_image(0), "labels.csv": b""}))


def test_load_dataset_rejects_dataset_nested_among_pair_directories(image_dataset, tmp_path):
    root = write_files(tmp_path / "mine", {"red hat/a.png": encode_image(0)})
    shutil.copytree(image_dataset, root / "split")
    with pytest.raises(BenchError, match="holds the dataset split beside red hat"):
        load_dataset(root)


def test_dataset_split_writes_standard_layout(image_dataset, rows, tmp_path, cli):
    shutil.copy(image_dataset / "images" / rows[0][0], image_dataset / "images/copy.png")
    path = write_table(
        image_dataset, [HEADER[:3], *(row[:3] for row in rows), ["copy.png", *rows[0][1:3]]]
    )
    output_directory = tmp_path / "new" / "split"
    result = cli("dataset", "split", path, "--out", output_directory, "--json")
    assert json.loads(result.stdout)["usable"]
    assert "repeat another row's picture: 1" in result.stderr

    metadata_rows = torch.load(output_directory / METADATA)
    assert len(
        {(output_directory / "images" / row["image"]).read_bytes() for row in metadata_rows}
    ) == len(rows)
    for split in SPLITS:
        listed = (
            (output_directory / PAIR_LISTS / f"{split}_pairs.txt").read_text().strip().split("\n")
        )
        assert set(listed) == {
            f"{r['attr']} {r['obj']}" for r in metadata_rows if r["set"] == split
        }
    assert load_dataset(output_directory).fingerprint == load_dataset(path).fingerprint
    assert (
        "is not an empty directory"
        in cli("dataset", "split", path, "--out", output_directory).stderr
    )
    assert (
        split_dataset(output_directory, tmp_path / "again", seed=1).fingerprint
        != load_dataset(output_directory).fingerprint
    )


def test_split_dataset_writes_nothing_on_failure(image_dataset, rows, tmp_path):
    (image_dataset / "images" / rows[3][0]).unlink()
    with pytest.raises(BenchError, match=r"Missing images \(1\): .* \(row 5\)"):
        split_dataset(write_table(image_dataset, [HEADER, *rows]), tmp_path / "out")
    assert not (tmp_path / "out").exists()
