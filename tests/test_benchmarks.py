"""The `gpu` benchmark case at a small size, on any device."""

import numpy as np
import torch
from benchmarks.cases.gpu import iter_stages

from czsl_bench import Runtime, load_backbone


def test_gpu_stages_extract_train_and_score(tmp_path, cache_directory):
    backbone = load_backbone("tiny")
    stages = iter_stages(Runtime.choose(), backbone, (6, 6, 20, 5), (70, 5, 40), tmp_path)
    source, _, (metrics,) = (workload() for _, workload in stages)
    features = source.take(np.arange(len(source)))
    assert features["patches"].shape == (115, 16, 64)
    assert torch.tensor(list(metrics.values())).isfinite().all()
