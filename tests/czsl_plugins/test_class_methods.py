"""CLA and its baselines, against their equations."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.linalg import solve_sylvester

import czsl_bench
import reference_class_methods
import synthetic_data
from czsl_bench import BenchError, Examples, Pairs, Vocabulary, rescore
from czsl_bench.features.sources import ArraySource
from czsl_bench.nn import Moments
from czsl_plugins.methods.cla.model import solve_encoder
from czsl_plugins.methods.cla.structure import minimise_on_simplex
from czsl_plugins.methods.latem import LatemConfig
from czsl_plugins.methods.latem.model import Latem
from czsl_plugins.methods.sje import SjeConfig
from czsl_plugins.methods.sje.model import Sje
from synthetic_classes import QUICK_OVERRIDES, make_xlsa_arrays, write_xlsa
from synthetic_data import run_method

CLA = {"sigma": 0.3, "lam": 10}
SYNC = {"log2_lam": -12, "sigma": 4}
DMAP = {"gamma": 10, "lam": 1, "members": 5}
METHOD_CONFIGS = [
    ("cla", CLA | {"iterations": 0}),
    ("cla", CLA | {"iterations": 1}),
    ("cla", CLA | {"iterations": 50}),
    ("cla", CLA | {"iterations": 0, "unseen_structure": True}),
    ("cla", {"sigma": 3, "lam": 10, "iterations": 7, "unseen_structure": True, "delta": 5}),
    ("kmeans", CLA | {"iterations": 9}),
    ("eszsl", {"gamma": 1, "lam": 0.1}),
    ("sae", {"lam": 3, "direction": "s-to-v"}),
    ("sae", {"lam": 3, "direction": "v-to-s"}),
    ("sync", SYNC),
    ("sp", SYNC | {"iterations": 5}),
    ("dmap", DMAP | {"centre": False, "iterations": 0}),
    ("dmap", DMAP | {"centre": True, "iterations": 2}),
]


@pytest.mark.parametrize("sources", [["att"], ["att", "words"]])
@pytest.mark.parametrize(("method", "values"), METHOD_CONFIGS)
def test_class_method_scores_match_reference(method, values, sources, tmp_path):
    data = make_xlsa_arrays()
    (record,) = run_method(
        method, write_xlsa(tmp_path / "d"), "zsl", overrides=values, semantics=sources
    )
    rescore(record.id, save_scores=tmp_path / "scores.npy", device="cpu")

    x, y = data["features"].T.astype("f8"), data["labels"][:, 0] - 1
    train_indices, test_indices = (
        data[key][:, 0] - 1 for key in ("trainval_loc", "test_unseen_loc")
    )
    vectors = [data[name].T.astype("f4").astype("f8") for name in sources]
    seen, unseen = [source[:16] for source in vectors], [source[16:] for source in vectors]
    expected = getattr(reference_class_methods, f"score_{method}")(
        x[train_indices], y[train_indices], seen, unseen, x[test_indices], **values
    )
    tolerance = 3e-3 if method in ("sync", "sp") else 2e-5  # Both use L-BFGS.
    actual = np.load(tmp_path / "scores.npy")[:, 16:]
    np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


@given(st.integers(0, 999), st.integers(2, 40), st.sampled_from([1e-3, 1, 1e4]), st.booleans())
def test_solve_encoder_matches_scipy(seed, sample_count, lam, is_rank_deficient):
    rng, labels = np.random.default_rng(seed), np.arange(sample_count) % min(sample_count, 5)
    x = rng.standard_normal((sample_count, 12), "f4")
    x[:, 6:] = x[:, :6] if is_rank_deficient else x[:, 6:]
    vocabulary = Vocabulary.of_classes("abcde")
    examples = Examples(
        ArraySource({"pooled": x}, synthetic_data.CPU),
        labels,
        np.unique(labels),
        vocabulary,
        synthetic_data.CPU,
    )
    x, one_hot = (
        reference_class_methods.normalise_rows(x.astype("f8")),
        np.eye(labels.max() + 1)[labels].T,
    )
    expected = solve_sylvester(one_hot @ one_hot.T, lam * x.T @ x, (1 + lam) * one_hot @ x)
    np.testing.assert_allclose(solve_encoder(Moments.of(examples), lam), expected, atol=1e-8)


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 8))
def test_minimise_on_simplex_matches_reference(seed, size, rank):
    root = np.random.default_rng(seed).normal(size=(size, rank)) + seed % 3
    gram = root @ root.T
    actual, expected = (
        minimise_on_simplex(gram * 1e-12),
        reference_class_methods.find_simplex_minimum(gram),
    )
    assert (actual.min() >= 0, actual.sum()) == (True, pytest.approx(1))
    assert actual @ gram @ actual == pytest.approx(expected @ gram @ expected, abs=1e-9)


@pytest.mark.parametrize(("model_class", "config_class"), [(Sje, SjeConfig), (Latem, LatemConfig)])
def test_sgd_step_equals_sum_of_published_updates(model_class, config_class):
    torch.manual_seed(0)
    dataset = synthetic_data.make_feature_dataset(
        lists=dict.fromkeys(czsl_bench.SPLITS, np.array([0, 7]))
    )
    train, vocabulary = dataset.samples["train"], dataset.vocabulary
    feature_source = ArraySource(train.features, synthetic_data.CPU)
    examples = Examples(
        feature_source, train.labels, dataset.pairs["train"], vocabulary, synthetic_data.CPU
    )
    model = model_class(config_class(lr=0.5), synthetic_data.make_context(dataset, vectors=True))
    model.fit(examples)
    x = train.features["pooled"].astype("f8")
    x = (x - x.mean(0)) / x.std(0)
    vectors = model.vectors(
        Pairs.from_ids(dataset.pairs["train"], vocabulary, synthetic_data.CPU)
    ).numpy()
    before = model.maps.detach().double().numpy()
    expected = before.copy()
    for image, target in zip(x[:20] / x.max(), train.labels > 0, strict=False):
        scores, target, negative = before @ image @ vectors.T, int(target), int(not target)
        if 1 + scores[:, negative].max() > scores[:, target].max():
            expected[scores[:, target].argmax()] += 0.5 * np.outer(vectors[target], image)
            expected[scores[:, negative].argmax()] -= 0.5 * np.outer(vectors[negative], image)

    model.loss(examples.batch(np.arange(20)))["hinge"].backward()
    model.optimizers()[0].step()
    assert np.abs(expected - before).max() > 0.1
    np.testing.assert_allclose(model.maps.detach(), expected, atol=1e-5)


@pytest.mark.parametrize("method", QUICK_OVERRIDES)
def test_class_method_learns_classes_and_rescores_identically(method, tmp_path):
    data = write_xlsa(tmp_path / "d", make_xlsa_arrays(train=30, noise=0.2))
    values = QUICK_OVERRIDES[method] if "epochs" in QUICK_OVERRIDES[method] else {}
    records = run_method(method, data, ["zsl", "gzsl"], overrides=values)
    for record, lower_bound in zip(records, (50, 15), strict=True):  # Chance is 25 and 3.
        assert record.evaluation.metrics[record.experiment.ranked_by] > lower_bound
        rescored_id = rescore(record.id, tag="again", device="cpu").id[0]
        assert czsl_bench.load_record(rescored_id).evaluations == record.evaluations


@pytest.mark.parametrize("method", QUICK_OVERRIDES)
def test_class_method_learns_pairs_in_both_worlds(method, feature_dataset, tmp_path):
    names = [f"{prefix}{n:03}" for prefix in "ao" for n in range(6)]
    rows = (
        f"{name} {' '.join(map(str, row))}\n" for name, row in zip(names, np.eye(12), strict=True)
    )
    (tmp_path / "words.txt").write_text("".join(rows))
    options = {"overrides": QUICK_OVERRIDES[method], "semantics": tmp_path / "words.txt"}
    for record in run_method(method, feature_dataset, ["cw", "ow"], **options):
        assert record.evaluation.metrics["hm"] > 25  # Chance is 4.


def make_degenerate_cases():
    data, duplicated = make_xlsa_arrays(), make_xlsa_arrays()
    duplicated["att"][:, -2:] = duplicated["att"][
        :, -3:-2
    ]  # No image is assigned to a duplicate class.
    duplicated["att"][:, 1] = duplicated["att"][:, 0]  # The semantic W_s becomes singular.
    return {
        "rank-deficient": data
        | {"features": np.vstack([data["features"][:3]] * 99 + [0 * data["labels"].T])},
        "duplicate-classes": duplicated,
        "single": make_xlsa_arrays(unseen=1),
    }


@pytest.mark.parametrize("case", make_degenerate_cases())
@pytest.mark.parametrize("method", QUICK_OVERRIDES)
def test_class_method_handles_degenerate_data(method, case, tmp_path):
    data = write_xlsa(tmp_path / "d", make_degenerate_cases()[case])
    values = QUICK_OVERRIDES[method] | (
        {"epochs": 1} if "epochs" in QUICK_OVERRIDES[method] else {}
    )
    zsl_record, gzsl_record = run_method(method, data, ["zsl", "gzsl"], overrides=values)
    for digest in (zsl_record.digests["test"], gzsl_record.digests["test"]):
        assert np.isfinite(digest.unseen.scores).all()
    assert case != "single" or zsl_record.evaluation.metrics == {"top1": 100}


def test_cla_stays_finite_for_large_sigma(tmp_path):
    values = {"sigma": [30, 1e4], "lam": [1e-3, 1e4]}
    records = run_method("cla", write_xlsa(tmp_path / "d"), ["zsl", "gzsl"], overrides=values)
    assert [len(record.fit.trials) for record in records] == [4, 4]


def test_cla_is_transductive_for_classes_only(feature_dataset, tmp_path):
    (class_record,) = run_method("cla", write_xlsa(tmp_path / "d"), "zsl", overrides=CLA)
    (pair_record,) = run_method("cla", feature_dataset, "ow", overrides=CLA)
    assert (class_record.fit.read_test_images, pair_record.fit.read_test_images) == (True, False)


def test_cla_rejects_iterations_with_too_many_candidates(register_dataset):
    dataset = register_dataset(
        synthetic_data.make_feature_dataset(
            synthetic_data.make_vocabulary(101, 100), synthetic_data.make_diagonal_lists(101, 100)
        )
    )
    with pytest.raises(BenchError, match=r"up to 10,000 candidates.* 10,100 in ow"):
        run_method("cla", dataset, "ow", overrides={"iterations": 1})
