"""Command output on standard output: a table, or one JSON object per line."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click
from rich.console import Console
from rich.table import Table

from czsl_bench.data.constants import METRICS, format_assignments
from czsl_bench.data.settings import get_setting

if TYPE_CHECKING:
    import pandas as pd

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")

_LABEL_COLUMNS = ("id", "method", "dataset", "backbone", "setting", "seed")
_SECONDARY_METRICS = METRICS[4:]


def print_json(objects: Iterable[Mapping[str, Any]]) -> None:
    for item in objects:
        click.echo(json.dumps(item))


def print_table(rows: Sequence[Mapping[str, Any]], header: bool = True) -> None:
    table = Table(box=None, pad_edge=False, show_header=header)
    for name in rows[0]:
        is_number = any(isinstance(row[name], int | float) for row in rows)
        table.add_column(name, justify="right" if is_number else "left")
    for row in rows:
        table.add_row(*map(_format_cell, row.values()))
    # The large width prevents truncated cells. A narrow terminal wraps the lines itself.
    console = Console(markup=False, highlight=False, emoji=False, width=1 << 16)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_frame(frame: pd.DataFrame, as_json: bool) -> None:
    """Print `frame` as JSON lines, or as a table without its empty columns."""
    rows = json.loads(frame.to_json(orient="records", double_precision=15))
    if as_json:
        print_json(rows)
    elif rows:
        columns = [key for key in rows[0] if any(_format_cell(row[key]) for row in rows)]
        print_table([{key: row[key] for key in columns} for row in rows])


def print_results(frame: pd.DataFrame, as_json: bool) -> None:
    """Print a frame of results, as `run` and `evaluate` return it."""
    rows = json.loads(frame.to_json(orient="records", double_precision=15))
    names = [get_setting(row["setting"]).get_metric_names(row["top_k"]) for row in rows]
    metrics = dict.fromkeys(name for row_metrics in names for name in row_metrics)
    if as_json:
        print_json(
            {key: value for key, value in row.items() if key not in metrics}
            | {"metrics": {name: row[name] for name in row_metrics}}
            for row, row_metrics in zip(rows, names, strict=True)
        )
    elif rows:
        headline = [name for name in metrics if name not in _SECONDARY_METRICS]
        columns = (
            (*_LABEL_COLUMNS, *headline) if "id" in frame else ("dataset", "setting", *metrics)
        )
        table = [{key: row[key] for key in columns} | {"notes": _format_notes(row)} for row in rows]
        print_table(table)


def _format_cell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_format_cell, value))
    if isinstance(value, dict):
        return " ".join(format_assignments(value))
    return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)


def _format_notes(row: Mapping[str, Any]) -> str:
    notes = [
        row["split"] == "val" and "validation",
        row.get("transductive") and "transductive",
        row["top_k"] > 1 and f"top-{row['top_k']}",
        *row.get("semantics", ()),
        row.get("feasibility") and f"filter: {row['feasibility']}",
        _format_cell(row.get("changes")),
        row.get("tag") and f"tag: {row['tag']}",
        row.get("variant") and f"variant {row['variant']}",
        row.get("outside") and "outside scores",
        row.get("trained_on") and f"trained on {row['trained_on']}",
        row.get("generated") and "generated data",
        row.get("stand_in") and "stand-in backbone",
    ]
    return ", ".join(filter(None, notes))
