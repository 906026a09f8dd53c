"""SPMF-MNAR, whose summary also shows what it learnt about social influence."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from socialrec_spark.algorithms.spmf import model as spmf
from socialrec_spark.algorithms.spmf.scorer import influence_shares
from socialrec_spark.engine.frames import frame_from_table
from socialrec_spark.ml.estimator import Recommender
from socialrec_spark.ml.model import Fitted, RecommenderModel
from socialrec_spark.ml.summary import Summary
from socialrec_spark.ml.vectors import frame_by_id


@dataclass(frozen=True, kw_only=True)
class SPMFSummary(Summary):
    fitted: Fitted = field(repr=False, compare=False)

    @property
    def eta(self) -> tuple[float, float]:
        """E[η0] and E[η1]: the chance of consuming an item, if led by a friend who did not, or did."""
        counts = self.fitted.state["eta_counts"]
        eta0, eta1 = counts[:, 1] / counts.sum(axis=1)
        return float(eta0), float(eta1)

    @property
    def users(self) -> DataFrame:
        """user, ratings (a count), d (the threshold, on the data's scale) and beta (the share of own taste)."""
        state, indexed = self.fitted.state, self.fitted.indexed
        scale = indexed.data.scale
        d = state["user_threshold"] * np.float32(scale.step) + np.float32(scale.mean)
        own, _ = influence_shares(state, indexed.data.graph)
        return frame_by_id(
            self.fitted.spark, "user", indexed.users, ratings=indexed.data.user_counts, d=d, beta=own
        )

    @property
    def influence(self) -> DataFrame:
        """user, friend and beta: the share of the user's consumption that follows this friend."""
        graph, users = self.fitted.indexed.data.graph, self.fitted.indexed.users
        ends = {"user": users.ids.take(graph.row_of_entries()), "friend": users.ids.take(graph.indices)}
        table = pa.table(ends | {"beta": influence_shares(self.fitted.state, graph)[1]})
        return frame_from_table(self.fitted.spark, table).withColumns(
            {end: F.col(end).cast(users.sql_type) for end in ends}
        )


class SPMFModel(RecommenderModel):
    algorithm_type = spmf.SPMF

    @property
    def summary(self) -> SPMFSummary:
        return SPMFSummary(**vars(self.fitted.summary), fitted=self.fitted)


class SPMF(Recommender):
    """SPMF-MNAR: what people consume, from taste and friends, and how they rate it. With no graph, "nos"."""

    model_type = SPMFModel
