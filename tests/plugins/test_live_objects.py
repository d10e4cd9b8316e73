"""The description of code that has no file, such as a notebook's."""

import pytest

from czsl_bench.plugins.live_objects import describe_object

CELL = """
import functools, pathlib, types, torch
options, path, dtype = types.SimpleNamespace(tau=1), pathlib.Path("a"), torch.float32
table = torch.ones(2000)

@functools.cache
def get_width():
    return 8

class Model(torch.nn.Module):
    activation = torch.relu

    @torch.no_grad()
    def forward(self, x, scale=2.0):
        return self.activation(x[1:3] * scale + table).to(dtype), options.tau, path, get_width()
"""


def describe_cell(cell):
    exec(cell, namespace := {"__name__": "__main__"})
    return describe_object(namespace["Model"], set())


def test_description_is_stable_across_executions():
    assert describe_cell(CELL) == describe_cell("# A comment.\nunrelated = 3\n" + CELL)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("tau=1", "tau=9"),
        ('Path("a")', 'Path("b")'),
        ("float32", "float16"),
        ("ones(2000)", "ones(2000); table[1000] = 0"),
        ("return 8", "return 9"),
        ("relu", "tanh"),
        ("    @torch.no_grad()\n", ""),
        ("scale=2.0", "scale=3.0"),
        ("1:3", "1:4"),
    ],
)
def test_description_follows_every_edit(old, new):
    assert describe_cell(CELL.replace(old, new)) != describe_cell(CELL)
