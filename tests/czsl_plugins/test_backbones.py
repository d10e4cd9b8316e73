"""The built-in towers, against the preprocessing and forward pass of timm and open_clip."""

import copy

import numpy as np
import open_clip
import pytest
import timm
import torch
from PIL import Image
from torch.nn import functional as F

import synthetic_data
from czsl_bench import Backbone, BenchError, Runtime, load_backbone
from czsl_bench.backbones.adapters import apply_fine_tuning
from czsl_plugins.backbones.clip_models import from_clip
from czsl_plugins.backbones.skip_init import SkipInit
from czsl_plugins.backbones.timm_models import TimmImage


@pytest.fixture
def photo(tmp_path):
    small = np.random.default_rng(0).integers(0, 256, (7, 9, 3), "u1")
    Image.fromarray(small).resize((401, 310), Image.BICUBIC).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def encode_photo(backbone, photo, feature_names=("pooled", "patches"), runtime=synthetic_data.CPU):
    backbone.prepare_for_runtime(runtime)
    pixels = torch.tensor(backbone.image.preprocessing.read(photo))[None]
    return backbone.image.encode(pixels, feature_names)


def load_pretrained_or_skip(name):
    try:
        return load_backbone(name)
    except BenchError as error:
        pytest.skip(f"needs a download: {error}")


@pytest.mark.parametrize(
    ("name", "patches"),
    [
        ("resnet18.tv_in1k", (49, 512)),
        ("vit_tiny_patch16_224", (196, 192)),
        ("swin_tiny_patch4_window7_224", (49, 768)),
    ],
)
@torch.no_grad()
def test_timm_tower_matches_timm_forward_pass(photo, name, patches):
    model = timm.create_model(name, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(Image.open(photo))[None])
    last_block = f"block{len(model.feature_info) - 1}"
    actual = encode_photo(
        Backbone(TimmImage(model)), photo, ("pooled", "patches", last_block, "depth100_mean")
    )
    torch.testing.assert_close(actual["pooled"], expected, atol=1e-4, rtol=1e-4)
    assert actual["patches"].shape[1:] == patches
    assert actual[last_block][:, -patches[0] :].shape[1:] == patches
    torch.testing.assert_close(actual["depth100_mean"], actual[last_block].mean(1))


@pytest.mark.parametrize("name", ["resnet18", "swin_tiny_patch4_window7_224"])
def test_adapters_apply_to_feature_map_channels(photo, name):
    backbone = Backbone(TimmImage(timm.create_model(name, num_classes=0)))
    widths = [stage["num_chs"] for stage in backbone.image.model.feature_info]
    before = encode_photo(backbone, photo)["pooled"]
    assert [
        adapter.up.out_features for adapter in apply_fine_tuning(backbone.image, "adapters")
    ] == widths
    torch.testing.assert_close(encode_photo(backbone, photo)["pooled"], before)


def test_skip_init_preserves_buffers_and_loaded_weights():
    source = torch.nn.Linear(4, 4)
    with SkipInit():
        before = torch.get_rng_state()
        layer = torch.nn.Linear(4, 4)
        assert torch.get_rng_state().equal(before)
        layer.load_state_dict(source.state_dict())
        assert torch.zeros(9).uniform_(1, 2).min() >= 1
    assert layer.weight.equal(source.weight)


@pytest.mark.parametrize("custom_text", [False, True])
@torch.no_grad()
def test_convolutional_clip_matches_open_clip(photo, register_dataset, custom_text):
    vision = {"layers": (1, 1, 1, 1), "width": 8, "image_size": 64}
    model = open_clip.CustomTextCLIP if custom_text else open_clip.CLIP
    clip = model(32, vision, {"width": 32, "heads": 2, "layers": 1}).eval()
    clip.visual.preprocess_cfg = vars(open_clip.transform.PreprocessCfg(size=64))
    tokenizer = open_clip.get_tokenizer("RN50")
    backbone = from_clip(copy.deepcopy(clip), tokenizer)

    actual = encode_photo(backbone, photo)
    image = open_clip.image_transform(64, is_train=False)(Image.open(photo))[None]
    torch.testing.assert_close(actual["pooled"], clip.encode_image(image), atol=1e-4, rtol=1e-4)
    assert actual["patches"].shape == (1, 4, 256)
    text = backbone.text.encoder([backbone.text.tokenize("red shoes")])(None)
    torch.testing.assert_close(text, clip.encode_text(tokenizer("red shoes"), normalize=True))


@pytest.mark.parametrize("name", ["clip-vit-b32", "open_clip:ViT-B-32:openai"])
@torch.no_grad()
def test_pretrained_clip_matches_open_clip(photo, name):
    backbone = load_pretrained_or_skip(name)
    clip, _, transform = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    texts = [
        "a photo of navy blue flip flops",
        "a photo of navy blue kurtas",
        "a photo of red tops",
    ]
    image = clip.eval().encode_image(transform(Image.open(photo))[None])
    text = clip.encode_text(open_clip.get_tokenizer("ViT-B-32")(texts), normalize=True)
    prompts = [backbone.text.tokenize(words) for words in texts]

    torch.testing.assert_close(encode_photo(backbone, photo)["pooled"], image, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(backbone.text.encoder(prompts)(None), text, atol=1e-5, rtol=0)
    half = encode_photo(backbone, photo, runtime=Runtime.choose("cpu", "bfloat16"))["pooled"]
    assert F.cosine_similarity(half.float(), image) > 0.999
    assert F.cosine_similarity(backbone.text.encoder(prompts)(None), text).min() > 0.999


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet", "Did you mean 'resnet18'"),
        ("timm:no_such_model", "Cannot load the timm model 'no_such_model'"),
        ("open_clip:ViT-Z", "no architecture 'ViT-Z'"),
        ("open_clip:ViT-B-32:openia", "Did you mean 'openai'"),
        ("open_clip:ViT-B-32", "Choose from: .*laion2b"),
    ],
)
def test_load_backbone_rejects_unknown_name(name, message):
    with pytest.raises(BenchError, match=message):
        load_backbone(name)
