"""`transfer`: evaluation on another dataset."""

from dataclasses import replace

import numpy as np
import pytest

import czsl_bench
from czsl_bench import Vocabulary, transfer
from czsl_bench.protocol import compute_metrics
from czsl_bench.protocol.matrix import digest_matrix
from czsl_bench.results import Store, make_tables
from czsl_leaderboard.site import build_site
from synthetic_data import (
    make_labelled_dataset,
    read_saved_scores,
    replace_samples,
    run_method,
)


@pytest.mark.parametrize("setting", ["cw", "ow"])
def test_transfer_to_training_dataset_reproduces_metrics(setting, built_models):
    (record,) = run_method(
        "linear", "demo", setting, feasibility="random" if setting == "ow" else None
    )
    transferred = Store().get_record(transfer(record.id, "demo", device="cpu").id[0])
    assert transferred.evaluations == record.evaluations
    assert len(make_tables(Store().list_summaries())) == 2


def test_transfer_keeps_shared_primitives_and_drops_training_images(
    trained_record, demo_dataset, register_dataset, tmp_path
):
    """The target has reordered upper-case attributes, an unknown one, and 10 leaked images."""
    test, train = demo_dataset.samples["test"], demo_dataset.samples["train"]
    vocabulary = Vocabulary(
        (*map(str.upper, demo_dataset.vocabulary.attrs[:0:-1]), "teal"),
        demo_dataset.vocabulary.objs,
    )

    def remap_pairs(pairs):
        return (7 - pairs // 6) * 6 + pairs % 6

    target = replace(
        demo_dataset,
        name="other",
        image_dir=demo_dataset.image_dir / "images",
        vocabulary=vocabulary,
        pairs={split: np.sort(remap_pairs(pairs)) for split, pairs in demo_dataset.pairs.items()},
    )
    labels = remap_pairs(np.concatenate([test.labels, train.labels[-10:]]))
    target = replace_samples(
        target, "test", ids=test.ids + train.ids[-10:], labels=labels, rows=None, files=None
    )
    target = replace_samples(
        target,
        "train",
        ids=train.ids[:-10],
        labels=remap_pairs(train.labels[:-10]),
        rows=None,
        files=None,
    )
    target = replace_samples(
        target, "val", labels=remap_pairs(demo_dataset.samples["val"].labels), files=None
    )
    record = Store().get_record(
        transfer(trained_record.id, register_dataset(target), device="cpu").id[0]
    )

    is_kept = test.labels >= 6
    reference_dataset = make_labelled_dataset(
        8, 6, demo_dataset.pairs["train"], test.labels[is_kept]
    )
    expected = digest_matrix(
        read_saved_scores(trained_record, tmp_path)[is_kept], reference_dataset, "test", "ow", 1
    )
    assert record.evaluation.metrics == pytest.approx(compute_metrics(expected))
    assert record.experiment.transfer.attrs == demo_dataset.vocabulary.attrs[1:]
    assert record.experiment.transfer.images == (is_kept.sum(), len(labels))
    assert "demo to other" in build_site().read_text("utf-8")
    czsl_bench.export_results(out=tmp_path / "all.jsonl")
    assert record.id in czsl_bench.import_results(tmp_path / "all.jsonl")["present"]
