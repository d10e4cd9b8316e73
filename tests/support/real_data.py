"""Datasets built from the real pair lists in the shared data directory."""

import shutil

import torch

import czsl_bench
from czsl_datasets.standard_layout import METADATA, PAIR_LISTS


def load_pair_lists(shared_data, name, output_directory):
    """Copy the pair lists of benchmark `name` to `output_directory`, and load it without images."""
    shutil.copytree(shared_data / "splits" / name / PAIR_LISTS, output_directory / PAIR_LISTS)
    torch.save([], output_directory / METADATA)
    return czsl_bench.load_dataset(output_directory)
