"""Reduced JPEG decoding, the linear kernel, and the release of a backbone's memory."""

import gc
import weakref

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageOps
from torch.utils.flop_counter import FlopCounterMode
from torchvision.transforms import CenterCrop, Compose, InterpolationMode, Resize

import synthetic_data
from czsl_bench import Preprocessing
from czsl_plugins.backbones.clip_models import ClipImage


@pytest.mark.parametrize(("size", "mean_error"), [((1280, 1280), 0), ((2800, 2100), 1)])
def test_preprocessing_decodes_only_large_jpeg_at_reduced_scale(tmp_path, size, mean_error):
    path, tags = tmp_path / "photo.jpg", Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    noise = np.random.default_rng(0).integers(0, 256, (7, 9, 3), "u1")
    Image.fromarray(noise).resize((401, 310), Image.BICUBIC).resize(size).save(path, exif=tags)
    transform = Compose([Resize(224, InterpolationMode.BICUBIC), CenterCrop(224)])
    expected = np.asarray(transform(ImageOps.exif_transpose(Image.open(path))), int)
    actual = Preprocessing(224, (224, 224), "bicubic", (), ()).read(path)
    assert np.ceil(np.abs(actual - expected).mean()) == mean_error


@pytest.mark.parametrize("bias", [False, True])
@torch.no_grad()
def test_autocast_computes_large_linear_layer_as_convolution(bias):
    layer, x = torch.nn.Linear(512, 600, bias), torch.randn(50, 5, 512).transpose(0, 1)
    with FlopCounterMode(display=False) as counter, synthetic_data.CPU.autocast():
        actual = layer(x)
    assert list(counter.get_flop_counts()["Global"]) == [torch.ops.aten.convolution]
    torch.testing.assert_close(actual, layer.double()(x.double()).float(), atol=1e-5, rtol=0)


def test_search_frees_backbones_without_garbage_collector(image_dataset, monkeypatch, request):
    towers, original_init = weakref.WeakSet(), ClipImage.__init__

    def track_tower(tower, *arguments):
        original_init(tower, *arguments)
        towers.add(tower)

    monkeypatch.setattr(ClipImage, "__init__", track_tower)
    gc.disable()
    request.addfinalizer(gc.enable)
    synthetic_data.run_method(
        "csp", image_dataset, overrides={"epochs": 1, "lr": [0.1, 0.01, 0.001], "tune": "adapters"}
    )
    assert len(towers) <= 1  # torch's lazy imports may retain a stack frame of the first fit.
