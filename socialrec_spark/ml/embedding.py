"""Graph embeddings as a pyspark.ml stage."""

from dataclasses import dataclass

from pyspark.ml import Transformer
from pyspark.sql import DataFrame

from socialrec_spark.core.dataset import symmetric
from socialrec_spark.core.settings import setting
from socialrec_spark.data.edges import friendships
from socialrec_spark.data.ingest import GraphColumns
from socialrec_spark.graph.embedding import EmbeddingSettings, embed
from socialrec_spark.ml.persistence import StoredWithFrames
from socialrec_spark.ml.vectors import frame_by_id
from socialrec_spark.session import classic_session


@dataclass(frozen=True, kw_only=True)
class _Columns(GraphColumns):
    user_col: str = setting("user", "The output's column of user ids.")


class GraphEmbedding(StoredWithFrames, Transformer):
    """Turns a DataFrame of edges into one of (user, vector), which `MERP(embeddings=...)` takes."""

    settings_types = (_Columns, EmbeddingSettings)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        spark, columns = classic_session(dataset), self.settings(_Columns)
        follows = friendships(columns.read_edges(dataset, "the graph"))
        graph = follows.edges if columns.directed else symmetric(follows.edges)
        vectors = embed(spark, graph, self.settings(EmbeddingSettings))
        return frame_by_id(spark, columns.user_col, follows.users, vector=vectors)
