"""Time, peak memory and held-out edge AUC of each embedding method, with gensim's Word2Vec beside them.

python -m benchmarks.embeddings --trust trust.txt
python -m benchmarks.embeddings --users 1000000 --edges 20000000 --methods spectral line
"""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from pyspark.sql import DataFrame, SparkSession
from scipy.stats import rankdata

from benchmarks.timing import watched
from socialrec_spark.graph.embedding import EmbeddingSettings, embed
from socialrec_spark.graph.settings import METHODS, WALK_METHODS
from socialrec_spark.graph.vectors import unit_rows
from socialrec_spark.graph.walks import random_walks
from socialrec_spark.graph.word2vec import word2vec
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr, from_scipy, without_isolated
from socialrec_spark.session import local_session

HELD_OUT_SHARE = 0.1
MOST_TEST_EDGES = 200_000


@dataclass(frozen=True)
class EdgeSplit:
    graph: Csr  # symmetric, with no isolated user
    held_out: Array  # (edges, 2), between users of `graph`

    def auc(self, vectors: Array) -> float:
        """How often a held-out edge has a higher cosine than a pair made by shuffling those edges' ends.

        The shuffled pairs have the same degrees as the edges, so popularity alone scores 0.5.
        """
        directions = unit_rows(vectors)
        sources, targets = directions[self.held_out[:, 0]], directions[self.held_out[:, 1]]
        strangers = np.random.default_rng(0).permutation(targets)
        ranks = rankdata(np.concatenate([(sources * targets).sum(1), (sources * strangers).sum(1)]))
        edges = len(sources)
        return float((ranks[:edges].mean() - (edges + 1) / 2) / edges)


def read_edges(path: Path) -> Array:
    """(edges, 2) user numbers from the first two columns of a whitespace-separated file."""
    ids = pd.read_csv(path, sep=r"\s+", header=None, usecols=[0, 1]).to_numpy()
    return pd.factorize(ids.ravel())[0].reshape(-1, 2)


def generate_edges(users: int, edges: int, community_size: int = 1000) -> Array:
    """(edges, 2) with heavy-tailed degrees; four edges in five stay inside a community."""
    random = np.random.default_rng(0)
    bounds = np.append(0, np.cumsum(1 + random.pareto(1.5, users)))

    def draw(first: Array | int, end: Array | int) -> Array:
        return np.searchsorted(bounds, random.uniform(bounds[first], bounds[end], edges), "right") - 1

    sources = draw(0, users)
    first = sources - sources % community_size
    inside = random.random(edges) < 0.8
    targets = draw(
        np.where(inside, first, 0), np.where(inside, np.minimum(first + community_size, users), users)
    )
    return np.column_stack([sources, targets])


def split_edges(edges: Array, seed: int = 0) -> EdgeSplit:
    """Hold out a share of the friendships, both directions together, and number users at random."""
    random = np.random.default_rng(seed)
    users = int(edges.max()) + 1
    ends = np.sort(random.permutation(users)[edges[edges[:, 0] != edges[:, 1]]], axis=1)
    pairs = np.column_stack(
        np.divmod(random.permutation(pd.unique(np.sort(ends[:, 0] * users + ends[:, 1]))), users)
    )
    held_out, kept = np.split(pairs, [min(int(HELD_OUT_SHARE * len(pairs)), MOST_TEST_EDGES)])
    one_way = scipy.sparse.coo_array((np.ones(len(kept), np.float32), kept.T), shape=(users, users))
    linked, graph = without_isolated(from_scipy(one_way + one_way.T))
    return EdgeSplit(graph, (np.cumsum(linked) - 1)[held_out[linked[held_out].all(1)]])


@contextmanager
def measured(label: str) -> Iterator[None]:
    """Print the block's time and the peak resident memory of this process and its JVM."""
    with watched() as usage:
        yield
    print(f"\n{label:<24}{usage.seconds:>9.1f}{usage.peak['all']:>10.2f}", end="", flush=True)


def run_gensim(walks: DataFrame, users: int, settings: EmbeddingSettings) -> Array:
    """One pass of skip-gram with gensim's own defaults otherwise, on every core."""
    from gensim.models import Word2Vec

    words = np.arange(users).astype(str).astype(object)
    table: pd.DataFrame = walks.toPandas()
    sentences = [words[path].tolist() for path in table["path"]]
    with measured("gensim Word2Vec"):
        model = Word2Vec(
            sentences,
            vector_size=settings.dimensions,
            window=settings.window,
            sg=1,
            min_count=1,
            epochs=1,
            workers=os.cpu_count(),
        )
    return model.wv[words]


def run(spark: SparkSession, graph: Csr, method: str, settings: EmbeddingSettings) -> Array:
    if method == "gensim":
        return run_gensim(random_walks(spark, graph, settings), graph.rows, settings)
    settings = replace(settings, embedding=method)
    if method not in WALK_METHODS:
        embed(spark, split_edges(generate_edges(100, 500)).graph, settings)  # compiles the kernels
        with measured(method):
            return embed(spark, graph, settings)
    with measured(f"{method} walks"):
        walks = random_walks(spark, graph, settings).persist()
        walks.count()
    with measured(f"{method} Word2Vec"):
        return word2vec(walks, graph.rows, settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--trust", type=Path, help="a file of edges, one on each line")
    source.add_argument("--users", type=int, help="generate a graph with this many users")
    parser.add_argument(
        "--edges", type=int, help="edges to draw for the generated graph; 20 a user by default"
    )
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=[*METHODS, "gensim"],
        default=["spectral", "line", "gensim", "deepwalk", "node2vec-bfs", "node2vec-dfs"],
    )
    parser.add_argument("--dimensions", type=int, default=EmbeddingSettings.dimensions)
    parser.add_argument(
        "--shards", type=int, default=EmbeddingSettings.word2vec_shards, help="word2vecShards"
    )
    flags = parser.parse_args()

    settings = EmbeddingSettings(dimensions=flags.dimensions, word2vec_shards=flags.shards)
    if flags.trust:
        split = split_edges(read_edges(flags.trust))
    else:
        split = split_edges(generate_edges(flags.users, flags.edges or 20 * flags.users))
    spark = local_session()
    print(f"{split.graph.rows:,} users, {split.graph.entries // 2:,} edges, {len(split.held_out):,} held out")
    print(f"{'step':<24}{'seconds':>9}{'peak GiB':>10}{'AUC':>8}", end="")
    for method in flags.methods:
        print(f"{split.auc(run(spark, split.graph, method, settings)):>8.3f}", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
