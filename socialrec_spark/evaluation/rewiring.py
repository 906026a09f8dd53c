"""A graph in which everyone has as many friends as before, but other ones."""

import numpy as np
import pandas as pd

from socialrec_spark.kernels import draws, sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

_ROUNDS = 12  # each offers every edge one swap


def rewired(follows: Csr, seed: int = 0) -> Csr:
    """Turn a→b and c→d into a→d and c→b, many times, never making a loop or a second link between two users.

    Mutual edges swap only with each other. So each user keeps the number of followers, of users followed,
    and of friends when edges count both ways.
    """
    random = np.random.default_rng(int(draws.stream(seed, "rewiring")))
    src, dst = follows.row_of_entries(), follows.indices
    reverse = sparse.locate(follows, dst, src)
    links = np.flatnonzero((reverse < 0) | (src < dst))  # a mutual pair counts once
    is_mutual = reverse[links] >= 0
    kinds = np.flatnonzero(is_mutual), np.flatnonzero(~is_mutual)
    src, dst = src[links], dst[links]
    for _ in range(_ROUNDS):
        is_turned = is_mutual & (random.random(len(links)) < 0.5)
        src, dst = np.where(is_turned, dst, src), np.where(is_turned, src, dst)
        pairs = np.concatenate([_paired(kind, random) for kind in kinds])
        askers, offered = src[pairs], dst[pairs[:, ::-1]]
        is_allowed = _is_new(_link_keys(askers, offered), _link_keys(src, dst)) & (askers != offered)
        is_taken = is_allowed[:, 0] & is_allowed[:, 1]
        dst[pairs[is_taken]] = offered[is_taken]
    weights = follows.values[np.append(links, reverse[links][is_mutual])]
    ends = np.append(src, dst[is_mutual]), np.append(dst, src[is_mutual])
    return sparse.from_entries(*ends, weights, (follows.rows, follows.rows))


def _paired(links: Array, random: np.random.Generator) -> Array:
    return random.permutation(links)[: len(links) // 2 * 2].reshape(-1, 2)


def _link_keys(src: Array, dst: Array) -> Array:
    return np.minimum(src, dst).astype(np.int64) << 32 | np.maximum(src, dst)


def _is_new(offers: Array, links: Array) -> Array:
    """Which offers are neither a link nor offered twice."""
    keys = np.append(offers, links)
    keys.sort()  # np.unique would sort the positions, which is many times slower
    repeated = keys[1:][keys[1:] == keys[:-1]]
    return ~pd.Index(offers.ravel(), copy=False).isin(repeated).reshape(offers.shape)
