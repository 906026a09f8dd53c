"""The `socialrec` command, and the entry point of the jobs."""

import sys
from importlib import import_module

import click

from socialrec_spark.errors import SocialRecError

COMMANDS = (
    "train",
    "score",
    "recommend",
    "evaluate",
    "update",
    "versions",
    "embed",
    "compare",
    "tune",
    "analyze",
    "reproduce",
    "generate",
)


class _Commands(click.Group):
    """Each command is the `command` of the module of its name. Those import Spark only once they run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"socialrec_spark.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="socialrec-spark")
def socialrec() -> None:
    """Recommenders on Spark for ratings or likes with a social graph."""


def main(*first: str) -> None:
    """Run the command line; a job gives its command as `first`."""
    try:
        socialrec.main([*first, *sys.argv[1:]], prog_name="socialrec")
    except SocialRecError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
