"""Records of generated scores, for the tests of results tables and the leaderboard."""

from dataclasses import replace

import numpy as np
from benchmarks import records

import synthetic_data
from czsl_bench.results import Store

DATASET = synthetic_data.make_labelled_dataset(3, 4, np.arange(6), np.resize(np.arange(12), 240))
# Has the metacharacters of CSV formulas, HTML, Jinja, paths and LaTeX.
INJECTION_TEXT = (
    "=</script><img src=//x.test/a onerror=alert(1)>'\"{{7*7}} ../\\input{x}%$&_#^~|*é汉😀;@"
)


def make_record(method="linear", val=1.0, test=1.0, seed=0, data=DATASET, **fields):
    """`val` and `test` are added to the true pair's score in that split."""
    experiment = records.make_experiment(data, method, **fields)
    digests = [
        records.make_digest(data, margin, seed, experiment.setting, experiment.top_k)
        for margin in (val, test)
    ]
    return records.make_record(experiment, *digests, seed)


def store_records(*runs):
    Store().merge(("", run) for run in runs)
    return runs


def make_injection_records():
    vocabulary = replace(DATASET.vocabulary, attrs=(INJECTION_TEXT, "b", "c"))
    data = replace(DATASET, name=INJECTION_TEXT, vocabulary=vocabulary)
    source = {"name": INJECTION_TEXT, "fingerprint": "0"}
    fields = {
        "tag": INJECTION_TEXT,
        "backbone": INJECTION_TEXT,
        "semantics": [source],
        "data": data,
    }
    return [
        make_record(INJECTION_TEXT, changes={INJECTION_TEXT: INJECTION_TEXT}, **fields),
        make_record("[*", data=data),
    ]


def store_table_records():
    """Store 2 methods × 2 seeds × 2 datasets, in that order, and then one variant."""
    second = synthetic_data.make_labelled_dataset(3, 4, np.arange(5), np.resize(np.arange(12), 120))
    runs = [
        make_record(method, test=margin, seed=seed, data=dataset)
        for method, margin in (("weak", 1), ("good", 2))
        for seed in (0, 1)
        for dataset in (DATASET, replace(second, name="two"))
    ]
    return store_records(*runs, make_record("good", val=0, test=9, changes={"oga": False}))
