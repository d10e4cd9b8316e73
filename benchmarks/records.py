"""Records of generated scores, without any training. They are marked as generated."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from czsl_bench import Dataset, Record, Split
from czsl_bench.protocol import Digest
from czsl_bench.protocol.matrix import digest_matrix
from czsl_bench.protocol.metrics import find_best_bias
from czsl_bench.results import Experiment
from czsl_bench.results.record import Cost, Epoch, Evaluation, Fit


def make_digest(
    dataset: Dataset, margin: float, seed: int, setting: Any = "cw", top_k: int = 1
) -> Digest:
    """The digest of Gaussian noise, with `margin` added to the score of the true pair."""
    labels = dataset.samples["test"].labels
    scores = np.random.default_rng(seed).normal(size=(len(labels), dataset.vocabulary.pair_count))
    scores[np.arange(len(labels)), labels] += margin
    return digest_matrix(scores, dataset, "test", setting, top_k)


def make_experiment(dataset: Dataset, method: str = "linear", **fields: Any) -> Experiment:
    method_info = {
        "version": "1",
        "source_hash": "0",
        "summary": "A placeholder",
        "citation": "None.",
    }
    dataset_info: dict[str, Any] = {
        "name": dataset.name,
        "source": dataset.name,
        "fingerprint": dataset.fingerprint,
        "contents": {},
        "benchmark": dataset.benchmark,
        "blemishes": (),
        "generated": True,
    }
    backbone = fields.pop("backbone", "tiny")
    defaults: dict[str, Any] = {
        "method": {"name": method, "variant": None, **method_info},
        "config": fields.get("changes", {}),
        "changes": {},
        "dataset": dataset_info,
        "backbone": {"name": backbone, "weights": backbone, "preprocessing": {}, "stand_in": False},
        "precision": "float32",
        "semantics": (),
        "feasibility": None,
        "setting": "cw",
        "top_k": 1,
        "split": "test",
        "tag": None,
    }
    return Experiment(**defaults | fields)


def make_record(
    experiment: Experiment, val: Digest, test: Digest, seed: int = 0, epochs: int = 3
) -> Record:
    bias = find_best_bias(val)
    digests: dict[Split, Digest] = {"val": val, "test": test}
    evaluations = {split: Evaluation.from_digest(digest, bias) for split, digest in digests.items()}
    history = tuple(
        Epoch(epoch=n, loss={"pair": 3 / n, "attr": 1 / n}, val=evaluations["val"].metrics)
        for n in range(1, epochs + 1)
    )
    return Record(
        id=experiment.compute_run_id(seed),
        experiment=experiment,
        seed=seed,
        fit=Fit(tuning="frozen", features="cached", history=history, best_epoch=1),
        bias=bias,
        evaluations=evaluations,
        command=f"czsl-bench run --seed {seed}",
        finished=datetime(2020, 1, 1, tzinfo=UTC),
        hardware="none",
        libraries={},
        stages={"fit": Cost(seconds=1 + seed, peak_memory_mb=1)},
        digests=digests,
    )
