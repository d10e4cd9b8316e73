"""IMAX's fast paths against the paper's equations, written out with complex numbers and loops."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import synthetic_data
from czsl_bench import Batch, BenchError, Pairs, Situation, load_backbone
from czsl_bench.models.search import Search
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.resolution import ResolvedPlugins
from czsl_plugins.methods.imax import decouplers
from czsl_plugins.methods.imax.build import build_imax
from czsl_plugins.methods.imax.complex_space import Complex, Similarity, compute_pseudo_labels
from czsl_plugins.methods.imax.config import ImaxConfig

DATASET = synthetic_data.make_feature_dataset(
    synthetic_data.make_vocabulary(5, 7), synthetic_data.make_diagonal_lists(5, 7)
)
BACKBONE = load_backbone("tiny")
ALL_PAIRS = Pairs.from_ids(np.arange(35), DATASET.vocabulary, synthetic_data.CPU)


def make_random_tensor(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def assert_same_values_and_gradients(actual, expected, inputs, tolerance=1e-9):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)
    upstream = torch.randn_like(actual)
    gradients = [
        torch.autograd.grad(value, inputs, upstream, retain_graph=True, materialize_grads=True)
        for value in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, atol=tolerance, rtol=tolerance)


def compute_cosines(x, y):
    return F.cosine_similarity(x[:, None], y[None], dim=2)


def compute_eq_6_and_7(patches, p_o, weights):
    sigmas = [(patches - prototype).square().mean(1).sqrt() for prototype in p_o]
    return sum(weight[:, None] * sigma for weight, sigma in zip(weights.T, sigmas, strict=True))


def compute_eq_16(z, p):
    z, p = (x / torch.linalg.vector_norm(x, dim=1, keepdim=True) for x in (z, p))
    return z @ p.conj().T


def compute_eq_21_to_23(p_seen, p_unseen, unseen, epsilon):
    pairs = list(zip(unseen.attrs.tolist(), unseen.objs.tolist(), strict=True))
    rows = []
    for k in compute_eq_16(p_seen, p_unseen).real.argmax(1):
        affinity = [attr == pairs[k][0] or obj == pairs[k][1] for attr, obj in pairs]
        count = sum(affinity)
        row = [epsilon / (count - 1) if shares and count > 1 else 0.0 for shares in affinity]
        row[k] = 1 - epsilon if count > 1 else 1.0
        rows.append(row)
    return torch.tensor(rows, dtype=p_seen.real.dtype)


def compute_reference_outputs(model, batch):
    """The loss terms, and the scores of all pairs, from the model's weights."""
    config, seen, unseen = model.config, model.context.seen, model.context.unseen
    z_p, z_c = batch.features["patches"], batch.features["pooled"]

    def apply_agv(module):
        maps = F.conv2d(z_p.mT.unflatten(2, (2, 2)), module.filter.weight[..., None, None])
        maps = F.batch_norm(maps, None, None, module.norm.weight, module.norm.bias, training=True)
        z_sp = torch.einsum("bn,bnd->bd", maps.sigmoid().flatten(1), z_p) / 4
        return z_sp * module.se_block(z_c).sigmoid() + z_sp

    p_a, p_o, prompts = model.names(ALL_PAIRS)

    def compute_p_r(pairs):
        if model.context.semantics:
            return model.names.compose.mlp(torch.cat([p_a[pairs.attrs], p_o[pairs.objs]], 1))
        return prompts[pairs.attrs * 7 + pairs.objs]

    def compute_p_c(pairs):
        return torch.complex(model.name_real(p_o[pairs.objs]), model.name_imag(p_a[pairs.attrs]))

    z_o = apply_agv(model.agv_obj)
    bias = compute_eq_6_and_7(
        model.oga.filter(z_p), p_o, compute_cosines(z_o, p_o).softmax(1).detach()
    )
    z_a = model.fuse(torch.cat([apply_agv(model.agv_attr), bias], 1))
    z_r = model.compose(torch.cat([z_a, z_o], 1))
    z = torch.complex(model.image_real(z_o), model.image_imag(z_a))

    def compute_s_c(pairs):
        rho = compute_eq_16(z, compute_p_c(pairs))
        return rho.real - rho.imag

    mu = compute_eq_21_to_23(
        compute_p_c(seen[batch.pairs]), compute_p_c(unseen), unseen, config.epsilon
    )
    terms = {
        "attr": F.cross_entropy(compute_cosines(z_a, p_a) / config.tau, batch.attrs),
        "obj": F.cross_entropy(compute_cosines(z_o, p_o) / config.tau, batch.objs),
        "composition": F.cross_entropy(
            compute_cosines(z_r, compute_p_r(seen)) / config.tau, batch.pairs
        ),
        "complex": F.cross_entropy(compute_s_c(seen) / config.tau, batch.pairs),
        "apd": -config.alpha
        * (mu * (compute_s_c(unseen) / config.tau).log_softmax(1)).sum(1).mean(),
    }
    pairs = ALL_PAIRS
    offset = config.primitive_offset
    s_r = (compute_cosines(z_a, p_a[pairs.attrs]) + offset) * (
        compute_cosines(z_o, p_o[pairs.objs]) + offset
    )
    s_r = s_r + compute_cosines(z_r, compute_p_r(pairs))
    scores = config.beta * s_r + compute_s_c(pairs)
    if config.pair_branch:
        terms["pair"] = F.cross_entropy(
            compute_cosines(z_c, compute_p_r(seen)) / config.pair_tau, batch.pairs
        )
        scores = scores + config.pair_weight * compute_cosines(z_c, compute_p_r(pairs))
    return terms, scores


