"""The library as a notebook uses it."""

import copy
import logging
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import czsl_bench
import stub_methods
import synthetic_data
from czsl_bench import Backbone, BackboneSpec, BenchError, TrainedModel
from czsl_plugins.backbones.clip_models import ClipImage
from czsl_plugins.backbones.tiny import build_random_clip

NOTEBOOK_CELL = """
class NotebookConfig(stub_methods.StubConfig):
    lr: float = 0.03

class NotebookModel(stub_methods.Linear, TrainedModel[NotebookConfig]):
    def embed_images(self, features, pairs):
        return super().embed_images({"pooled": scale(features["pooled"])}, pairs)

def scale(x):
    return FACTOR * x
"""


def define_model(factor, cell=NOTEBOOK_CELL):
    namespace = {"__name__": "__main__", "stub_methods": stub_methods, "TrainedModel": TrainedModel}
    exec(cell, namespace := namespace | {"FACTOR": factor})
    return namespace["NotebookModel"]


def test_run_takes_a_class_and_a_dataset_and_its_id_follows_their_code():
    def run(*arguments):
        model, dataset = define_model(*arguments), synthetic_data.make_feature_dataset()
        return czsl_bench.run(model, dataset, "cw", semantics="random", device="cpu").iloc[0]

    first = run(1)
    assert (first.method, first.dataset) == ("NotebookModel", "toy")
    assert czsl_bench.rescore(first.id, device="cpu").auc[0] == first.auc
    assert run(1, "# A comment.\n" + NOTEBOOK_CELL).id == first.id
    assert run(1, "embed_images = 3  # Named like an attribute.\n" + NOTEBOOK_CELL).id == first.id
    assert len({first.id, run(2).id, run(1, NOTEBOOK_CELL.replace("*", "+")).id}) == 3


def test_run_takes_a_spec_but_not_with_an_installed_name(feature_dataset):
    spec = replace(
        stub_methods.SPECS[0],
        name="my-method",
        target=stub_methods.Linear,
        config=stub_methods.StubConfig,
    )
    assert czsl_bench.run(spec, feature_dataset, "cw", device="cpu").method[0] == "my-method"
    with pytest.raises(BenchError, match="'imax' is installed"):
        czsl_bench.run(replace(spec, name="imax"), feature_dataset, "cw", device="cpu")


def test_library_calls_leave_the_random_generators_and_the_logger_unchanged(
    image_dataset, built_models
):
    def read_state():
        logger = logging.getLogger("czsl_bench")
        generators = (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
        )
        return generators, list(logger.handlers), logger.level, logger.propagate

    expected = read_state()
    (record,) = synthetic_data.run_method("linear", image_dataset)
    czsl_bench.rescore(record.id, device="cpu")
    czsl_bench.Predictor.load(record.id, device="cpu")(image_dataset / "images")
    czsl_bench.check_method("means", settings=["cw"])
    assert read_state() == expected


@pytest.mark.parametrize(("level", "is_shown"), [(logging.NOTSET, True), (logging.WARNING, False)])
def test_run_shows_progress_unless_the_logger_is_configured(
    feature_dataset, built_models, capsys, monkeypatch, level, is_shown
):
    logger = logging.getLogger("czsl_bench")
    monkeypatch.setattr(logger, "handlers", [])  # A command in another test may have set one.
    previous_level = logger.level
    logger.setLevel(level)
    try:
        synthetic_data.run_method("linear", feature_dataset)
    finally:
        logger.setLevel(previous_level)
    assert capsys.readouterr().err.count("Epoch 2/2") == is_shown


def test_progress_bar_becomes_log_lines_without_a_terminal(
    image_dataset, built_models, cli, cache_directory, monkeypatch
):
    monkeypatch.setattr("czsl_bench.utils.progress.LOG_INTERVAL_SECONDS", 0)
    result = cli("run", "--method", "linear", "--dataset", image_dataset, "--setting", "cw")
    assert "Extracting: 6 of 6" in result.stderr


def test_run_does_not_modify_the_network_that_a_backbone_wraps(
    image_dataset, built_models, register_plugin
):
    network = build_random_clip().visual
    expected = copy.deepcopy(network)
    spec = BackboneSpec(name="mine", summary="", target=lambda: Backbone(ClipImage(network)))
    register_plugin(backbones=[spec])
    for tuning in ("frozen", "full"):
        synthetic_data.run_method(
            "linear", image_dataset, backbone="mine", tune=tuning, precision="bfloat16"
        )
    torch.testing.assert_close(network.state_dict(), expected.state_dict(), atol=0, rtol=0)
    assert all(parameter.requires_grad for parameter in network.parameters())
    assert not any(isinstance(module, nn.SiLU) for module in network.modules())


def test_result_frames_group_by_any_column(feature_dataset, built_models):
    for seed in (0, 1):
        for lr in (0.1, 0.2):
            synthetic_data.run_method(
                "linear", feature_dataset, seed=seed, overrides={"lr": lr, "milestones": [1]}
            )
    frame = czsl_bench.list_results()
    assert frame.groupby(["method", "semantics", "changes", "chosen"]).size().tolist() == [2, 2]
    assert frame.changes[0] == {"lr": 0.1, "milestones": [1]}
    assert len(frame.drop_duplicates()) == 4


def test_sweep_takes_a_dictionary_and_leaves_other_child_processes_alone():
    grid = {"method": "clip", "dataset": "demo", "backbone": "tiny", "settings": ["cw", "ow"]}
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        assert czsl_bench.sweep(grid, devices=["cpu"]).setting.tolist() == ["cw", "ow"]
        assert child.poll() is None
        child.communicate(b"\n")
