"""Every feature, as a Python call and as a command.

A command does more: it checks every row of its files, and `recommend` writes a row for each item, not each user.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, SparkSession

import socialrec_spark as socialrec
from benchmarks.data import GENERATED, data_dir, location
from socialrec_spark.ml.names import ESTIMATORS
from socialrec_spark.ml.registry import estimator_for

SETS = ("filmtrust", "epinions", "1m", "10m", "10m-users", "10m-items")
PAPERS = "papers"  # stands for the public sets that `reproduce` chooses


@dataclass(frozen=True)
class Case:
    """One data set, and a folder for what the features make of it."""

    name: str
    out: str

    def read(self, table: str) -> DataFrame:
        return _spark().read.parquet(location(self.name, table))

    def arguments(self, command: str) -> list[str]:
        names = {table: location(self.name, table) for table in ("ratings", "trust")}
        names |= {"out": self.out, "sizes": GENERATED.get(self.name), "public": data_dir()}
        return [word.format(**names) for word in command.split()]


class Feature(NamedTuple):
    call: Callable[[Case], Any] | None
    command: str | None = None
    needs_jar: bool = False


def _spark() -> SparkSession:
    return SparkSession.active()


def _fit(algorithm: str, case: Case, saved_as: str | None = None, **params: Any) -> None:
    model = estimator_for(algorithm, case.read("trust"), **params).fit(case.read("ratings"))
    if saved_as:
        model.save(f"{case.out}/{saved_as}")
    model.unpersist()


def _training(algorithm: str, **params: str) -> Feature:
    overrides = "".join(f" --set {name}={value}" for name, value in params.items())
    return Feature(
        partial(_fit, algorithm, saved_as=algorithm, **params),
        f"train --algorithm {algorithm} --ratings {{ratings}} --trust {{trust}} --model {{out}}/{algorithm}"
        + overrides,
    )


def _with_model(use: Callable[[Any, Case], Any], command: str) -> Feature:
    def call(case: Case) -> None:
        model = socialrec.load_model(f"{case.out}/spmf-plus")
        use(model, case)
        model.unpersist()

    return Feature(call, command + " --model {out}/spmf-plus")


def _update(model: Any, case: Case) -> None:
    updated = model.update(forget=_spark().createDataFrame([(1,)], "user int"))
    updated.save(f"{case.out}/updated")
    updated.unpersist()


def _embedding(method: str, needs_jar: bool = False) -> Feature:
    def call(case: Case) -> None:
        vectors = socialrec.GraphEmbedding(embedding=method).transform(case.read("trust"))
        vectors.write.parquet(f"{case.out}/{method}")

    return Feature(call, f"embed --method {method} --trust {{trust}} --out {{out}}/{method}", needs_jar)


def _generate(case: Case) -> None:
    for number, table in enumerate(socialrec.generate(_spark(), *GENERATED[case.name])):
        table.write.parquet(f"{case.out}/generated/{number}")


def _reproduction(paper: str, needs_jar: bool = False) -> Feature:
    return Feature(
        lambda case: socialrec.reproduce(paper, f"{case.out}/{paper}", dataDir=data_dir(), quick=True),
        f"reproduce {paper} --quick --out {{out}}/{paper}" + (" --data-dir {public}" if data_dir() else ""),
        needs_jar,
    )


# In an order that works: those after `train` use its model.
FEATURES = {
    "generate": Feature(
        _generate,
        "generate --users {sizes[0]} --items {sizes[1]} --ratings {sizes[2]} --edges {sizes[3]} "
        "--test-fraction 0 --out {out}/generated",
    ),
    "train-spmf": _training("spmf"),
    "train-merp": _training("merp", embedding="spectral"),
    "train": _training("spmf-plus"),
    "score": _with_model(
        lambda model, case: model.transform(case.read("ratings")).write.parquet(f"{case.out}/scores"),
        "score --pairs {ratings} --out {out}/scores",
    ),
    "recommend": _with_model(
        lambda model, case: model.recommendForAllUsers(10).write.parquet(f"{case.out}/top"),
        "recommend --out {out}/top",
    ),
    "evaluate": _with_model(
        lambda model, case: socialrec.evaluate(model, case.read("ratings"), fullList=False),
        "evaluate --test {ratings} --no-full-list",
    ),
    "update": _with_model(_update, "update --forget {out}/forget.csv"),
    "versions": Feature(None, "versions --model {out}/spmf-plus --prune 1"),
    "spectral": _embedding("spectral"),
    "line": _embedding("line"),
    "deepwalk": _embedding("deepwalk", needs_jar=True),
    "node2vec": _embedding("node2vec-bfs", needs_jar=True),
    "analyze": Feature(
        lambda case: socialrec.analyze(case.read("ratings"), case.read("trust"), f"{case.out}/analysis"),
        "analyze --ratings {ratings} --trust {trust} --out {out}/analysis",
    ),
    "tune": Feature(
        lambda case: socialrec.tune(
            case.read("ratings"), None, "bias", f"{case.out}/tuning", folds=2, trials=4
        ),
        "tune --algorithm bias --folds 2 --trials 4 --ratings {ratings} --out {out}/tuning",
    ),
    "compare": Feature(
        lambda case: socialrec.compare(
            case.read("ratings"), case.read("trust"), "spmf", f"{case.out}/compared", split="ratio", repeats=1
        ),
        "compare --algorithms spmf --split ratio --repeats 1 --ratings {ratings} --trust {trust} "
        "--out {out}/compared",
    ),
    "reproduce-spmf": _reproduction("spmf"),
    "reproduce-merp": _reproduction("merp", needs_jar=True),
}
# The other algorithms share `train`'s command, so only their fits are timed.
FEATURES |= {
    name: Feature(partial(_fit, name, **({"embedding": "spectral"} if name == "erp" else {})))
    for name in ESTIMATORS
    if name not in ("spmf", "merp", "spmf-plus")
}


def add_choices(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sets", nargs="+", default=[*SETS, PAPERS])
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES), metavar="NAME")
    parser.add_argument("--without", nargs="+", choices=FEATURES, default=[], metavar="NAME")


def chosen(arguments: argparse.Namespace, data: str) -> dict[str, Feature]:
    """The features that were asked for and that apply to this data."""
    return {
        name: feature
        for name, feature in FEATURES.items()
        if name in arguments.features
        and name not in arguments.without
        and name.startswith("reproduce") == (data == PAPERS)
        and (name != "generate" or data in GENERATED)
    }
