"""Training as an ordinary PyTorch program."""

import numpy as np
import pytest
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import stub_methods
import synthetic_data
from czsl_bench import Batch, ImageTower, load_dataset
from czsl_bench.features.sources import PIXELS
from czsl_bench.models.model import sum_terms
from czsl_bench.training.module import TrainingModule
from czsl_plugins.backbones.clip_text import ClipText
from synthetic_data import run_method


@pytest.fixture
def process_group(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", f"file://{tmp_path}/group", world_size=1, rank=0)
    yield
    distributed.destroy_process_group()


@pytest.fixture
def encoded_batch_sizes(monkeypatch):
    sizes, encode = [], ImageTower.encode

    def encode_and_record(self, pixels, names):
        sizes.append(len(pixels))
        return encode(self, pixels, names)

    monkeypatch.setattr(ImageTower, "encode", encode_and_record)
    return sizes


@pytest.mark.parametrize(
    "wrap", [DistributedDataParallel, lambda m: torch.compile(m, backend="eager")]
)
def test_wrapped_module_gives_the_same_gradients(process_group, wrap):
    context = synthetic_data.make_context(synthetic_data.make_feature_dataset())
    model = stub_methods.Linear(stub_methods.StubConfig(tune="adapters"), context)
    module, labels = TrainingModule(model).eval(), torch.arange(4)
    batch = Batch(
        {PIXELS: torch.randint(256, (4, 32, 32, 3), dtype=torch.uint8)},
        labels,
        labels,
        labels,
        None,
    )
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    expected = torch.autograd.grad(sum_terms(module(batch)), parameters)
    sum_terms(wrap(module)(batch)).backward()
    torch.testing.assert_close([parameter.grad for parameter in parameters], list(expected))
    assert model.tuned[0].up.weight.grad.any()


def test_live_batch_is_encoded_whole(built_models, encoded_batch_sizes):
    image_count = len(load_dataset("demo").samples["train"])
    overrides = {"epochs": 1, "batch_size": image_count}
    run_method("linear", "demo", tune="adapters", overrides=overrides, val_only=True)
    assert image_count in encoded_batch_sizes


def test_validation_encodes_and_plans_prompts_once_for_both_worlds(
    image_dataset, encoded_batch_sizes, monkeypatch
):
    plans, plan_prompts = [], ClipText.encoder
    monkeypatch.setattr(ClipText, "encoder", lambda *a: plans.append(1) or plan_prompts(*a))

    def count_work(epochs):
        plans.clear()
        encoded_batch_sizes.clear()
        overrides = {"epochs": epochs, "patience": 0}
        run_method(
            "csp", image_dataset, ["cw", "ow"], tune="adapters", overrides=overrides, val_only=True
        )
        return np.array([sum(encoded_batch_sizes), len(plans)])

    samples = load_dataset(image_dataset).samples
    assert (count_work(3) - count_work(2)).tolist() == [
        len(samples["train"]) + len(samples["val"]),
        0,
    ]
