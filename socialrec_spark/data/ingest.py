"""From a user's DataFrames to indexed blocks."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from socialrec_spark.core.block import balanced_bounds
from socialrec_spark.core.dataset import ROW_WORK, Dataset
from socialrec_spark.core.ids import IdIndex, IndexedData, positions, text_hashes
from socialrec_spark.core.settings import Settings, setting
from socialrec_spark.core.statistics import whole
from socialrec_spark.data import scales
from socialrec_spark.data.blocks import default_block_count, rating_blocks, tally
from socialrec_spark.data.columns import in_one_type
from socialrec_spark.data.edges import Edges, friendships, read_edges
from socialrec_spark.data.survey import RatingColumns, Survey, survey
from socialrec_spark.engine.frames import cores, task_count
from socialrec_spark.engine.memory import Size, check_memory
from socialrec_spark.errors import InputError
from socialrec_spark.kernels import sparse
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr


@dataclass(frozen=True, kw_only=True)
class GraphColumns(Settings):
    src_col: str = setting("src", "The graph's column of followers.")
    dst_col: str = setting("dst", "The graph's column of those whom they follow.")
    weight_col: str | None = setting(
        None, "The graph's column of weights; by default `weight`, if there is one."
    )
    directed: bool = setting(False, "Whether an edge counts one way only.")

    def read_edges(self, frame: DataFrame, source: str) -> Edges:
        return read_edges(frame, self.src_col, self.dst_col, self.weight_col, source)


@dataclass(frozen=True, kw_only=True)
class DataSettings(GraphColumns):
    user_col: str = setting("user", "The column of user ids: strings or integers.")
    item_col: str = setting("item", "The column of item ids: strings or integers.")
    rating_col: str = setting("rating", "The column of ratings.")
    time_col: str | None = setting(
        None, "The column that settles repeated pairs; by default `time`, if there is one."
    )
    rating_scale: tuple[float, float] | None = setting(
        None, "The lowest and highest rating; by default the data's."
    )
    relevance_threshold: float | None = setting(
        None, "Ratings above this are liked; by default the scale's middle."
    )
    num_blocks: int | None = setting(
        None, "Blocks of ratings; by default from the data and the cores.", at_least=1, at_most=100_000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rating_scale and not self.rating_scale[0] < self.rating_scale[1]:
            raise InputError(f"ratingScale must be (lowest, highest), not {self.rating_scale}")

    @property
    def rating_columns(self) -> RatingColumns:
        return RatingColumns(self.user_col, self.item_col, self.rating_col, self.time_col)


@dataclass(frozen=True)
class Sources:
    """What messages call the inputs."""

    ratings: str = "ratings"
    trust: str = "trust"


def ingest(
    ratings: DataFrame,
    trust: DataFrame | None,
    settings: DataSettings,
    sources: Sources | None = None,
    implicit: bool = False,
    ranks: tuple[int, int] = (0, 0),
    embedded: IdIndex | None = None,
) -> tuple[IndexedData, dict[str, int]]:
    """The data, and counts of what was cleaned. `ranks` are for the estimate of memory.

    `embedded` are users who have a vector, and so are users even without a rating or an edge.
    """
    spark, sources = ratings.sparkSession, sources or Sources()
    with ThreadPoolExecutor(1) as pool:  # the driver cleans the graph while the executors read the ratings
        cleaning = trust and pool.submit(friendships, settings.read_edges(trust, sources.trust))
        seen = survey(ratings, settings.rating_columns, sources.ratings, implicit)
    try:
        graph = cleaning.result() if cleaning else None
        if not seen.rows:
            raise InputError(f"{sources.ratings}: there are no ratings")
        users = _user_index(
            seen, {sources.trust: graph.users if graph else None, "embeddings": embedded}, sources
        )
        items = IdIndex.of(*in_one_type([seen.ids("item")], seen.sql_types["item"]))
        follows = graph.among(users) if graph else sparse.empty(len(users))
        count = settings.num_blocks or default_block_count(seen.rows, cores(spark))
        edges = follows.entries * (1 if settings.directed else 2)
        check_memory(spark, Size(len(users), len(items), seen.rows, edges, ranks[0], count, ranks[1]))

        bounds = balanced_bounds(seen.counts_among("user", users) + ROW_WORK, count)
        tasks = task_count(spark, seen.rows)
        blocks = rating_blocks(seen.tables, users, items, bounds, tasks, add_repeats=implicit).cache()
        counts, spread = tally(blocks)
        sums = whole(counts)
        if not np.array_equal(sums["user_counts"] > 0, seen.counts_among("user", users) > 0):
            raise InputError(f"{sources.ratings} gave other rows when it was read again; save it first")
        if implicit:
            scale = scales.scale_of_counts(spread, sources.ratings)
        else:
            scale = scales.scale_of(
                spread, settings.rating_scale, settings.relevance_threshold, sources.ratings
            )
    except BaseException:
        seen.tables.release()
        raise
    seen.tables.uncache()
    data = Dataset(
        blocks, bounds, sums["user_counts"], sums["item_counts"], scale, follows, settings.directed
    )
    cleaned = {"repeatedPairs": seen.rows - data.ratings} | (graph.cleaned if graph else {})
    return IndexedData(data, users, items, fingerprint(users, items, sums["checksum"], follows)), cleaned


def _user_index(seen: Survey, others: dict[str, IdIndex | None], sources: Sources) -> IdIndex:
    raters, given = seen.ids("user"), {source: users.ids for source, users in others.items() if users}
    for source, ids in given.items():
        if not (positions(ids, raters) >= 0).any():
            raise InputError(
                f"{source} shares no user with {sources.ratings}: its {len(ids):,} users look like "
                f"{ids[0].as_py()!r}, and the {len(raters):,} who rated like {raters[0].as_py()!r}"
            )
    return IdIndex.of(*in_one_type([raters, *given.values()], seen.sql_types["user"]))


def fingerprint(users: IdIndex, items: IdIndex, checksum: Array, follows: Csr) -> str:
    return digest(text_hashes(users.ids), text_hashes(items.ids), checksum, *follows)


def digest(*arrays: Array) -> str:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()[:32]
