"""`aliases.tsv`: replacement words for a name, or a word in a name, that has no word vector."""

import csv
from collections.abc import Mapping
from pathlib import Path

from czsl_bench import BenchError, Vocabulary, as_words
from czsl_datasets.formats.sheets import read_text

ALIASES_FILE = "aliases.tsv"


def read_aliases(directory: Path, vocabulary: Vocabulary) -> dict[str, str]:
    """Ignore lines whose name is not in `vocabulary`, such as a header, and extra columns."""
    path, aliases = directory / ALIASES_FILE, {}
    names = {as_words(name): name.lower() for name in vocabulary.attrs + vocabulary.objs}
    names = {word: word for name in names for word in name.split()} | names
    lines = read_text(path).splitlines() if path.exists() else []
    rows = {number: cells for number, line in enumerate(lines, 1) if (cells := _split_line(line))}
    for number, (name, *words) in rows.items():
        if as_words(name) in names:
            if not words:
                raise BenchError(f"{path}, line {number}: expected a name, a tab and its words.")
            aliases[names[as_words(name)]] = words[0]
    if not aliases and any(cells != ["name", "words"] for cells in rows.values()):
        raise BenchError(f"No line of {path} has a name of the dataset, a tab and its words.")
    return aliases


def write_aliases(directory: Path, aliases: Mapping[str, str]) -> None:
    if aliases:
        with (directory / ALIASES_FILE).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t").writerows(aliases.items())


def _split_line(line: str) -> list[str]:
    separator = next((character for character in "\t;,|" if character in line), None)
    (cells,) = csv.reader([line], delimiter=separator) if separator else [line.split(maxsplit=1)]
    return [cell.strip().lower() for cell in cells if cell.strip()]
