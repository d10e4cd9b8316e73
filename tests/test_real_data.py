"""Checks on third-party data, which is not distributed with the project."""

import numpy as np
import pytest

import czsl_bench
from czsl_bench.protocol.feasibility import Feasibility
from real_data import load_pair_lists


def test_feasibility_matches_published_mit_states_scores(shared_data, tmp_path):
    dataset = load_pair_lists(shared_data, "mit-states", tmp_path / "copy")
    actual = Feasibility.load(str(shared_data / "vectors/glove.6B.300d.mit-states.txt"), dataset)
    expected = Feasibility.load(str(shared_data / "splits/mit-states/feasibility.npy"), dataset)
    unseen = dataset.candidates("ow").unseen
    np.testing.assert_allclose(actual.scores[unseen], expected.scores[unseen], atol=1e-4)


def test_word_vectors_cover_ut_zappos_names(shared_data, tmp_path):
    dataset = load_pair_lists(shared_data, "ut-zappos", tmp_path / "copy")
    scores = Feasibility.load(str(shared_data / "vectors/glove.6B.50d.subset.txt"), dataset).scores
    assert np.isfinite(scores).all()


@pytest.mark.slow
def test_clip_matches_expected_auc_on_fashion(shared_data):
    frame = czsl_bench.run("clip", shared_data / "fashion", ["cw", "ow"], backbone="clip-vit-b32")
    assert frame.auc.tolist() == pytest.approx([22.7, 8.8], abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backbone", "semantics", "minimum"),
    [("clip-vit-b32", [], [47, 28]), ("resnet18", ["vectors/glove.6B.50d.subset.txt"], [26, 12])],
)
def test_imax_reaches_minimum_auc_on_fashion(shared_data, backbone, semantics, minimum):
    options = {"backbone": backbone, "semantics": [shared_data / name for name in semantics]}
    frame = czsl_bench.run("imax", shared_data / "fashion", ["cw", "ow"], **options)
    assert (frame.auc >= minimum).all()


def test_load_dataset_reads_fashion_layout_and_table_identically(shared_data):
    layout, table = map(
        czsl_bench.load_dataset, (shared_data / "fashion", shared_data / "fashion/labels.tsv")
    )
    assert (table.name, table.fingerprint) == (layout.name, layout.fingerprint)
    assert table.aliases == layout.aliases != {}


@pytest.mark.parametrize(
    ("method", "options", "minimum"),
    [
        ("cla", {}, 52),
        ("cla", {"semantics": ["att", "sent", "hie"]}, 62),
        ("eszsl", {}, 47.1),
        ("sae", {}, 47.8),
        ("sae", {"overrides": {"direction": "v-to-s"}}, 38.7),
        ("sp", {}, 47.1),
    ],
)
def test_class_method_reaches_minimum_accuracy_on_cub50(shared_data, method, options, minimum):
    assert czsl_bench.run(method, shared_data / "cub50", "zsl", **options).top1[0] >= minimum


@pytest.mark.slow
def test_inductive_cla_reaches_minimum_auc_on_fashion(shared_data):
    assert (
        czsl_bench.run("cla", shared_data / "fashion", "cw", backbone="clip-vit-b32").auc[0] >= 35
    )
