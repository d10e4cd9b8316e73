"""Tables for a paper or a spreadsheet: LaTeX, Markdown and CSV."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from czsl_bench.data.constants import get_metric_title
from czsl_bench.data.settings import get_setting
from czsl_bench.results.tables import Row, Table
from czsl_bench.utils.files import escape_formula

_FOOTNOTE = "not the method's default or published form"
_LATEX_ESCAPES = {char: rf"\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "†": r"\dag{}",
}
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"


class Cell(NamedTuple):
    mean: str
    deviation: str = ""
    is_best: bool = False


@dataclass(frozen=True)
class Grid:
    """The layout of IMAX's Table 2: datasets side by side, and a section for each condition."""

    caption: str
    columns: list[tuple[str, list[str]]]
    """Each dataset, and the titles of its metrics."""
    sections: dict[str, dict[str, list[Cell]]]


def _make_grids(tables: Sequence[Table], variants: bool) -> Iterator[Grid]:
    protocols = defaultdict(list)
    for table in tables:
        experiment = table.experiment
        protocols[experiment.setting, experiment.top_k, experiment.protocol_version].append(table)
    for (setting, top_k, _), group in protocols.items():
        metrics = [m for m in group[0].metrics if m not in ("attr_acc", "obj_acc")]
        empty_line = [Cell("--")] * len(metrics) * len(group)
        sections: dict[str, dict[str, list[Cell]]] = defaultdict(dict)
        for index, table in enumerate(group):
            for ranking in table.rankings:
                best_rows = [method_rows[0] for method_rows in ranking.methods]
                rows = ranking.rows if variants else best_rows
                lines, name_counts = sections[str(ranking.conditions)], Counter[str]()
                best = {m: max(round(row.compute_mean(m), 2) for row in best_rows) for m in metrics}
                for row in rows:
                    name_counts[name := _format_row_name(row, variants)] += 1
                    name += f" #{name_counts[name]}" * (name_counts[name] > 1)
                    cells = [_make_cell(row, metric, best[metric]) for metric in metrics]
                    line = lines.setdefault(name, list(empty_line))
                    line[index * len(metrics) : (index + 1) * len(metrics)] = cells
        caption = (
            f"Test results (%), {get_setting(setting).title}{f', top-{top_k}' * (top_k > 1)}: "
        )
        caption += "the mean over seeds, with their sample deviation. The best of a group is bold."
        if any(name.endswith("†") for lines in sections.values() for name in lines):
            caption += f" †: {_FOOTNOTE}."
        titles = list(map(get_metric_title, metrics))
        yield Grid(caption, [(name, titles) for name in _iter_dataset_titles(group)], sections)


def _iter_dataset_titles(tables: Sequence[Table]) -> Iterator[str]:
    name_counts = Counter(table.dataset for table in tables)
    for table in tables:
        dataset = table.experiment.dataset
        suffix = f" {dataset.fingerprint[:6]}" * (name_counts[table.dataset] > 1)
        yield table.dataset + suffix + " (generated)" * dataset.generated


def _format_row_name(row: Row, variants: bool) -> str:
    details = [*row.changes, *filter(None, [row.experiment.method.variant])]
    if variants:
        return f"{row.method} ({', '.join(details)})" if details else row.method
    return row.method + "†" * bool(details)


def _make_cell(row: Row, metric: str, best: float) -> Cell:
    mean, deviation = row.compute_mean(metric), row.compute_deviation(metric)
    decimal_places = 2 if best < 10 else 1  # Open-world C-GQA's AUCs are near 1.
    deviation_text = "" if deviation is None else f"{deviation:.{decimal_places}f}"
    return Cell(f"{mean:.{decimal_places}f}", deviation_text, round(mean, 2) == best)


