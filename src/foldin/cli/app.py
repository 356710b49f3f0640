"""The list of commands, and how a run ends."""

import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from foldin import __version__, progress
from foldin.cli import (
    changes,
    demo,
    evaluation,
    exports,
    fitting,
    lists,
    maintenance,
    predictions,
    reading,
    serve,
)
from foldin.cli.output import compile_notice, notice
from foldin.cli.parsing import Command, Group, with_groups_spread
from foldin.errors import FoldinError

_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Start": [demo.demo, reading.inspect, fitting.fit, serve.serve],
    "Lists": [lists.recommend, lists.trending, lists.similar, lists.audience],
    "One user and item": [predictions.predict, predictions.explain, changes.rate, changes.record],
    "Change": [
        fitting.update,
        changes.forget,
        changes.merge,
        changes.hide,
        fitting.weigh,
        fitting.refresh,
    ],
    "Maintain": [
        maintenance.info,
        exports.export,
        exports.vectors,
        maintenance.backup,
        maintenance.repair,
    ],
    "Measure": [evaluation.evaluate, evaluation.replay, evaluation.tune, evaluation.reproduce],
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"foldin {__version__}")
        raise typer.Exit


def _foldin(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """A recommender that learns each new rating, user and item at once, with no retraining.

    Examples:
      foldin demo
      foldin fit ratings.csv --items movies.csv -o films.foldin
      foldin rate films.foldin ann 318 5
      foldin recommend films.foldin ann
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=Group,
        callback=_foldin,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for panel, commands in _COMMANDS.items():
        for command in commands:
            app.command(cls=Command, rich_help_panel=panel)(with_groups_spread(command))
    return app


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        with progress.watching(compile_notice):
            status = build_app()(arguments or ["--help"], "foldin", standalone_mode=False)
        sys.stdout.flush()
    except FoldinError as error:
        notice(f"Error: {error}")
        return 1
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        sentence = error.format_message().replace("Value error, ", "")
        sentence += "" if sentence.endswith((".", "?")) else "."
        notice(f"Error: {sentence} See {context.command_path if context else 'foldin'} --help.")
        return error.exit_code
    except OSError as error:
        _drop_unwritable_output()
        if isinstance(error, BrokenPipeError):
            return 1  # as Typer does
        name = f"{error.filename}: " if error.filename else ""
        notice(f"Error: {name}{error.strerror or error}.")
        return 1
    except MemoryError:
        notice("Error: There is not enough memory for this.")
        return 1
    return int(status or 0)


def _drop_unwritable_output() -> None:
    """Or Python would try it again on exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
