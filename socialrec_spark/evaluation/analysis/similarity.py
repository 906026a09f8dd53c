"""How alike the two users of a pair are: in what they rated (Jaccard) and in how (Pearson)."""

from typing import Any

import numpy as np
import pandas as pd

from socialrec_spark.core.block import Block
from socialrec_spark.core.dataset import Dataset
from socialrec_spark.core.layouts import add_friends_ratings
from socialrec_spark.core.statistics import Rows, Statistics
from socialrec_spark.evaluation.analysis import pairs
from socialrec_spark.evaluation.analysis.groups import group_names, group_of
from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.jit import Array, kernel
from socialrec_spark.kernels.sparse import Csr

MEASURES = ("jaccard", "pearson")


def similarity_tables(data: Dataset, size: int, seed: int) -> dict[str, pd.DataFrame]:
    """`similarity` by kind of pair, `by_common_friends`, and the `samples` behind them."""
    random = np.random.default_rng(draws.stream(seed, "pairs of users"))
    samples = {"random": pairs.random_pairs(data, size, random)}
    if data.graph.entries:
        linked = pairs.linked_pairs(data, size, random)
        samples |= {
            "shuffled": pairs.shuffled_pairs(linked, random),
            "linked": linked,
            "through a friend": pairs.pairs_through_a_friend(data, size, random),
        }
    drawn = pd.concat(
        pd.DataFrame({"kind": kind, "left": sample.left, "right": sample.right})
        for kind, sample in samples.items()
    )
    # As drawn, so that a pair that ends several paths is there several times.
    drawn = drawn.merge(_measured(data, drawn[["left", "right"]].drop_duplicates()))
    direct = [kind for kind in samples if kind != "through a friend"]
    tables = {
        "similarity": pd.DataFrame(
            {"kind": kind, **_means(drawn[drawn.kind == kind].assign(weight=1.0))} for kind in direct
        ),
        "samples": pd.DataFrame(
            {"kind": kind, "drawn": len(sample.left), "population": sample.population}
            for kind, sample in samples.items()
            if kind != "shuffled"
        ),
    }
    return tables | ({"by_common_friends": _by_common_friends(drawn)} if data.graph.entries else {})


def _by_common_friends(drawn: pd.DataFrame) -> pd.DataFrame:
    used = drawn[(drawn.kind == "through a friend") | ((drawn.kind == "random") & (drawn.friends == 0))]
    # A pair with k common friends is drawn k times too often.
    used = used.assign(weight=1 / np.maximum(used.friends, 1))
    names = group_names()
    return pd.DataFrame(
        [
            {"commonFriends": names[group], **_means(members)}
            for group, members in used.groupby(group_of(used.friends.to_numpy()))
        ],
        columns=["commonFriends", *_means(used)],
    )


def _means(drawn: pd.DataFrame) -> dict[str, Any]:
    """Weighted means, with the half-widths of 95% intervals that take distinct pairs for independent."""
    ends = [np.minimum(drawn.left, drawn.right), np.maximum(drawn.left, drawn.right)]
    distinct = drawn.groupby(ends).agg({"weight": "sum", **dict.fromkeys(MEASURES, "first")})
    means: dict[str, Any] = {}
    for measure in MEASURES:
        defined = distinct[distinct[measure].notna()]
        shares, count = defined.weight / defined.weight.sum(), len(defined)
        mean = (shares * defined[measure]).sum() if count else np.nan
        error = np.linalg.norm(shares * (defined[measure] - mean)) if count > 1 else np.nan
        means |= {measure: mean, f"{measure}Margin": 1.96 * error, f"{measure}Pairs": count}
    return means


def _measured(data: Dataset, distinct: pd.DataFrame) -> pd.DataFrame:
    """Adds jaccard, pearson and the number of common friends."""
    ends = (distinct.left.to_numpy(), distinct.right.to_numpy())
    partners = sparse.from_entries(*ends, np.ones(len(distinct), np.float32), (data.users, data.users))
    left, right = partners.row_of_entries(), partners.indices
    blocks = add_friends_ratings(data.blocks, data.bounds, partners)
    shared, pearson = blocks.sum(_compare_in_block, partners)["compared"].T
    return pd.DataFrame(
        {
            "left": left,
            "right": right,
            "jaccard": shared / (data.user_counts[left] + data.user_counts[right] - shared),
            "pearson": pearson,
            "friends": compare_rows(data.graph, left, right)[:, 0].astype(int),
        }
    )


def _compare_in_block(block: Block, partners: Csr) -> Statistics:
    own = sparse.slice_rows(partners, block.users)
    assert block.friends_ratings is not None  # it holds the block's own users too
    left = own.row_of_entries() + np.int32(block.users.start)
    compared = compare_rows(block.friends_ratings, left, own.indices)
    return {"compared": Rows(int(partners.indptr[block.users.start]), compared)}


@kernel
def compare_rows(matrix: Csr, left: Array, right: Array) -> Array:
    """(pairs, 2): how many columns two rows share, and their correlation there (NaN if one is constant)."""
    out = np.full((len(left), 2), np.nan)
    for pair in range(len(left)):
        short, long = left[pair], right[pair]
        # Searching the longer row keeps a pair with a hub cheap.
        if matrix.indptr[short + 1] - matrix.indptr[short] > matrix.indptr[long + 1] - matrix.indptr[long]:
            short, long = long, short
        columns = matrix.indices[matrix.indptr[long] : matrix.indptr[long + 1]]
        shared, mean_x, mean_y, xx, yy, xy = 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for entry in range(matrix.indptr[short], matrix.indptr[short + 1]):
            at = np.searchsorted(columns, matrix.indices[entry])
            if at < len(columns) and columns[at] == matrix.indices[entry]:
                # Running means give a constant row a spread of exactly 0.
                dx, dy = matrix.values[entry] - mean_x, matrix.values[matrix.indptr[long] + at] - mean_y
                shared += 1
                mean_x, mean_y, kept = mean_x + dx / shared, mean_y + dy / shared, 1 - 1 / shared
                xx, yy, xy = xx + kept * dx * dx, yy + kept * dy * dy, xy + kept * dx * dy
        out[pair, 0] = shared
        if xx > 0 and yy > 0:
            out[pair, 1] = xy / np.sqrt(xx * yy)
    return out
