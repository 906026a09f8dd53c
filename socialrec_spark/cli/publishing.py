"""Add a model to a folder of versions."""

from types import EllipsisType

import click

from socialrec_spark.engine.versions import Versions
from socialrec_spark.ml.model import RecommenderModel


def publish(model: RecommenderModel, versions: Versions, expected: str | EllipsisType | None = ...) -> None:
    """`expected` is the version that the model was made from: see `Versions.publish`."""
    folder = versions.create()
    try:
        model.write_to(folder)
        versions.publish(folder, expected)
    except Exception:
        versions.discard(folder)
        raise
    live = versions.live()
    note = "" if live == folder.name else f"; the live one is {live}"
    click.echo(f"Published version {folder.name} in {str(versions.root).removeprefix('file:')}{note}")
