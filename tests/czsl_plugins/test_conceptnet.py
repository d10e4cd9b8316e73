"""ConceptNet's feasibility scores, which are KG-SP's published filter."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import synthetic_data
from czsl_bench import BenchError, rescore
from czsl_bench.protocol.feasibility import Feasibility
from czsl_plugins.semantics import CONCEPTNET
from synthetic_data import run_method


def write_conceptnet_archive(cache_directory, content):
    file = io.BytesIO()
    np.save(file, content, allow_pickle=True)
    (cache_directory / "downloads").mkdir(parents=True)
    with zipfile.ZipFile(
        cache_directory / "downloads" / CONCEPTNET.archives[0].file_name, "w"
    ) as archive:
        archive.writestr("KG-SP-327/utils/mit_conceptnet.npy", file.getvalue())


def test_conceptnet_is_default_filter_of_kg_sp_on_benchmark(cache_directory, register_dataset):
    dataset = replace(synthetic_data.make_feature_dataset(), benchmark="mit-states")
    vocabulary, scores = dataset.vocabulary, np.linspace(-1, 1, 36, dtype="f4").reshape(6, 6)
    by_obj = (dict(zip(vocabulary.attrs, column, strict=True)) for column in scores.T)
    write_conceptnet_archive(cache_directory, dict(zip(vocabulary.objs, by_obj, strict=True)))
    assert Feasibility.load("conceptnet", dataset).scores.tolist() == scores.ravel().tolist()
    overrides = {"epochs": 1, "tune": "frozen", "augment": "none"}
    (record,) = run_method("kg-sp", register_dataset(dataset), "ow", overrides=overrides)
    assert (record.experiment.feasibility.name, record.experiment.method.variant) == (
        "conceptnet",
        None,
    )
    with pytest.raises(BenchError, match=r"give --feasibility conceptnet\.npy"):
        Feasibility.load("conceptnet", synthetic_data.make_feature_dataset())


def test_conceptnet_unpickler_executes_no_code(cache_directory, tmp_path):
    class FileCreatingPayload:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    write_conceptnet_archive(cache_directory, FileCreatingPayload())
    with pytest.raises(BenchError, match="damaged"):
        Feasibility.load(
            "conceptnet", replace(synthetic_data.make_feature_dataset(), benchmark="mit-states")
        )
    assert not (tmp_path / "made").exists()


def test_run_without_published_filter_is_variant(feature_dataset, tmp_path):
    closed_world, open_world = run_method(
        "kg-sp", feature_dataset, ["cw", "ow"], overrides={"epochs": 1}
    )
    variants = [record.experiment.method.variant for record in (closed_world, open_world)]
    for name in ("other", "ConceptNet"):
        np.save(tmp_path / f"{name}.npy", np.linspace(-1, 1, 36))
        variants.append(rescore(open_world.id, feasibility=tmp_path / f"{name}.npy").variant[0])
    assert variants == [None, "without ConceptNet", "without ConceptNet", None]
