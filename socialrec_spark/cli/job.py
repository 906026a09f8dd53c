"""What a running command has: a Spark session, its input files and its model."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from pyspark.sql import DataFrame, SparkSession

from socialrec_spark.cli.options import HEADERS, ROLES
from socialrec_spark.data.files import EmptyInputError, ReadOptions, Table, check_roles, read_table
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.engine.outputs import write_output
from socialrec_spark.errors import InputError
from socialrec_spark.session import NO_CONNECT, classic_session, local_session

if TYPE_CHECKING:
    from socialrec_spark.data.public import PublicSet
    from socialrec_spark.ml.model import RecommenderModel


def say(message: str) -> None:
    click.echo(message, err=True)


class Job:
    """Takes the values of `options.reading`."""

    def __init__(
        self,
        *,
        verbose: bool,
        graphframes: bool = False,
        columns: str | None = None,
        trust_columns: str | None = None,
        encoding: str | None = None,
        skip_bad_rows: bool = False,
        **headers: str | None,
    ) -> None:
        self.names = {role: name for role in HEADERS if (name := headers.get(f"{role}_col"))}
        self.columns = {"ratings": columns, "events": columns, "pairs": columns, "trust": trust_columns}
        self.encoding, self.skip_bad_rows = encoding, skip_bad_rows
        self.inputs: dict[str, str] = {}
        self.skipped_rows = 0
        self.spark = _session(graphframes, verbose)

    def read(self, path: str, kind: str, role: str | None = None) -> Table:
        """`role` is the file's name in manifests; by default its kind."""
        columns = self.columns.get(kind)
        table = read_table(
            self.spark, path, kind, ReadOptions(columns, self.names, self.encoding, self.skip_bad_rows)
        )
        for note in table.notes:
            say(note)
        self.inputs[role or kind] = path
        self.skipped_rows += table.skipped_rows
        return table

    def read_if_any(self, path: str | None, kind: str, role: str | None = None) -> DataFrame | None:
        """For a list of changes or exclusions, which on a quiet night is empty."""
        try:
            return None if path is None else self.read(path, kind, role).frame
        except EmptyInputError:
            say(f"{path} has no rows")
            return None

    def read_ratings_and_trust(
        self, ratings: str, trust: str | None, implicit: bool = False
    ) -> tuple[DataFrame, DataFrame | None]:
        rated = self.read(ratings, "events" if implicit else "ratings", "ratings")
        if trust is None:
            return rated.frame, None
        edges = self.read(trust, "trust")
        check_roles(rated, edges)
        return rated.frame, edges.frame

    def load_model(self, path: str, version: str | None = None) -> "RecommenderModel":
        """With the usual column names, which `read` gives to every table."""
        from socialrec_spark.ml.model import RecommenderModel
        from socialrec_spark.ml.persistence import resolve

        model = RecommenderModel.read_from(resolve(Location(self.spark, path), version))
        self.own_columns = {f"{role}Col": model.getOrDefault(f"{role}Col") for role in ROLES}
        return model.setParams(**{name: model.declared[name].default for name in self.own_columns})

    def scoring_model(self, path: str, version: str | None, overrides: Iterable[str]) -> "RecommenderModel":
        from socialrec_spark.cli.params import set_scoring_params

        model = self.load_model(path, version)
        set_scoring_params(model, overrides)
        return model

    def write(
        self, frame: DataFrame, out: str, format_: str, versioned: bool = False, **manifest: Any
    ) -> None:
        manifest |= {"inputs": self.inputs, "skippedRows": self.skipped_rows}
        written = write_output(frame, out, format_, versioned, manifest)
        if written.get("formulaRows"):
            say(
                f"{written['formulaRows']:,} row(s) hold text that a spreadsheet would take for a "
                "formula: import the columns as text"
            )
        cold = f", {written['coldShare']:.1%} of them cold" if "coldShare" in written else ""
        click.echo(f"Wrote {written['rows']:,} rows to {written['path'].removeprefix('file:')}{cold}")


def public_set(dataset: str | None, data_dir: str | None, **files: str | None) -> "PublicSet | None":
    """The set that `--dataset` names. `files` are the flags that it stands for; the first is needed without it."""
    flag, given = next(iter(files.items()))
    if bool(dataset) == bool(given):
        raise InputError(f"give either --{flag} or --dataset")
    if dataset is None:
        if data_dir:
            raise InputError("--data-dir needs --dataset")
        return None
    from socialrec_spark.data.public import fetch

    public = fetch(dataset, Path(data_dir) if data_dir else None)
    say(f"{dataset}: {public.credit}")
    return public


def _session(graphframes: bool, verbose: bool) -> SparkSession:
    if "SPARK_REMOTE" in os.environ or "SPARK_CONNECT_MODE_ENABLED" in os.environ:
        raise InputError(NO_CONNECT)
    if active := SparkSession.getActiveSession():
        return classic_session(active)
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        return local_session(graphframes, verbose)
    # spark-submit has started the JVM, with the user's own settings.
    return SparkSession.builder.config(map={} if verbose else {"spark.log.level": "OFF"}).getOrCreate()
