"""Reads rows of cells from delimited text or from a workbook."""

import csv
import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from czsl_bench import BenchError
from czsl_bench.utils import format_bytes

MAX_BYTES = 500_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

NumberedRow = tuple[int, list[Any]]
"""A 1-based row number and the row's cells. A workbook's cells may be of any type."""


def read_text(path: Path) -> str:
    _check_size(path, path.stat().st_size)
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, unless there is a byte-order mark.
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BenchError(f"{path}, line {line}, is not UTF-8 text. Save it as UTF-8.") from None


def iter_table_candidates(path: Path) -> Iterator[tuple[str, Iterator[NumberedRow]]]:
    """Yield the name and the rows of each candidate table: one per sheet, or one per separator."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        yield from _iter_sheets(path)
    else:
        text = read_text(path)
        for name, separator in {"tab": "\t", "comma": ",", "semicolon": ";", "bar": "|"}.items():
            yield name, _iter_csv_rows(path, text, separator)


def format_cell(cell: Any, location: str) -> str:
    """Return a text or numeric cell as a stripped string. `location` prefixes the error."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, int | float):
        return str(cell).removesuffix(".0")
    raise BenchError(f"{location}: the spreadsheet has made {cell} of a cell. Format it as text.")


def _iter_csv_rows(path: Path, text: str, separator: str) -> Iterator[NumberedRow]:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise BenchError(f"{path}, row {number}: {error}. Is a quotation mark left open?") from None


def _iter_sheets(path: Path) -> Iterator[tuple[str, Iterator[NumberedRow]]]:
    try:
        _check_size(path, path.stat().st_size)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                yield name, enumerate(sheet.to_python(), (sheet.start or (0, 0))[0] + 1)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BenchError(f"Cannot read {path} as a workbook: {error}.") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise BenchError(
            f"{path} holds {format_bytes(size)}; the limit is {format_bytes(MAX_BYTES)}."
        )
