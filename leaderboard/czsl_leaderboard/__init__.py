"""Registers the commands of the static leaderboard, the papers' tables, plots and the demo."""

from czsl_bench import CommandSpec, hookimpl


@hookimpl
def czsl_commands() -> list[CommandSpec]:
    return [
        CommandSpec(
            name="leaderboard",
            summary="Build the static site from the recorded runs.",
            target="czsl_leaderboard.cli:leaderboard",
        ),
        CommandSpec(
            name="reproduce",
            summary="Run a paper's table beside its published figures, or repeat a run.",
            target="czsl_leaderboard.cli:reproduce",
        ),
        CommandSpec(
            name="plot",
            summary="Draw a metric over a key that was swept.",
            target="czsl_leaderboard.cli:plot",
        ),
        CommandSpec(
            name="demo",
            summary="Run methods on generated data and build their leaderboard.",
            target="czsl_leaderboard.cli:demo",
        ),
    ]
