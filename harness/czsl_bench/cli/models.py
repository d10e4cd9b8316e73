"""`predict`, `retrieve`, `explain` and `transfer`."""

import csv
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import czsl_bench
from czsl_bench.cli.options import changed_code_option, dataset_option, hardware_options
from czsl_bench.cli.output import json_option, print_frame, print_json, print_results
from czsl_bench.data.constants import SPLITS
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import escape_formula

_CSV_COLUMNS = ("image", "rank", "name", "attr", "obj", "score", "seen")
_out_option = click.option("--out", metavar="FILE", help="The picture: PNG, PDF, SVG or JPEG.")


@click.command()
@click.argument("run")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE|DIRECTORY...")
@click.option("--top", default=5, show_default=True, help="The guesses for each image.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a line for each image and rank.")
@hardware_options
@changed_code_option
@json_option
def predict(
    run: str, images: tuple[str, ...], top: int, as_csv: bool, as_json: bool, **hardware: Any
) -> None:
    """Tag images with the model of RUN, an id or a checkpoint's file.

    An image that cannot be read is named, the others are still tagged, and the status is 1.
    """
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    predictor, unreadable_count = czsl_bench.Predictor.load(run, **hardware), 0
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if as_csv:
        writer.writerow(_CSV_COLUMNS)
    for prediction in predictor.stream(images, top):
        if as_json:
            print_json([asdict(prediction)])
        if prediction.error:
            unreadable_count += 1
            click.echo(prediction.error, err=True)
        elif as_csv:
            rows = prediction.to_rows()
            writer.writerows([escape_formula(row[key]) for key in _CSV_COLUMNS] for row in rows)
        elif not as_json:
            click.echo("\n".join([prediction.image, *_format_predictions(prediction.to_rows())]))
    _raise_if_unreadable(unreadable_count)


def _format_predictions(rows: Iterable[dict[str, Any]]) -> Iterable[str]:
    for row in rows:
        status = "seen" if row["seen"] else "unseen"
        yield f"{row['rank']:4}  {row['name']:32} {row['score']:8.3f}  {status}"


def _raise_if_unreadable(unreadable_count: int) -> None:
    if unreadable_count:
        raise BenchError(f"{unreadable_count:,} of the images could not be read.")


@click.command()
@click.argument("run")
@click.argument("text")
@click.option(
    "--images", multiple=True, metavar="DIRECTORY|IMAGE", help="In place of a split. May repeat."
)
@click.option("--split", type=click.Choice(SPLITS), default="test", show_default=True)
@click.option("--dataset", metavar="PATH", help="Where the run's dataset is, if it has moved.")
@click.option("--top", default=10, show_default=True)
@_out_option
@hardware_options
@changed_code_option
@json_option
def retrieve(images: tuple[str, ...], out: str | None, as_json: bool, **arguments: Any) -> None:
    """List the best images for a pair such as "red shoes", and draw them in retrieved.png."""
    out = out or "retrieved.png"
    frame = czsl_bench.retrieve(images=images or None, out=out, **arguments)
    errors = frame["error"].dropna().tolist() if "error" in frame else []
    print_frame(frame[frame["rank"].notna()].astype({"rank": int}), as_json)
    click.echo("\n".join([*errors, *[f"Wrote {out}"] * (len(frame) > len(errors))]), err=True)
    _raise_if_unreadable(len(errors))


@click.command()
@click.argument("run")
@click.argument("image")
@click.option("--top", default=5, show_default=True)
@_out_option
@hardware_options
@changed_code_option
@json_option
def explain(out: str | None, as_json: bool, **arguments: Any) -> None:
    """Draw IMAGE with its top predictions and their reasons, by default in NAME-explained.png."""
    out = out or f"{Path(arguments['image']).stem}-explained.png"
    print_frame(czsl_bench.explain(out=out, **arguments), as_json)
    click.echo(f"Wrote {out}", err=True)


@click.command()
@click.argument("run")
@dataset_option
@click.option("--source", metavar="PATH", help="Where the run's own dataset is, if it has moved.")
@hardware_options
@changed_code_option
@json_option
def transfer(as_json: bool, **arguments: Any) -> None:
    """Score the model of RUN on another dataset's test images whose words it knows."""
    print_results(czsl_bench.transfer(**arguments), as_json)
