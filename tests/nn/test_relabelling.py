"""The transductive relabelling loop."""

import pytest
import torch

from czsl_bench.nn import relabel


@pytest.mark.parametrize("iterations", range(1, 12))
def test_relabel_cycle_detection_matches_full_iteration(iterations):
    images, calls = torch.eye(3), []

    def rotate_means(means):
        calls.append(means)
        return means.roll(1, 0)

    assert relabel(images, images, rotate_means, iterations).equal(
        images.roll(iterations, 0).double()
    )
    assert len(calls) <= 6
