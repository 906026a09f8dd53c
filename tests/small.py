"""Small made-up data, for the in-process back end and for Spark."""

from dataclasses import replace

import numpy as np

from socialrec_spark.core.dataset import Pairs, local_dataset
from socialrec_spark.kernels import sparse


def random_matrix(random, rows, columns, density):
    mask = random.random((rows, columns)) < density
    values = random.integers(1, 6, mask.sum()).astype(np.float32)
    return sparse.from_entries(*np.nonzero(mask), values, (rows, columns))


def small_dataset(users=30, items=20, blocks=1, seed=0, density=0.25, graph=True):
    """The last user has friends and no ratings."""
    random = np.random.default_rng(seed)
    mask = random.random((users, items)) < density
    mask[random.integers(users - 1, size=items), np.arange(items)] = True
    mask[-1] = False
    rows, columns = (index.astype(np.int32) for index in np.nonzero(mask))
    pairs = Pairs(rows, columns, random.integers(1, 6, len(rows)).astype(np.float32))
    linked = random.random((users, users)) < min(3 / users, 1)
    linked[-1, :2] = True
    np.fill_diagonal(linked, False)
    follows = sparse.from_entries(*np.nonzero(linked), np.ones(linked.sum(), np.float32), (users, users))
    data = local_dataset(pairs, (users, items), follows if graph else None, blocks)
    return replace(data, embeddings=random.normal(size=(users, 4)).astype(np.float32))


def dense(data):
    """Ratings as a (users, items) array with zeros for the unrated."""
    return sparse.stack([block.ratings for block in data.blocks.blocks]).to_scipy(data.items).toarray()


def small_rows(users=40, items=25, seed=0):
    """Ratings and edges with string ids. "u39", the last user, has only friends."""
    data = small_dataset(users, items, seed=seed)
    ratings = [(f"u{u}", f"i{i}", float(r)) for (u, i), r in np.ndenumerate(dense(data)) if r]
    ends = zip(data.follows.row_of_entries(), data.follows.indices, strict=True)
    return ratings, [(f"u{src}", f"u{dst}") for src, dst in ends]


def frame(spark, rows, schema):
    """Made in the JVM, so that using it starts no Python worker."""
    return spark.createDataFrame(rows, schema).coalesce(2).localCheckpoint()


RATINGS, TRUST, PAIRS = (
    "user string, item string, rating double",
    "src string, dst string",
    "user string, item string",
)


def predictions(model, pairs):
    return {(row.user, row.item): row.prediction for row in model.transform(pairs).collect()}


def lists(frame):
    return {row.user: [entry.item for entry in row.recommendations] for row in frame.collect()}


def same_state(first, second):
    first, second = first.fitted.state, second.fitted.state
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)
