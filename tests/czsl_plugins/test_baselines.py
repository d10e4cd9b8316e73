"""The baselines' optimised computations, against reference implementations."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from torch import nn

import synthetic_data
from czsl_bench import Batch, Situation
from czsl_bench.models.search import Search
from czsl_bench.nn import other_than
from czsl_bench.plugins import get_registry
from czsl_plugins.methods.ade.transport import compute_emd_similarity
from czsl_plugins.methods.attop import AttOpConfig
from czsl_plugins.methods.attop.model import AttOp
from czsl_plugins.methods.dranet.model import NonLocal
from czsl_plugins.methods.plid.model import compute_gap_variance


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize("batch_size", [4, 64])  # Fewer and more images than there are pairs.
def test_attop_loss_matches_per_vector_matrix_products(batch_size):
    context = synthetic_data.make_context(synthetic_data.make_feature_dataset(), vectors=True)
    model, seen = AttOp(AttOpConfig(width=12, batch_size=batch_size), context), context.seen
    assert model.is_tabulated == (batch_size == 64)
    nn.init.normal_(model.operators)
    targets = torch.randint(len(seen), (batch_size,))
    attrs, objs, pooled = seen.attrs[targets], seen.objs[targets], torch.randn(batch_size, 64)
    torch.manual_seed(1)
    terms = model.loss(Batch({"pooled": pooled}, attrs, objs, targets, None))

    def apply_operator(indices, vectors):
        return (model.operators[indices] @ vectors[..., None])[..., 0].relu()

    torch.manual_seed(1)
    negative_pairs, second_attrs = seen[other_than(targets, len(seen))], other_than(attrs, 6)
    positive, negative = (
        apply_operator(attrs, model.objs[objs]),
        apply_operator(negative_pairs.attrs, model.objs[negative_pairs.objs]),
    )
    triplet = nn.TripletMarginLoss(0.5)(model.image(pooled).relu(), positive, negative)
    commutator = apply_operator(
        attrs, apply_operator(second_attrs, model.objs[objs])
    ) - apply_operator(second_attrs, positive)
    torch.testing.assert_close(terms["triplet"], triplet)
    torch.testing.assert_close(terms["commutative"], commutator.square().sum(1).mean())


@pytest.mark.parametrize("method", ["cge", "co-cge", "kg-sp", "cot", "dranet"])
def test_frozen_preset_keeps_benchmark_values(method):
    config_class, situation = (
        get_registry().methods.find(method).load_config(),
        Situation("cgqa", "ow", False),
    )
    tuned, frozen = (
        Search.resolve(config_class, situation, values).values
        for values in ({}, {"preset": "frozen"})
    )
    assert (tuned["tune"], frozen["tune"], frozen["augment"]) == ("full", "frozen", "none")
    changed = {key for key in tuned if tuned[key] != frozen[key]}
    assert changed <= {"preset", "tune", "backbone_lr", "augment", "epochs"}


def test_ade_similarity_matches_optimal_transport():
    forward, backward = torch.randn(2, 1, 5, 5).softmax(3)
    gains = (forward[0, 1:, 1:] + backward[0, 1:, 1:].T) / 2
    masses = [
        4 * weights[0, 0, 1:].double() / weights[0, 0, 1:].double().sum()
        for weights in (backward, forward)
    ]
    sums = np.vstack([np.kron(np.eye(4), np.ones(4)), np.kron(np.ones(4), np.eye(4))])
    solution = linprog(-gains.flatten().numpy(), A_eq=sums, b_eq=torch.cat(masses).numpy())
    assert compute_emd_similarity(forward, backward).item() == pytest.approx(
        -solution.fun, abs=1e-3
    )


def test_dranet_spatial_embeddings_match_equations_1_and_2():
    module, x = NonLocal(16), torch.randn(3, 9, 16)
    module.gains.data.fill_(0.7)
    affinity = module.query(x) @ module.key(x).mT
    for branch_index, weights in enumerate([affinity, 1 - affinity.sigmoid()]):
        expected = (0.7 * weights.softmax(2) @ module.value(x) + x).mean(1)
        torch.testing.assert_close(module(x)[:, branch_index, :16], expected)


def test_plid_gap_variance_matches_variance_of_differences():
    x, samples, labels = torch.randn(3, 8), torch.randn(5, 4, 8), torch.tensor([0, 4, 4])
    variances = (samples - samples[labels][:, None]).var(2, correction=-1)  # [B, n, D]
    torch.testing.assert_close(
        compute_gap_variance(x, samples, labels), (variances * x[:, None] ** 2).sum(2)
    )


def test_docs_list_departures_of_each_baseline():
    docs = Path(__file__).parents[2] / "docs"
    lines = [
        line
        for page in ("baselines", "cla")
        for line in (docs / f"{page}.md").read_text("utf-8").splitlines()
    ]
    specs = [spec for spec in get_registry().methods if spec.departures]
    assert len(specs) > 20
    for spec in specs:
        suffix = f"| {' '.join(spec.departures).removesuffix('.')} |"
        rows = [
            line
            for line in lines
            if line.startswith(f"| `{spec.name}` |") and line.endswith(suffix)
        ]
        assert rows or spec.name in ("imax", "cla")
