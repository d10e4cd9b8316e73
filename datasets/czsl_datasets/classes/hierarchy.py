"""Class vectors from child-parent rows: a 1 for the class itself, and for each of its ancestors."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from unicodedata import normalize

import numpy as np

from czsl_bench import BenchError, Vectors
from czsl_bench.utils import format_items
from czsl_datasets.custom.image_set import normalise_name

MAX_ENTRIES = 500_000_000

Node = int | str
"""A class by its index, or another node by its name."""


def find_parent_column(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the index of the header's `parent` column, or None if there is no header."""
    candidates = ([cell.lower() for cell in cells[:2]] for cells in rows)
    return next((cells.index("parent") for cells in candidates if _is_header(cells)), None)


def build_ancestor_vectors(
    path: Path,
    rows: Sequence[Sequence[str]],
    names: Sequence[str],
    find_class: Callable[[str], int | None],
) -> Vectors:
    """Return [classes, nodes]. A node may have many parents. Without a header, child is first."""

    def parse_node(text: str) -> Node:
        index = find_class(text)
        return normalise_name(normalize("NFKC", text)) if index is None else index

    parents: dict[Node, set[Node]] = defaultdict(set)
    parent_first = find_parent_column(rows) == 0
    for cells in rows:
        if len(cells) > 1 and all(cells[:2]) and not _is_header([c.lower() for c in cells[:2]]):
            child, parent = map(parse_node, cells[1::-1] if parent_first else cells[:2])
            parents[child] |= {parent} - {child}
    if missing := [name for name in names if parse_node(name) not in parents]:
        raise BenchError(
            f"{path} must have a name and its numbers on each row, or a child and its parent. "
            f"It has neither for: {format_items(missing)}."
        )
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = (names[node] if isinstance(node, int) else node for node in error.args[1])
        raise BenchError(f"{path} has a cycle: {format_items(cycle, 8, ' → ')}.") from None

    ancestor_sets, nodes = [], set[Node]()
    for name in names:
        ancestors, frontier = set[Node](), {parse_node(name)}
        while frontier:
            ancestors |= frontier
            frontier = {parent for node in frontier for parent in parents[node]} - ancestors
        ancestor_sets.append(ancestors)
        nodes |= ancestors
        if len(names) * len(nodes) > MAX_ENTRIES:
            raise BenchError(f"{path} makes more than the limit of {MAX_ENTRIES:,} numbers.")
    columns = {node: column for column, node in enumerate(sorted(nodes, key=repr))}
    vectors = np.zeros((len(names), len(columns)), np.float32)
    for vector, ancestors in zip(vectors, ancestor_sets, strict=True):
        vector[[columns[node] for node in ancestors]] = 1
    return vectors


def _is_header(cells: Sequence[str]) -> bool:
    return "parent" in cells and bool({"child", "class", "name", "node"} & set(cells))
