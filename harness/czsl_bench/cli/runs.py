"""`run`, `rescore` and `evaluate`."""

from typing import Any

import click

import czsl_bench
from czsl_bench.cli.options import (
    SETTING_CHOICE,
    TUNING_CHOICE,
    changed_code_option,
    dataset_option,
    fitting_options,
    scoring_options,
    top_k_option,
)
from czsl_bench.cli.output import json_option, print_results
from czsl_bench.data.constants import SPLITS


@click.command()
@fitting_options
@click.option("--setting", type=SETTING_CHOICE, multiple=True, required=True, help="May repeat.")
@click.option("--seed", default=0, show_default=True)
@scoring_options
@json_option
def run(as_json: bool, **arguments: Any) -> None:
    """Fit a method, score it and record the result.

    Searched keys, the epoch and any feasibility threshold are chosen on validation. A run that is
    already recorded is printed again.
    """
    print_results(czsl_bench.run(**arguments), as_json)


@click.command()
@click.argument("run")
@click.option("--setting", type=SETTING_CHOICE)
@click.option("--top-k", type=int, metavar="K")
@click.option("--save-scores", metavar="FILE", help="Write the matrix as .npy, for `evaluate`.")
@click.option("--dataset", metavar="PATH", help="Where the run's dataset is, if it has moved.")
@scoring_options
@changed_code_option
@json_option
def rescore(as_json: bool, **arguments: Any) -> None:
    """Score the checkpoint of RUN again, without training.

    RUN is an id from `results list`, or its start. What is not given stays as it was.
    """
    print_results(czsl_bench.rescore(**arguments), as_json)


@click.command()
@click.argument("scores", metavar="SCORES.npy")
@dataset_option
@click.option("--setting", type=SETTING_CHOICE, required=True)
@click.option("--split", type=click.Choice(SPLITS[1:]), default="test", show_default=True)
@top_k_option
@click.option("--record", metavar="METHOD", help="Store the result, marked as outside scores.")
@click.option("--val-scores", metavar="FILE", help="With --record: the same for validation.")
@click.option("--backbone", help="With --record. So are the options below.")
@click.option("--tune", type=TUNING_CHOICE)
@click.option("--semantics", multiple=True)
@click.option("--feasibility", metavar="NAME")
@click.option("--transductive", is_flag=True)
@click.option("--citation")
@click.option("--seed", type=int)
@click.option("--tag")
@json_option
def evaluate(as_json: bool, record: str | None, split: str, **arguments: Any) -> None:
    """Compute the metrics of a score matrix.

    It has a row for each image of the split, in metadata order. Its columns are all pairs,
    attribute-major, or in the closed world the sorted union of the three pair lists. For classes
    they are all classes, or in zsl the unseen ones.
    """
    options = {key: value for key, value in arguments.items() if value not in (None, (), False)}
    options["top_k"] = arguments["top_k"]
    if record is not None:
        if split != "test":
            raise click.UsageError("--record takes test scores, and --val-scores for validation.")
        print_results(czsl_bench.record_scores(record, **options), as_json)
    elif record_only := options.keys() - {"scores", "dataset", "setting", "top_k"}:
        raise click.UsageError(f"--{min(record_only).replace('_', '-')} needs --record.")
    else:
        print_results(czsl_bench.evaluate(split=split, **options), as_json)
