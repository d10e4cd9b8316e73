"""The feature store."""

import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import synthetic_data
from czsl_bench import Backbone, BenchError, ImageTower, Runtime, load_backbone, load_dataset
from czsl_bench.audit import scan_images, validate_dataset
from czsl_bench.data.transforms import Preprocessing
from czsl_bench.features.sources import EncoderSource
from czsl_bench.features.splits import open_sources
from czsl_bench.features.store import FeatureStore, ImageSet
from czsl_datasets.own.export import split_dataset

NAMES = ["pooled", "patches"]


def make_image_set(files, *view):
    scans = scan_images(files[0].parent, [file.name for file in files])
    return ImageSet(files, [scan.content for scan in scans], *view)


def load_features(backbone, files, names=NAMES, view=(), **options):
    source = FeatureStore(backbone, names).open_source(make_image_set(files, *view), **options)
    return source.take(np.arange(len(files)))


def interrupt_after(batch_count):
    batches = iter(range(batch_count, 0, -1))

    def on_batch(_size):
        if next(batches) == 1:
            raise KeyboardInterrupt

    return on_batch


@pytest.fixture
def files(tmp_path, cache_directory):
    return sorted(synthetic_data.write_image_dataset(tmp_path / "pictures", 4).glob("images/*"))


@pytest.fixture
def backbone():
    return load_backbone("tiny")


@pytest.fixture
def decoded(monkeypatch):
    """The files that have been decoded for an encoder."""
    paths, read = [], Preprocessing.read

    def read_and_record(self, path, *arguments):
        paths.extend([path] if isinstance(path, str | os.PathLike) else [])
        return read(self, path, *arguments)

    monkeypatch.setattr(Preprocessing, "read", read_and_record)
    return paths


def test_store_extracts_once_and_equals_the_live_encoder(files, backbone, decoded):
    stored = load_features(backbone, files)
    load_features(backbone, files)
    assert len(decoded) == len(files)
    live = EncoderSource(files, backbone, NAMES).take(np.arange(len(files)))
    torch.testing.assert_close(stored, live, atol=3e-3, rtol=0)


def test_store_encodes_only_new_images_in_any_order_and_location(
    files, backbone, decoded, tmp_path
):
    expected = load_features(backbone, files[1:])
    decoded.clear()
    copies = sorted(shutil.copytree(files[0].parent, tmp_path / "copy").iterdir())
    actual = load_features(backbone, [*copies[::-1], copies[0]])
    assert decoded == [copies[0]]
    assert actual["patches"][:-2].flip(0).equal(expected["patches"])
    assert actual["pooled"][-1].equal(actual["pooled"][-2])


def test_store_adds_small_features_to_any_pass_but_patches_only_on_demand(files, backbone, decoded):
    load_features(backbone, files, ["pooled"])
    means = load_features(backbone, files, ["depth50_mean", "patches_mean"])
    assert len(decoded) == len(files)
    patches = load_features(backbone, files)["patches"]
    assert len(decoded) == 2 * len(files)
    torch.testing.assert_close(means["patches_mean"], patches.mean(1), atol=3e-3, rtol=0)


def test_new_split_and_new_method_encode_no_image(tmp_path, cache_directory, decoded):
    synthetic_data.run_method("gaussian", "demo", overrides={"depths": []})
    assert len(decoded) == sum(map(len, load_dataset("demo").samples.values()))
    decoded.clear()
    synthetic_data.run_method("gaussian", "demo")
    split_dataset("demo", tmp_path / "resplit", seed=1)
    synthetic_data.run_method("gaussian", tmp_path / "resplit")
    assert decoded == []


def test_store_accepts_a_tower_without_patches(files):
    class PooledOnly(ImageTower):
        preprocessing = Preprocessing(4, (4, 4), "bilinear", (0.5,) * 3, (0.25,) * 3)

        def forward(self, images):
            return {"pooled": images.flatten(1)}

    assert load_features(Backbone(PooledOnly()), files, ["pooled"])["pooled"].shape == (44, 48)


def test_store_key_covers_weights_code_preprocessing_and_precision(backbone):
    def get_key():
        return FeatureStore(backbone, NAMES).entry.name

    keys = [get_key()]
    backbone.code_hashes = {"module": "edited"}
    keys.append(get_key())
    backbone.image.preprocessing = replace(backbone.image.preprocessing, interpolation="nearest")
    keys.append(get_key())
    backbone.image.runtime = Runtime.choose("cpu", "bfloat16")
    keys.append(get_key())
    backbone.image.visual.proj[0, 0] += 1e-3
    backbone.fingerprint = Backbone(backbone.image, backbone.text).fingerprint
    keys.append(get_key())
    assert len(set(keys)) == len(keys)


