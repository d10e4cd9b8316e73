"""`sweep` and `tune`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import czsl_bench
from czsl_bench.cli.options import SETTING_CHOICE, fitting_options, scoring_options, sweep_options
from czsl_bench.cli.output import json_option, print_frame, print_results

if TYPE_CHECKING:
    import pandas as pd


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE.toml...")
@sweep_options
@json_option
def sweep(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run every combination that a file asks for.

    Finished runs are skipped, and interrupted ones continue. A job that fails stops no other.
    """
    run_sweep(files, lambda results: print_results(results, as_json), as_json, **options)


def run_sweep(
    files: Sequence[str | Path],
    show: Callable[[pd.DataFrame], None],
    as_json: bool,
    dry_run: bool,
    devices: Sequence[str],
    slurm: bool,
    overrides: dict[str, Any],
    only: dict[str, list[str]],
    **axes: Sequence[Any],
) -> None:
    """Plan or run a sweep from the values of `sweep_options`, and pass its results to `show`."""
    options: dict[str, Any] = {key: list(values) for key, values in axes.items() if values}
    if "semantics" in options:
        options["semantics"] = [
            [s] if os.path.exists(s) else s.split(",") for s in options["semantics"]
        ]
    options |= {"overrides": overrides, "only": only}
    if dry_run:
        plan = czsl_bench.plan_sweep(*files, **options)
        print_frame(plan, as_json)
        click.echo(f"{len(plan):,} runs in {plan['job'].max():,} jobs.", err=True)
        return
    try:
        show(czsl_bench.sweep(*files, devices=devices, slurm=slurm, **options))
    except czsl_bench.SweepError as error:
        show(error.results)
        raise


@click.command()
@fitting_options
@click.option("--setting", type=SETTING_CHOICE, required=True)
@click.option("--trials", default=20, show_default=True, help="The most configurations to try.")
@click.option(
    "--seed", "seeds", multiple=True, default=[0], help="The first is the search's. May repeat."
)
@scoring_options
@json_option
def tune(as_json: bool, **arguments: Any) -> None:
    """Search a method's declared space on validation, and run the best with each seed.

    --set KEY=VALUE fixes a key, and --set 'KEY=[A,B]' gives the values to try.
    """
    print_results(czsl_bench.tune(**arguments), as_json)
