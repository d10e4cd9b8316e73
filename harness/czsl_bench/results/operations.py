"""`results compare`, `export`, `import` and `delete`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from czsl_bench.data.constants import Split
from czsl_bench.results.exchange import read_records, to_json
from czsl_bench.results.record import Summary
from czsl_bench.results.significance import Difference, Estimate
from czsl_bench.results.store import Store
from czsl_bench.results.tables import make_tables
from czsl_bench.results.typesetting import to_csv, to_latex, to_markdown
from czsl_bench.utils.errors import BenchError, make_unknown_name_error
from czsl_bench.utils.files import atomic_write
from czsl_bench.utils.progress import show_progress_bar

_TABLE_FORMATTERS = {"latex": to_latex, "markdown": to_markdown, "csv": to_csv}
_FORMAT_BY_SUFFIX = {".tex": "latex", ".md": "markdown", ".csv": "csv"}
_JSON_SUFFIXES = (".json", ".jsonl")


def compare_results(a: str, b: str, *, seeds: bool = False) -> dict[str, Any]:
    """Run a paired test of two runs' ranking metric, or with `seeds` of their means over seeds."""
    store = Store()
    first, second = store.get_record(a), store.get_record(b)
    if first.experiment.benchmark_key != second.experiment.benchmark_key:
        raise BenchError(f"{a} and {b} differ in their dataset, setting, top-k or protocol.")
    split: Split = "test" if first.experiment.split == second.experiment.split == "test" else "val"
    image_hashes = {
        record.evaluations[split].images if split in record.evaluations else record.id
        for record in (first, second)
    }
    if len(image_hashes) > 1:
        raise BenchError(f"{a} and {b} were not scored on the same {split} images.")
    metric = first.experiment.ranked_by
    run_groups = [
        store.list_seed_runs(run.experiment) if seeds else [run] for run in (first, second)
    ]
    estimate_a, estimate_b = (
        Estimate.from_evaluations([run.evaluations[split] for run in runs], metric)
        for runs in run_groups
    )
    return {
        "a": first.id,
        "b": second.id,
        "metric": metric,
        "split": split,
        "seeds": list(map(len, run_groups)),
        "means": [fmean(estimate_a.values), fmean(estimate_b.values)],
        **asdict(Difference.from_estimates(estimate_a, estimate_b)),
    }


def export_results(
    runs: Sequence[str] = (),
    *,
    format: str | None = None,
    out: str | Path | None = None,
    variants: bool = False,
    **filters: str | None,
) -> str:
    """Return the exported text, or write it to `out`. `filters` are those of `list_results`.

    `format` is `latex`, `markdown`, `csv` or `json`; by default inferred from the suffix of `out`,
    else `json`. JSON is one file per record if `out` is a directory, else one record per line.
    """
    store, path = Store(), None if out is None else Path(out).expanduser()
    format = format or _FORMAT_BY_SUFFIX.get(path.suffix.lower() if path else "", "json")
    if format not in (formats := [*_TABLE_FORMATTERS, "json"]):
        raise make_unknown_name_error("format", format, formats)
    run_ids = set(map(store.resolve_id, runs))
    summaries = [run for run in store.list_summaries(**filters) if not runs or run.id in run_ids]
    if format != "json":
        summaries = [run for run in summaries if run.experiment.split == "test"]
    if not summaries:
        raise BenchError(
            f"{store.path} has no such runs{' with test results' * (format != 'json')}."
        )

    texts = (
        _serialise_records(store, summaries)
        if format == "json"
        else iter([_TABLE_FORMATTERS[format](make_tables(summaries), variants)])
    )
    if path is None:
        return "".join(texts)
    if format == "json" and path.suffix.lower() not in _JSON_SUFFIXES:
        for summary, text in zip(summaries, texts, strict=True):
            with atomic_write(path / f"{summary.id}.json") as file:
                file.write(text.encode())
    else:
        with atomic_write(path) as file:
            file.write("\ufeff".encode() * (format == "csv"))  # Without it, Excel misreads UTF-8.
            file.writelines(text.encode() for text in texts)
    return ""


def _serialise_records(store: Store, summaries: Sequence[Summary]) -> Iterator[str]:
    return (to_json(store.get_record(summary.id)) for summary in summaries)


def import_results(*sources: str | Path) -> dict[str, list[str]]:
    """Merge exported records from files and directories, in one transaction.

    It returns the ids that were `added`, and those that were `present` already.
    """
    files = []
    for source in (Path(path).expanduser() for path in sources):
        json_files = [file for file in sorted(source.rglob("*")) if file.suffix in _JSON_SUFFIXES]
        files += (
            [f for f in json_files if not f.name.startswith(".")] if source.is_dir() else [source]
        )
    records = []
    with show_progress_bar("Checking", len(files)) as advance:
        for file in files:
            records += [(str(file), record) for record in read_records(file)]
            advance(1)
    added = Store().merge(records)
    return {"added": added, "present": sorted({record.id for _, record in records} - set(added))}


def delete_results(*runs: str) -> list[str]:
    """Remove these runs with their checkpoints, and return their ids."""
    store = Store()
    ids = list(dict.fromkeys(map(store.resolve_id, runs)))
    store.delete(ids)
    return ids
