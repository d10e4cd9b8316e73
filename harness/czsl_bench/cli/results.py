"""`results`."""

from typing import Any

import click

import czsl_bench
from czsl_bench.cli.options import filter_options
from czsl_bench.cli.output import json_option, print_json, print_results, print_table
from czsl_bench.results import describe_run
from czsl_bench.utils import get_results_directory


@click.group()
def results() -> None:
    """List, compare, export, import or delete the recorded runs."""


@results.command("list")
@filter_options
@json_option
def list_(as_json: bool, **filters: Any) -> None:
    """List the runs, oldest first."""
    frame = czsl_bench.list_results(**filters)
    if frame.empty:
        click.echo(f"No runs found in {get_results_directory()}.", err=True)
    print_results(frame, as_json)


@results.command()
@click.argument("run")
@json_option
def show(run: str, as_json: bool) -> None:
    """Show the record of RUN, an id or its start. --json gives all of it but the digests."""
    from czsl_bench.results.frames import get_labels

    record = czsl_bench.load_record(run)
    if as_json:
        metrics = record.evaluation.metrics
        print_json([get_labels(record) | {"metrics": metrics} | record.as_json()])
        return
    fields = describe_run(record)
    print_table([{"key": key, "value": value} for key, value in fields.items()], header=False)
    click.echo()
    print_table(
        [
            {
                "split": split,
                **evaluation.metrics,
                f"{record.experiment.ranked_by} 95%": "{:.1f}–{:.1f}".format(*evaluation.interval),
            }
            for split, evaluation in record.evaluations.items()
        ]
    )


@results.command()
@click.argument("a")
@click.argument("b")
@click.option("--seeds", is_flag=True, help="Compare the means over all recorded seeds of each.")
@json_option
def compare(a: str, b: str, seeds: bool, as_json: bool) -> None:
    """Test whether runs A and B differ, by a paired bootstrap over their images."""
    from czsl_bench.results.significance import SIGNIFICANCE_LEVEL

    result = czsl_bench.compare_results(a, b, seeds=seeds)
    if as_json:
        print_json([result])
        return
    sides = zip((result["a"], result["b"]), result["seeds"], result["means"], strict=True)
    title = f"{result['split']} {result['metric']}"
    print_table([{"id": run, "seeds": count, title: mean} for run, count, mean in sides])
    verdict = "They differ" if result["p"] < SIGNIFICANCE_LEVEL else "They cannot be told apart"
    click.echo(
        f"\nDifference {result['difference']:+.2f}, 95% from {result['low']:+.2f} to "
        f"{result['high']:+.2f}, p = {result['p']:.2g}. {verdict}."
    )
    if 1 in result["seeds"]:
        click.echo("With one seed, this covers the noise of the images and not that of training.")


@results.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option(
    "--format",
    type=click.Choice(["latex", "markdown", "csv", "json"]),
    help="By default what the suffix of --out says, or json.",
)
@click.option("--out", metavar="FILE|DIR", help="A directory gets a JSON file for each record.")
@click.option("--variants", is_flag=True, help="Every configuration, and not only the headline.")
@filter_options
def export(**arguments: Any) -> None:
    """Write tables for a paper, or records for `results import`. No path goes with them."""
    click.echo(czsl_bench.export_results(**arguments), nl=False)


@results.command("import")
@click.argument("sources", nargs=-1, required=True, metavar="FILE|DIR...")
@json_option
def import_(sources: tuple[str, ...], as_json: bool) -> None:
    """Merge exported records, after computing their metrics again. A fault changes nothing."""
    ids = czsl_bench.import_results(*sources)
    if as_json:
        print_json([ids])
    else:
        click.echo(f"Added {len(ids['added']):,}; {len(ids['present']):,} were there already.")


@results.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def delete(runs: tuple[str, ...], yes: bool) -> None:
    """Remove runs and their checkpoints, after asking."""
    from czsl_bench.results.frames import to_frame

    frame = to_frame(map(czsl_bench.load_record, runs)).drop_duplicates("id")
    print_results(frame, as_json=False)
    if not yes:
        click.confirm("Delete these runs and their checkpoints?", abort=True, err=True)
    click.echo(f"Deleted {len(czsl_bench.delete_results(*frame['id'])):,}.")
