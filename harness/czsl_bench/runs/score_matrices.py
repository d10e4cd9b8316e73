"""`czsl-bench evaluate`."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from czsl_bench.audit.validation import drop_missing_images
from czsl_bench.data.constants import SPLITS, check_setting
from czsl_bench.data.dataset import Dataset
from czsl_bench.data.folds import make_fold
from czsl_bench.data.settings import get_setting
from czsl_bench.plugins.registry import load_dataset
from czsl_bench.protocol.digest import Digest, resolve_top_k
from czsl_bench.protocol.matrix import digest_matrix, open_matrix
from czsl_bench.protocol.metrics import compute_metrics
from czsl_bench.utils.errors import make_unknown_name_error


def evaluate(
    scores: str | Path | ArrayLike,
    dataset: str | Path | Dataset,
    setting: str,
    *,
    split: str = "test",
    top_k: int | None = None,
) -> pd.DataFrame:
    """The metrics of a score matrix, or of a `.npy` file of one, as one row. No image is read.

    The matrix has a row for each image of the split, in metadata order. Its columns are all pairs,
    attribute-major, or in the closed world the sorted union of the three pair lists. For classes
    they are all classes, or in `zsl` the unseen ones, and `gzsl` takes the scores as calibrated.
    """
    dataset = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    digest = compute_digest(scores, dataset, setting, split, top_k)
    labels = {"dataset": dataset.name, "setting": setting, "split": split, "top_k": digest.top_k}
    return pd.DataFrame([labels | compute_metrics(digest)])


def compute_digest(
    scores: str | Path | ArrayLike, dataset: Dataset, setting: str, split: str, top_k: int | None
) -> Digest:
    setting = get_setting(setting).name
    if split not in SPLITS[1:]:
        raise make_unknown_name_error("split", split, SPLITS[1:])
    check_setting(dataset.name, setting, dataset.settings)
    matrix = Path(scores) if isinstance(scores, str | Path) else np.asarray(scores)
    shape = open_matrix(matrix).shape[:1]
    if shape != (len(dataset.samples[split]),):
        present = drop_missing_images(dataset)  # As a run on this copy has them.
        dataset = present if shape == (len(present.samples[split]),) else dataset
    dataset.check(split)
    top_k = resolve_top_k(top_k, dataset)
    return digest_matrix(matrix, make_fold(dataset, setting, split).dataset, split, setting, top_k)
