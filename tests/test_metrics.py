import numpy as np
import pytest

from socialrec_spark.core.backend import LocalBlocks
from socialrec_spark.core.block import block_of
from socialrec_spark.core.dataset import Pairs
from socialrec_spark.core.scorer import Factors, FactorScorer
from socialrec_spark.evaluation.metrics import measure
from tests.small import dense, small_dataset


def in_blocks(data, rows):
    users, items, ratings = np.array(rows).T
    owner = block_of(data.bounds, users.astype(int))
    columns = (users.astype(np.int32), items.astype(np.int32), ratings.astype(np.float32))
    return LocalBlocks(
        Pairs(*(column[owner == number] for column in columns)) for number in range(data.blocks.count)
    )


def slow_metrics(data, scorer, rows, k):
    rated = np.vstack([dense(data), np.zeros(data.items)])
    errors = [
        scorer.describe(None, np.int32([max(u, -1)]), np.int32([max(i, -1)]))["prediction"][0] - r
        for u, i, r in rows
    ]
    ndcg, recall, full, shown = [], [], [], set()
    for user in {u for u, _, r in rows if r > 3}:
        liked = {i for u, i, r in rows if u == user and r > 3}
        scores = scorer.scores(None, np.int32([max(user, -1)]))[0]
        order = [item for item in np.argsort(-scores) if not rated[max(user, -1), item]] + [-1]
        gains = [(item in liked) / np.log2(place + 2) for place, item in enumerate(order)]
        ideal = 1 / np.log2(np.arange(len(liked)) + 2)
        ndcg.append(sum(gains[:k]) / ideal[:k].sum())
        full.append(sum(gains) / ideal.sum())
        recall.append(len(liked.intersection(order[:k])) / len(liked))
        shown.update(order[:k])
    return {
        "rows": len(rows),
        "mae": np.abs(errors).mean(),
        "rmse": np.sqrt(np.square(errors).mean()),
        "users": len(ndcg),
        "ndcg": np.mean(ndcg),
        "recall": np.mean(recall),
        "coverage": len(shown) / data.items,
        "fullNdcg": np.mean(full),
    }


@pytest.mark.parametrize("blocks", [1, 4, 50])
@pytest.mark.parametrize("rows_at_once", [7, 10**6])
def test_metrics_match_their_definitions(blocks, rows_at_once, monkeypatch):
    monkeypatch.setattr("socialrec_spark.evaluation.metrics._ROWS_AT_ONCE", rows_at_once)
    data, random = small_dataset(blocks=blocks), np.random.default_rng(1)
    vectors = (random.normal(size=(rows + 1, 4)).astype(np.float32) for rows in (data.users, data.items))
    scorer = FactorScorer(data.scale, Factors(*vectors))
    unrated = [pair for pair in zip(*np.nonzero(dense(data) == 0), strict=True) if random.random() < 0.3]
    rows = [(user, item, random.integers(1, 6)) for user, item in unrated]
    rows += [
        rows[0],
        (-1, 2, 5),
        (-2, 3, 4),
        (-2, -1, 5),
        (4, -1, 4),
    ]  # a repeat, unknown users and an unseen item
    found = measure(data, scorer, in_blocks(data, rows), k=3, full_list=True, unseen_items=1)
    warm = [row for row in rows if min(row[:2]) >= 0 and data.user_counts[row[0]]]
    cold = [row for row in rows if row not in warm]
    for name, group in {"all": rows, "warm": warm, "cold": cold}.items():
        assert found[name] == pytest.approx(slow_metrics(data, scorer, group, 3), abs=1e-5)


def test_ties_favour_no_one():
    data = small_dataset(200, 100, density=0.02)
    flat = FactorScorer(data.scale, Factors(np.zeros((201, 2), np.float32), np.zeros((101, 2), np.float32)))
    random = np.random.default_rng(0)
    rows = [(user, random.choice(np.flatnonzero(row == 0)), 5) for user, row in enumerate(dense(data))]
    found = measure(data, flat, in_blocks(data, rows), k=10, full_list=True)["all"]
    assert found["recall"] == pytest.approx(0.1, abs=0.06)
    assert found["fullNdcg"] == pytest.approx(np.mean(1 / np.log2(np.arange(98) + 2)), abs=0.03)