def make_model_and_batch(vectors=True, **values):
    """A model and a batch. `values` override the paper's architecture with all components."""
    torch.manual_seed(0)
    config = ImaxConfig(**{"alpha": 0.3, "dropout": 0, "token_dropout": 0, **values})
    context = synthetic_data.make_context(
        DATASET, BACKBONE, vectors, unseen=config.needs().unseen_pairs
    )
    features = DATASET.samples["train"].features
    targets = torch.randint(len(context.seen), (9,))
    labels = context.seen[targets]
    inputs = {name: torch.tensor(array[:9]).float() for name, array in features.items()}
    return build_imax(config, context), Batch(inputs, labels.attrs, labels.objs, targets, None)


def compute_scores(model, batch):
    pairs = model.embed_pairs(ALL_PAIRS)
    return model.score(model.embed_images(batch.features, pairs), pairs, slice(0, 35))


@pytest.mark.parametrize("chunk_elements", [1, 100, 1 << 30])
def test_oga_equals_equations_6_and_7(monkeypatch, chunk_elements):
    monkeypatch.setitem(decouplers._CHUNK_ELEMENTS, "cpu", chunk_elements)
    torch.manual_seed(0)
    inputs = (
        make_random_tensor(5, 9, 8),
        make_random_tensor(6, 8),
        make_random_tensor(5, 6).detach(),
    )
    actual = decouplers.compute_weighted_deviation(*inputs)
    assert_same_values_and_gradients(actual, compute_eq_6_and_7(*inputs), inputs[:2])


def test_oga_gradient_is_finite_at_zero_deviation():
    patches, p_o = torch.ones(1, 4, 3, requires_grad=True), torch.ones(2, 3, requires_grad=True)
    decouplers.compute_weighted_deviation(patches, p_o, torch.ones(1, 2)).sum().backward()
    assert patches.grad.isfinite().all()
    assert p_o.grad.isfinite().all()


@pytest.mark.parametrize("phase", [True, False])
def test_complex_scores_equal_the_hermitian_product(phase):
    torch.manual_seed(0)
    r, m, t_obj, t_attr = inputs = (
        make_random_tensor(4, 8),
        make_random_tensor(4, 8),
        make_random_tensor(7, 8),
        make_random_tensor(5, 8),
    )
    similarity = Similarity.from_vectors(Complex(r, m), Complex(t_obj, t_attr), phase)
    actual = similarity.score_pairs(ALL_PAIRS)
    rho = compute_eq_16(
        torch.complex(r, m), torch.complex(t_obj[ALL_PAIRS.objs], t_attr[ALL_PAIRS.attrs])
    )
    assert_same_values_and_gradients(actual, rho.real - phase * rho.imag, inputs)


@pytest.mark.parametrize("epsilon", [0, 0.25, 1])
@pytest.mark.parametrize("unseen", [[3], [1, 9, 17], [0, 1, 2, 8, 20, 34], list(range(1, 35, 2))])
def test_pseudo_labels_equal_equations_21_to_23(epsilon, unseen):
    torch.manual_seed(0)
    names, unseen = (
        Complex(make_random_tensor(7, 8), make_random_tensor(5, 8)),
        ALL_PAIRS[torch.tensor(unseen)],
    )
    p_c = [torch.complex(names.real[p.objs], names.imag[p.attrs]) for p in (ALL_PAIRS, unseen)]
    actual = compute_pseudo_labels(names, ALL_PAIRS, unseen, epsilon)
    torch.testing.assert_close(actual, compute_eq_21_to_23(*p_c, unseen, epsilon))
    torch.testing.assert_close(actual.sum(1), torch.ones(35).double())


