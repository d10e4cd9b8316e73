"""Measuring the changes to a backbone."""

import pytest
import torch

from czsl_bench import Runtime, load_backbone


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda tiny: tiny.text.requires_grad_(), False),
        (lambda tiny: tiny.image.visual.ln_post.requires_grad_(), True),
        (lambda tiny: tiny.image.visual.proj.mul_(2), True),
        (lambda tiny: tiny.image.visual.proj.data.mul_(2), True),
        (lambda tiny: tiny.image.visual.conv1.weight.data[0, 0, 0, 0].neg_(), True),
        (lambda tiny: tiny.image.wrap_blocks(torch.nn.Sequential), True),
        (lambda tiny: tiny.image.visual.conv1.register_forward_hook(print), True),
    ],
)
def test_tracker_detects_any_change_to_the_image_tower(change, expected):
    tiny = load_backbone("tiny")
    change(tiny)
    tiny.prepare_for_runtime(Runtime.choose("cpu", "bfloat16"))
    assert tiny.is_image_changed == expected


def test_tiny_backbone_is_reproducible_and_draws_no_random_number():
    state = torch.get_rng_state()
    assert load_backbone("tiny").fingerprint == "b4103a400a1798f1"
    assert torch.get_rng_state().equal(state)
