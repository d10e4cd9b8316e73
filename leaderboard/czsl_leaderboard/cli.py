"""`leaderboard build`, `demo`, `reproduce` and `plot`."""

import re
from typing import TYPE_CHECKING, Any

import click

import czsl_bench
from czsl_bench.cli import (
    filter_options,
    json_option,
    print_frame,
    print_results,
    run_sweep,
    sweep_options,
)

if TYPE_CHECKING:
    import pandas as pd


@click.group()
def leaderboard() -> None:
    """The static site of the recorded runs."""


@leaderboard.command()
@click.option("--out", metavar="DIR", help="By default site/ in the results directory.")
def build(out: str | None) -> None:
    """Write the site, and print the path of its first page."""
    from czsl_leaderboard.site import build_site

    click.echo(build_site(out))


@click.command()
@click.option("--device", metavar="cpu|cuda[:N]", help="By default CUDA, if there is one.")
@json_option
def demo(device: str | None, as_json: bool) -> None:
    """Run methods on generated data and build their leaderboard. Nothing is downloaded."""
    from czsl_leaderboard.demo import run_demo
    from czsl_leaderboard.site import build_site

    print_results(run_demo(device), as_json)
    click.echo(f"\nOpen the leaderboard: {build_site()}", err=as_json)


@click.command()
@click.argument("names", nargs=-1, metavar="TABLE...|RUN")
@sweep_options
@json_option
def reproduce(names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run a paper's table and print it beside the published one, or repeat a recorded RUN.

    Without an argument, it lists the tables. A RUN takes --dataset and --device, and is not stored.
    """
    from czsl_leaderboard.papers import (
        compare_with_published,
        has_ablations,
        list_paper_tables,
        paper_sweeps,
    )

    if not names:
        click.echo("\n".join(list_paper_tables()))
    elif len(names) == 1 and re.fullmatch("[0-9a-f]+", names[0]):
        _repeat_run(names[0], as_json, **options)
    else:
        files, overrides = paper_sweeps(*names), options["overrides"]
        if options["datasets"] and has_ablations(files):
            overrides.setdefault("alpha", 0.1)  # APD is off by default here; the full model has it.

        def print_comparison(results: pd.DataFrame) -> None:
            print_frame(
                compare_with_published(results["id"], overrides, has_ablations(files)), as_json
            )

        run_sweep(files, print_comparison, as_json, **options)


def _repeat_run(
    run_id: str, as_json: bool, datasets: list[str], devices: list[str], **other_options: Any
) -> None:
    if any(other_options.values()) or len(datasets) > 1 or len(devices) > 1:
        raise click.UsageError("A run is repeated as it was. It takes one --dataset and --device.")
    dataset, device = (next(iter(values), None) for values in (datasets, devices))
    comparison = czsl_bench.repeat_run(run_id, dataset=dataset, device=device)
    print_frame(comparison, as_json)
    different = comparison[~comparison["same"]]["what"]
    click.echo(
        f"Different: {', '.join(different)}." if len(different) else "Nothing differs.", err=True
    )


@click.command()
@click.argument("key")
@click.option("--out", metavar="FILE", help="PNG, PDF or SVG. By default KEY.png.")
@click.option("--metric", help="By default the one that ranks.")
@click.option("--split", type=click.Choice(["val", "test"]), default="val", show_default=True)
@filter_options
@json_option
def plot(key: str, out: str | None, as_json: bool, **options: Any) -> None:
    """Draw a metric over the recorded values of KEY, with its deviation over seeds."""
    from czsl_leaderboard.sensitivity import plot_sensitivity

    out = out or f"{key}.png"
    print_frame(plot_sensitivity(key, out, **options), as_json)
    click.echo(f"Wrote {out}", err=True)
