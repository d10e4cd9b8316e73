"""The command line of the benchmarks."""

import runpy
import tempfile

import click

from benchmarks import baselines
from benchmarks.cases import CASES
from benchmarks.context import BenchmarkContext
from czsl_bench import Runtime


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
@click.option(
    "--peers",
    type=click.Path(exists=True, dir_okay=False),
    help="A Python file whose functions replace those of benchmarks/baselines.py.",
)
@click.option("--dataset", help="For the cases that read images. By default generated data.")
@click.option("--precision", help="Of the harness. By default the fastest; baselines are float32.")
def main(names: list[str], peers: str | None, dataset: str | None, precision: str | None) -> None:
    """Time each case against its baseline, on the CPU. Only `gpu` uses CUDA."""
    runtime = Runtime.choose("cpu", precision)
    baseline_factories = vars(baselines) | (runpy.run_path(peers) if peers else {})
    click.echo(f"{runtime.describe_hardware()}, {runtime.precision}")
    click.echo(f"Baselines: {peers or 'the reference implementations in benchmarks/baselines.py'}")
    with tempfile.TemporaryDirectory() as temp_directory:
        benchmark = BenchmarkContext(runtime, baseline_factories, dataset, temp_directory)
        for name in names or CASES:
            for line in CASES[name](benchmark):
                click.echo(f"{name:12}{line}")
