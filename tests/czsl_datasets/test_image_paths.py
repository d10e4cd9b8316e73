"""Matching of listed image names to the files on disk."""

import pytest

from archive_server import write_files
from czsl_datasets.image_paths import find_files


def test_find_files_never_matches_file_of_another_row(tmp_path):
    write_files(tmp_path, {"a_b.jpg": b"", "C.jpg": b"", "c.JPG": b""})
    assert find_files(tmp_path, ["a b.jpg", "a_b.jpg", "c.jpg"]) == [None, "a_b.jpg", None]


BRAND_SPELLINGS = ["Levi's&#174; Shoes", "Levi's® Shoes", "Levi's&reg; Shoes", "Levi’s® Shoes"]
BRAND_SPELLINGS += ["Levi_s&#174_ Shoes", "Levi_s__174__Shoes", "Levi'sÂ® Shoes", "Levis Shoes"]
BRAND_SPELLINGS += ["Levi%27s%26%23174%3B%20Shoes", "Levi's? Shoes", "Levi&#39;s\ufffd Shoes"]


@pytest.mark.parametrize("on_disk", BRAND_SPELLINGS)
def test_find_files_matches_directory_in_any_symbol_encoding(tmp_path, on_disk):
    write_files(tmp_path, {f"Boots/{on_disk}/1.jpg": b"", "Boots/Levi's® Kids/1.jpg": b""})
    for listed in BRAND_SPELLINGS:
        assert find_files(tmp_path, [f"Boots/{listed}/1.jpg"]) == [f"Boots/{on_disk}/1.jpg"]


@pytest.mark.parametrize(
    ("on_disk", "listed"),
    [
        (["Levi's®/1.jpg", "Levis/1.jpg"], ["Levi's&#174;/1.jpg"]),
        (["Levis/1.jpg"], ["Levi's/1.jpg", "Levis®/1.jpg"]),
        (["C/1.jpg"], ["C++/1.jpg"]),
        (["size 15/1.jpg"], ["size 1.5/1.jpg"]),
        (["红色/1.jpg"], ["蓝色/1.jpg"]),
        (["11_1/1.jpg"], ["1_11/1.jpg"]),
        (["a/12.jpg"], ["a/1_2.jpg"]),
    ],
)
def test_find_files_rejects_ambiguous_or_different_name(tmp_path, on_disk, listed):
    write_files(tmp_path, dict.fromkeys(on_disk, b""))
    assert find_files(tmp_path, listed) == [None] * len(listed)
