"""DeepWalk's and node2vec's random walks, as GraphFrames motif searches.

The graph's vertices are users, each with an array of neighbours. Its edges are the walkers: one that came
from `src` and stands on `dst`. A motif puts the ends' arrays beside each walker, and a hop turns the edges
into the next ones. Vertices are broadcast and walkers are never grouped by user, so a hub causes no skew.

Each walker carries its own random state, so nothing depends on the partitions.
"""

import math

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from socialrec_spark.graph.alias import alias_tables
from socialrec_spark.graph.jar import require_jar
from socialrec_spark.graph.limits import is_weighted
from socialrec_spark.graph.settings import EmbeddingSettings
from socialrec_spark.kernels.draws import stream
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

_WALKERS_A_TASK = 250_000
_NEIGHBOURS_A_BUCKET = 16

_SQL_SETTINGS = {
    # Hops that generate the same code share one compiled class.
    "spark.sql.codegen.useIdInClassName": "false",
    # Outside generated code, a hub's array would be copied for each walker on it.
    "spark.sql.codegen.wholeStage": "true",
    # Both only slow down the planning of a long chain of joins.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.broadcastTimeout": "3600",
    # Arrays travel as Arrow batches, and stay out of the query plan.
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.execution.arrow.pyspark.fallback.enabled": "false",
    "spark.sql.execution.arrow.localRelationThreshold": "0",
}


def random_walks(
    spark: SparkSession, graph: Csr, settings: EmbeddingSettings, partitions: int | None = None
) -> DataFrame:
    """Lazy rows of `walk` and `path`. Walk n starts at user n mod graph.rows and stops early at a dead end.

    The result belongs to a private SQL session, so that the caller's settings are left alone.
    """
    require_jar(spark)
    session = spark.newSession()
    for name, value in _SQL_SETTINGS.items():
        session.conf.set(name, value)

    biased = settings.is_biased()
    walks = graph.rows * settings.walks_per_user
    cores = session.sparkContext.defaultParallelism
    partitions = partitions or cores * math.ceil(walks / (cores * _WALKERS_A_TASK))
    session.conf.set("spark.sql.shuffle.partitions", partitions)
    users = F.broadcast(_vertices(session, _with_exit(graph), biased))
    start = (F.col("id") % graph.rows).cast("int")
    walkers = session.range(walks, numPartitions=partitions).select(
        F.col("id").alias("walk"),
        start.alias("src"),
        start.alias("dst"),
        F.array(start).alias("path"),
        F.xxhash64(F.lit(str(stream(settings.seed, "walks"))), "id").alias("state"),
        F.lit(False).alias("stalled"),
    )

    # A biased walker can stall once, so it gets a spare hop.
    for hop in range(settings.walk_length if biased else settings.walk_length - 1):
        # coalesce ends a generated method: the JVM would not compile one that held every hop.
        on_graph = GraphFrame(users, walkers.coalesce(partitions))
        walkers = _biased_hop(on_graph, *settings.p_and_q()) if biased and hop > 0 else _plain_hop(on_graph)
    path = F.array_remove(F.slice("path", 1, settings.walk_length), graph.rows)
    return walkers.select("walk", path.alias("path"))


def _plain_hop(graph: GraphFrame) -> DataFrame:
    found = graph.find("()-[walker]->(here)")
    proposal = _propose(graph, F.col("walker.state"))
    return _advance(found.select("walker.*", proposal.alias("next")))


