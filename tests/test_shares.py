"""On a cluster a task is sent only its share of the state, and the result is the same."""

import sys

import numpy as np
import pytest
from pyspark import Broadcast

from socialrec_spark import SPMF, generate
from socialrec_spark.core.shares import Window
from socialrec_spark.core.statistics import Rows
from socialrec_spark.engine import parcels, scratch
from socialrec_spark.engine.spark_blocks import MOST_SHARES, SparkBlocks
from tests.small import same_state


def as_on_a_cluster(patch):
    patch.setattr(scratch, "is_available", lambda _: False)
    patch.setattr(parcels, "WORTH_A_FILE", 1)


@pytest.mark.parametrize("rows", [slice(9, 11), slice(11, 14), slice(0, 3)])
def test_a_window_gives_its_own_rows_and_refuses_others(rows):
    window = Window(10, np.arange(10, 13))
    assert window[11:13].tolist() == [11, 12] and window[13:13].size == 0
    with pytest.raises(IndexError, match="not sent"):
        window[rows]


@pytest.mark.parametrize(("count", "tasks"), [(2, 2), (7, 3), (23, 11)])
def test_a_task_fetches_one_share_and_the_shares_do_not_overlap(spark, monkeypatch, count, tasks):
    as_on_a_cluster(monkeypatch)
    one = SparkBlocks(spark.sparkContext.parallelize([(0, None)], 1), 1, tasks)
    blocks, asked = one.shuffle(lambda *_: [], count), []

    def share(numbers):
        asked.append(numbers)
        return Window(numbers.start, np.array(numbers) ** 2)

    def step(block, given):
        offset, squares = given
        fetched = len(sys.modules[Broadcast.__module__]._broadcastRegistry)
        own = squares[block.number : block.number + 1]
        return {"rows": Rows(block.number, own + offset), "fetched": Rows(block.number, np.array([fetched]))}

    sums = blocks.sum_in_shares(step, 100, share)
    assert sums["rows"].tolist() == [100 + number**2 for number in range(count)]
    assert set(sums["fetched"]) == {1}
    assert len(asked) == min(tasks, MOST_SHARES)
    assert [number for numbers in asked for number in numbers] == list(range(count))


@pytest.mark.parametrize(
    ("users", "items", "blocks"),
    [(300, 100, 5), (100, 300, 5), (6, 4, 9)],
    ids=["users", "items", "empty blocks"],
)
def test_shares_do_not_change_the_model(spark, monkeypatch, users, items, blocks):
    ratings, trust = generate(spark, users, items, users * items // 4, 2 * users)
    estimator = SPMF(trust=trust, maxIter=3, numBlocks=blocks)
    whole = estimator.fit(ratings)
    as_on_a_cluster(monkeypatch)
    assert same_state(estimator.fit(ratings), whole)
