"""Shared prefixes against open_clip's encoding of each prompt in full."""

import copy

import open_clip
import pytest
import torch
from hypothesis import given, settings, strategies as st
from torch.nn import functional as F

import synthetic_data
from czsl_bench import BenchError
from czsl_plugins.backbones import clip_text
from czsl_plugins.backbones.clip_models import from_clip
from czsl_plugins.backbones.prefix_trie import pack_prompts
from czsl_plugins.backbones.tiny import build_random_clip

TOKENIZER = open_clip.get_tokenizer("ViT-B-32")
START, END, SOFT = 49406, 49407, 4
PROMPTS = st.lists(st.lists(st.integers(-SOFT, 3), max_size=12).map(tuple), min_size=1, max_size=80)


def make_clip_and_tower(**options):
    """Return an open_clip model, and a text tower that wraps a copy of it."""
    clip = build_random_clip(**options).eval().requires_grad_(False)
    tower = from_clip(copy.deepcopy(clip), TOKENIZER).text
    tower.prepare_for_runtime(synthetic_data.CPU)
    return clip, tower


CAUSAL = make_clip_and_tower()
NOT_CAUSAL = make_clip_and_tower(no_causal_mask=True, pool_type="last")


def encode_full_prompts(clip, prompts, soft):
    """The rows of `soft` replace rows 1000, 1001… of the embedding table."""
    rows = [[START, *(t if t >= 0 else 1000 + ~t for t in prompt), END] for prompt in prompts]
    tokens = torch.tensor([row + [0] * (77 - len(row)) for row in rows])
    table = clip.token_embedding.weight
    table = torch.cat([table[:1000], soft, table[1000 + len(soft) :]])
    outputs = torch.func.functional_call(clip, {"token_embedding.weight": table}, (None, tokens))
    return F.normalize(outputs[1], dim=1)


def assert_same_values_and_gradients(clip, tower, prompts):
    generator = torch.Generator().manual_seed(0)
    soft = (0.2 * torch.randn(SOFT, 64, generator=generator)).requires_grad_()
    upstream = torch.randn(len(prompts), 64, generator=generator)
    actual, expected = tower.encoder(prompts)(soft), encode_full_prompts(clip, prompts, soft)
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=0)
    gradients = [torch.autograd.grad(features, soft, upstream) for features in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-4)


@settings(max_examples=25)
@given(PROMPTS)
def test_encoder_with_shared_prefixes_matches_full_prompts(prompts):
    assert CAUSAL[1].is_causal
    assert_same_values_and_gradients(*CAUSAL, prompts)


@pytest.mark.parametrize("budget", [0, 10_000_000, 1 << 40])
def test_encoder_output_is_independent_of_activation_budget(monkeypatch, budget):
    monkeypatch.setattr(clip_text, "_CPU_ACTIVATION_BYTES", budget)
    prompts = [(~0, ~1, attr, ~(2 + obj % 2), obj) for attr in range(30) for obj in range(25)]
    assert_same_values_and_gradients(*CAUSAL, [*prompts, (5,) * 75])


def test_encoder_does_not_save_activations_beyond_budget(monkeypatch):
    prompts = [(~0, attr, obj) for attr in range(60) for obj in range(60)]
    encode, soft = CAUSAL[1].encoder(prompts), torch.zeros(1, 64, requires_grad=True)

    def count_saved_bytes(budget):
        monkeypatch.setattr(clip_text, "_CPU_ACTIVATION_BYTES", budget)
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.nbytes), print):
            encode(soft)
        return sum(sizes)

    assert count_saved_bytes(0) < count_saved_bytes(1 << 40) / 10


def test_non_causal_encoder_matches_full_prompts():
    assert not NOT_CAUSAL[1].is_causal
    assert_same_values_and_gradients(*NOT_CAUSAL, [(~0, ~1, 3, n, ~(n % 4)) for n in range(30)])


def test_pack_prompts_uses_about_two_nodes_per_pair():
    prompts = [(START, 1, 2, 3, attr, obj, END) for attr in range(115) for obj in range(245)]
    node_count = sum(
        packed.tokens.numel() for packed in pack_prompts(prompts, 1024, torch.device("cpu"))
    )
    assert 2 < node_count / len(prompts) < 2.2


@pytest.mark.parametrize("text", ["", "red", "kajal and eyeliner", "wow! é 'x'", "x"])
def test_tokenize_matches_open_clip(text):
    assert CAUSAL[1].tokenize(text) == tuple(TOKENIZER.encode(text))


def test_encoder_rejects_prompt_longer_than_context():
    with pytest.raises(BenchError, match="76 word pieces"):
        CAUSAL[1].encoder([(1,) * 76])


def test_encoder_states_and_raw_features_match_open_clip():
    (clip, tower), prompts = CAUSAL, [(5, n // 9, n) for n in range(200)]
    tokens = torch.tensor([[START, *prompt, END] + [0] * 72 for prompt in prompts])
    outputs = []
    with clip.transformer.register_forward_hook(lambda *arguments: outputs.append(arguments[2])):
        expected = clip.encode_text(tokens)
    states = tower.encoder(prompts, "states")(None)
    torch.testing.assert_close(states, outputs[0][:, :6], atol=1e-4, rtol=0)
    for actual in (tower.project(states[:, 4]), tower.encoder(prompts, "raw")(None)):
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
