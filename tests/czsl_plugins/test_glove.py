"""The download and the default uses of GloVe, with a local mirror."""

import pytest

from archive_server import make_archives, make_zip
from czsl_bench import (
    BenchError,
)
from synthetic_data import run_method


def test_glove_is_feasibility_source_of_released_preset_and_is_downloaded_once(
    mirror, shrink_benchmark
):
    words = ["the", "c0", "c1", "c2", "o0", "o1"]
    text = "".join(f"{word} {n} 1 {n % 2}\n" for n, word in enumerate(words)).encode()
    glove = make_zip({"glove.6B.50d.txt": b"the 1", "glove.6B.300d.txt": text})
    mirror.files = make_archives("cgqa", *shrink_benchmark("cgqa")) | {"glove.6B.zip": glove}
    released = {"epochs": 1, "preset": "released"}
    closed_world, open_world = run_method(
        "imax", "cgqa", ["cw", "ow"], semantics="glove", overrides=released
    )
    assert (closed_world.experiment.feasibility, open_world.experiment.feasibility.name) == (
        None,
        "glove",
    )
    assert "--feasibility glove" in open_world.command
    (unfiltered,) = run_method("imax", "cgqa", "ow", feasibility="none", overrides=released)
    (paper,) = run_method("imax", "cgqa", "ow", overrides={"epochs": 1})
    assert unfiltered.experiment.feasibility is paper.experiment.feasibility is None
    assert mirror.requests.count("glove.6B.zip") == 1


def test_glove_is_default_for_backbone_without_text_tower(mirror, image_dataset):
    with pytest.raises(BenchError, match=r"glove\.6B\.zip answered 404"):
        run_method("imax", image_dataset, backbone="resnet18")
