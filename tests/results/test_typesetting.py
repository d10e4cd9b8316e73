"""Tables exported as Markdown, LaTeX and CSV."""

import csv
import shutil
import subprocess

import numpy as np
import pytest

from czsl_bench import export_results
from leaderboard_data import (
    make_injection_records,
    make_record,
    store_records,
    store_table_records,
)


@pytest.fixture
def table_records():
    return store_table_records()


def test_markdown_has_columns_per_dataset_and_best_values_in_bold(table_records):
    header, _, section, good, weak = export_results(format="markdown").splitlines()[2:]
    assert header.startswith("| Method | toy (generated) AUC | toy (generated) HM |")
    assert section.startswith("| *tiny, frozen* |")
    aucs = [record.evaluation.metrics["auc"] for record in table_records[4:8:2]]
    assert good.startswith(f"| good | **{np.mean(aucs):.1f}** ± {np.std(aucs, ddof=1):.1f} |")
    assert (good.count("**"), weak.count("**"), weak.count("±")) == (16, 0, 8)
    assert "good (oga=false)" in export_results(format="markdown", variants=True)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_special_characters_in_names(table_records, tmp_path):
    names = ("".join(map(chr, range(start, start + 64))) for start in range(1, 0x250, 64))
    store_records(*make_injection_records(), *(make_record(name, setting="ow") for name in names))
    export_results(out=tmp_path / "table.tex", variants=True)
    document = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    document += r"\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(document)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert process.returncode == 0, process.stdout[-1500:]
    assert r"\textbackslash{}input\{x\}" in (tmp_path / "table.tex").read_text("utf-8")


def test_csv_escapes_formulas(table_records, tmp_path):
    store_records(*make_injection_records())
    export_results(out=tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text("utf-8-sig").splitlines()
    for separator in ",;":
        assert not any(
            cell.startswith(tuple("=+-@"))
            for row in csv.reader(lines, delimiter=separator)
            for cell in row
        )
    good = next(row for row in csv.DictReader(lines) if row["method"] == "good")
    assert float(good["auc"]) == pytest.approx(
        np.mean([record.evaluation.metrics["auc"] for record in table_records[4:8:2]])
    )
