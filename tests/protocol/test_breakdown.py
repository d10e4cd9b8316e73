"""Accuracy per pair, attribute and object."""

import numpy as np

import synthetic_data
from czsl_bench.protocol.breakdown import find_extreme_accuracies
from czsl_bench.protocol.matrix import digest_matrix


def test_extreme_accuracies_match_predictions():
    data = synthetic_data.make_labelled_dataset(2, 2, [0, 3], [0] * 6 + [1] * 5 + [3] * 5 + [2])
    predicted = [0, 0, 0, 1, 2, 3] + [1] * 5 + [1] * 5 + [2]
    actual = find_extreme_accuracies(digest_matrix(np.eye(4)[predicted], data, "test", "ow", 1), 0)
    assert actual["pairs"] == [("a000 o001", 5, 100), ("a000 o000", 6, 50), ("a001 o001", 5, 0)]
    assert actual["attributes"] == [("a000", 11, 900 / 11), ("a001", 6, 100 / 6)]
    assert actual["objects"] == [("o001", 10, 100), ("o000", 7, 500 / 7)]
