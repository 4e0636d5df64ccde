"""The command line."""

from __future__ import annotations

import os
import sys

import click

from halide_ir import InterpreterError, ParseError
from trim_noops.cli.files import Refusal
from trim_noops.cli.run import run
from trim_noops.cli.trim import trim
from trim_noops.cli.verify import verify

_SUBCOMMANDS = {"run": run, "verify": verify}


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 when done, 1 if `verify` found a difference, and 2 for bad input or usage."""
    arguments = sys.argv[1:] if arguments is None else arguments
    command, name = trim, "trim-noops"
    if arguments and arguments[0] in _SUBCOMMANDS:
        command, name, arguments = (
            _SUBCOMMANDS[arguments[0]],
            f"{name} {arguments[0]}",
            arguments[1:],
        )
    sys.exit(_status_of(command, name, arguments))


def _status_of(command: click.Command, name: str, arguments: list[str]) -> int:
    try:
        with command.make_context(name, arguments) as context:
            status = command.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return 2
    except (ParseError, InterpreterError, Refusal) as error:
        click.echo(error, err=True)
        return 2
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        os._exit(130)  # An orderly exit would pull Z3's memory from under a running check.
    except BrokenPipeError:
        # Python flushes again on the way out, and would report the same error then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return int(status or 0)
