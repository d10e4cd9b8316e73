"""Row-wise top-k selection."""

import numpy as np
import torch
from hypothesis import given, strategies as st

from czsl_bench.scoring.topk import select_top_columns


@given(
    seed=st.integers(0, 2**32 - 1),
    k=st.integers(1, 4),
    width=st.integers(1, 20_000),
    levels=st.integers(1, 3000),
)
def test_select_top_columns_matches_stable_sort(seed, k, width, levels):
    scores = np.random.default_rng(seed).integers(0, levels, (5, width)).astype("f4")
    values, columns = select_top_columns(torch.from_numpy(scores), k)
    assert columns.tolist() == (-scores).argsort(1, kind="stable")[:, :k].tolist()
    assert values.tolist() == (-np.sort(-scores))[:, :k].tolist()


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 5000), st.sampled_from([3, 3000]))
def test_select_top_columns_matches_stable_sort_for_larger_k(seed, k, width, distinct_count):
    scores = np.random.default_rng(seed).integers(0, distinct_count, (3, width)).astype("f4")
    values, columns = select_top_columns(torch.from_numpy(scores), k)
    assert columns.tolist() == (-scores).argsort(kind="stable")[:, :k].tolist()
    assert values.tolist() == (-np.sort(-scores))[:, :k].tolist()
