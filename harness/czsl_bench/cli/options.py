"""Options that several commands share."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import click

from czsl_bench.data.constants import SETTINGS

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

SETTING_CHOICE = click.Choice(SETTINGS)
TUNING_CHOICE = click.Choice(["frozen", "adapters", "full"])


def combine_options(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _split_assignment(item: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in item.partition("="))
    if not equals:
        raise click.BadParameter(f"{item!r} is not KEY=VALUE.")
    return key, value


def _parse_overrides(_context: click.Context, _option: Any, items: Sequence[str]) -> dict[str, Any]:
    """Parse `--set` items. Lists are JSON; other values stay strings for the config to parse."""
    overrides = {}
    for key, value in map(_split_assignment, items):
        try:
            overrides[key] = json.loads(value) if value.startswith("[") else value
        except ValueError:
            raise click.BadParameter(f"{value!r} is not a JSON list.") from None
    return overrides


def _parse_selection(
    _context: click.Context, _option: Any, items: Sequence[str]
) -> dict[str, list[str]]:
    selection: dict[str, list[str]] = {}
    for key, value in map(_split_assignment, items):
        selection.setdefault(key, []).append(value)
    return selection


set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_overrides,
    help="Change a key of the method. A list, such as [0.1,1], is searched. May repeat.",
)
dataset_option = click.option(
    "--dataset", required=True, metavar="NAME|PATH", help="See `list datasets`."
)
top_k_option = click.option(
    "--top-k",
    type=int,
    metavar="K",
    help="A hit has the true pair in the top K. By default 1, or the dataset's convention.",
)
hardware_options = combine_options(
    click.option("--device", metavar="cpu|cuda[:N]", help="By default CUDA, if there is one."),
    click.option(
        "--precision",
        metavar="float32|bfloat16|float16",
        help="By default the fastest on the device.",
    ),
)
changed_code_option = click.option(
    "--allow-changed-code",
    is_flag=True,
    help="Load the checkpoint even if edited code gives other scores with it.",
)
filter_options = combine_options(
    *(
        click.option(f"--{name}", help="Only the runs with this one.")
        for name in ("method", "dataset", "setting", "backbone", "tag")
    )
)
scoring_options = combine_options(
    click.option(
        "--feasibility",
        metavar="NAME|FILE|none",
        help="Filter the open world, by a semantic source or a .npy of scores.",
    ),
    set_option,
    click.option("--val-only", is_flag=True, help="Never touch the test split."),
    click.option("--tag", help="A label that keeps these runs apart from others."),
    hardware_options,
)
fitting_options = combine_options(
    click.option("--method", required=True, metavar="NAME", help="See `list methods`."),
    dataset_option,
    click.option("--backbone", metavar="NAME", help="By default the best in the method's paper."),
    click.option(
        "--semantics",
        multiple=True,
        metavar="NAME|FILE",
        help="Vectors for the names, or a source of the dataset's own. May repeat.",
    ),
    click.option("--descriptions", metavar="FILE", help="Sentences about each pair, for plid."),
    click.option(
        "--tune",
        type=TUNING_CHOICE,
        help="What to train of the image tower. By default as the method's preset has it.",
    ),
    top_k_option,
)
sweep_options = combine_options(
    click.option(
        "--only",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_parse_selection,
        help="Keep the file's runs with this dataset, backbone or method. May repeat.",
    ),
    click.option(
        "--dataset",
        "datasets",
        multiple=True,
        metavar="NAME|PATH",
        help="In place of the file's. So are the next five.",
    ),
    click.option("--method", "methods", multiple=True, metavar="NAME"),
    click.option("--backbone", "backbones", multiple=True, metavar="NAME"),
    click.option(
        "--semantics",
        multiple=True,
        metavar="NAME|FILE",
        help="Each is run apart. A,B are used together.",
    ),
    click.option("--setting", "settings", multiple=True, type=SETTING_CHOICE),
    click.option("--seed", "seeds", multiple=True, type=int),
    set_option,
    click.option(
        "--device",
        "devices",
        multiple=True,
        metavar="cpu|cuda:N",
        help="A worker for each. By default every GPU.",
    ),
    click.option("--slurm", is_flag=True, help="Submit the jobs to Slurm, and wait for them."),
    click.option("--dry-run", is_flag=True, help="Check everything, show the plan and stop."),
)
