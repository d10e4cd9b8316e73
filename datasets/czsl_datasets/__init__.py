"""Registers the built-in datasets and readers, through the same hooks as any plugin."""

from czsl_bench import CLASS_SETTINGS, CommandSpec, DatasetSpec, SemanticsSpec, hookimpl
from czsl_bench.data import PAIR_SETTINGS
from czsl_bench.utils import SHEET_SUFFIXES
from czsl_datasets.benchmarks.registry import BENCHMARKS
from czsl_datasets.classes.registry import CLASS_BENCHMARKS, XLSA17

TABLE_SUFFIXES = (*SHEET_SUFFIXES, ".txt")


@hookimpl
def czsl_datasets() -> list[DatasetSpec]:
    benchmark_specs = [
        DatasetSpec(
            name=benchmark.name,
            summary=benchmark.summary,
            target="czsl_datasets.benchmarks.by_name:load_benchmark",
            arguments=(benchmark.name,),
            download=benchmark.download,
            images=sum(benchmark.image_counts),
            settings=PAIR_SETTINGS,
        )
        for benchmark in BENCHMARKS.values()
    ]
    benchmark_specs += [
        DatasetSpec(
            name=benchmark.name,
            summary=benchmark.summary,
            target="czsl_datasets.classes.by_name:load_class_benchmark",
            arguments=(benchmark.name,),
            download=XLSA17,
            settings=CLASS_SETTINGS,
        )
        for benchmark in CLASS_BENCHMARKS.values()
    ]
    return [
        *benchmark_specs,
        DatasetSpec(
            name="demo",
            summary="Generated images of coloured shapes; needs no download",
            target="czsl_datasets.demo:load_pairs",
        ),
        DatasetSpec(
            name="demo-classes",
            summary="The same images as classes, each with its colour and shape as attributes",
            target="czsl_datasets.demo:load_classes",
        ),
        DatasetSpec(
            name="FOLDER",
            summary="The standard CZSL or xlsa17 layout, pair directories, or custom classes",
            target="czsl_datasets.layout_detection:read_dataset",
            reads=lambda path: path.is_dir(),
        ),
        DatasetSpec(
            name="TABLE",
            summary="A CSV, TSV or Excel table of image, attribute, object and optionally split",
            target="czsl_datasets.custom.table:read_dataset",
            reads=lambda path: path.suffix.lower() in TABLE_SUFFIXES,
        ),
        DatasetSpec(
            name="PICKLE",
            summary="One of AO-CLEVr's splits, in its directory metadata_pickles",
            target="czsl_datasets.benchmarks.ao_clevr:read_dataset",
            reads=lambda path: path.match("metadata_ao_clevr__*.pkl"),
        ),
    ]


@hookimpl
def czsl_semantics() -> list[SemanticsSpec]:
    return [
        SemanticsSpec(
            name="TABLE",
            summary="A CSV, TSV or Excel table of names and their numbers, or of child and parent",
            target="czsl_datasets.classes.tables:TableVectors",
            reads=lambda path: path.suffix.lower() in SHEET_SUFFIXES,
        )
    ]


@hookimpl
def czsl_commands() -> list[CommandSpec]:
    summary = "Download a benchmark, check a dataset, or split your own images."
    return [CommandSpec(name="dataset", summary=summary, target="czsl_datasets.cli:dataset")]