def test_store_encodes_a_file_again_after_its_content_changes(files, backbone):
    before, state = load_features(backbone, files)["pooled"], files[0].stat()
    files[0].write_bytes(files[1].read_bytes())
    os.utime(files[0], ns=(state.st_atime_ns, state.st_mtime_ns))
    assert load_features(backbone, files)["pooled"][0].equal(before[1])


@pytest.mark.parametrize("view", [(), ("crop", 2)])
@pytest.mark.parametrize("lost_bytes", [0, 7, 100])
def test_interrupted_extraction_resumes(
    files, backbone, decoded, cache_directory, view, lost_bytes
):
    expected = load_features(backbone, files, view=view)
    shutil.rmtree(cache_directory / "features")
    with pytest.raises(KeyboardInterrupt):
        load_features(backbone, files, view=view, on_batch=interrupt_after(3))
    (keys,) = (p for p in cache_directory.glob("features/*/patches*.keys") if "mean" not in p.name)
    os.truncate(keys, keys.stat().st_size - lost_bytes)  # As a kill during the write leaves it.
    decoded.clear()
    torch.testing.assert_close(
        load_features(backbone, files, view=view), expected, atol=2e-3, rtol=0
    )
    assert len(decoded) == len(files) - (24 * 24 - lost_bytes) // 24


def test_truncated_data_file_is_extracted_again(files, backbone, cache_directory):
    expected = load_features(backbone, files)
    (path,) = cache_directory.glob("features/*/patches.f16")
    os.truncate(path, path.stat().st_size // 3)
    torch.testing.assert_close(load_features(backbone, files), expected, atol=2e-3, rtol=0)


EXTRACT = """
import sys, time
from pathlib import Path
import numpy as np
from czsl_bench import load_backbone
from czsl_bench.features import store
store.COMMIT_SECONDS = 0
files = sorted(Path(sys.argv[1]).iterdir())
hashes = [f"{index:024x}" for index in range(len(files))]
features = store.FeatureStore(load_backbone("tiny"), ["pooled"])
for line in sys.stdin:
    selection, counts = slice(*map(int, line.split())), []
    images = store.ImageSet(files[selection], hashes[selection])
    source = features.open_source(images, lambda count: counts.append(count) or time.sleep(0.1))
    data = source.take(np.arange(len(source)))["pooled"].numpy().tobytes()
    print(sum(counts), data.hex(), flush=True)
"""


def test_two_processes_fill_the_store_at_once(files, backbone):
    command = [sys.executable, "-c", EXTRACT, files[0].parent]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    expected = EncoderSource(files, backbone, ["pooled"]).take(np.arange(len(files)))["pooled"]

    def extract(*ranges):
        for process, (start, stop) in zip(processes, ranges, strict=True):
            process.stdin.write(f"{start} {stop}\n")
        encoded_count = 0
        for process, (start, stop) in zip(processes, ranges, strict=True):
            count, data = process.stdout.readline().split()
            actual = np.frombuffer(bytes.fromhex(data), np.float32).reshape(-1, 64)
            np.testing.assert_allclose(actual, expected[start:stop], atol=3e-3)
            encoded_count += int(count)
        return encoded_count

    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        processes = first, second
        assert extract((0, 1), (0, 1)) == 1
        assert extract((0, 16), (0, 16)) == 15  # One waits for the other.
        assert extract((16, 36), (24, 44)) >= 28


def test_full_disk_is_reported_and_leaves_the_store_valid(files, backbone, monkeypatch):
    def raise_disk_full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    make_image_set(files)
    load_features(backbone, files[:3])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(BenchError, match=r"Cannot write .*features.*No space left"):
            load_features(backbone, files[20:])
    live = EncoderSource(files, backbone, NAMES).take(np.arange(len(files)))
    torch.testing.assert_close(load_features(backbone, files), live, atol=3e-3, rtol=0)


def test_insufficient_disk_space_is_refused_before_extraction(
    files, backbone, decoded, monkeypatch
):
    validated = validate_dataset(load_dataset(files[0].parents[1]))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(BenchError, match="set CZSL_BENCH_CACHE"):
        open_sources(validated, ["train"], backbone, NAMES)
    assert decoded == []


def test_overflowing_features_are_not_stored(files, backbone, cache_directory):
    backbone.image.visual.proj.mul_(1e7)
    with pytest.raises(BenchError, match="too large for float16"):
        load_features(backbone, files)
    assert not list(cache_directory.glob("features/*/pooled.keys"))
