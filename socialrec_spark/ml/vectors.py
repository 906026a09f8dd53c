"""Users' vectors between DataFrames and arrays, and for users who joined after they were made."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from socialrec_spark.core.dataset import symmetric
from socialrec_spark.core.ids import IdIndex, distinct
from socialrec_spark.data.columns import bad_rows, field_of, id_column, optional_name, refuse_bad_rows
from socialrec_spark.engine.frames import collect_table, frame_from_table
from socialrec_spark.engine.outputs import column_named
from socialrec_spark.errors import InputError
from socialrec_spark.kernels.jit import Array
from socialrec_spark.kernels.sparse import Csr

_HOPS = 3


def frame_by_id(spark: SparkSession, name: str, index: IdIndex, **columns: Array) -> DataFrame:
    """A row for each id. An array of two dimensions becomes a column of arrays."""

    def as_arrow(values: Array) -> pa.Array:
        if values.ndim == 1:
            return pa.array(values)
        return pa.ListArray.from_arrays(
            np.arange(len(values) + 1, dtype=np.int32) * values.shape[1], values.ravel()
        )

    table = pa.table({name: index.ids} | {column: as_arrow(values) for column, values in columns.items()})
    return frame_from_table(spark, table).withColumn(name, column_named(name).cast(index.sql_type))


def read_vectors(frame: DataFrame, user_col: str) -> tuple[IdIndex, Array]:
    """From the columns `user` (or `user_col`) and `vector`, which may be an array or an ml Vector."""
    ids, sql_type = id_column(frame, optional_name(frame, None, "user") or user_col, "embeddings")
    is_vector = isinstance(field_of(frame, "vector", "embeddings").dataType, VectorUDT)
    vector = (vector_to_array(F.col("vector")) if is_vector else F.col("vector")).cast("array<float>")
    table = collect_table(frame.select(ids.alias("user"), vector.alias("vector")))
    refuse_bad_rows("embeddings", bad_rows(table.select(["user"]), []))
    lengths = pc.unique(pc.list_value_length(table["vector"])).to_pylist()
    if len(lengths) != 1 or not lengths[0]:
        raise InputError(
            f"embeddings: every user needs a vector of one length, but the lengths are {lengths[:5]}"
        )
    vectors = np.array(pc.list_flatten(table["vector"]), np.float32).reshape(len(table), -1)
    if not np.isfinite(vectors).all():
        raise InputError(
            f"embeddings: {(~np.isfinite(vectors)).any(axis=1).sum():,} vector(s) are not finite"
        )
    if repeats := len(table) - len(distinct([table["user"]])):
        raise InputError(f"embeddings: {repeats:,} row(s) repeat a user")
    return IdIndex(table["user"].combine_chunks(), sql_type), vectors


def vectors_among(users: IdIndex, owners: IdIndex, vectors: Array) -> Array:
    """A row for each of `users`: the owner's vector, or zeros."""
    rows = owners.find(users.ids)
    return np.where(rows[:, None] >= 0, vectors[rows], np.float32(0))


def place_newcomers(vectors: Array, follows: Csr) -> Array:
    """Give each user without a vector the mean direction of the neighbours', at their mean length."""
    neighbours, vectors = symmetric(follows).to_scipy(follows.rows), vectors.copy()
    for _ in range(_HOPS):
        norms = np.linalg.norm(vectors, axis=1)
        missing = np.flatnonzero(norms == 0)
        around = neighbours[missing]
        total, weight = around @ vectors, around @ (norms > 0)
        scale = (around @ norms) / np.maximum(weight * np.linalg.norm(total, axis=1), 1e-30)
        vectors[missing] = total * scale[:, None]
    return vectors
