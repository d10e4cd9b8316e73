"""`list`."""

from typing import Any

import click

from czsl_bench.cli.output import json_option, print_json, print_table
from czsl_bench.plugins.registry import get_registry
from czsl_bench.plugins.specs import MethodSpec, Spec


@click.command("list")
@click.argument(
    "kind", type=click.Choice(["methods", "datasets", "backbones", "semantics", "plugins"])
)
@json_option
def list_(kind: str, as_json: bool) -> None:
    """Show what is installed."""
    if kind == "plugins":
        rows = [
            {"name": plugin.name, "module": plugin.module, "status": plugin.error or "ok"}
            for plugin in get_registry().plugins
        ]
    else:
        rows = [_describe_spec(spec) for spec in getattr(get_registry(), kind)]
    (print_json if as_json else print_table)(rows)


def _describe_spec(spec: Spec) -> dict[str, Any]:
    if isinstance(spec, MethodSpec):
        details = {"settings": " ".join(spec.settings), "backbone": spec.backbone}
        return {"name": spec.name, **details, "summary": spec.summary}
    return {"name": spec.name, "summary": spec.summary}
