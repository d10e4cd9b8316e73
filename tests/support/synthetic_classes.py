"""Small generated datasets of classes, as arrays and in both layouts."""

import numpy as np
from scipy.io import savemat

from czsl_datasets.classes.xlsa import FEATURES_FILE, SPLITS_FILE

QUICK_OVERRIDES = {
    "cla": {"sigma": 0.3, "lam": 10, "iterations": 50},
    "kmeans": {"sigma": 0.3, "lam": 10, "iterations": 9},
    "eszsl": {"gamma": 1, "lam": 0.1},
    "sae": {"lam": 3, "direction": "s-to-v"},
    "sync": {"log2_lam": -12, "sigma": 4},
    "sp": {"log2_lam": -12, "sigma": 4, "iterations": 5},
    "dmap": {"gamma": 10, "lam": 1, "members": 5, "centre": False},
    "sje": {"lr": 0.1, "epochs": 8},
    "latem": {"lr": 0.1, "matrices": 2, "epochs": 15},
}
"""By class-level method: fixed hyperparameters, which make a run fast."""


def make_xlsa_arrays(train=12, val=4, unseen=4, width=24, noise=0.5, seed=0):
    """The variables of the xlsa17 files. Classes differ in size, and `att` predicts their means."""
    random, count = np.random.default_rng(seed), train + val + unseen
    att, word_projection = random.normal(size=(5, count)), random.normal(size=(5, 7))
    labels = random.permutation(np.repeat(np.arange(count), 10 + np.arange(count) % 7 * 2))
    means = random.normal(size=(width, 5)) @ att
    features = means[:, labels] + noise * random.normal(size=(width, len(labels))) * 3 + 1
    sample_indices = np.arange(len(labels))
    is_test = (labels >= train + val) | (sample_indices % 4 == 0)
    split_masks = {
        "trainval_loc": ~is_test,
        "train_loc": ~is_test & (labels < train),
        "val_loc": ~is_test & (labels >= train),
        "test_seen_loc": is_test & (labels < train + val),
        "test_unseen_loc": labels >= train + val,
    }
    return {
        "features": features.astype("f4"),
        "labels": labels[:, None].astype("u1") + 1,
        "att": att,
        "words": word_projection.T @ att + random.normal(size=(7, count)),
        "allclasses_names": np.array([[f"{n + 1:03}.Kind_{n:02}"] for n in range(count)], object),
        **{key: sample_indices[mask, None].astype("u2") + 1 for key, mask in split_masks.items()},
    }


def write_xlsa(root, variables=None, **changes):
    """Write the xlsa17 files. A value of None in `changes` omits that variable."""
    variables = {
        k: v for k, v in ((variables or make_xlsa_arrays()) | changes).items() if v is not None
    }
    root.mkdir(parents=True, exist_ok=True)
    savemat(root / FEATURES_FILE, {key: variables.pop(key) for key in ("features", "labels")})
    if "words" in variables:
        savemat(root / "words_splits.mat", {"att": variables.pop("words")})
    savemat(root / SPLITS_FILE, variables)
    return root


def write_custom_dataset(root, variables=None):
    """Write `variables` in the layout for custom class datasets."""
    variables = variables or make_xlsa_arrays()
    names = np.array([f"kind {n:02}" for n in range(variables["att"].shape[1])])
    labels = names[variables["labels"][:, 0] - 1]
    splits = np.full(len(labels), "test", object)
    for split in ("train", "val"):
        splits[variables[f"{split}_loc"] - 1] = split
    (root / "semantics").mkdir(parents=True)
    np.save(root / "features.npy", variables["features"].T)
    write_rows(root / "labels.csv", [("class", "split"), *zip(labels, splits, strict=True)])
    (root / "unseen.txt").write_text("\n".join(set(labels[variables["test_unseen_loc"][:, 0] - 1])))
    rows = ([name, *row] for name, row in zip(names, variables["att"].T.tolist(), strict=True))
    write_rows(root / "semantics" / "att.csv", rows)
    return root


def write_rows(path, rows, separator=","):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), "utf-8")
    return path