@pytest.mark.parametrize(
    ("vectors", "values"),
    [(True, {}), (True, {"primitive_offset": 1}), (False, {}), (False, {"pair_branch": True})],
)
def test_imax_loss_and_scores_match_paper_equations(vectors, values):
    model, batch = make_model_and_batch(vectors, **values)
    expected_terms, expected_scores = compute_reference_outputs(model, batch)
    terms, weights = model.loss(batch), list(model.parameters())
    assert terms.keys() == expected_terms.keys()
    for name, term in terms.items():
        assert_same_values_and_gradients(term, expected_terms[name], weights, tolerance=2e-3)
    torch.testing.assert_close(compute_scores(model, batch), expected_scores, atol=2e-5, rtol=0)


def test_imax_score_is_sum_of_table_9_terms():
    switches = ("score_primitives", "score_composition", "score_complex")
    parts = [
        compute_scores(*make_model_and_batch(**{key: key == enabled for key in switches}))
        for enabled in switches
    ]
    assert all(part.std() > 1e-3 for part in parts)
    torch.testing.assert_close(sum(parts), compute_scores(*make_model_and_batch()))


@pytest.mark.parametrize(
    ("switch", "changes_loss", "changes_scores"),
    [
        ({"train_phase": False}, True, False),
        ({"score_phase": False}, False, True),
        ({"attr_agv": False}, True, True),
        ({"obj_agv": False}, True, True),
        ({"oga": False}, True, True),
        ({"spatial": False}, True, True),
        ({"channel": False}, True, True),
        ({"spatial": False, "channel": False}, True, True),
        ({"alpha": 0}, True, False),
        ({"epsilon": 0}, True, False),
        ({"epsilon": 1}, True, False),
        ({"beta": 3}, False, True),
        ({"architecture": "released"}, True, True),
    ],
)
def test_imax_ablation_changes_expected_outputs(switch, changes_loss, changes_scores):
    (complete, batch), (ablated, _) = make_model_and_batch(), make_model_and_batch(**switch)
    loss = sum(ablated.loss(batch).values())
    assert (loss != sum(complete.loss(batch).values())) == changes_loss
    assert (
        not compute_scores(ablated, batch).equal(compute_scores(complete, batch))
    ) == changes_scores
    assert (switch.keys() <= set(ImaxConfig.list_scoring_keys())) == (not changes_loss)
    loss.backward()
    assert all(weight.grad is not None for weight in ablated.parameters())


@pytest.mark.parametrize(
    ("name", "alpha", "beta", "tau", "open_epsilon"),
    [
        ("mit-states", 1e-5, 0.5, 0.1, 0.4),
        ("ut-zappos", 5e-6, 0.7, 0.125, 0.65),
        ("cgqa", 1e-4, 100, 0.01, 0.45),
    ],
)
def test_imax_presets_match_section_4_3(name, alpha, beta, tau, open_epsilon):
    (closed_world,) = Search.resolve(ImaxConfig, Situation(name, "cw", prompts=False), {}).configs
    (open_world,) = Search.resolve(ImaxConfig, Situation(name, "ow", prompts=True), {}).configs
    for config in (closed_world, open_world):
        assert (config.alpha, config.beta, config.tau, config.lr) == (alpha, beta, tau, 5e-5)
    assert (closed_world.epsilon, closed_world.batch_size, closed_world.pair_branch) == (
        0.25,
        256,
        False,
    )
    assert (open_world.epsilon, open_world.batch_size, open_world.pair_branch) == (
        open_epsilon,
        16,
        True,
    )


def test_imax_preset_differs_from_paper_only_for_resnet18_on_ut_zappos():
    def resolve_values(benchmark, backbone, **overrides):
        config = RunConfig.from_arguments(
            "imax", "demo", "ow", "random", overrides=overrides, backbone=backbone
        )
        ((_, search),) = ResolvedPlugins(config).resolve_searches(benchmark)
        return search.values | {"preset": None}

    paper_values = resolve_values("ut-zappos", "vit-b16-dino")
    assert (paper_values["tau"], paper_values["epsilon"], paper_values["primitive_offset"]) == (
        0.125,
        0.65,
        0,
    )
    assert resolve_values("ut-zappos", "resnet18", preset="paper") == paper_values
    assert resolve_values(None, "resnet18", preset="ut-zappos") == paper_values
    assert resolve_values("cgqa", "resnet18", preset="paper") == resolve_values("cgqa", "resnet18")
    selected = resolve_values("ut-zappos", "resnet18")
    assert (selected["tau"], selected["epochs"], selected["primitive_offset"]) == (0.025, 6, 1)


def test_imax_search_space_values_are_valid():
    for key, values in ImaxConfig.search_space.items():
        assert [getattr(ImaxConfig.from_values({key: value}), key) for value in values] == list(
            values
        )


def test_imax_config_rejects_score_without_terms():
    with pytest.raises(BenchError, match="every term of the score"):
        ImaxConfig.from_values({"beta": 0, "score_complex": False})
