"""The largest benchmarks in bounded memory, with generated features and scores."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from benchmarks import generated

import czsl_bench
from czsl_bench.data.npy import make_npy_header
from czsl_bench.plugins.registry import get_registry
from czsl_datasets.rows import Row
from czsl_datasets.standard_layout import METADATA
from full_size_plugin import SMALL_IMAGE_COUNT, TEST_IMAGE_COUNT
from real_data import load_pair_lists

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

ROOT = Path(__file__).parents[1]
PAIR_COUNT = 278_362

# The kernel's high-water mark of resident memory, which counts mapped files too.
PEAK_MEMORY_SCRIPT = """
import re, sys
from czsl_bench.utils.process import configure_process
configure_process()
import full_size_plugin
from czsl_bench.cli.main import main
from czsl_bench.plugins.registry import get_registry
get_registry().manager.register(full_size_plugin)
main(sys.argv[1:], standalone_mode=False)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write_noise(path, shape, dtype):
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(make_npy_header(shape, dtype))
        for _ in range(shape[0]):
            file.write(rng.random(shape[1:], "f4").astype(dtype).data)


def measure_peak_memory(*arguments):
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *map(str, arguments), "--json"]
    paths = filter(None, [str(ROOT / "tests" / "support"), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    result, peak = subprocess.check_output(command, cwd=ROOT, env=environment).splitlines()
    print(f"peak memory: {int(peak) * 1024 / 1e9:.2f} GB")
    return json.loads(result), int(peak) * 1024


@pytest.fixture
def cgqa(shared_data, tmp_path):
    yield load_pair_lists(shared_data, "cgqa", tmp_path / "copy"), tmp_path / "copy"
    for path in tmp_path.rglob("*.npy"):
        path.unlink()


def test_imax_trains_with_apd_and_scores_every_pair_in_6_gb(cgqa):
    _, directory = cgqa
    write_noise(directory / "patches.npy", (TEST_IMAGE_COUNT, 256, 768), "f2")
    options = "--method imax --backbone wide --setting ow --set epochs=1 --set batch_size=128"
    result, peak = measure_peak_memory("run", "--dataset", f"wide:{directory}", *options.split())
    record = czsl_bench.load_record(result["id"])
    print(record.stages)
    assert record.fit.history[0].loss["apd"] > 0
    assert len(record.digests["test"].labels) == TEST_IMAGE_COUNT
    assert peak < 6e9


def test_evaluate_reads_cgqa_matrix_in_2_gb(cgqa):
    dataset, directory = cgqa
    pairs = np.resize(dataset.pairs["test"], TEST_IMAGE_COUNT)
    rows = [
        Row(f"{n}.jpg", *dataset.vocabulary.name(p).split(), "test") for n, p in enumerate(pairs)
    ]
    torch.save([row._asdict() for row in rows], directory / METADATA)
    path = directory / "scores.npy"
    write_noise(path, (TEST_IMAGE_COUNT, PAIR_COUNT), "f4")
    np.load(path, mmap_mode="r+")[np.arange(TEST_IMAGE_COUNT), pairs] = 2
    result, peak = measure_peak_memory("evaluate", path, "--dataset", directory, "--setting", "ow")
    assert result["metrics"]["auc_exact"] == 100
    assert peak < 2e9


def test_inductive_cla_searches_and_scores_every_pair_in_6_gb(cgqa):
    _, directory = cgqa
    options = ["--method", "cla", "--setting", "ow", "--semantics", "clip:wide"]
    result, peak = measure_peak_memory("run", "--dataset", f"pooled:{directory}", *options)
    record = czsl_bench.load_record(result["id"])
    print(record.stages)
    assert (len(record.fit.trials), len(record.digests["test"].labels)) == (48, TEST_IMAGE_COUNT)
    assert peak < 6e9


def test_cla_evolves_at_imnet_2_size_in_4_gb(tmp_path):
    root = generated.write_class_dataset(tmp_path / "large", 1000, 360, 218_000, 1024, noise=2.5)
    result, peak = measure_peak_memory("run", "--dataset", root, "--method=cla", "--setting=zsl")
    (root / "features.npy").unlink()
    print(czsl_bench.load_record(result["id"]).stages)
    assert result["metrics"]["top1"] > 20  # Chance is 0.3.
    assert peak < 4e9


INDUCTIVE_METHODS = [spec.name for spec in get_registry().methods if spec.name != "kmeans"]


@pytest.mark.parametrize("method", [*INDUCTIVE_METHODS, "dfsp:BiF"])
def test_every_method_fits_and_scores_every_pair_in_6_gb(cgqa, method):
    (_, directory), (name, _, fusion) = cgqa, method.partition(":")
    config = get_registry().methods.find(name).load_config()
    values = {key: choices[len(choices) // 2] for key, choices in config.search_space.items()}
    values |= {"tune": "frozen", "augment": "none", "epochs": 1, "last_block": False}
    values |= {"iterations": 0, "fusion": fusion or "t2i", "accumulate": 8 if fusion else 1}
    arguments = ["run", "--method", name, "--dataset", f"small:{directory}", "--val-only"]
    options = " ".join(f"--set {k}={v}" for k, v in values.items() if k in config.model_fields)
    options += " --backbone tiny --setting ow --feasibility none"
    result, peak = measure_peak_memory(*arguments, *options.split())
    record = czsl_bench.load_record(result["id"])
    print(
        f"{method}: {SMALL_IMAGE_COUNT} images scored in {record.stages['scoring'].seconds:.1f} s"
    )
    assert np.isfinite(record.digests["val"].unseen.scores).all()
    assert peak < 6e9
