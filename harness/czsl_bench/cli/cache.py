"""`cache list` and `cache clear`."""

from typing import TYPE_CHECKING

import click

import czsl_bench
from czsl_bench.cli.output import json_option, print_json, print_table
from czsl_bench.utils import get_cache_directory
from czsl_bench.utils.progress import format_bytes

if TYPE_CHECKING:
    import pandas as pd


@click.group()
def cache() -> None:
    """See what the cache holds, and get the space back."""


@cache.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the downloads, features and hashes, with their sizes."""
    _print_entries(czsl_bench.list_cache(), as_json, "in")


@cache.command()
@click.argument("names", nargs=-1, metavar="[NAME|KIND]...")
@click.option("--all", "downloads", is_flag=True, help="The downloads too.")
@json_option
def clear(names: tuple[str, ...], downloads: bool, as_json: bool) -> None:
    """Delete entries of `cache list`: by default, all that can be made again without a download."""
    _print_entries(czsl_bench.clear_cache(*names, downloads=downloads), as_json, "removed from")
    if not names and (size := czsl_bench.list_cache()["bytes"].sum()):
        click.echo(f"{format_bytes(size)} is left. --all removes the downloads too.", err=True)


def _print_entries(frame: pd.DataFrame, as_json: bool, verb: str) -> None:
    rows = [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]
    if as_json:
        print_json(rows)
    elif rows:
        print_table([{**row, "bytes": format_bytes(row["bytes"])} for row in rows])
    click.echo(f"{format_bytes(frame['bytes'].sum())} {verb} {get_cache_directory()}", err=True)
