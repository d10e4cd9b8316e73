"""The CUDA code paths, against the CPU."""

import numpy as np
import pytest
import torch

import synthetic_data
from czsl_bench import Runtime, rescore
from czsl_bench.features.sources import ArraySource
from czsl_bench.scoring.topk import select_top_columns
from synthetic_classes import QUICK_OVERRIDES, write_xlsa
from synthetic_data import QUICK, run_method

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_runtime_defaults_to_cuda_with_frozen_backbone(image_dataset):
    assert Runtime.choose().device == torch.device("cuda", 0)
    (record,) = run_method("clip", image_dataset, device=None)
    assert (record.hardware, record.fit.tuning) == (torch.cuda.get_device_name(0), "frozen")


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("semantics", [(), "clip:tiny"])
def test_imax_learns_on_cuda(feature_dataset, precision, semantics):
    overrides = QUICK | {"alpha": 0.1, "epochs": 8}
    options = {"precision": precision, "semantics": semantics, "feasibility": "clip:tiny"}
    closed_world, _ = run_method(
        "imax", feature_dataset, ["cw", "ow"], overrides=overrides, device="cuda", **options
    )
    assert closed_world.evaluation.metrics["hm"] > 20  # Chance is 4.
    assert closed_world.stages["fit"].peak_gpu_memory_mb > 0


@pytest.mark.parametrize(("method", "overrides"), [("imax", QUICK), ("clip", {}), ("adapted", {})])
@pytest.mark.parametrize("trained_on", ["cpu", "cuda"])
def test_cpu_and_cuda_scores_agree(
    image_dataset, built_models, tmp_path, monkeypatch, method, overrides, trained_on
):
    (record,) = run_method(method, image_dataset, "ow", overrides=overrides, device=trained_on)
    for device in ("cpu", "cuda"):
        monkeypatch.setenv("CZSL_BENCH_CACHE", str(tmp_path / device))
        rescore(
            record.id, device=device, precision="float32", save_scores=tmp_path / f"{device}.npy"
        )
    np.testing.assert_allclose(
        np.load(tmp_path / "cpu.npy"), np.load(tmp_path / "cuda.npy"), atol=0.05
    )


@pytest.mark.parametrize("k", [1, 3])
def test_select_top_columns_breaks_ties_as_on_cpu(k):
    scores = torch.randint(0, 50, (64, 30_000), generator=torch.Generator().manual_seed(0)).float()
    assert select_top_columns(scores.cuda(), k)[1].cpu().equal(select_top_columns(scores, k)[1])


def test_array_source_gives_same_features_resident_and_streamed(monkeypatch):
    arrays = synthetic_data.make_feature_dataset().samples["train"].features
    sample_indices, runtime = np.array([5, 1, 5]), Runtime.choose("cuda")
    # A source checks the free memory in its first `take`, so that call precedes the patch.
    resident = ArraySource(arrays, runtime).take(sample_indices)
    monkeypatch.setattr(Runtime, "has_memory_for", lambda self, byte_count: False)
    streamed = ArraySource(arrays, runtime).take(sample_indices)
    torch.testing.assert_close(resident, streamed, atol=0, rtol=0)


@pytest.mark.parametrize("method", QUICK_OVERRIDES)
def test_class_method_metrics_match_cpu(method, tmp_path):
    data, options = write_xlsa(tmp_path / "d"), {"overrides": QUICK_OVERRIDES[method]}
    cpu, cuda = (
        run_method(method, data, "zsl", device=d, tag=d, **options)[0] for d in ("cpu", "cuda")
    )
    tolerance = (
        25 if "epochs" in options["overrides"] else 2
    )  # CUDA has a different random generator.
    assert cuda.evaluation.metrics == pytest.approx(cpu.evaluation.metrics, abs=tolerance)


@pytest.mark.parametrize("stored_views", [0, 2])
def test_augmented_features_are_on_device(image_dataset, built_models, stored_views):
    overrides = {"augment": "crop", "stored_views": stored_views}
    (record,) = run_method("linear", image_dataset, overrides=overrides, device="cuda")
    assert record.fit.features == "augmented"
    assert built_models[0].batches[0].features["pooled"].is_cuda
