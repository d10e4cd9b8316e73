"""`plugin new` and `plugin check`."""

import shlex
from typing import Any

import click

import czsl_bench
from czsl_bench import SETTINGS
from czsl_bench.cli import json_option, print_frame, set_option


@click.group()
def plugin() -> None:
    """Start a method of your own, and check it."""


@plugin.command("new")
@click.argument("name")
@click.option("--from", "start", metavar="METHOD", help="Start from a copy of a built-in method.")
def create_plugin(name: str, start: str | None) -> None:
    """Write an installable package with the method NAME into ./NAME."""
    from czsl_plugins.authoring.scaffold import new_plugin

    directory = new_plugin(name, start=start)
    click.echo(f"Wrote {directory}. Next:\n")
    install_path = shlex.quote(f"./{directory}")
    click.echo(f"  pip install -e {install_path}\n  czsl-bench plugin check {name}")


@plugin.command("check")
@click.argument("method")
@click.option(
    "--setting",
    "settings",
    multiple=True,
    type=click.Choice(SETTINGS),
    help="By default all of its own.",
)
@set_option
@json_option
def check_plugin(as_json: bool, **arguments: Any) -> None:
    """Fit METHOD briefly on generated data, and check all that the harness relies on."""
    checks = czsl_bench.check_method(**arguments)
    if as_json:
        print_frame(checks, as_json)
    else:
        table = checks.pivot_table("status", "check", "setting", aggfunc="first", sort=False)
        print_frame(table.reset_index(), as_json)
    failed = checks[checks["status"] == "FAILED"].drop_duplicates("check")
    if len(failed):
        advice = (f"{row.check}: {row.advice}" for row in failed.itertuples())
        raise click.ClickException("\n".join([f"{arguments['method']} does not conform.", *advice]))
