"""Properties of `split_rows`."""

import random

import pytest
from hypothesis import assume, given, strategies as st

from czsl_bench import SPLITS, BenchError
from czsl_datasets.custom.splitter import SplitConfig, split_rows
from czsl_datasets.rows import Row

LABELS = st.tuples(st.sampled_from("abcd"), st.sampled_from("wxyz"), st.integers(0, 150))
FRACTIONS = st.floats(0.01, 0.99)


@given(st.lists(LABELS, min_size=12, max_size=150), st.integers(0, 99), FRACTIONS, FRACTIONS)
def test_split_rows_satisfies_invariants(labels, seed, unseen_fraction, held_out_fraction):
    rows = [Row(f"{n}.png", attr, obj, "") for n, (attr, obj, _) in enumerate(labels)]
    pixel_hashes = {row.image: str(label[2]) for row, label in zip(rows, labels, strict=True)}
    split_config = SplitConfig(seed, unseen_fraction, held_out_fraction)
    try:
        assigned_rows = split_rows(rows, pixel_hashes, split_config)
    except BenchError:
        assume(False)
    assert sorted(pixel_hashes[row.image] for row in assigned_rows) == sorted(
        set(pixel_hashes.values())
    )
    assert {row._replace(set="") for row in assigned_rows} <= set(rows)
    train, val, test = (
        {(r.attr, r.obj) for r in assigned_rows if r.set == split} for split in SPLITS
    )
    assert {name for pair in train for name in pair} == {
        n for r in assigned_rows for n in (r.attr, r.obj)
    }
    assert all(pairs & train and pairs - train for pairs in (val, test))
    assert val & test <= train
    assert (
        split_rows(random.Random(seed).sample(rows, len(rows)), pixel_hashes, split_config)
        == assigned_rows
    )


@given(st.integers(0, 10**6), st.floats(0.1, 0.5), st.floats(0.1, 0.8))
def test_split_rows_meets_fractions_on_large_dataset(seed, unseen_fraction, held_out_fraction):
    rows = [Row(f"{n}", f"a{n % 10}", f"o{n // 10 % 10}", "") for n in range(1000)]
    pixel_hashes = {row.image: row.image for row in rows}
    assigned_rows = split_rows(
        rows, pixel_hashes, SplitConfig(seed, unseen_fraction, held_out_fraction)
    )
    train = [(row.attr, row.obj) for row in assigned_rows if row.set == "train"]
    assert len(set(train)) == 100 - round(100 * unseen_fraction)
    assert len(train) == pytest.approx(10 * len(set(train)) * (1 - held_out_fraction), abs=1)
    assert all(abs(train.count(pair) - 10 * (1 - held_out_fraction)) < 2 for pair in set(train))
    assert assigned_rows != split_rows(
        rows, pixel_hashes, SplitConfig(seed + 1, unseen_fraction, held_out_fraction)
    )
