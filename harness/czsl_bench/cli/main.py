"""The `czsl-bench` entry point. A command's module is imported only when it runs."""

import logging
import sys
from collections.abc import Sequence
from typing import Any

import click

from czsl_bench.plugins.registry import get_registry, load_plugin
from czsl_bench.utils.errors import BenchError

EXIT_INTERRUPTED = 130


def _load_plugins(_context: click.Context, _option: Any, files: Sequence[str]) -> None:
    try:
        for file in files:
            load_plugin(file)
    except BenchError as error:
        raise click.ClickException(str(error)) from error


_PLUGIN_OPTION = click.Option(
    ["--plugin"],
    multiple=True,
    metavar="FILE.py",
    is_eager=True,
    expose_value=False,
    callback=_load_plugins,
    help="Load a plugin that is one file. May repeat.",
)


def _add_plugin_option(command: click.Command) -> click.Command:
    if _PLUGIN_OPTION not in command.params:
        command.params.append(_PLUGIN_OPTION)
        for subcommand in getattr(command, "commands", {}).values():
            _add_plugin_option(subcommand)
    return command


class PluginGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [spec.name for spec in get_registry().commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return _add_plugin_option(get_registry().commands.find(cmd_name).load())

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(spec.name, spec.summary) for spec in get_registry().commands])

    def invoke(self, ctx: click.Context) -> Any:
        """Report input and environment errors in one message. Other errors keep their traceback."""
        try:
            return super().invoke(ctx)
        except BenchError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}.") from error
        except KeyboardInterrupt:
            click.echo(
                "Interrupted. Runs, downloads and features are kept, and the same command "
                "continues.",
                err=True,
            )
            sys.exit(EXIT_INTERRUPTED)


@_add_plugin_option
@click.group(cls=PluginGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="czsl-bench")
def main() -> None:
    """A benchmark harness for compositional zero-shot learning."""
    from czsl_bench.utils.progress import ConsoleHandler, log

    log.handlers, log.propagate = [ConsoleHandler()], False
    log.setLevel(logging.INFO)
