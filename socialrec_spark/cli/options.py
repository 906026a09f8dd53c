"""Flags that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]
ROLES = ("user", "item", "rating", "time", "src", "dst", "weight")
HEADERS = (*ROLES, "vector")
DATASETS = ("ciao", "epinions", "yelp", "douban", "filmtrust")


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def path(flag: str, help: str, required: bool = False) -> Decorator:
    return click.option(flag, metavar="PATH", required=required, help=help)


def move_column_params(params: dict[str, Any], reading: dict[str, Any]) -> None:
    """Column Params name headers in the files. The tables that come out of them have the usual names."""
    for role in ROLES:
        header = params.pop(f"{role}Col", None)
        reading[f"{role}_col"] = reading[f"{role}_col"] or header


verbose = click.option("--verbose", is_flag=True, help="Show Spark's own log.")
# A command passes all of these on to `Job`.
reading = together(
    click.option(
        "--columns",
        metavar="ROLES",
        help="The columns of a file with no header, as in item,user,rating,time.",
    ),
    click.option("--trust-columns", metavar="ROLES", help="The same for a graph, as in dst,src,weight."),
    *(
        click.option(f"--{role}-col", metavar="NAME", help=f"An unusual header of the {role} column.")
        for role in HEADERS
    ),
    click.option(
        "--encoding", metavar="NAME", help="The text files' encoding; by default, what their start suggests."
    ),
    click.option(
        "--skip-bad-rows", is_flag=True, help="Leave out and count bad rows, and do not stop at them."
    ),
    verbose,
)
public_set = together(
    click.option(
        "--dataset", type=click.Choice(DATASETS), help="A public data set in place of files; downloaded once."
    ),
    click.option("--data-dir", metavar="DIR", help="Take --dataset from DIR/NAME, and do not download it."),
)
ratings_and_trust = together(
    path("--ratings", "Ratings: a file, folder, glob or table:NAME."),
    path("--trust", "The social graph: who follows whom."),
    public_set,
)
model = click.option("--model", metavar="DIR", required=True, help="The folder of the model's versions.")
model_version = together(
    model, click.option("--version", metavar="NAME", help="A version other than the live one.")
)
overrides = click.option(
    "--set", "overrides", metavar="PARAM=VALUE", multiple=True, help="Set a Param; repeatable."
)
config = click.option("--config", type=click.Path(exists=True, dir_okay=False), help="A TOML file of Params.")
out = click.option("--out", metavar="DIR", required=True, help="A new or empty folder.")
output_format = click.option("--format", "format_", type=click.Choice(["parquet", "csv"]), default="parquet")
output_table = together(
    out,
    output_format,
    click.option("--versioned", is_flag=True, help="Add a version to --out and publish it in one step."),
)
