"""The documentation names only commands, options and pages that exist."""

import re
import shlex
from pathlib import Path

import click
import pytest

from czsl_bench.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
COMMANDS = {
    line
    for text in PAGES.values()
    for block in re.findall(r"```(?:sh|yaml)\n(.*?)```", text, re.DOTALL)
    for line in re.findall(r"czsl-bench ([^&#\n]+)", block)
}


def list_anchors(page):
    titles = re.findall(r"^#+ (.+)", PAGES[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("line", sorted(COMMANDS))
def test_docs_command_parses(line):
    command, arguments = main, shlex.split(line.replace("--plugin idea.py", ""))
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), arguments.pop(0))
    assert not command.make_context("czsl-bench", arguments).args


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_docs_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in list_anchors(target), f"{file}#{anchor}"
