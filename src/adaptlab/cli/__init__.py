"""The `adaptlab` command.

Each module in `commands/` defines a function `command`, which runs under the module's name. They
import the numerical libraries inside that function, so that `--help` does not wait for them.
"""

import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from adaptlab.cli import commands
from adaptlab.cli.interrupts import stopping_cleanly
from adaptlab.cli.output import note

INTERRUPTED = 130
USAGE = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A refusal is one line on standard error."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        with warnings.catch_warnings(), stopping_cleanly():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            # Not through Typer's own `main`, which takes any EOFError for the user's giving up.
            command = typer.main.get_command(_application(arguments[0]))
            with command.make_context("adaptlab", arguments) as context:
                command.invoke(context)
            sys.stdout.flush()
    except typer.Exit as request:
        return request.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has what it wanted, as in `adaptlab ... | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except typer.TyperException as error:
        note(error.format_message())
        return USAGE
    except (ValueError, TypeError, OSError, EOFError, ArithmeticError, MemoryError) as error:
        note(_explain(error))
        return 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory. {error}"
    return str(error) or type(error).__name__


def _application(wanted: str) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    application.callback()(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [wanted] if wanted in names else names:
        if not name.startswith("_"):
            module = importlib.import_module(f"{commands.__name__}.{name}")
            application.command(name)(module.command)
    return application


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"adaptlab {version('adaptlab')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fast adaptive filters, and learning curves that say when they can be trusted.

    A signal is FILE or FILE:COLUMNS: names, or numbers counted from 1, separated by commas.
    """
