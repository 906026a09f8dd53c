"""Sizes, degrees and overlap, from the counts that the driver holds already."""

from typing import Any

import numpy as np
import pandas as pd

from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.ids import IndexedData
from socialrec_spark.evaluation.analysis.ratings import low_below
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array

_POINTS = 60  # of a degree curve


def sizes(data: Dataset) -> dict[str, Any]:
    """Users are all who have a rating or an edge, and edges are as given, as in the paper's Table I."""
    scale, follows, has_rated = data.scale, data.follows, data.user_counts > 0
    found = {
        "users": data.users,
        "raters": int(has_rated.sum()),
        "items": data.items,
        "ratings": data.ratings,
        "ratingDensity": data.ratings / (data.users * data.items),
        "lowest": scale.low,
        "highest": scale.high,
        "meanRating": scale.mean,
        "likedAbove": scale.liked_above,
        "lowBelow": low_below(scale),
        "edges": follows.entries,
    }
    if not follows.entries:
        return found
    followers = follows.row_of_entries()
    return found | {
        "directed": data.directed,
        "edgeDensity": follows.entries / data.users**2,
        "mutualEdgeShare": float(np.mean(sparse.locate(follows, follows.indices, followers) >= 0)),
        "usersWithoutRatings": int((~has_rated).sum()),
        "ratersWithAFriendShare": float(np.mean(data.graph.lengths()[has_rated] > 0)),
        "edgesBetweenRatersShare": float(np.mean(has_rated[followers] & has_rated[follows.indices])),
    }


def degree_tables(indexed: IndexedData) -> dict[str, pd.DataFrame]:
    """`degrees` has the quantiles, and `degree_curves` the share with at least each count."""
    data = indexed.data
    kinds = {
        "Ratings of a user": (data.user_counts, indexed.users),
        "Ratings of an item": (data.item_counts, indexed.items),
    } | ({"Friends of a user": (data.graph.lengths(), indexed.users)} if data.graph.entries else {})
    return {
        "degrees": pd.DataFrame(
            {"count": name, **_spread(counts), "idWithMost": str(index.ids[int(counts.argmax())].as_py())}
            for name, (counts, index) in kinds.items()
        ),
        "degree_curves": pd.concat(_curve(name, counts) for name, (counts, _) in kinds.items()),
    }


def _spread(counts: Array) -> dict[str, Any]:
    quantiles = np.quantile(counts, [0.5, 0.9, 0.99, 1], method="inverted_cdf").astype(int)
    named = dict(zip(("median", "p90", "p99", "most"), quantiles, strict=True))
    return {"under5Share": np.mean(counts < 5), "mean": counts.mean(), **named}


def _curve(name: str, counts: Array) -> pd.DataFrame:
    at_least = np.unique(np.geomspace(1, counts.max(), _POINTS).round().astype(int))
    share = 1 - np.searchsorted(np.sort(counts), at_least) / len(counts)
    return pd.DataFrame({"count": name, "atLeast": at_least, "share": share})