def to_latex(tables: Sequence[Table], variants: bool) -> str:
    def format_cell(cell: Cell) -> str:
        mean = rf"\textbf{{{cell.mean}}}" if cell.is_best else cell.mean
        return mean + rf"{{\scriptsize$\pm${cell.deviation}}}" * bool(cell.deviation)

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for grid in _make_grids(tables, variants):
        count, titles = len(grid.columns[0][1]), [t for _, names in grid.columns for t in names]
        headers = (
            rf"\multicolumn{{{count}}}{{c}}{{{_escape_latex(name)}}}" for name, _ in grid.columns
        )
        rules = (rf"\cmidrule(lr){{{n}-{n + count - 1}}}" for n in range(2, len(titles) + 2, count))
        lines += [r"\begin{table*}[t]", r"\centering"]
        lines += [rf"\caption{{{_escape_latex(grid.caption)}}}", r"\smallskip"]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{l{'c' * len(titles)}}}", r"\toprule"]
        lines += [" & ".join(["", *headers]) + r" \\", " ".join(rules)]
        lines += [" & ".join(["Method", *titles]) + r" \\"]
        for conditions, rows in grid.sections.items():
            section = (
                rf"\multicolumn{{{len(titles) + 1}}}{{l}}{{\textit{{{_escape_latex(conditions)}}}}}"
            )
            lines += [r"\midrule", section + r" \\"]
            lines += [
                " & ".join([_escape_latex(n), *map(format_cell, cells)]) + r" \\"
                for n, cells in rows.items()
            ]
        lines += [r"\bottomrule", r"\end{tabular}}", r"\end{table*}", ""]
    return "\n".join(lines)


def _escape_latex(text: str) -> str:
    """Escape `text` for LaTeX. Characters that pdfLaTeX's default fonts lack become code points."""

    def escape_character(char: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", char))
        is_accented = ord(char) < 0x180 and marks and marks[0] in _ACCENTS
        if " " <= char <= "~" or char in _LATEX_ESCAPES or (base.isascii() and is_accented):
            return _LATEX_ESCAPES.get(char, char)
        return f"(U+{ord(char):04X})"

    return "".join(map(escape_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def to_markdown(tables: Sequence[Table], variants: bool) -> str:
    def format_cell(cell: Cell) -> str:
        mean = f"**{cell.mean}**" if cell.is_best else cell.mean
        return mean + f" ± {cell.deviation}" * bool(cell.deviation)

    def escape_text(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$!]", r"\\\g<0>", " ".join(text.split()))

    lines = []
    for grid in _make_grids(tables, variants):
        titles = [f"{escape_text(name)} {title}" for name, names in grid.columns for title in names]
        body = [["Method", *titles], ["---", *["---:"] * len(titles)]]
        for conditions, rows in grid.sections.items():
            body.append([f"*{escape_text(conditions)}*", *[""] * len(titles)])
            body += [[escape_text(name), *map(format_cell, cells)] for name, cells in rows.items()]
        lines += [grid.caption, "", *(f"| {' | '.join(cells)} |" for cells in body), ""]
    return "\n".join(lines)


def to_csv(tables: Sequence[Table], variants: bool) -> str:
    """Return CSV with one line per leaderboard row."""
    lines = []
    for table in tables:
        experiment = table.experiment
        dataset_fields = {"dataset": table.dataset, "split": experiment.dataset.fingerprint}
        dataset_fields |= {"generated": str(experiment.dataset.generated).lower()}
        protocol = experiment.model_dump(include={"setting", "top_k", "protocol_version"})
        for ranking in table.rankings:
            for rank, rows in enumerate(ranking.methods, 1):
                for row in rows if variants else rows[:1]:
                    line = dataset_fields | protocol | ranking.conditions._asdict()
                    line |= {"rank": rank if row is rows[0] else None, "method": row.method}
                    line |= {"changes": " ".join(row.changes), "marks": "; ".join(row.marks)}
                    line |= {"runs": " ".join(f"#{run.id}" for run in row.runs)}
                    line |= {"seeds": len(row.runs), "validation": row.validation}
                    line |= dict(zip(("low", "high"), row.interval, strict=True))
                    for metric in table.metrics:
                        line |= {
                            metric: row.compute_mean(metric),
                            f"{metric}_sd": row.compute_deviation(metric),
                        }
                    lines.append({key: escape_formula(value) for key, value in line.items()})
    columns = list({key: 0 for line in lines for key in line})
    writer = csv.DictWriter(file := io.StringIO(), columns)
    writer.writeheader()
    writer.writerows(lines)
    return file.getvalue()
