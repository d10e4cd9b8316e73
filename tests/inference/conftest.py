"""Fixtures of the inference tests."""

import pytest

from czsl_bench import load_dataset
from synthetic_data import (
    run_method,
)


@pytest.fixture
def demo_dataset():
    return load_dataset("demo")


@pytest.fixture
def trained_record(built_models):
    return run_method("linear", "demo", "ow", overrides={"epochs": 6, "batch_size": 32})[0]
