"""The names that `czsl_bench` exports."""

import re
from pathlib import Path

import czsl_bench

API_PAGE = Path(__file__).parents[2] / "docs" / "api.md"
MAX_PUBLIC_NAMES = 80


def test_public_api_names_resolve():
    assert [name for name in czsl_bench.__all__ if getattr(czsl_bench, name) is None] == []


def test_public_api_is_bounded_and_documented():
    assert len(czsl_bench.__all__) <= MAX_PUBLIC_NAMES
    code_spans = re.findall(r"(?<!`)`([^`\n]+)`", API_PAGE.read_text("utf-8"))
    # A span documents its first identifier, as in `run(method, ...)`.
    documented = {re.match(r"(?:@|czsl_bench\.)*(\w*)", span)[1] for span in code_spans}
    assert sorted(set(czsl_bench.__all__) - documented) == []
