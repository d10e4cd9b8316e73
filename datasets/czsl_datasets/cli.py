"""`dataset fetch`, `dataset check` and `dataset split`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import czsl_bench
from czsl_bench.cli import json_option, print_json, print_table

if TYPE_CHECKING:
    from czsl_bench.audit import DatasetReport


@click.group()
def dataset() -> None:
    """Download a benchmark, check a dataset, or split your own images."""


@dataset.command()
@click.argument("names", nargs=-1, required=True, metavar="NAME...")
def fetch(names: tuple[str, ...]) -> None:
    """Download standard benchmarks ahead of a run, and print their directories.

    CZSL_BENCH_MIRROR names another URL, or a directory, that has the archives.
    """
    from czsl_datasets.benchmarks.by_name import fetch_dataset

    for name in names:
        click.echo(fetch_dataset(name))


@dataset.command()
@click.argument("source", metavar="NAME|PATH")
@json_option
def check(source: str, as_json: bool) -> None:
    """Count pairs and images, and list the faults. The status is 1 if a run would refuse it.

    --json names every faulty row.
    """
    report = czsl_bench.check_dataset(source)
    _print_report(report, as_json)
    if not report.usable:
        raise click.ClickException(f"A run would refuse {report.name}.")


@dataset.command()
@click.argument("source", metavar="TABLE|DIRECTORY|NAME")
@click.option("--out", required=True, metavar="DIR", help="A new directory.")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--unseen", type=float, help="The fraction of pairs not trained on.  [default: 0.3]")
@click.option(
    "--held-out",
    type=float,
    help="The fraction of seen pairs' images not trained on.  [default: 0.3]",
)
@json_option
def split(source: str, out: str, as_json: bool, **options: Any) -> None:
    """Make a seeded compositional split, and write it in the standard layout.

    Every attribute and object is seen in training, and no image is in two splits.
    """
    from czsl_datasets.own.export import split_dataset

    overrides = {key: value for key, value in options.items() if value is not None}
    _print_report(czsl_bench.check_dataset(split_dataset(source, out, **overrides)), as_json)


def _print_report(report: DatasetReport, as_json: bool) -> None:
    counts = [{str(k): v for k, v in row.items()} for row in report.counts.to_dict("records")]
    if as_json:
        print_json([asdict(report) | {"counts": counts, "usable": report.usable}])
        return
    sizes = [f"{count:,} {label}" for label, count in report.sizes.items()]
    sizes += [f"{source} in {width:,} dimensions" for source, width in report.sources.items()]
    click.echo(f"{report.name}: {', '.join(sizes)}\n")
    print_table(counts)
    click.echo()
    for note in report.notes:
        click.echo(f"note: {note}")
    for finding in report.findings:
        click.echo(f"fault: {finding} {finding.remedy}" if finding.remedy else f"note: {finding}")
    if report.usable:
        click.echo("It is ready to run.")
