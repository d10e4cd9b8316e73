"""The summaries in `results/` load, and the table in the docs agrees with them."""

import re
from pathlib import Path

from czsl_bench.results import Summary, make_tables

ROOT = Path(__file__).parents[1]


def test_docs_results_match_committed_summaries():
    files = (ROOT / "results" / "ut-zappos").glob("*.json")
    summaries = [Summary.model_validate_json(file.read_bytes()) for file in files]
    assert all(run.id == run.experiment.compute_run_id(run.seed) for run in summaries)
    measured = {
        (row.experiment.setting, len(row.runs), f"{row.score:.1f}")
        for table in make_tables(summaries)
        for row in table.rows
    }
    page = (ROOT / "docs" / "ut-zappos.md").read_text("utf-8")
    rows = re.findall(r"\| (Closed|Open) \| (\d) \| ([\d.]+)", page)
    documented = {
        ("cw" if world == "Closed" else "ow", int(count), auc) for world, count, auc in rows
    }
    assert len(documented) >= 10
    assert documented <= measured
