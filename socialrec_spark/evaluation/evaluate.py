"""A fitted model on test ratings, beside the baselines fitted to the same training data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from socialrec_spark.algorithms.bias import Bias
from socialrec_spark.algorithms.popularity import Popularity
from socialrec_spark.core.algorithm import Algorithm
from socialrec_spark.core.backend import Blocks
from socialrec_spark.core.block import SIDES
from socialrec_spark.core.dataset import Pairs
from socialrec_spark.core.ids import IdIndex, as_text, positions
from socialrec_spark.core.layouts import joined, route
from socialrec_spark.core.training import train
from socialrec_spark.data.ingest import DataSettings
from socialrec_spark.data.survey import survey
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation.metrics import MOST_FULL_LIST_CELLS, Metrics, measure
from socialrec_spark.kernels.jit import Array
from socialrec_spark.ml.model import RecommenderModel
from socialrec_spark.session import classic_session


@dataclass(frozen=True)
class IndexedTest:
    pairs: Blocks[Pairs]
    users: int
    unseen_items: int


def evaluate(
    model: RecommenderModel,
    test: DataFrame,
    k: int | None = 10,
    *,
    baselines: bool = True,
    fullList: bool | None = None,
    source: str = "test",
) -> dict[str, dict[str, Metrics]]:
    """result[model's name][group][metric], for groups such as all, warm and cold.

    The metrics are rows, mae, rmse, users, ndcg, recall and coverage at k, and fullNdcg. That last one scores
    every item for every user, so by default it is left out where that would take minutes.
    """
    classic_session(test)
    if k is not None and k < 1:
        raise InputError(f"k must be at least 1, not {k}")
    data = model.fitted.indexed.data
    scorers = {type(model).__name__.removesuffix("Model"): model.scorer()}
    others: list[Algorithm] = [Popularity()] if model.fitted.algorithm.is_implicit else [Bias(), Popularity()]
    for algorithm in others if baselines else []:
        if type(algorithm).__name__ not in scorers:
            scorers[type(algorithm).__name__] = algorithm.scorer(train(algorithm, data).state, data)
    with indexed_test(model, test, source) as held_out:
        full = held_out.users * data.items <= MOST_FULL_LIST_CELLS if fullList is None else fullList
        return {
            name: measure(data, scorer, held_out.pairs, k, full, held_out.unseen_items)
            for name, scorer in scorers.items()
        }


@contextmanager
def indexed_test(model: RecommenderModel, test: DataFrame, source: str) -> Iterator[IndexedTest]:
    """Test rows in the model's numbers and blocks, repeats and all."""
    indexed, bounds = model.fitted.indexed, model.fitted.indexed.data.bounds
    seen = survey(
        test, model.settings(DataSettings).rating_columns, source, model.fitted.algorithm.is_implicit
    )

    def send(
        table: pa.Table, shared: list[tuple[IdIndex, pa.Array]]
    ) -> Iterator[tuple[int, tuple[Array, ...]]]:
        columns = []
        for side, (index, unknown) in zip(SIDES, shared, strict=True):
            numbers = index.find(table[side])
            numbers[numbers < 0] = -1 - positions(as_text(table[side].filter(numbers < 0)), unknown)
            columns.append(numbers)
        return route(bounds, *columns, np.asarray(table["rating"]))

    try:
        if not seen.rows:
            raise InputError(f"{source}: there are no ratings")
        shared = [
            (index, as_text(seen.ids(side).filter(index.find(seen.ids(side)) < 0)))
            for side, index in zip(SIDES, (indexed.users, indexed.items), strict=True)
        ]
        mail = seen.tables.shuffle(send, len(bounds) - 1, shared, indexed.data.blocks.tasks)
        pairs = mail.map(lambda mail, _: Pairs(*joined(mail, np.int32, np.int32, np.float32))).cache()
        yield IndexedTest(pairs, len(seen.ids("user")), len(shared[1][1]))
    finally:
        seen.tables.release()
