"""The hook specifications. A hook only returns specs, and must not import heavy modules."""

from collections.abc import Iterable

import pluggy

from czsl_bench.plugins.specs import (
    BackboneSpec,
    CommandSpec,
    DatasetSpec,
    MethodSpec,
    SemanticsSpec,
)

PROJECT = "czsl_bench"
"""The pluggy project, and the entry-point group that plugins declare."""

API_VERSION = 1
"""Incremented on a breaking change. A plugin's module may declare its version as `CZSL_API`."""

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def czsl_datasets() -> Iterable[DatasetSpec]:
    """Datasets by name, and readers of directories."""
    raise NotImplementedError


@hookspec
def czsl_backbones() -> Iterable[BackboneSpec]:
    """Image towers, with or without a text tower."""
    raise NotImplementedError


@hookspec
def czsl_methods() -> Iterable[MethodSpec]:
    """Methods to benchmark."""
    raise NotImplementedError


@hookspec
def czsl_semantics() -> Iterable[SemanticsSpec]:
    """Sources of a vector for each name."""
    raise NotImplementedError


@hookspec
def czsl_commands() -> Iterable[CommandSpec]:
    """Commands of `czsl-bench`."""
    raise NotImplementedError
