"""No record, feature or checkpoint is served for other code than that which made it."""

import importlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import czsl_bench
from czsl_bench import BackboneSpec, BenchError, MethodSpec

OPTIONS = {"backbone": "tiny", "device": "cpu", "precision": "float32"}

METHOD = '''
import torch
from torch import nn
from torch.nn import functional as F

from czsl_bench import ScoringOnly, TrainedModel, TrainingConfig

try:
    from .edited_helper import transform
except ImportError:
    from edited_helper import transform

OFFSET = 1.0


class EditedConfig(TrainingConfig):
    epochs: int = 3
    patience: int = 0
    lr: float = 0.02
    weight: ScoringOnly[float] = 1.0


class Edited(TrainedModel):
    """A classifier of attributes and of objects."""

    def __init__(self, config, context):
        super().__init__(config, context)
        self.sizes = [len(context.vocabulary.attrs), len(context.vocabulary.objs)]
        self.head = nn.Linear(context.shapes["pooled"][0], sum(self.sizes))
        # In __init__.

    def start_epoch(self, epoch):
        image, text = self.context.backbone.image, self.context.backbone.text
        # In start_epoch.

    def embed_pairs(self, pairs):
        return pairs

    def embed_images(self, features, pairs):
        return self.head(transform(features["pooled"]) + OFFSET).float().split(self.sizes, 1)

    def score(self, images, pairs, columns):
        attrs, objs = images
        return self.config.weight * attrs[:, pairs.attrs[columns]] + objs[:, pairs.objs[columns]]

    def loss(self, batch):
        attrs, objs = self.embed_images(batch.features, None)
        return {"loss": F.cross_entropy(attrs, batch.attrs) + F.cross_entropy(objs, batch.objs)}


class Shift(nn.Module):
    def __init__(self, block):
        super().__init__()
        self.block, self.shift = block, nn.Parameter(torch.zeros(64))

    def forward(self, x, **options):
        return self.block(x, **options) + self.shift
'''

BACKBONE = """
import os

import torch
from torch import nn

from czsl_bench import Backbone, ImageTower, Preprocessing


class Tower(ImageTower):
    preprocessing = Preprocessing(16, (16, 16), "bilinear", (0.5,) * 3, (0.25,) * 3)

    def __init__(self, pooling):
        super().__init__()
        self.pooling, self.layer = pooling, nn.Conv2d(3, 8, 4, 4)

    def forward(self, images):
        patches = self.layer(images).flatten(2).mT * float(os.environ.get("TOWER_SCALE", 1))
        return {"pooled": getattr(patches, self.pooling)(1), "patches": patches}


def load(pooling):
    torch.manual_seed(0)
    return Backbone(Tower(pooling))
"""

SOURCES = {
    "edited_method": METHOD,
    "edited_helper": "def transform(x, scale=1):\n    return x * scale\n",
    "edited_backbone": BACKBONE,
}


class Project:
    """A user's modules, which a test edits."""

    def __init__(self, directory, dataset):
        self.directory, self.dataset = directory, dataset

    def edit(self, module, old, new):
        path = self.directory / f"{module}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def restart(self):
        """Forget the modules, as a new process would."""
        for name in SOURCES:
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def run(self, **options):
        frame = czsl_bench.run("edited", self.dataset, "cw", **OPTIONS | options)
        return czsl_bench.load_record(frame.id[0])

    def predict(self, record, **options):
        predictor = czsl_bench.Predictor.load(
            record.id, device="cpu", precision="float32", **options
        )
        return predictor(self.dataset / "images")


@pytest.fixture
def project(tmp_path, image_dataset, register_plugin, monkeypatch, cache_directory):
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    method = MethodSpec(
        name="edited",
        summary="",
        target="edited_method:Edited",
        config="edited_method:EditedConfig",
        backbone="tiny",
        names="none",
        citation="",
    )
    backbone = BackboneSpec(name="pool:NAME", summary="", target="edited_backbone:load")
    register_plugin(methods=[method], backbones=[backbone])
    yield (project := Project(tmp_path, image_dataset))
    project.restart()


def get_scores(record):
    return record.digests["test"].seen.scores.tolist()


EDITS = [
    ("edited_method", "+ OFFSET)", "- OFFSET)"),
    ("edited_method", "OFFSET = 1.0", "OFFSET = 3.0"),
    ("edited_helper", "return x", "return x * x"),
    ("edited_helper", "scale=1", "scale=5"),
]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("has_run_before", [True, False])
def test_edit_after_import_does_not_store_old_code_under_the_new_id(project, edit, has_run_before):
    importlib.import_module("edited_method")
    first = project.run() if has_run_before else None
    project.edit(*edit)
    stale = project.run()
    assert first is None or stale.id == first.id
    project.restart()
    fresh = project.run()
    assert fresh.id != stale.id
    assert get_scores(fresh) != get_scores(stale)


def test_run_uses_the_loaded_code_while_its_file_has_a_syntax_error(project):
    importlib.import_module("edited_method")
    project.edit("edited_helper", "return x", "return (")
    assert project.run().fit.best_epoch


