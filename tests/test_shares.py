"""On a cluster a task is sent only its share of the state, and the result is the same."""

import sys

import numpy as np
import pytest
from pyspark import Broadcast

from socialrec_spark import SPMF, generate
from socialrec_spark.core.shares import Window
from socialrec_spark.core.statistics import Rows
from socialrec_spark.engine import parcels, scratch, spark_blocks
from socialrec_spark.engine.spark_blocks import SparkBlocks
from socialrec_spark.engine.tasks import merge_groups
from tests.small import same_state


def as_on_a_cluster(patch):
    patch.setattr(scratch, "is_available", lambda _: False)
    patch.setattr(parcels, "WORTH_A_FILE", 1)
    patch.setattr(spark_blocks, "WORTH_A_SHARE", 0)


@pytest.mark.parametrize("rows", [slice(9, 11), slice(11, 14), slice(0, 3)])
def test_a_window_gives_its_own_rows_and_refuses_others(rows):
    window = Window(10, np.arange(10, 13))
    assert window[11:13].tolist() == [11, 12] and window[13:13].size == 0
    with pytest.raises(IndexError, match="not sent"):
        window[rows]


@pytest.mark.parametrize(("count", "tasks", "shares"), [(2, 2, 2), (7, 3, 3), (23, 9, 2), (23, 11, 2)])
def test_a_task_fetches_one_share_and_the_shares_do_not_overlap(spark, monkeypatch, count, tasks, shares):
    as_on_a_cluster(monkeypatch)
    one = SparkBlocks(spark.sparkContext.parallelize([(0, None)], 1), 1, tasks)
    blocks = one.shuffle(lambda *_: [], count)
    noise = np.random.default_rng(0).normal(size=(count, 50))

    def share(numbers):
        return Window(numbers.start, np.array(numbers) ** 2)

    def step(block, given):
        (offset, squares), at = given, block.number
        fetched = len(sys.modules[Broadcast.__module__]._broadcastRegistry)
        seen = [squares[at : at + 1][0] + offset, fetched, squares.start, len(squares.values)]
        return {"seen": Rows(at, np.array([seen])), "noise": noise[at]}

    sums = blocks.sum_in_shares(step, 100, share)
    values, fetched, starts, lengths = sums["seen"].T
    assert values.tolist() == [100 + number**2 for number in range(count)]
    assert set(fetched) == {1}
    sizes = dict(zip(starts, lengths, strict=True))
    assert len(sizes) == shares and sum(sizes.values()) == count
    assert np.array_equal(sums["noise"], blocks.sum(step, (100, share(range(count))))["noise"])


@pytest.mark.parametrize(
    ("executors", "tasks", "megabytes", "shares"), [(2, 2, 20, 2), (1, 2, 20, 1), (2, 2, 2, 1), (4, 9, 20, 1)]
)
def test_the_state_is_split_only_where_that_spares_the_executors_enough(
    spark, monkeypatch, executors, tasks, megabytes, shares
):
    monkeypatch.setattr(spark_blocks, "_executors", lambda _: executors)
    blocks = SparkBlocks(spark.sparkContext.parallelize(enumerate(range(tasks)), tasks), tasks, tasks)
    sums = blocks.sum_in_shares(
        lambda at, given: {"starts": Rows(at, np.array([given[1].start]))},
        None,
        lambda numbers: Window(numbers.start, np.zeros(len(numbers) * megabytes * 2**20 // tasks, np.uint8)),
    )
    assert len(set(sums["starts"])) == shares


@pytest.mark.parametrize(
    ("partitions", "sizes"), [(1, [1]), (8, [1] * 8), (9, [8, 1]), (64, [8] * 8), (130, [64, 64, 2])]
)
def test_shares_follow_the_merge_tree(partitions, sizes):
    assert [len(group) for group in merge_groups(partitions)] == sizes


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
