import os
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

import archive_server
import stub_methods
from czsl_bench import DatasetSpec, hookimpl
from czsl_bench.cli.main import main
from czsl_bench.plugins.registry import get_registry
from czsl_bench.utils import compute_fingerprint
from czsl_datasets.benchmarks.registry import BENCHMARKS
from synthetic_data import DATASETS, make_feature_dataset, run_method, write_image_dataset

if "PYTEST_XDIST_WORKER" in os.environ:  # Threads that share a core slow each other many times.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def results_directory(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has its own results directory. All share one cache."""
    monkeypatch.setenv("CZSL_BENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CZSL_BENCH_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("CZSL_BENCH_MIRROR", "http-is-off://")  # No test downloads a dataset.
    return tmp_path / "home"


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("CZSL_BENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the real data in ../shared/data, which is not distributed")
    return directory


@pytest.fixture
def register_plugin():
    """`register_plugin(methods=[spec])` installs a plugin for one test."""
    manager, plugins = get_registry().manager, []

    def install(**specs_by_hook):
        hooks = {
            f"czsl_{hook}": hookimpl(lambda self, specs=specs: specs)
            for hook, specs in specs_by_hook.items()
        }
        plugins.append(type("TestPlugin", (), hooks)())
        manager.register(plugins[-1], f"test-plugin-{len(plugins)}")

    yield install
    for plugin in plugins:
        manager.unregister(plugin)


@pytest.fixture
def register_dataset(register_plugin):
    """Registers a `Dataset` object, and gives the name to run it by."""

    def register(dataset):
        name = f"toy-{len(DATASETS)}"
        DATASETS[name] = dataset
        spec = DatasetSpec(
            name=name, summary="", target="synthetic_data:DATASETS.get", arguments=(name,)
        )
        register_plugin(datasets=[spec])
        return name

    yield register
    DATASETS.clear()


@pytest.fixture
def cli():
    """Runs a command in this process. A traceback fails the test."""
    return lambda *arguments, **options: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, **options
    )


@pytest.fixture
def feature_dataset(register_dataset):
    """The name of a small dataset of ready features."""
    return register_dataset(make_feature_dataset())


@pytest.fixture
def built_models(register_plugin):
    """Registers the methods of `stub_methods`, and lists the models that get built."""
    register_plugin(methods=stub_methods.SPECS)
    stub_methods.Linear.built.clear()
    return stub_methods.Linear.built


@pytest.fixture
def record(feature_dataset, built_models):
    return run_method("linear", feature_dataset)[0]


@pytest.fixture
def image_dataset(tmp_path):
    """A small dataset of image files."""
    return write_image_dataset(tmp_path / "pictures")


@pytest.fixture
def mirror(cache_directory, monkeypatch):
    """A server on this machine in place of every address, and an empty cache."""
    with archive_server.serve() as server:
        monkeypatch.setenv("CZSL_BENCH_MIRROR", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def shrink_benchmark(monkeypatch):
    """`shrink_benchmark(name)` shrinks a benchmark to 60 images a split, and gives its files."""

    def shrink(name, counts=(60, 60, 60)):
        seen = [(f"{name[0]}{a}", f"o{o}") for a, o in [(0, 0), (1, 1), (2, 0)]]
        lists = {
            "train": seen,
            "val": [*seen, (seen[0][0], "o1")],
            "test": [*seen, (seen[1][0], "o0")],
        }
        facts = {"primitive_counts": (3, 2), "image_counts": (60, 60, 60)}
        facts["pair_fingerprint"] = compute_fingerprint([sorted(pairs) for pairs in lists.values()])
        monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], **facts))
        return archive_server.make_benchmark_files(name, lists, counts)

    return shrink