def test_reloading_only_a_helper_does_not_store_old_code_under_the_new_id(project):
    project.run()
    project.edit(*EDITS[2])
    importlib.reload(sys.modules["edited_helper"])  # The method still has the old `transform`.
    stale = project.run()
    project.restart()
    assert get_scores(project.run()) != get_scores(stale)


def test_replacing_a_function_in_memory_changes_the_id(project):
    first = project.run()
    sys.modules["edited_helper"].transform.__code__ = (
        lambda x, scale: -x
    ).__code__  # As autoreload does.
    assert get_scores(project.run()) != get_scores(first)


def test_edit_of_a_computed_constant_before_the_first_run_changes_the_id(project, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    project.edit("edited_method", "OFFSET = 1.0", "OFFSET = 1 / 2")
    importlib.import_module("edited_method")
    project.edit("edited_method", "OFFSET = 1 / 2", "OFFSET = 7 / 2")
    os.utime(project.directory / "edited_method.py", (time.time() + 5,) * 2)
    stale = project.run()
    project.restart()
    assert get_scores(project.run()) != get_scores(stale)


def test_setting_a_class_attribute_changes_the_id(project):
    project.edit("edited_method", "    def start_epoch", "    offset = 1.0\n\n    def start_epoch")
    project.edit("edited_method", "+ OFFSET)", "+ self.offset)")
    first = project.run()
    sys.modules["edited_method"].Edited.offset = 5.0
    assert get_scores(project.run()) != get_scores(first)


def test_reconfiguring_a_frozen_tower_during_training_is_an_error(project):
    project.edit("edited_method", "# In start_epoch.", "image.pooling = 'amax'")
    with pytest.raises(BenchError, match="attributes of a frozen image tower"):
        project.run(backbone="pool:mean")


def test_checkpoint_keeps_buffers_that_became_aliases(project):
    buffers = "self.a, self.b = nn.Buffer(torch.zeros(1)), nn.Buffer(torch.zeros(1))"
    project.edit("edited_method", "# In __init__.", buffers)
    project.edit("edited_method", "# In start_epoch.", "self.a = self.b = torch.ones(1)")
    record = project.run()
    assert czsl_bench.rescore(record.id, device="cpu", precision="float32").id[0] == record.id


def test_id_ignores_comments_docstrings_and_formatting(project):
    first = project.run()
    project.edit("edited_method", "# In __init__.", "\n        # Another comment.")
    project.edit("edited_method", "A classifier of", "It classifies")
    project.edit("edited_method", "return pairs\n", "return (\n            pairs\n        )\n")
    project.restart()
    assert project.run().id == first.id


def test_id_and_features_follow_the_code_of_a_backbone(project):
    first = project.run(backbone="pool:mean")
    project.edit("edited_backbone", "self.layer(images)", "self.layer(images).relu()")
    project.restart()
    assert get_scores(project.run(backbone="pool:mean")) != get_scores(first)


def test_id_follows_the_code_of_the_training_loop(project, tmp_path):
    copy = shutil.copytree(Path(czsl_bench.__file__).parent, tmp_path / "copy" / "czsl_bench")
    (loop,) = (p for p in copy.glob("training/*.py") if "loss if " in p.read_text())
    loop.write_text(loop.read_text().replace("loss if ", "-loss if "))
    arguments = f"'visprod', {str(project.dataset)!r}, 'cw', overrides={{'epochs': 1}}, **{OPTIONS}"
    script = f"import czsl_bench; print(czsl_bench.run({arguments}).id[0])"
    edited_id = subprocess.check_output([sys.executable, "-c", script], cwd=copy.parent, text=True)
    frame = czsl_bench.run("visprod", project.dataset, "cw", overrides={"epochs": 1}, **OPTIONS)
    assert frame.id[0] != edited_id.strip()


def test_backbones_with_the_same_weights_do_not_share_features_or_a_ranking(project):
    mean, maximum = (project.run(backbone=f"pool:{name}") for name in ("mean", "amax"))
    assert mean.experiment.backbone.weights == maximum.experiment.backbone.weights
    assert get_scores(mean) != get_scores(maximum)
    assert czsl_bench.export_results(format="csv").count("edited") == 2


def test_a_change_that_no_hash_covers_does_not_get_old_features(project, monkeypatch):
    first = project.run(backbone="pool:mean", tag="first")
    monkeypatch.setenv("TOWER_SCALE", "2")
    assert get_scores(project.run(backbone="pool:mean", tag="second")) != get_scores(first)


@pytest.mark.parametrize("change", ["image.pooling = 'amax'", "image.layer.weight.data.mul_(-2)"])
def test_a_method_that_changes_its_tower_does_not_corrupt_the_cache(
    project, cache_directory, change
):
    project.edit("edited_method", "# In __init__.", f"context.backbone.{change}")
    assert project.run(backbone="pool:mean").fit.tuning != "frozen"
    project.edit("edited_method", f"context.backbone.{change}", "")
    project.restart()
    after_change = project.run(backbone="pool:mean", tag="after")
    shutil.rmtree(cache_directory / "features")
    assert get_scores(after_change) == get_scores(project.run(backbone="pool:mean", tag="clean"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (EDITS[2], "other scores.*edited_helper"),
        (
            ("edited_backbone", "(images).flatten", "(images).relu().flatten"),
            "other image features",
        ),
    ],
)
def test_checkpoint_is_refused_by_code_that_gives_other_scores(project, edit, message):
    record = project.run(backbone="pool:mean")
    expected = project.predict(record)
    project.edit(*edit)
    project.restart()
    with pytest.raises(BenchError, match=message):
        project.predict(record)
    with pytest.raises(BenchError, match="--allow-changed-code"):
        czsl_bench.rescore(record.id, device="cpu")
    assert not project.predict(record, allow_changed_code=True).equals(expected)


def test_checkpoint_is_accepted_by_code_that_gives_the_same_scores(project):
    record = project.run()
    expected = project.predict(record)
    project.edit("edited_helper", "return x", "return x.clone()")
    project.restart()
    assert project.predict(record).equals(expected)


SCHEDULES = {
    "frozen later": "image.visual.ln_post.requires_grad_(epoch == 1)",
    "unfrozen later": "image.visual.transformer.requires_grad_(epoch > 1)",
}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_checkpoint_has_every_backbone_weight_that_was_ever_trained(project, schedule, precision):
    options = {"precision": precision, "val_only": True}
    frozen = project.run(**options)
    project.edit("edited_method", "# In start_epoch.", SCHEDULES[schedule])
    if schedule == "frozen later":
        unfreeze = "self.norm = context.backbone.image.visual.ln_post.requires_grad_()"
        project.edit("edited_method", "# In __init__.", unfreeze)
    project.restart()
    record = project.run(**options)
    assert (record.fit.tuning, record.fit.features) == ("partial", "live")
    assert record.fit.history[-1].loss != frozen.fit.history[-1].loss
    assert record.evaluation.metrics == record.fit.history[record.fit.best_epoch - 1].val
    again = czsl_bench.rescore(record.id, tag="again", device="cpu", precision=precision).id[0]
    actual = czsl_bench.load_record(again).digests["val"].seen.scores
    assert actual == pytest.approx(record.digests["val"].seen.scores, abs=1e-5)


def test_resumed_run_keeps_training_what_it_had_unfrozen(project, monkeypatch):
    unfreeze = "epoch == 2 and image.requires_grad_(); assert epoch < 3 or not self.should_fail"
    project.edit("edited_method", "# In start_epoch.", unfreeze)
    monkeypatch.setattr("czsl_bench.training.state.WORK_PER_SAVE", 0)
    monkeypatch.setattr(czsl_bench.TrainedModel, "should_fail", True, raising=False)
    with pytest.raises(AssertionError):
        project.run()
    monkeypatch.setattr(czsl_bench.TrainedModel, "should_fail", False)
    resumed, uninterrupted = project.run(), project.run(tag="uninterrupted")
    assert resumed.fit == uninterrupted.fit
    assert get_scores(resumed) == get_scores(uninterrupted)


def test_selecting_an_epoch_before_unfreezing_restores_the_pretrained_weights(project):
    options = {"overrides": {"epochs": 1}}
    expected = project.run(**options)
    project.edit("edited_method", "# In start_epoch.", "image.requires_grad_(epoch > 1)")
    project.restart()
    record = project.run(overrides={"epochs": 2, "backbone_lr": 1000})
    assert (record.fit.best_epoch, record.fit.tuning) == (1, "full")
    actual = record.digests["test"].seen.scores
    assert actual == pytest.approx(expected.digests["test"].seen.scores, abs=0.02)


@pytest.mark.parametrize(
    ("marker", "change", "expected"),
    [
        ("__init__", "self.blocks = context.backbone.image.wrap_blocks(Shift)", "adapters"),
        ("__init__", "self.blocks = context.text.wrap_blocks(Shift)", "frozen + text adapters"),
        ("__init__", "self.tower = context.text.requires_grad_()", "frozen + text full"),
        ("__init__", "self.tower = context.backbone.image", "frozen"),
        ("start_epoch", "image.requires_grad_(epoch == 2)", "full"),
    ],
)
def test_tuning_is_measured_from_the_model(project, marker, change, expected):
    project.edit("edited_method", f"# In {marker}.", change)
    assert project.run().fit.tuning == expected


@pytest.mark.parametrize(
    "edit",
    [
        ('{"loss": F.cross', '{"loss": self.config.weight * F.cross'),
        ("# In __init__.", "self.weight = config.weight"),
        ("# In start_epoch.", "epoch == 2 and self.config.weight"),
    ],
)
def test_reading_a_scoring_key_while_fitting_is_an_error(project, edit):
    project.edit("edited_method", *edit)
    with pytest.raises(BenchError, match="weight is ScoringOnly"):
        project.run()
    assert czsl_bench.list_results().empty
