"""NDCG@10 of SPMFPlus with its defaults, beside the `implicit` package's ALS tuned for each data set.

python -m benchmarks.ranking --data-dir DIR
python -m benchmarks.ranking --data-dir DIR --ablation
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import scipy.sparse

from benchmarks.public import load
from socialrec_spark.algorithms.plus.model import SPMFPlus
from socialrec_spark.algorithms.plus.ranking import blend
from socialrec_spark.core.backend import LocalBlocks
from socialrec_spark.core.dataset import Dataset, Pairs
from socialrec_spark.core.scorer import Factors, FactorScorer, Scorer, with_unknown
from socialrec_spark.core.training import train
from socialrec_spark.evaluation.metrics import FEW_WITH_FRIEND, measure
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array

NAMES = ("ciao", "epinions", "yelp", "douban", "filmtrust")
SEARCH_USERS = 8000  # who judge a setting of ALS


class Ndcg(NamedTuple):
    everyone: float
    newcomers: float  # users with a friend and few ratings

    def __str__(self) -> str:
        return f"{self.everyone:.4f} / {self.newcomers:.4f}"


def judge(scorer: Scorer, data: Dataset, test: Pairs) -> Ndcg:
    groups = measure(data, scorer, LocalBlocks([test]))
    return Ndcg(groups["all"]["ndcg"], groups[FEW_WITH_FRIEND]["ndcg"])


class AlsSettings(NamedTuple):
    factors: int = 64
    alpha: float = 10.0
    shrinkage: float = 8.0  # the regularisation, divided by alpha
    disliked: float = 1.0  # the confidence in an item that was not liked, beside a liked one


def fit_als(data: Dataset, settings: AlsSettings) -> Scorer:
    from implicit.cpu.als import AlternatingLeastSquares

    (block,) = data.blocks.blocks
    confidence = np.where(block.ratings.values > data.scale.liked_above, 1, settings.disliked)
    matrix = block.ratings._replace(values=confidence.astype(np.float32)).to_scipy(data.items)
    model = AlternatingLeastSquares(
        factors=settings.factors,
        alpha=settings.alpha,
        regularization=settings.alpha * settings.shrinkage,
        iterations=12,
        random_state=0,
    )
    model.fit(scipy.sparse.csr_matrix(matrix), show_progress=False)
    users, items = (np.pad(rows, ((0, 0), (0, 1))) for rows in (model.user_factors, model.item_factors))
    # ALS has nothing to say about a user without ratings. The mean user gives them a popular list.
    mean_user = users.mean(axis=0)
    users[data.user_counts == 0] = mean_user
    factors = Factors(with_unknown(users, mean_user), with_unknown(items))
    return FactorScorer(data.scale, factors, ranking=factors)


def tune_als(data: Dataset, validation: Pairs) -> AlsSettings:
    """One setting at a time, scaled up or down for as long as that helps."""
    judges = np.unique(validation.users[validation.users >= 0])[:SEARCH_USERS]
    sample = Pairs(*(column[np.isin(validation.users, judges)] for column in validation))

    @cache
    def quality(settings: AlsSettings) -> float:
        return judge(fit_als(data, settings), data, sample).everyone

    best = AlsSettings()
    for name, ratios, limits in [
        ("alpha", (2, 0.5), (1, 200)),
        ("shrinkage", (1.5, 1 / 1.5), (1, 100)),
        ("alpha", (2, 0.5), (1, 200)),
        ("disliked", (0.5,), (0.1, 1)),
        ("factors", (2, 0.5), (8, 256)),
    ]:
        for ratio in ratios:
            start = best
            while True:
                value = type(getattr(best, name))(getattr(best, name) * ratio)
                trial = best._replace(**{name: value})
                if not limits[0] <= value <= limits[1] or quality(trial) <= quality(best):
                    break
                best = trial
            if best != start:
                break
    return best


def fit_plus(data: Dataset) -> Scorer:
    return SPMFPlus().scorer(train(SPMFPlus(), data).state, data)


def compare(data_dir: Path, name: str) -> Iterator[tuple[str, object]]:
    data, test = load(data_dir, name)
    ours = judge(fit_plus(data), data, test)
    yield "SPMFPlus", ours
    settings = tune_als(*load(data_dir, name, validation=True))
    theirs = judge(fit_als(data, settings), data, test)
    yield "ALS", f"{theirs}  {settings}"
    yield "ratio", f"{ours.everyone / theirs.everyone:.3f}"


def silenced(features_of: Callable[..., list[Array]]) -> Callable[..., list[Array]]:
    return lambda *values: [np.zeros_like(feature) for feature in features_of(*values)]


def ablate(data_dir: Path, name: str) -> Iterator[tuple[str, object]]:
    data, test = load(data_dir, name)
    scorer = fit_plus(data)
    yield "everything", judge(scorer, data, test)
    scorer.tables.blend_weights[:, blend.LIKING] = 0
    yield "no liking", judge(scorer, data, test)
    alone = replace(data, follows=sparse.empty(data.users))
    yield "no graph", judge(fit_plus(alone), data, test)
    for label, function in [
        ("no friends' votes", "friend_features"),
        ("no taste", "taste_features"),
        ("no similar items", "similar_item_features"),
        ("no popularity", "popularity_features"),
    ]:
        with patch.object(blend, function, silenced(getattr(blend, function))):
            yield label, judge(fit_plus(data), data, test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--ablation", action="store_true", help="leave out each signal in turn")
    arguments = parser.parse_args()
    print("NDCG@10: all users / users with a friend and under 5 ratings")
    for name in arguments.sets:
        for label, result in (ablate if arguments.ablation else compare)(arguments.data_dir, name):
            print(f"{name:10} {label:18} {result}", flush=True)


if __name__ == "__main__":
    main()
