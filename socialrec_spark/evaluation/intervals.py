"""Confidence intervals by a jackknife over users.

Splits share their training rows, so their spread understates the error, and a split by time has none. Here
the test users are dealt into `BUCKETS` buckets, the same on every split and for every model, and a metric is
worked out again without each bucket in turn.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict

import numpy as np
from scipy.special import stdtrit

from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Pairs
from socialrec_spark.core.scorer import Scorer
from socialrec_spark.core.statistics import Statistics
from socialrec_spark.evaluation.metrics import GROUPS, Metrics, Task, metrics_of, of_all_parts, sums_by_part
from socialrec_spark.evaluation.splits import Parts
from socialrec_spark.kernels.jit import Array

BUCKETS = 20
LEVEL = 0.95
_NEGLIGIBLE = 1e-7  # two fits of one model may differ by this much in float32

BucketSums = dict[str, list[list[float]]]  # [name of the sum][bucket][group]


class _Mean(NamedTuple):
    total: str
    over: str
    power: float = 1.0


_MEANS = {
    "mae": _Mean("absolute", "rows"),
    "rmse": _Mean("squared", "rows", 0.5),
    "ndcg": _Mean("ndcg", "users"),
    "recall": _Mean("recall", "users"),
    "fullNdcg": _Mean("full_ndcg", "users"),
}
METRICS = tuple(_MEANS)
ERRORS = ("mae", "rmse")  # lower is better


class Estimate(TypedDict):
    """The interval is None where the group's users fill fewer than two buckets."""

    value: float
    low: float | None
    high: float | None


def measure_by_bucket(
    parts: Parts, scorer: Scorer, has_friend: Array, k: int | None, full_list: bool
) -> tuple[dict[str, Metrics], BucketSums]:
    """What `metrics.measure` gives, and each bucket's sums."""
    task = Task(scorer, k or 0, full_list, np.append(has_friend, False), parts.unseen_items)
    sums = task.blocks_of(parts.training).zip(parts.test).sum(_sums_by_bucket, task)
    totals = of_all_parts(sums)
    metrics = {name: metrics_of(totals, group, task) for group, name in enumerate(GROUPS)}
    return metrics, {name: values.tolist() for name, values in sums.items() if name != "listed"}


def _sums_by_bucket(both: tuple[Block, tuple[Pairs, Array]], task: Task) -> Statistics:
    block, (test, user_hashes) = both
    return {**sums_by_part(block, test, user_hashes % np.uint64(BUCKETS), BUCKETS, task)}


def estimate(
    splits: Sequence[BucketSums], metric: str, group: str = "all", minus: Sequence[BucketSums] | None = None
) -> Estimate | None:
    """A metric over all the splits' test rows together, or its paired difference from `minus`.

    None if the model does not give the metric, or the group is empty.
    """
    values = _without_each_bucket(splits, metric, group)
    others = 0.0 if minus is None else _without_each_bucket(minus, metric, group)
    if values is None or others is None:
        return None
    value, *rest = (values - others).tolist()
    if not rest:
        return {"value": value, "low": None, "high": None}
    margin = float(stdtrit(len(rest) - 1, (1 + LEVEL) / 2) * np.sqrt((len(rest) - 1) * np.var(rest)))
    return {"value": value, "low": value - margin, "high": value + margin}


def _without_each_bucket(splits: Sequence[BucketSums], metric: str, group: str) -> Array | None:
    """The metric with every bucket, and then without each of those that hold rows."""
    mean = _MEANS[metric]
    if not splits or any(mean.total not in sums for sums in splits):
        return None
    totals, counts = (
        np.sum([sums[name] for sums in splits], axis=0)[:, GROUPS.index(group)] for name in mean[:2]
    )
    filled = np.flatnonzero(counts)
    if not len(filled):
        return None
    left_out = filled if len(filled) > 1 else filled[:0]
    kept_totals, kept_counts = (part.sum() - np.append(0, part[left_out]) for part in (totals, counts))
    return (kept_totals / kept_counts) ** mean.power


def loss(metric: str, found: Estimate | None) -> float:
    """Lower is better, whichever the metric, and a missing value is worst."""
    if found is None:
        return np.inf
    return found["value"] if metric in ERRORS else -found["value"]


def judged(metric: str, difference: Estimate | None) -> Literal["better", "worse", "unclear"]:
    """What a paired difference shows: nothing, unless its interval leaves out zero."""
    if difference is None or difference["low"] is None or difference["high"] is None:
        return "unclear"
    if difference["low"] <= _NEGLIGIBLE and difference["high"] >= -_NEGLIGIBLE:
        return "unclear"
    return "better" if loss(metric, difference) < 0 else "worse"
