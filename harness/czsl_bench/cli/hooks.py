"""The built-in commands, registered through the same hook as a plugin's."""

from czsl_bench import CommandSpec, hookimpl


@hookimpl
def czsl_commands() -> list[CommandSpec]:
    commands = [
        ("run", "runs:run", "Fit a method, score it and record the result."),
        ("rescore", "runs:rescore", "Score a run's checkpoint again, without training."),
        ("evaluate", "runs:evaluate", "Compute the metrics of anybody's score matrix."),
        ("sweep", "sweeps:sweep", "Run every combination that a TOML file asks for."),
        ("tune", "sweeps:tune", "Search a method's settings on validation, and run the best."),
        ("predict", "models:predict", "Tag images with a run's model."),
        ("retrieve", "models:retrieve", "Find the best images for a pair."),
        ("explain", "models:explain", "Draw why a model answers as it does."),
        ("transfer", "models:transfer", "Score a run's model on another dataset."),
        ("list", "listing:list_", "Show the methods, datasets, backbones or plugins."),
        (
            "results",
            "results:results",
            "List, compare, export, import or delete the recorded runs.",
        ),
        ("cache", "cache:cache", "See what the cache holds, and get the space back."),
    ]
    return [
        CommandSpec(name=name, summary=summary, target=f"czsl_bench.cli.{target}")
        for name, target, summary in commands
    ]
