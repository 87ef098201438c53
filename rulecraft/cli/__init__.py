"""The command line. Each command lives in the module of its name, and loads when it is called."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module
from typing import Any

import click

from rulecraft.cli.display import progress_bar
from rulecraft.errors import RulecraftError, without_passwords
from rulecraft.support import progress
from rulecraft.support.version import VERSION

BAD_INPUT = 2
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
COMMANDS = {
    "learn": "Learn rules from a table.",
    "import": "Turn a scikit-learn, LightGBM, XGBoost or CatBoost model into rules.",
    "compile": "Write rules as Python, SQL, rule text or JSON.",
    "score": "Predict each row of a table.",
    "evaluate": "Measure rules against true labels.",
    "monitor": "Say whether new data has drifted.",
    "verify": "Show that every target gives the same answers.",
    "check": "Find gaps, dead rules and contradictions.",
    "test": "Run the tests in a rule file, or a table of cases.",
    "diff": "Show where two sets of rules decide differently.",
    "explain": "Show why a row got its decision.",
    "plot": "Draw a tree as SVG or PNG.",
    "report": "Write one HTML page to sign off.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"rulecraft.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RulecraftError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except click.UsageError as error:  # It may quote an argument.
            message = error.format_message()
            if message == without_passwords(message):
                raise
            raise click.UsageError(without_passwords(message), error.ctx) from None
        except KeyboardInterrupt:  # Click would exit with 1, which here means a finding.
            click.echo("Interrupted.", err=True)
            ctx.exit(130)
        except BrokenPipeError:  # The reader, such as `head`, has what it wanted.
            _abandon_output()
            ctx.exit(141)
        except OSError as error:  # Such as a full disk behind standard output.
            click.echo(f"Error: {without_passwords(str(error))}", err=True)
            _abandon_output()
            ctx.exit(BAD_INPUT)


def _abandon_output() -> None:
    # Otherwise Python tries to flush it again on exit, and prints a traceback.
    if sys.stdout is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="rulecraft")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Turn decision trees into rules that people can read, edit and run anywhere.

    Exit status: 0 fine, 1 a finding (a mismatch, a gap, a difference), 2 bad input.
    """
    logger, notices = logging.getLogger("rulecraft"), _Notices()
    logger.setLevel(logging.INFO)
    logger.addHandler(notices)
    ctx.call_on_close(lambda: logger.removeHandler(notices))
    progress.set_display(progress_bar)
    # Importing numba and pandas makes many objects and no garbage. Searching them for cycles, as
    # they load and again on exit, would be a quarter of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
