"""The attention block and the linear composer, against reference implementations."""

import pytest
import torch
from torch import nn

import synthetic_data
from czsl_bench.nn import AttentionBlock, LinearComposer, by_primitive


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize("query_count", [1, 3])
def test_attention_block_matches_torch_encoder_layer(query_count):
    block, x = AttentionBlock(128, activation=nn.GELU), torch.randn(2, 5, 128)
    reference = nn.TransformerEncoderLayer(
        128, 2, 512, 0, "gelu", batch_first=True, norm_first=True
    )
    attention, projections = block.attention, ("query", "key", "value")
    reference.self_attn.in_proj_weight.data = torch.cat(
        [getattr(attention, p).weight for p in projections]
    )
    reference.self_attn.in_proj_bias.data = torch.cat(
        [attention.query.bias, x[0, 0], attention.value.bias]
    )
    reference.self_attn.out_proj, reference.linear1, reference.linear2 = (
        attention.out,
        block.mlp[1],
        block.mlp[4],
    )
    torch.testing.assert_close(block(x[:, :query_count], x), reference(x)[:, :query_count])


def test_linear_composer_matches_materialised_pair_vectors():
    context = synthetic_data.make_context(synthetic_data.make_feature_dataset(), vectors=True)
    composer, seen, x = LinearComposer(context, 12), context.seen, torch.randn(4, 12)
    pair_vectors = composer.layer(
        torch.cat([composer.attrs[seen.attrs], composer.objs[seen.objs]], 1)
    )
    sums = composer(seen)
    expected = torch.cosine_similarity(x[:, None], pair_vectors, dim=2)
    torch.testing.assert_close(sums.cosines(sums.meet(x)), expected)

    attrs, objs = by_primitive(pair_vectors, context)
    torch.testing.assert_close(attrs[2], pair_vectors[seen.attrs == 2].mean(0))
    torch.testing.assert_close(objs[5], pair_vectors[seen.objs == 5].mean(0))