def _biased_hop(graph: GraphFrame, p: float, q: float) -> DataFrame:
    """Rejection sampling: propose by edge weight, accept by node2vec's bias, take the first accepted.

    SQL has no loop, so a walker makes a fixed number of tries, which all fail with a chance under e^-3.
    It then stalls for this hop, and from there on makes enough tries to bring that chance under e^-40.
    """
    lowest, highest = min(1 / p, 1, 1 / q), max(1 / p, 1, 1 / q)
    few, many = (math.ceil(exponent * highest / lowest) for exponent in (3, 40))
    tries = F.sequence(F.lit(0), F.when(F.col("walker.stalled"), many).otherwise(few) - 1)

    found = graph.find("(previous)-[walker]->(here)").withColumn("attempt", F.explode(tries))
    state = F.xxhash64("walker.state", "attempt")
    proposal, buckets = F.col("proposal"), F.col("previous.buckets")
    bias = (
        F.when(proposal == F.col("walker.src"), 1 / p)
        .when(F.array_contains(buckets[proposal % F.size(buckets)], proposal), 1.0)
        .otherwise(1 / q)
    )
    accepted = _uniform(state, "accept") * highest < bias
    # The attempt in the high bits makes the minimum the first accepted proposal.
    ranked = F.when(accepted, F.shiftleft(F.col("attempt").cast("long"), 32) + proposal)
    attempts = found.withColumn("proposal", _propose(graph, state)).select("walker.*", ranked.alias("ranked"))
    first = attempts.groupBy(*graph.edges.columns).agg(F.min("ranked").alias("ranked"))
    return _advance(first.withColumn("next", (F.col("ranked") % 2**32).cast("int")))


def _propose(graph: GraphFrame, state: Column) -> Column:
    """A neighbour of the vertex `here`, drawn by weight."""
    slot = F.pmod(F.xxhash64(state, F.lit("slot")), F.size("here.neighbours")).cast("int")
    neighbour = F.col("here.neighbours")[slot]
    if "keep" not in graph.vertices.columns:
        return neighbour
    kept = _uniform(state, "keep") < F.col("here.keep")[slot]
    return F.when(kept, neighbour).otherwise(F.col("here.alias")[slot])


def _uniform(state: Column, purpose: str) -> Column:
    return F.shiftrightunsigned(F.xxhash64(state, F.lit(purpose)), 11) / 2.0**53


def _advance(walkers: DataFrame) -> DataFrame:
    """Move each walker to `next`, or mark it as stalled where that is null."""
    stays = F.col("next").isNull()
    return walkers.select(
        "walk",
        F.when(stays, F.col("src")).otherwise(F.col("dst")).alias("src"),
        F.coalesce("next", "dst").alias("dst"),
        F.when(stays, F.col("path")).otherwise(F.concat("path", F.array("next"))).alias("path"),
        F.xxhash64("state").alias("state"),
        (F.col("stalled") | stays).alias("stalled"),
    )


def _with_exit(graph: Csr) -> Csr:
    """Add a last vertex that dead ends lead to and that leads to itself, so that every walker can move."""
    indptr = np.append(graph.indptr, graph.entries)
    dead_ends = np.diff(indptr) == 0
    places = indptr[:-1][dead_ends]
    indptr[1:] += np.cumsum(dead_ends)
    weights = np.insert(graph.values, places, graph.values[0])
    return Csr(indptr, np.insert(graph.indices, places, graph.rows), weights)


def _vertices(session: SparkSession, graph: Csr, with_buckets: bool) -> DataFrame:
    columns = {
        "id": pa.array(np.arange(graph.rows, dtype=np.int32)),
        "neighbours": _lists(graph.indptr, graph.indices),
    }
    if is_weighted(graph):
        keep, alias = alias_tables(graph.indptr, graph.values)
        columns["keep"] = _lists(graph.indptr, keep)
        columns["alias"] = _lists(graph.indptr, graph.indices[alias])
    if with_buckets:
        columns["buckets"] = _buckets(graph)
    table = pa.table(columns)
    # Spark 3 takes Arrow data only by way of pandas.
    data = table.to_pandas() if session.version.startswith("3.") else table
    return session.createDataFrame(data, from_arrow_schema(table.schema))


def _buckets(graph: Csr) -> pa.Array:
    """Each user's neighbours as a hash table: v is in bucket v mod the user's number of buckets."""
    counts = 1 + graph.lengths() // _NEIGHBOURS_A_BUCKET
    first_bucket = np.append(0, np.cumsum(counts))
    owner = graph.row_of_entries()
    bucket = first_bucket[owner] + graph.indices % counts[owner]
    bounds = np.append(0, np.cumsum(np.bincount(bucket, minlength=first_bucket[-1])))
    return _lists(first_bucket, _lists(bounds, graph.indices[np.argsort(bucket, kind="stable")]))


def _lists(offsets: Array, values: Array | pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(offsets.astype(np.int32), values)
