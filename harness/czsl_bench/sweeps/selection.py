"""`--only`: the runs of a sweep file that have certain datasets, backbones or methods."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from czsl_bench.utils.errors import BenchError, make_unknown_name_error

type RunTable = tuple[Path, dict[str, Any]]
"""A `[[runs]]` table before validation, with the path of its file."""

_AXES = {"dataset": "datasets", "backbone": "backbones", "method": "methods"}


def select_runs(
    tables: Sequence[RunTable], only: Mapping[str, str | Sequence[str]]
) -> Sequence[RunTable]:
    """Restrict each axis to its values in `only`, and drop the tables with none left."""
    accepted = {}
    for key, values in only.items():
        if key not in _AXES:
            raise make_unknown_name_error("key of --only", key, _AXES)
        accepted[_AXES[key]] = to_list(values)
        listed = {str(name) for _, table in tables for name in to_list(table.get(_AXES[key], []))}
        if not listed:
            raise BenchError(f"--only {key} selects nothing, since the sweep names no {key}.")
        for value in set(to_list(values)) - listed:
            raise make_unknown_name_error(f"{key} of this sweep", value, listed)

    selected = []
    for path, table in tables:
        axes = {
            axis: [name for name in to_list(table.get(axis, [])) if name in values]
            for axis, values in accepted.items()
        }
        if all(axes.values()):
            selected.append((path, table | axes))
    if not selected:
        conditions = (f"{key}={' or '.join(to_list(values))}" for key, values in only.items())
        raise BenchError(f"No run of the sweep has {' and '.join(conditions)}.")
    return selected


def to_list(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple | range) else [value]
    return [str(item) if isinstance(item, Path) else item for item in values]
