"""The ratings by value, and by how many of the user's friends rated the same item."""

import numpy as np
import pandas as pd

from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.scale import Scale
from socialrec_spark.core.statistics import Statistics
from socialrec_spark.evaluation.analysis.groups import LEAST, group_names, group_of
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.friends import batches, find_hits
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

BINS = 20  # of a continuous scale
_HITS_AT_ONCE = 2**24


def low_below(scale: Scale) -> float:
    """The scale's middle: 3 on 1-5, as in the paper."""
    return (scale.low + scale.high) / 2


def rating_tables(data: Dataset) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
    """The shares of liked and of low ratings; the `distribution` and, with a graph, `by_friends`."""
    scale, has_graph = data.scale, data.graph.entries > 0
    marks = np.array(scale.levels or np.linspace(scale.low, scale.high, 2 * BINS + 1)[1::2])
    blocks = data.with_friends if has_graph else data.blocks
    sums = blocks.sum(_block_sums, (data.graph, scale, marks))
    shares = {"likedShare": sums["liked"] / data.ratings, "lowShare": sums["low"].sum() / data.ratings}
    by_value = {"rating": marks, "ratings": sums["by_value"], "share": sums["by_value"] / data.ratings}
    tables = {"distribution": pd.DataFrame(by_value)}
    if has_graph:
        shares["ratedByAFriendShare"] = 1 - sums["ratings"][0] / data.ratings
        counts = np.maximum(sums["ratings"], 1)
        shift, low = sums["centred"] / counts, sums["low"] / counts
        to_margin = 1.96 / np.sqrt(np.where(counts > 1, counts - 1, np.nan))
        by_friends = {
            "friends": group_names(),
            "ratings": sums["ratings"],
            "meanRating": scale.mean + shift,
            "meanRatingMargin": to_margin * np.sqrt(np.maximum(sums["squares"] / counts - shift**2, 0)),
            "lowShare": low,
            "lowShareMargin": to_margin * np.sqrt(low * (1 - low)),
        }
        tables["by_friends"] = pd.DataFrame(by_friends)[sums["ratings"] > 0].reset_index(drop=True)
    return shares, tables


def _block_sums(block: Block, shared: tuple[Csr, Scale, Array]) -> Statistics:
    graph, scale, marks = shared
    values, groups = block.ratings.values, group_of(_friends_who_rated(block, graph))
    centred = values.astype(float) - scale.mean
    nearest_mark = np.searchsorted((marks[1:] + marks[:-1]) / 2, values)
    return {
        "by_value": np.bincount(nearest_mark, minlength=len(marks)),
        "liked": int(np.count_nonzero(values > np.float32(scale.liked_above))),
        "ratings": np.bincount(groups, minlength=len(LEAST)),
        "centred": np.bincount(groups, centred, len(LEAST)),
        "squares": np.bincount(groups, centred**2, len(LEAST)),
        "low": np.bincount(groups, values < np.float32(low_below(scale)), len(LEAST)),
    }


def _friends_who_rated(block: Block, graph: Csr) -> Array:
    """A count for each of the block's ratings."""
    counts, theirs = np.zeros(block.ratings.entries, np.int32), block.friends_ratings
    if theirs is None or not len(counts):
        return counts
    friends, indptr = sparse.slice_rows(graph, block.users), block.ratings.indptr
    most_hits = sparse.row_totals(friends.indptr, theirs.lengths()[friends.indices])
    for part in batches(most_hits, _HITS_AT_ONCE):
        rows = range(part.start, part.stop)
        own = sparse.slice_rows(block.ratings, rows)
        hits = find_hits(own, sparse.slice_rows(friends, rows), theirs, len(block.items))
        counts[indptr[part.start] : indptr[part.stop]] = np.bincount(hits.pairs, minlength=own.entries)
    return counts
